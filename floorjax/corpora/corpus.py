"""What a corpus reader returns."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from floorjax.timeline.recording import Recording


@dataclasses.dataclass(frozen=True)
class Corpus:
    name: str
    recordings: Sequence[Recording]
    notes: Sequence[str] = ()  # what was absent, dropped or assumed; printed once and kept in the manifest
    caveats: Sequence[str] = ()  # limits on what scores mean; repeated in every report
    own_split: Mapping[str, str] | None = None  # recording to split, where the corpus's files say so
    media_folder: Path | None = None  # what the recordings' media paths are relative to

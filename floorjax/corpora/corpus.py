"""What a corpus reader returns, and what the readers share."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from lxml import etree
from pydantic import Field

from floorjax.base.errors import listed
from floorjax.timeline.recording import Recording, natural_order

Pixels = Annotated[float, Field(allow_inf_nan=False, gt=-1e6, lt=1e6)]
MAX_XML_BYTES = 64 << 20
XML_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Recordings, and what their reader has to say about them."""

    name: str
    recordings: Sequence[Recording]
    notes: Sequence[str] = ()  # what was absent, dropped or assumed; printed once and kept in the manifest
    caveats: Sequence[str] = ()  # limits on what scores mean; repeated in every report
    own_split: Mapping[str, str] | None = None  # recording to split, where the corpus's files say so
    media_folder: Path | None = None  # what the recordings' media paths are relative to


class Tally:
    """Counts what a reader drops or assumes, so that each kind becomes one note."""

    def __init__(self) -> None:
        self._counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)

    def add(self, what: str, recording: str, count: int = 1) -> None:
        """Counts `what` in this recording."""
        if count:
            self._counts[what][recording] += count

    def notes(self) -> list[str]:
        """A line for each kind, with its count and some of its recordings."""
        return [
            f"{what}: {counts.total()} ({listed(sorted(counts, key=natural_order), 3)})"
            for what, counts in self._counts.items()
        ]


def files_with_suffix(paths: Iterable[Path], *suffixes: str) -> list[Path]:
    """The files with any of these suffixes, in natural order, in any letter case, without hidden or lock files."""
    found = (path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith((".", "~$")))
    return sorted(filter(Path.is_file, found), key=lambda path: natural_order(str(path)))

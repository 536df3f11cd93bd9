"""A prepared dataset: its manifest, its timelines and where its streams are."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.hashing import hash_value
from floorjax.base.names import clean_name
from floorjax.base.reading import read_stored
from floorjax.base.settings import Settings, validated
from floorjax.protocol.settings import Protocol
from floorjax.protocol.splits import select_recordings
from floorjax.protocol.targets import dense_targets
from floorjax.store.timelines import read_timeline
from floorjax.timeline.activity import read_activity
from floorjax.timeline.recording import Recording, View

FORMAT = 1
MANIFEST = "manifest.json"
TIMELINES = "timelines"
STREAMS = "streams"
OWN_TARGETS = "targets"
OWN_TARGETS_NOTE = "targets.json"
# Named one by one, so that a field which is added later leaves the fingerprints of existing datasets as they are.
_ENTRY_FIELDS = {"name", "split", "group", "rows", "row_spans", "views", "identities", "has_addressees", "has_gaze"}
_FINGERPRINTED: Any = {
    "corpus": True,
    "timelines_hash": True,
    "caveats": True,
    "recordings": {"__all__": _ENTRY_FIELDS},
}


class Entry(Settings):
    """What can be known of a recording without opening its timeline."""

    name: str
    split: str
    group: str
    rows: int
    row_spans: tuple[tuple[int, int], ...]
    views: tuple[str, ...]
    identities: tuple[str, ...]
    has_addressees: bool
    has_gaze: bool


class Manifest(Settings):
    """The contents of manifest.json: the corpus, the protocol's settings and an Entry for each recording."""

    corpus: str
    protocol: Protocol
    recordings: tuple[Entry, ...]
    timelines_hash: str
    notes: tuple[str, ...]
    caveats: tuple[str, ...]
    media_folder: str | None


class OwnTargets(Settings):
    """The record that a user's dense targets replace the protocol's: their digest, and the caveat for results."""

    digest: str
    caveat: str


class PreparedDataset:
    """A folder written by `floorjax prepare`. `recording(name)` loads a timeline on demand, and caches it."""

    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST).is_file():
            raise FloorjaxError(f"{folder}: not a prepared dataset (it has no {MANIFEST}); run `floorjax prepare`")
        self.folder = folder
        self.manifest = validated(Manifest, read_stored(folder / MANIFEST, FORMAT), folder / MANIFEST)
        self.own_targets = None  # their digest, if the user's dense targets replace ours
        if (path := folder / OWN_TARGETS / OWN_TARGETS_NOTE).is_file():
            own = validated(OwnTargets, read_stored(path, FORMAT), path)
            self.own_targets = own.digest
            self.manifest = self.manifest.model_copy(update={"caveats": (*self.manifest.caveats, own.caveat)})
        self.protocol = self.manifest.protocol
        self.entries = {entry.name: entry for entry in self.manifest.recordings}
        self.recording = functools.lru_cache(maxsize=32)(self._read_recording)

    def _read_recording(self, name: str) -> Recording:
        return read_timeline(self.folder / TIMELINES, name)

    @property
    def fingerprint(self) -> str:
        """A short hash of the timelines, splits, protocol settings and targets. Adding a stream does not change it."""
        manifest = self.manifest.model_dump(mode="json", include=_FINGERPRINTED)
        manifest["protocol"] = self.protocol.identifying("protocol")
        return hash_value([manifest, self.own_targets] if self.own_targets else manifest)[:16]

    @property
    def simulated(self) -> bool:
        """Whether the data comes from the simulator, and not from real conversations."""
        return self.manifest.corpus == "simulated"

    def names(self, *splits: str) -> list[str]:
        """The recordings in any of the splits, perhaps none; `all` means every recording."""
        return [entry.name for entry in self.manifest.recordings if entry.split in splits or "all" in splits]

    def among(self, names: Iterable[str], known: Iterable[str]) -> list[str]:
        """Those of its recordings `names` that are in `known`.

        A name from other data also counts in another letter case or with a suffix, as AMI's ES2002a.Mix-Headset has.
        """
        exact = set(known)
        foreign = {clean_name(name).casefold() for name in exact - self.entries.keys()}
        folded = {name: clean_name(name).casefold() for name in names}
        return sorted(name for name, own in folded.items() if name in exact or {own, own.partition(".")[0]} & foreign)

    def select(self, choice: Sequence[str]) -> list[str]:
        """The recordings that a user's list of splits and recording names stands for; never none."""
        with error_context(self.folder):
            return select_recordings({name: entry.split for name, entry in self.entries.items()}, choice)

    def views(self, names: Iterable[str]) -> Iterable[View]:
        """Every view of these recordings, loaded lazily."""
        return (view for name in names for view in self.recording(name).views)

    def targets(self, view: View) -> np.ndarray:
        """The (rows, 3) dense targets that training and scoring both use."""
        if not self.own_targets or not view.recording.rows:
            return dense_targets(view, self.protocol)
        path = self.folder / OWN_TARGETS / f"{view.name}.npy"
        if len(flags := read_activity(path).flags) != view.recording.rows:
            raise FloorjaxError(f"{path}: damaged: it has {len(flags)} rows, not {view.recording.rows}")
        return flags

"""One recording's precomputed features: finding the file, and checking all that can be known without its values."""

import dataclasses
import functools
import unicodedata
from pathlib import Path

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.names import clean_name
from floorjax.features.saved import SavedArray, saved_arrays
from floorjax.timeline.lengths import check_length
from floorjax.timeline.recording import MAX_PARTICIPANTS, Recording

SUFFIXES = (".npy", ".npz")
_VALUE_KEYS = ("values", "features")
_SIDE_KEYS = ("valid", "mask", "people")


@dataclasses.dataclass(frozen=True)
class FeatureFile:
    """The arrays of one file of precomputed features: values, validity flags and, for tracks, who is where."""

    values: SavedArray
    validity: tuple[SavedArray, ...]  # each (rows,)
    mask: SavedArray | None  # tracks only: (rows, slots)
    people: tuple[str, ...]  # tracks only: who is in each slot

    @property
    def rows(self) -> int:
        """How many rows the file has, which may differ slightly from its recording's count."""
        return self.values.shape[0]

    def usable(self) -> np.ndarray:
        """Which entries the file's own flags mark as valid: (rows,), or (rows, slots) for tracks."""
        valid = np.all([np.ones(self.rows, bool), *map(_flags, self.validity)], axis=0)
        return _flags(self.mask) & valid[:, None] if self.mask else valid

    @functools.cached_property
    def used_slots(self) -> list[int]:
        """The track slots in which someone is ever in view."""
        return np.flatnonzero(self.usable().any(axis=0)).tolist() if self.mask else []


def find_file(folder: Path, *names: str) -> Path | None:
    """The .npy or .npz file in `folder` of the first of `names` that has one, or None."""
    for name in names:
        # macOS saves file names with their accents decomposed.
        stems = (name, unicodedata.normalize("NFD", name), clean_name(name))
        by_suffix = ([folder / f"{stem}{suffix}" for stem in stems] for suffix in SUFFIXES)
        found = [path for paths in by_suffix if (path := next(filter(Path.is_file, paths), None))]
        if len(found) > 1:
            raise FloorjaxError(f"{folder}: has both {name}.npy and {name}.npz; keep one")
        if found:
            return found[0]
    return None


def open_features(path: Path, recording: Recording, is_tracks: bool, valid_folder: Path | None) -> FeatureFile:
    """Opens a feature file and checks its keys, shapes and people against the recording, reading no values."""
    arrays = saved_arrays(path)
    candidates = [key for key in _VALUE_KEYS if key in arrays] or [key for key in arrays if key not in _SIDE_KEYS]
    if len(candidates) != 1:
        raise FloorjaxError(f"{path}: has the keys {listed(arrays)}; put the features under 'values'")
    # Ignoring a key such as "is_valid" would pass its masked rows off as real.
    if unknown_keys := sorted(set(arrays) - {*candidates, *_SIDE_KEYS}):
        raise FloorjaxError(f"{path}: {listed(unknown_keys)} is not among the keys values, {listed(_SIDE_KEYS)}")
    values = arrays[candidates[0]]
    if len(values.shape) not in ((3,) if is_tracks else (2, 3)) or not all(values.shape[1:]):
        needed = "(rows, slots, width)" if is_tracks else "(rows, width) or (rows, n, width)"
        raise FloorjaxError(f"{values}: has shape {values.shape}, but {needed} is needed")
    with error_context(values):
        check_length(values.shape[0], recording.rows)
    validity = [arrays[key] for key in (["valid"] if is_tracks else ["valid", "mask"]) if key in arrays]
    if valid_folder:
        if not (beside := find_file(valid_folder, path.stem)):
            raise FloorjaxError(f"{valid_folder}: has no {path.stem}.npy")
        validity += saved_arrays(beside).values()
    for flags in validity:
        _check_flags(flags, values.shape[:1])
    if not is_tracks:
        return FeatureFile(values, tuple(validity), mask=None, people=())
    if "mask" not in arrays or "people" not in arrays:
        raise FloorjaxError(f"{path}: tracks need an .npz with the keys values, mask (rows, slots) and people (slots,)")
    _check_flags(arrays["mask"], values.shape[:2])
    file = FeatureFile(values, tuple(validity), arrays["mask"], _people(arrays["people"], values.shape[1]))
    used = [file.people[slot] for slot in file.used_slots]
    if len(set(used)) < len(used):
        raise FloorjaxError(f"{path}: two slots in use have the same participant ({listed(used, 12)})")
    if unknown_people := [
        person for person in used if person not in recording.participants and not _is_anonymous(person)
    ]:
        raise FloorjaxError(
            f"{path}: people holds {listed(map(repr, unknown_people))}, but the participants are "
            f"{listed(recording.participants, 12)} (give unidentified people negative IDs)"
        )
    return file


def _is_anonymous(person: str) -> bool:
    return person.startswith("-") and person[1:].isdecimal()


def _people(saved: SavedArray, slots: int) -> tuple[str, ...]:
    if slots > MAX_PARTICIPANTS:
        raise FloorjaxError(f"{saved.path}: has {slots} slots; the limit is {MAX_PARTICIPANTS}")
    if saved.shape != (slots,) or saved.dtype.kind not in "iuUS":
        raise FloorjaxError(f"{saved}: holds {saved.dtype} of shape {saved.shape}, not {slots} integers or strings")
    ids = saved.whole().tolist()
    return tuple(each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in ids)


def _check_flags(saved: SavedArray, shape: tuple[int, ...]) -> None:
    if saved.shape != shape or saved.dtype.kind not in "fiub":
        raise FloorjaxError(f"{saved}: holds {saved.dtype} of shape {saved.shape}, but flags of {shape} are needed")


def _flags(saved: SavedArray) -> np.ndarray:
    flags = saved.whole()
    if len(wrong := np.argwhere(~np.isin(flags, (0, 1)))):
        raise FloorjaxError(f"{saved}: row {wrong[0, 0]} holds {flags[tuple(wrong[0])]}, not 0 or 1")
    return flags.astype(bool)

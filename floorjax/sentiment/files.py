"""Reads MMSA's feature pickles, and .npz files with keys such as valid_text."""

import contextlib
import functools
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_file
from floorjax.sentiment.clips import MAX_INTENSITY, MODALITIES, Clips, extent
from floorjax.sentiment.pickles import load_pickle
from floorjax.transforms.masked import Masked

MAX_FILE_GIB = 32
MAX_POSITIONS = 512  # BERT's own limit
WHOLE_FILE = "all"  # the one split of a file that has none
_SPLIT_NAMES = {"val": "valid", "dev": "valid", "validation": "valid"}
_LABEL_RANGES = {"regression_labels": (-MAX_INTENSITY, MAX_INTENSITY), "label": (1, 5)}  # MMSA's; ICT-MMMO's
_DECODING_ERRORS = (ValueError, TypeError, OverflowError, RecursionError, EOFError, zipfile.BadZipFile, zlib.error)


class FeatureFile:
    """A pickle or .npz of clip features, by split.

    A field is decoded only when it is asked for, so labels that nobody asks for stay unread.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise FloorjaxError(f"{path}: no such file")
        if path.stat().st_size > MAX_FILE_GIB << 30:
            raise FloorjaxError(f"{path}: larger than the limit of {MAX_FILE_GIB} GiB")
        self.splits: dict[str, Mapping[str, Any]] = {}
        for name, fields in (_npz_splits(path) if path.suffix.lower() == ".npz" else _pickle_splits(path)).items():
            split = _SPLIT_NAMES.get(name.lower(), name.lower())
            if self.splits.setdefault(split, fields) is not fields:
                raise FloorjaxError(f"{path}: has more than one {split} split")
        if not self.splits:
            raise FloorjaxError(f"{path}: expected splits such as train and valid, each with {listed(MODALITIES)}")

    @functools.cached_property
    def digest(self) -> str:
        """The file's SHA-256."""
        return hash_file(self.path)

    def clips(self, split: str, labelled: bool) -> Clips:
        """Reads a split of an aligned file. Unless `labelled`, its labels are left unread, as NaN."""
        rows = {name: self.rows(split, name) for name in MODALITIES}
        ids = self.ids(split)
        with self._reading(split):
            if len({stream.mask.shape for stream in rows.values()}) > 1:
                found = listed(f"{name} {stream.mask.shape}" for name, stream in rows.items())
                raise FloorjaxError(f"clips and positions must agree, but are {found}; is this the unaligned file?")
            if (positions := rows["text"].mask.shape[1]) > MAX_POSITIONS:
                raise FloorjaxError(f"{positions} positions a clip are more than the limit of {MAX_POSITIONS}")
            attended = self._attended(split, rows["text"].mask.shape)
            rows["text"] = Masked(rows["text"].values, rows["text"].mask & attended)
            by_content = extent(np.any([stream.mask for stream in rows.values()], axis=0))
            lengths = np.where(attended.any(axis=1), extent(attended), by_content) if attended.ndim else by_content
            inside = np.arange(positions) < lengths[:, None]
            labels = self._labels(split, ids) if labelled else np.full(len(ids), np.nan, np.float32)
        return Clips(
            ids, {name: Masked(values, mask & inside) for name, (values, mask) in rows.items()}, lengths, labels
        )

    def rows(self, split: str, modality: str) -> Masked:
        """Reads one modality as (clips, positions, width). A row is observed if it has a finite value other than 0."""
        count = len(self.ids(split))
        with self._reading(split), np.errstate(over="ignore"):
            values = self._field(split, modality, np.float32)
            if values.ndim != 3 or not values.size or len(values) != count:
                raise FloorjaxError(f"{modality} has shape {values.shape}, not ({count} clips, positions, width)")
        return Masked(values, np.array([(np.isfinite(clip) & (clip != 0)).any(axis=1) for clip in values]))

    def frames(self, split: str, modality: str) -> tuple[Masked, np.ndarray]:
        """Audio or vision of an unaligned file, and each clip's number of frames."""
        rows, key = self.rows(split, modality), f"{modality}_lengths"
        if key not in self.splits[split]:
            return rows, extent(rows.mask)
        with self._reading(split):
            lengths = self._per_clip(split, key, len(rows.mask))
            if not (lengths >= 0).all():
                raise FloorjaxError(f"{key} must be counts of frames")
        # Long clips are cut to fit the array, while their length may still be the full one.
        return rows, lengths.clip(max=rows.mask.shape[1]).astype(np.int32)

    def ids(self, split: str) -> np.ndarray:
        """A split's clip IDs, (clips,). If the file has none, they are `<split>-<index>`."""
        with self._reading(split):
            if "id" not in self.splits[split]:
                count = len(np.atleast_1d(self._field(split, "audio", None)))
                return np.array([f"{split}-{index}" for index in range(count)])
            ids = self._field(split, "id", None).astype(str)
            if not ids.size or ids.ndim == 0 or ids.size != len(ids):
                raise FloorjaxError(f"id has shape {ids.shape}, but must hold one text a clip, for at least one clip")
            return ids.ravel()

    def _attended(self, split: str, shape: tuple[int, ...]) -> np.ndarray:
        """BERT's attention mask, which alone tells its padding from text. With none, a plain True."""
        if "text_bert" not in self.splits[split]:
            return np.array(True)
        tokens = self._field(split, "text_bert", np.float32)
        if tokens.shape != (shape[0], 3, shape[1]):
            raise FloorjaxError(f"text_bert has shape {tokens.shape}, not {(shape[0], 3, shape[1])}")
        if not np.isin(tokens[:, 1], (0, 1)).all():
            raise FloorjaxError("text_bert[:, 1] must be the attention mask, but holds more than 0 and 1")
        return tokens[:, 1] == 1

    def _labels(self, split: str, ids: np.ndarray) -> np.ndarray:
        key = next((key for key in _LABEL_RANGES if key in self.splits[split]), "regression_labels")
        labels, (low, high) = self._per_clip(split, key, len(ids)), _LABEL_RANGES[key]
        if len(wrong := np.flatnonzero(~((labels >= low) & (labels <= high)))):
            raise FloorjaxError(f"{key} must lie in [{low}, {high}], but clip {ids[wrong[0]]} has {labels[wrong[0]]:g}")
        return ((labels - (low + high) / 2) * (2 * MAX_INTENSITY / (high - low))).astype(np.float32)

    def _per_clip(self, split: str, key: str, count: int) -> np.ndarray:
        values = self._field(split, key, float)
        if values.size != count:
            raise FloorjaxError(f"{key} has shape {values.shape}, not one number for each of {count} clips")
        return values.ravel()

    def _field(self, split: str, key: str, dtype: Any) -> np.ndarray:
        if key not in self.splits[split]:
            raise FloorjaxError(f"has no {key} (it has {listed(self.splits[split], 12)})")
        with error_context(f"{key} is not a whole, rectangular array", *_DECODING_ERRORS):
            return np.asarray(self.splits[split][key], dtype)

    @contextlib.contextmanager
    def _reading(self, split: str) -> Iterator[None]:
        if split not in self.splits:
            raise FloorjaxError(f"{self.path}: has no {split} split (it has {listed(self.splits)})")
        with error_context(f"{self.path}, {split} split", UnicodeError):
            yield


def _pickle_splits(path: Path) -> dict[str, Mapping[str, Any]]:
    document = load_pickle(path)
    if not isinstance(document, dict):
        return {}
    if not document.keys().isdisjoint(MODALITIES):
        return {WHOLE_FILE: document}
    found = ((str(name), fields) for name, fields in document.items() if isinstance(fields, dict))
    return {name: fields for name, fields in found if not fields.keys().isdisjoint(MODALITIES)}


class _ArchivedArray:
    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        with np.load(self.path, allow_pickle=False) as archive:
            return np.asarray(archive[self.key], dtype)


def _npz_splits(path: Path) -> dict[str, Mapping[str, Any]]:
    with error_context(f"{path}: not a whole .npz archive", *_DECODING_ERRORS), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_FILE_GIB << 30:
        raise FloorjaxError(f"{path}: unpacks to more than the limit of {MAX_FILE_GIB} GiB")
    keys = [member.filename.removesuffix(".npy") for member in members]
    return {
        prefix.rstrip("_") or WHOLE_FILE: {
            key.removeprefix(prefix): _ArchivedArray(path, key) for key in keys if key.startswith(prefix)
        }
        for prefix in (key.removesuffix("audio") for key in keys if key.endswith("audio"))
    }

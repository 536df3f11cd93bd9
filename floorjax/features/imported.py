"""A folder of precomputed features as a stream. Every file's header is checked before the first row is stored."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.settings import Settings, validated
from floorjax.features.files import FeatureFile, find_file, open_features
from floorjax.features.saved import SavedArray
from floorjax.features.stream import Block, StreamSpec
from floorjax.timeline.clock import ROW_MS, whole_rows
from floorjax.timeline.recording import Recording

KINDS = {"state": "layers", "audio": "tokens", "vision": "vector", "tracks": "tracks"}  # by the names that models read
MAX_ROW_VALUES = 1 << 20
_OMNI_SHAPE = (4, 2048)
_BLOCK_VALUES = 1 << 21


class Declaration(Settings):
    """What the user declares about their features: name, shape, dtype, timing and whether they are privileged."""

    name: str = "state"
    privileged: bool
    context_ms: int = Field(ge=0)  # how far back from its cutoff a row's inputs reach
    cutoff: Literal["start", "end"] = "end"  # of the row's bin
    kind: Literal["layers", "tokens", "vector", "tracks"] | None = None
    shape: tuple[PositiveInt, ...] | None = None  # of one row
    dtype: Literal["float16", "bfloat16", "float32"] | None = None
    origin: str = ""  # the user's name for what made them


class Placement(NamedTuple):
    """How many of one file's rows were trimmed, masked or kept on import."""

    key: str
    rows: int
    in_file: int
    trimmed: int
    absent: int  # masked: the file has no row for them
    invalid: int  # masked by the file's own flags
    near_break: int  # masked: their context reaches outside their valid span
    usable: int


@dataclasses.dataclass(frozen=True)
class _Source:
    key: str
    rows: int
    spans: tuple[tuple[int, int], ...]
    file: FeatureFile
    slots: list[int]  # of the file, that are kept


class ImportedStream:
    """A folder of feature files, checked and aligned to the recordings' rows. `spec` describes the stream."""

    def __init__(
        self, recordings: Iterable[Recording], folder: Path, declared: Declaration, valid_folder: Path | None = None
    ) -> None:
        if not folder.is_dir():
            raise FloorjaxError(f"{folder}: no such folder")
        if not (kind := declared.kind or KINDS.get(declared.name)):
            raise FloorjaxError(f"a stream named {declared.name!r} needs a --kind ({listed(KINDS.values())})")
        self.declared = declared
        self.shift = int(declared.cutoff == "start")  # the start of the next bin is our cutoff
        valid_folder = valid_folder or (folder / "valid" if (folder / "valid").is_dir() else None)
        self.sources, per_view = _find_sources(recordings, folder, kind == "tracks", valid_folder)
        spec = {
            "name": declared.name,
            "kind": kind,
            "shape": _row_shape(self.sources, kind, declared.shape),
            "dtype": _stored_dtype([source.file.values for source in self.sources], declared.dtype),
            "privileged": declared.privileged,
            "per_view": per_view,
            "origin": {"imported": declared.origin, "cutoff": declared.cutoff, "context_ms": declared.context_ms},
        }
        self.spec = validated(StreamSpec, spec, folder)
        self.placements = [self._placement(source) for source in self.sources]
        if not any(placement.usable for placement in self.placements):
            raise FloorjaxError(f"{folder}: every row would be masked; check the validity flags and --context_ms")

    def blocks(self) -> Iterator[Block]:
        """Yields every key's rows in order, reading a block at a time. A non-finite unmasked value is refused."""
        return (block for source in self.sources for block in self._blocks(source))

    def _in_context(self, source: _Source) -> np.ndarray:
        """Before a recording's start there is nothing to leak, so only breaks cut a context."""
        inside = np.zeros(source.rows, bool)
        for start, end in source.spans:
            rows = whole_rows(start and start + max(self.declared.context_ms - ROW_MS, 0), end)
            # A shifted row comes from the next bin, which must be on this side of the break.
            inside[rows.start : max(rows.stop - self.shift * (rows.stop < source.rows), 0)] = True
        return inside

    def _placement(self, source: _Source) -> Placement:
        usable = source.file.usable()[self.shift : self.shift + source.rows]
        usable = usable[:, source.slots].sum(axis=1) > 0 if source.file.mask else usable
        kept = int((usable & self._in_context(source)[: len(usable)]).sum())
        trimmed, absent = max(0, source.file.rows - self.shift - source.rows), source.rows - len(usable)
        flagged = int((~usable).sum())
        near_break = len(usable) - flagged - kept
        return Placement(
            key=source.key,
            rows=source.rows,
            in_file=source.file.rows,
            trimmed=trimmed,
            absent=absent,
            invalid=flagged,
            near_break=near_break,
            usable=kept,
        )

    def _blocks(self, source: _Source) -> Iterator[Block]:
        spec, saved = self.spec, source.file.values
        dtype, people = np.dtype(spec.dtype), tuple(source.file.people[slot] for slot in source.slots)
        usable, in_context = source.file.usable(), self._in_context(source)
        step, done = max(1, _BLOCK_VALUES // math.prod(saved.shape[1:])), 0
        for index, raw in enumerate(saved.blocks(step)):
            first = done + self.shift  # in the file
            raw = raw[first - index * step :][: source.rows - done]
            if not len(raw):
                continue
            raw = raw.view(_bfloat16()) if raw.dtype.kind != "f" else raw
            with np.errstate(over="ignore", invalid="ignore"):
                values, mask = raw.astype(dtype, copy=False), usable[first : first + len(raw)]
            if source.file.mask:
                unused = [(0, 0), (0, spec.shape[0] - len(people))]
                values, mask = np.pad(values[:, source.slots], [*unused, (0, 0)]), np.pad(mask[:, source.slots], unused)
            if len(wrong := np.argwhere(mask & ~np.isfinite(values).reshape(*mask.shape, -1).all(axis=-1))):
                raise FloorjaxError(f"{saved}: row {first + wrong[0, 0]} is not finite as {spec.dtype}")
            mask = (mask.T & in_context[done : done + len(raw)]).T
            yield Block(source.key, values.reshape(-1, *spec.shape), mask, people)
            done += len(raw)
        rest = source.rows - done
        yield Block(source.key, np.zeros((rest, *spec.shape), dtype), np.zeros((rest, *spec.mask_shape), bool), people)


def _find_sources(
    recordings: Iterable[Recording], folder: Path, is_tracks: bool, valid_folder: Path | None
) -> tuple[list[_Source], bool]:
    """A view takes its own file or else its recording's. The second result says whether any view needs its own rows."""
    by_view, by_recording, missing = [], [], []
    for recording in recordings:
        paths = [find_file(folder, view.name, recording.name) for view in recording.views]
        files = {path: open_features(path, recording, is_tracks, valid_folder) for path in dict.fromkeys(paths) if path}
        for view, path in zip(recording.views, paths, strict=True):
            if path is None:
                missing.append(view.name if files else recording.name)
                continue
            slots = [slot for slot in files[path].used_slots if files[path].people[slot] != view.wearer]
            by_view.append(
                _Source(key=view.name, rows=recording.rows, spans=recording.spans, file=files[path], slots=slots)
            )
        if len(files) == 1:
            by_recording.append(dataclasses.replace(by_view[-1], key=recording.name))
    if missing:
        raise FloorjaxError(f"{folder}: has no .npy or .npz file for {listed(dict.fromkeys(missing))}")
    per_view = is_tracks or len({source.file.values.path for source in by_view}) > len(by_recording)
    return by_view if per_view else by_recording, per_view


def _row_shape(sources: Sequence[_Source], kind: str, declared: tuple[int, ...] | None) -> tuple[int, ...]:
    """The declared shape, or that of most files. A flat row fits a shape with as many values."""

    def natural(shape: tuple[int, ...]) -> tuple[int, ...]:
        if kind in ("tracks", "vector"):  # the number of slots may differ from file to file
            return shape[-1:] if kind == "tracks" else (math.prod(shape),)
        return shape if len(shape) > 1 else _OMNI_SHAPE if (kind, shape) == ("layers", (8192,)) else (1, *shape)

    saved = [source.file.values for source in sources]
    shapes = [natural(values.shape[1:]) for values in saved]
    sizes, exact = collections.Counter(map(math.prod, shapes)), collections.Counter(shapes)
    usual = max(exact, key=lambda shape: (sizes[math.prod(shape)], shape[0] > 1, exact[shape]))
    shape = natural(declared) if declared else usual
    for values in saved:
        if natural(values.shape[1:]) != shape and values.shape[1:] != (math.prod(shape),):
            wanted = "--shape is" if declared else "most files have"
            raise FloorjaxError(f"{values}: has rows of shape {values.shape[1:]}, but {wanted} {shape}")
        if math.prod(values.shape[1:]) > MAX_ROW_VALUES:
            raise FloorjaxError(f"{values}: has rows of {values.shape[1:]}; the limit is {MAX_ROW_VALUES} values a row")
    return (max(1, *(len(source.slots) for source in sources)), *shape) if kind == "tracks" else shape


def _stored_dtype(saved: Sequence[SavedArray], declared: str | None) -> str:
    """By default the files' own. NumPy saves bfloat16 as two raw bytes, and PyTorch's users save its bits as int16."""
    found = set()
    for values in saved:
        kind, size = values.dtype.kind, values.dtype.itemsize
        is_bits = values.dtype in (np.int16, np.uint16) and declared == "bfloat16"
        if kind != "f" and not is_bits and not (kind == "V" and size == 2 and not values.dtype.names):
            advice = "; if these are the bits of bfloat16, pass --dtype=bfloat16" if kind in "iu" and size == 2 else ""
            raise FloorjaxError(f"{values}: holds {values.dtype}, not float16, bfloat16 or float32{advice}")
        found.add("bfloat16" if kind != "f" else "float16" if size == 2 else "float32")
    return declared or (found.pop() if len(found) == 1 else "float32")


def _bfloat16() -> type:
    import ml_dtypes  # slow to import, and seldom needed

    return ml_dtypes.bfloat16

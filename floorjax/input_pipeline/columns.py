"""Streams and labels unpacked into flat files, where any window is one read. The cache can be deleted at any time."""

import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from floorjax.base.download import cache_folder
from floorjax.base.hashing import hash_value
from floorjax.base.locks import ReadOnlyError, exclusive
from floorjax.base.progress import progress
from floorjax.base.writing import atomic_file
from floorjax.protocol import labels
from floorjax.protocol.events import find_events
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import Stream, stored_blocks, value_dtype
from floorjax.timeline.recording import View

CACHE = "cache"


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """A flat file with the rows of every view, one after the other."""

    path: Path
    dtype: np.dtype
    shape: tuple[int, ...]  # of one row
    first_rows: np.ndarray  # where each view starts, in the order of `view_names`

    @property
    def row_bytes(self) -> int:
        """The size of one row."""
        return self.dtype.itemsize * int(np.prod(self.shape))

    @functools.cached_property
    def mapped_bytes(self) -> np.ndarray:
        """(rows, row_bytes), mapped from the file."""
        return np.asarray(np.memmap(self.path, mode="r")).reshape(-1, self.row_bytes)

    def mapped(self) -> np.ndarray:
        """(rows, *shape), mapped from the file."""
        return self.mapped_bytes.view(self.dtype).reshape(-1, *self.shape)

    def places(self, windows: np.ndarray, rows: int) -> np.ndarray:
        """(windows, rows) of row numbers, which run on past each window's length."""
        return (self.first_rows[windows["view"]] + windows["start"])[..., None] + np.arange(rows)


def view_names(data: PreparedDataset) -> list[str]:
    """Every view of the dataset. A window names its view by its index here."""
    return [view for entry in data.entries.values() for view in entry.views]


def stream_columns(data: PreparedDataset, stream: Stream) -> tuple[Column, Column]:
    """The columns of a stored stream's values and mask."""
    spec, stem = stream.spec, f"{stream.spec.name}-{stream.digest[:16]}"
    starts = dict(zip(stream.rows, itertools.accumulate(stream.rows.values(), initial=0), strict=False))
    first_rows = np.array([starts[stream.key(entry, view)] for entry in data.entries.values() for view in entry.views])
    values = Column(data.folder / CACHE / f"{stem}.values", value_dtype(spec), spec.shape, first_rows)
    mask = Column(data.folder / CACHE / f"{stem}.mask", np.dtype(bool), spec.mask_shape, first_rows)
    blocks = progress(stored_blocks(data, stream), f"unpacking {spec.name}")
    values, mask = filled_columns([values, mask], sum(stream.rows.values()), blocks)
    return values, mask


def label_column(data: PreparedDataset) -> Column:
    """Each row's dense targets and open events, as ROW_LABELS records."""

    def make(view: View) -> np.ndarray:
        return labels.row_labels(view, data.targets(view), find_events(view, "pre", data.protocol), data.protocol)

    return _derived(data, "labels", labels.ROW_LABELS, (), make)


def person_column(data: PreparedDataset, tracks: Stream) -> Column:
    """What is known of the person in each of the tracks' slots, as PERSON_LABELS records."""
    slots = tracks.spec.shape[0]

    def make(view: View) -> np.ndarray:
        people = tracks.people.get(tracks.key(data.entries[view.recording.name], view.name), ())
        return labels.person_labels(view, people, slots, data.protocol)

    return _derived(
        data, f"people-{tracks.spec.name}-{hash_value(tracks.plain())[:16]}", labels.PERSON_LABELS, (slots,), make
    )


def _derived(
    data: PreparedDataset, name: str, dtype: np.dtype, shape: tuple[int, ...], make: Callable[[View], np.ndarray]
) -> Column:
    starts = np.cumsum([0, *(entry.rows for entry in data.entries.values() for _ in entry.views)])
    column = Column(data.folder / CACHE / f"{name}-{data.fingerprint}-{labels.VERSION}", dtype, shape, starts[:-1])

    def pieces() -> Iterable[tuple[bytes]]:
        for view in progress(data.views(data.entries), "labelling", len(starts) - 1):
            yield (make(view).tobytes(),)

    return filled_columns([column], int(starts[-1]), pieces())[0]


def filled_columns(columns: Sequence[Column], rows: int, pieces: Iterable[Sequence[bytes]]) -> Sequence[Column]:
    """Writes the files unless they are whole already. For a read-only dataset, they go to the user's cache folder.

    Their names say all that they depend on, so datasets can share that folder.
    """
    try:
        _fill(columns, rows, pieces)
    except ReadOnlyError:
        columns = [dataclasses.replace(each, path=cache_folder() / "unpacked" / each.path.name) for each in columns]
        _fill(columns, rows, pieces)
    return columns


def _fill(columns: Sequence[Column], rows: int, pieces: Iterable[Sequence[bytes]]) -> None:
    def are_whole() -> bool:
        return all(os.access(x.path, os.R_OK) and x.path.stat().st_size == rows * x.row_bytes for x in columns)

    if are_whole():
        return
    first = columns[0].path
    # A lock file of one's own, or one that all may write, can outlast the right to write beside it.
    if first.parent.is_dir() and not os.access(first.parent, os.W_OK):
        raise ReadOnlyError(f"{first.parent}: is read-only")
    with exclusive(first.with_name(f".{first.name}.writing"), first, wait=True), contextlib.ExitStack() as stack:
        if not are_whole():
            scratches = [stack.enter_context(atomic_file(column.path)) for column in columns]
            files = [stack.enter_context(scratch.open("wb")) for scratch in scratches]
            for piece in pieces:
                for file, content in zip(files, piece, strict=True):
                    file.write(content)

"""A stream while it is being extracted: whole pieces of a minute, so that a job can be killed, resumed and shared.

extraction/<stream>-<digest of its spec>/<key>/media.json    the digests of the files read; kept for good
                                              /<row>.npz     values and mask; removed once the stream is stored

A key is a recording's name or, for a stream that depends on the wearer, a view's.
"""

import dataclasses
import functools
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.hashing import hash_value
from floorjax.base.reading import read_stored
from floorjax.base.writing import atomic_file, write_stored
from floorjax.extraction.extractor import stacked
from floorjax.features.stream import Block, StreamSpec
from floorjax.store.prepared import Entry, PreparedDataset
from floorjax.store.streams import value_dtype

FORMAT = 1
EXTRACTION = "extraction"
PIECE_ROWS = 300
_MEDIA = "media.json"
_READ_ERRORS = (zipfile.BadZipFile, ValueError, EOFError)


@dataclasses.dataclass(frozen=True, eq=False)
class Pieces:
    """The partial output of one stream's extraction, saved in pieces of PIECE_ROWS rows."""

    data: PreparedDataset
    spec: StreamSpec
    people: Mapping[str, tuple[str, ...]]  # by key; empty unless the stream is of tracks

    @functools.cached_property
    def rows(self) -> dict[str, int]:
        """The number of rows of each key."""
        return {key: entry.rows for entry in self.data.entries.values() for key in self.keys(entry)}

    def keys(self, entry: Entry) -> Sequence[str]:
        """A recording's keys in this stream: its views' names if the stream is per view, or else its own."""
        return entry.views if self.spec.per_view else [entry.name]

    def folder(self, key: str) -> Path:
        """The folder that holds one key's pieces."""
        return self.data.folder / EXTRACTION / f"{self.spec.name}-{hash_value(self.spec.plain())[:12]}" / key

    def missing(self, key: str) -> list[int]:
        """The first row of each piece that is still to be made."""
        starts = range(0, self.rows[key], PIECE_ROWS)
        return [start for start in starts if not self._path(key, start).exists()]

    def read_other_media(self, key: str, media: Mapping[str, str]) -> bool:
        """Whether any of these files is new or changed since `begin`. One that is gone may be on another host."""
        earlier = self._media(key)
        return earlier is not None and not media.items() <= earlier.items()

    def begin(self, key: str, media: Mapping[str, str]) -> None:
        """Records the digests of the media that a key is made from, dropping pieces made from other media."""
        folder, earlier = self.folder(key), self._media(key)
        has_pieces = any(folder.glob("*.npz"))
        if earlier is None or self.read_other_media(key, media) or (earlier != media and not has_pieces):
            shutil.rmtree(folder, ignore_errors=True)
            write_stored(folder / _MEDIA, FORMAT, {"files": media})
        elif earlier != media and self.missing(key):
            raise FloorjaxError(f"{folder}: was begun with media that is now absent; restore it, or delete this folder")

    def write(self, key: str, start: int, column: Sequence[Any]) -> None:
        """Saves one piece: an extractor's values for the rows from `start` on. Non-finite values are refused."""
        values, mask = stacked(self.spec, column, self.people.get(key, ()))
        with np.errstate(over="ignore"):
            values = values.astype(value_dtype(self.spec))
        if not np.isfinite(values).all():
            raise FloorjaxError(f"stream {self.spec.name}: {key} has values that are not finite as {values.dtype}")
        with atomic_file(self._path(key, start)) as scratch:
            np.savez(scratch, values=values.view(np.uint8), mask=mask)

    def blocks(self) -> Iterator[Block]:
        """Yields every piece as a Block, key by key and in row order."""
        for name, rows in self.rows.items():
            for start in range(0, rows, PIECE_ROWS):
                path = self._path(name, start)
                with error_context(f"{path}: damaged; delete it and run again", *_READ_ERRORS), np.load(path) as piece:
                    values, mask = piece["values"].view(value_dtype(self.spec)), piece["mask"]
                yield Block(name, values, mask, self.people.get(name, ()))

    def clear(self) -> None:
        """Deletes the pieces, and keeps the digests of their media."""
        for name in self.rows:
            for path in self.folder(name).glob("*.npz"):
                path.unlink(missing_ok=True)

    def _media(self, key: str) -> Mapping[str, str] | None:
        path = self.folder(key) / _MEDIA
        return read_stored(path, FORMAT)["files"] if path.exists() else None

    def _path(self, key: str, start: int) -> Path:
        return self.folder(key) / f"{start}.npz"

"""A stream while it is being extracted: whole pieces of a minute, so that a job can be killed, resumed and shared.

extraction/<stream>-<digest of its spec>/<recording>/media.json    the digests of the files read; kept for good
                                                    /<row>.npz     values and mask; removed once the stream is stored
"""

import dataclasses
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, blaming
from floorjax.base.hashing import hash_value
from floorjax.base.reading import read_stored
from floorjax.base.writing import atomic_file, write_stored
from floorjax.dataset.streams import value_dtype
from floorjax.extraction.extractor import stacked
from floorjax.features.stream import Block, StreamSpec
from floorjax.store.prepared import Prepared

FORMAT = 1
EXTRACTION = "extraction"
PIECE_ROWS = 300
_MEDIA = "media.json"
_DAMAGE = (zipfile.BadZipFile, ValueError, EOFError)


@dataclasses.dataclass(frozen=True, eq=False)
class Pieces:
    data: Prepared
    spec: StreamSpec
    people: Mapping[str, tuple[str, ...]]  # by recording; empty unless the stream is of tracks

    def folder(self, recording: str) -> Path:
        return self.data.folder / EXTRACTION / f"{self.spec.name}-{hash_value(self.spec.plain())[:12]}" / recording

    def missing(self, recording: str) -> list[int]:
        """The first row of each piece that is still to be made."""
        starts = range(0, self.data.entries[recording].rows, PIECE_ROWS)
        return [start for start in starts if not self._path(recording, start).exists()]

    def read_other_media(self, recording: str, media: Mapping[str, str]) -> bool:
        """Whether any of these files is new or changed. One that is gone may just be on another host."""
        earlier = self._media(recording)
        return earlier is not None and not media.items() <= earlier.items()

    def begin(self, recording: str, media: Mapping[str, str]) -> None:
        """Drops pieces that were made from other media."""
        folder, earlier = self.folder(recording), self._media(recording)
        if earlier is None or self.read_other_media(recording, media):
            shutil.rmtree(folder, ignore_errors=True)
            write_stored(folder / _MEDIA, FORMAT, {"files": media})
        elif earlier != media and self.missing(recording):
            raise FloorjaxError(f"{folder}: was begun with media that is now absent; restore it, or delete this folder")

    def write(self, recording: str, start: int, column: Sequence[Any]) -> None:
        values, mask = stacked(self.spec, column, self.people.get(recording, ()))
        with np.errstate(over="ignore"):
            values = values.astype(value_dtype(self.spec))
        if not np.isfinite(values).all():
            raise FloorjaxError(
                f"stream {self.spec.name}: {recording} has values that are not finite as {values.dtype}"
            )
        with atomic_file(self._path(recording, start)) as scratch:
            np.savez(scratch, values=values.view(np.uint8), mask=mask)

    def blocks(self) -> Iterator[Block]:
        for name, entry in self.data.entries.items():
            for start in range(0, entry.rows, PIECE_ROWS):
                path = self._path(name, start)
                with blaming(f"{path}: damaged; delete it and run again", *_DAMAGE), np.load(path) as piece:
                    values, mask = piece["values"].view(value_dtype(self.spec)), piece["mask"]
                yield Block(name, values, mask, self.people.get(name, ()))

    def clear(self) -> None:
        for name in self.data.entries:
            for path in self.folder(name).glob("*.npz"):
                path.unlink(missing_ok=True)

    def _media(self, recording: str) -> Mapping[str, str] | None:
        path = self.folder(recording) / _MEDIA
        return read_stored(path, FORMAT)["files"] if path.exists() else None

    def _path(self, recording: str, start: int) -> Path:
        return self.folder(recording) / f"{start}.npz"

"""Arrays in users' .npy and .npz files, read a block at a time. Only the header is read to learn a shape."""

import contextlib
import dataclasses
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context

MAX_WHOLE_BYTES = 512 << 20
_READ_ERRORS = (ValueError, EOFError, OSError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


@dataclasses.dataclass(frozen=True)
class SavedArray:
    """An array in an .npy or .npz file, known by its header. Its values are read on demand."""

    path: Path
    key: str | None  # in an .npz
    shape: tuple[int, ...]
    dtype: np.dtype

    def __str__(self) -> str:
        return f"{self.path}[{self.key}]" if self.key else str(self.path)

    def whole(self) -> np.ndarray:
        """Loads the whole array, refusing one of more than MAX_WHOLE_BYTES."""
        if math.prod(self.shape) * self.dtype.itemsize > MAX_WHOLE_BYTES:
            raise FloorjaxError(f"{self}: is over {MAX_WHOLE_BYTES >> 20} MiB and not in C order; save it in C order")
        with _opened(self.path, self.key) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def blocks(self, rows: int) -> Iterator[np.ndarray]:
        """Yields the array `rows` rows at a time. Only an array in Fortran order is loaded whole."""
        with _opened(self.path, self.key) as file:
            whole = self.whole() if _header(file)[1] else None  # in Fortran order, a row is not one piece of the file
            for first in range(0, self.shape[0], rows):
                shape = (min(rows, self.shape[0] - first), *self.shape[1:])
                if whole is None:
                    yield np.frombuffer(file.read(math.prod(shape) * self.dtype.itemsize), self.dtype).reshape(shape)
                else:
                    yield whole[first : first + rows]


def saved_arrays(path: Path) -> dict[str, SavedArray]:
    """The arrays of an .npz or .npy file, by key. The one array of an .npy has the key "values"."""
    if path.suffix.lower() != ".npz":
        return {"values": _open_array(path, None, path.stat().st_size)}
    with error_context(f"{path}: not a whole .npz file", *_READ_ERRORS), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    sizes = {member.filename.removesuffix(".npy"): member.file_size for member in members}
    return {key: _open_array(path, key, size) for key, size in sizes.items()}


def _open_array(path: Path, key: str | None, size: int) -> SavedArray:
    with _opened(path, key) as file:
        shape, _, dtype = _header(file)
        if dtype.hasobject:
            raise FloorjaxError("it holds pickled objects, which are never loaded")
        if (needed := file.tell() + math.prod(shape) * dtype.itemsize) != size:
            raise FloorjaxError(f"it has {size} bytes, but its shape {shape} needs {needed}")
    return SavedArray(path, key, shape, dtype)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    old = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)


@contextlib.contextmanager
def _opened(path: Path, key: str | None) -> Iterator[IO[bytes]]:
    with error_context(f"{path}{f'[{key}]' if key else ''}: not a whole .npy array of numbers", *_READ_ERRORS):
        if key is None:
            with path.open("rb") as file:
                yield file
        else:
            with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as member:
                yield member

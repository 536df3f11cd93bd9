"""Reads windows of rows from flat files."""

import contextlib
import functools
import os
from collections.abc import Callable

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.input_pipeline.columns import Column

# A system call for each narrow row would cost more than the step. Mapped pages count as memory, so files are bounded.
_MAPPED_WINDOW_BYTES = 256
_MAPPED_FILE_BYTES = 128 << 20


def window_reader(stack: contextlib.ExitStack, column: Column, rows: int) -> Callable[[np.ndarray], np.ndarray]:
    """From windows to their (windows, bytes), padded with zeros to `rows`."""
    if rows * column.row_bytes <= _MAPPED_WINDOW_BYTES and 0 < column.path.stat().st_size <= _MAPPED_FILE_BYTES:
        mapped = np.asarray(np.memmap(column.path, mode="r")).reshape(-1, column.row_bytes)
        return functools.partial(_gather, mapped, column, rows)
    return functools.partial(_read, stack.enter_context(column.path.open("rb")).fileno(), column, rows)


def _gather(mapped: np.ndarray, column: Column, rows: int, windows: np.ndarray) -> np.ndarray:
    batch = np.take(mapped, column.places(windows, rows), axis=0, mode="clip")
    batch[np.arange(rows) >= windows["length"][:, None]] = 0
    return batch.reshape(len(windows), -1)


def _read(file: int, column: Column, rows: int, windows: np.ndarray) -> np.ndarray:
    batch = np.empty((len(windows), rows * column.row_bytes), np.uint8)
    offsets = (column.places(windows, 1)[:, 0] * column.row_bytes).tolist()
    for window, offset, size in zip(batch, offsets, (windows["length"] * column.row_bytes).tolist(), strict=True):
        if os.preadv(file, [window[:size].data], offset) != size:
            raise FloorjaxError(f"{column.path} was cut short while in use")
        window[size:] = 0
    return batch

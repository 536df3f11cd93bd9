"""Reads windows of rows from flat files."""

import os

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.input_pipeline.columns import Column

# A system call for each narrow row would cost more than the step. Mapped pages count as memory, so files are bounded.
_MAPPED_WINDOW_BYTES = 256
_MAPPED_FILE_BYTES = 128 << 20


def read_windows(column: Column, windows: np.ndarray, rows: int) -> np.ndarray:
    """(*windows.shape, rows, *column.shape), with zeros past each window's length."""
    small = rows * column.row_bytes <= _MAPPED_WINDOW_BYTES and 0 < column.path.stat().st_size <= _MAPPED_FILE_BYTES
    content = (_gather if small else _read)(column, rows, windows.ravel())
    return content.view(column.dtype).reshape(*windows.shape, rows, *column.shape)


def _gather(column: Column, rows: int, windows: np.ndarray) -> np.ndarray:
    batch = np.take(column.mapped_bytes, column.places(windows, rows), axis=0, mode="clip")
    batch[np.arange(rows) >= windows["length"][:, None]] = 0
    return batch.reshape(len(windows), rows * column.row_bytes)


def _read(column: Column, rows: int, windows: np.ndarray) -> np.ndarray:
    batch = np.empty((len(windows), rows * column.row_bytes), np.uint8)
    offsets = (column.places(windows, 1)[:, 0] * column.row_bytes).tolist()
    with column.path.open("rb") as file:
        for window, offset, size in zip(batch, offsets, (windows["length"] * column.row_bytes).tolist(), strict=True):
            if os.preadv(file.fileno(), [window[:size].data], offset) != size:
                raise FloorjaxError(f"{column.path} was cut short while in use")
            window[size:] = 0
    return batch

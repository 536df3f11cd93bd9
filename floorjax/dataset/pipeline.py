"""The tf.data pipeline: it reads batches of windows ahead of the step that needs them."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from floorjax.base.errors import FloorjaxError, blaming
from floorjax.dataset.columns import Column
from floorjax.dataset.framework import tensorflow

_PREFETCH = 2
_ELEMENT_BYTES = 2 << 20  # small batches share one element, which has a fixed cost
# A system call for each narrow row would cost more than the step. Mapped pages count as memory, so files are bounded.
_MAPPED_WINDOW_BYTES = 256
_MAPPED_FILE_BYTES = 128 << 20


def read_batches(columns: Sequence[Column], windows: np.ndarray, rows: int) -> Iterator[list[np.ndarray]]:
    """For each step of (steps, batch) windows, one (batch, rows, ...) array a column, padded with zeros."""
    tf, batch = tensorflow(), windows.shape[1]
    together = max(1, _ELEMENT_BYTES // (batch * rows * sum(column.row_bytes for column in columns)))
    with contextlib.ExitStack() as stack, blaming(columns[0].path.parent, tf.errors.OpError):
        readers = [_reader(stack, column, rows) for column in columns]

        def read(step: int) -> list[np.ndarray]:
            chosen = windows[step : step + together].ravel()
            return [reader(chosen) for reader in readers]

        raw = tf.autograph.experimental.do_not_convert(
            lambda step: tuple(tf.numpy_function(read, [step], [tf.uint8] * len(columns)))
        )
        for element in (
            tf.data.Dataset.range(0, len(windows), together).map(raw).prefetch(_PREFETCH).as_numpy_iterator()
        ):
            arrays = [
                content.view(column.dtype).reshape(-1, batch, rows, *column.shape)
                for content, column in zip(element, columns, strict=True)
            ]
            yield from map(list, zip(*arrays, strict=True))


def _reader(stack: contextlib.ExitStack, column: Column, rows: int) -> Callable[[np.ndarray], np.ndarray]:
    """From windows to their (windows, bytes)."""
    if rows * column.row_bytes <= _MAPPED_WINDOW_BYTES and 0 < column.path.stat().st_size <= _MAPPED_FILE_BYTES:
        mapped = np.asarray(np.memmap(column.path, mode="r")).reshape(-1, column.row_bytes)
        return functools.partial(_gather, mapped, column, rows)
    return functools.partial(_read, stack.enter_context(column.path.open("rb")).fileno(), column, rows)


def _gather(mapped: np.ndarray, column: Column, rows: int, windows: np.ndarray) -> np.ndarray:
    starts = column.first_rows[windows["view"]] + windows["start"]
    batch = np.take(mapped, starts[:, None] + np.arange(rows), axis=0, mode="clip")
    batch[np.arange(rows) >= windows["length"][:, None]] = 0
    return batch.reshape(len(windows), -1)


def _read(file: int, column: Column, rows: int, windows: np.ndarray) -> np.ndarray:
    batch = np.empty((len(windows), rows * column.row_bytes), np.uint8)
    offsets = ((column.first_rows[windows["view"]] + windows["start"]) * column.row_bytes).tolist()
    for window, offset, size in zip(batch, offsets, (windows["length"] * column.row_bytes).tolist(), strict=True):
        if os.preadv(file, [window[:size]], offset) != size:
            raise FloorjaxError(f"{column.path} was cut short while in use")
        window[size:] = 0
    return batch

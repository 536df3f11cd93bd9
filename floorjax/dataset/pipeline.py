"""The tf.data pipeline: it reads batches of windows ahead of the step that needs them."""

import contextlib
import os
from collections.abc import Iterator, Sequence

import numpy as np

from floorjax.base.errors import FloorjaxError, blaming
from floorjax.dataset.columns import Column
from floorjax.dataset.framework import tensorflow

_PREFETCH = 2


def read_batches(columns: Sequence[Column], windows: np.ndarray, rows: int) -> Iterator[list[np.ndarray]]:
    """For each step of (steps, batch) windows, one (batch, rows, ...) array a column, padded with zeros."""
    tf = tensorflow()
    with contextlib.ExitStack() as stack, blaming(columns[0].path.parent, tf.errors.OpError):
        files = [stack.enter_context(column.path.open("rb")).fileno() for column in columns]

        def read(step: int) -> list[np.ndarray]:
            return [_read(file, column, windows[step], rows) for file, column in zip(files, columns, strict=True)]

        steps = tf.data.Dataset.range(len(windows))
        raw = tf.autograph.experimental.do_not_convert(
            lambda step: tuple(tf.numpy_function(read, [step], [tf.uint8] * len(columns)))
        )
        for batch in steps.map(raw).prefetch(_PREFETCH).as_numpy_iterator():
            yield [
                content.view(column.dtype).reshape(len(content), rows, *column.shape)
                for content, column in zip(batch, columns, strict=True)
            ]


def _read(file: int, column: Column, windows: np.ndarray, rows: int) -> np.ndarray:
    batch = np.zeros((len(windows), rows * column.row_bytes), np.uint8)
    offsets = ((column.first_rows[windows["view"]] + windows["start"]) * column.row_bytes).tolist()
    for window, offset, size in zip(batch, offsets, (windows["length"] * column.row_bytes).tolist(), strict=True):
        if os.preadv(file, [window[:size]], offset) != size:
            raise FloorjaxError(f"{column.path} was cut short while in use")
    return batch

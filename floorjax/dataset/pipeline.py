"""The tf.data pipeline: it reads batches of windows ahead of the step that needs them."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from floorjax.base.errors import blaming
from floorjax.dataset.columns import Column
from floorjax.dataset.framework import tensorflow
from floorjax.dataset.reading import window_reader

_PREFETCH = 2
_ELEMENT_BYTES = 2 << 20  # small batches share one element, which has a fixed cost


def read_batches(columns: Sequence[Column], windows: np.ndarray, rows: int) -> Iterator[list[np.ndarray]]:
    """For each step of (steps, batch) windows, one (batch, rows, ...) array a column, padded with zeros."""
    tf, batch = tensorflow(), windows.shape[1]
    together = max(1, _ELEMENT_BYTES // (batch * rows * sum(column.row_bytes for column in columns)))
    with contextlib.ExitStack() as stack, blaming(columns[0].path.parent, tf.errors.OpError):
        readers, steps = [window_reader(stack, column, rows) for column in columns], [windows]
        # TensorFlow keeps `read` alive for good, so it must end up holding nothing.
        stack.callback(readers.clear)
        stack.callback(steps.clear)

        def read(step: int) -> list[np.ndarray]:
            chosen = steps[0][step : step + together].ravel()
            return [reader(chosen) for reader in readers]

        raw = tf.autograph.experimental.do_not_convert(
            lambda step: tuple(tf.numpy_function(read, [step], [tf.uint8] * len(columns)))
        )
        options = tf.data.Options()  # there is nothing to rewrite or tune, and trying takes longer than a short epoch
        options.experimental_optimization.apply_default_optimizations = options.autotune.enabled = False
        elements = tf.data.Dataset.range(0, len(windows), together).map(raw).prefetch(_PREFETCH).with_options(options)
        for element in elements.as_numpy_iterator():
            arrays = [
                content.view(column.dtype).reshape(-1, batch, rows, *column.shape)
                for content, column in zip(element, columns, strict=True)
            ]
            yield from map(list, zip(*arrays, strict=True))

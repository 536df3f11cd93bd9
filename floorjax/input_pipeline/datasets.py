"""The tf.data pipeline: it reads batches of windows ahead of the step that needs them."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from floorjax.base.errors import error_context
from floorjax.input_pipeline.columns import Column
from floorjax.input_pipeline.reading import window_reader
from floorjax.store.lazy_tensorflow import tensorflow

_PREFETCH = 2
_ELEMENT_BYTES = 2 << 20  # small batches share one element, which has a fixed cost


def read_batches(columns: Sequence[Column], windows: np.ndarray, rows: int) -> Iterator[list[np.ndarray]]:
    """For each step of (steps, batch) windows, one (batch, rows, ...) array a column, padded with zeros."""
    batch = windows.shape[1]
    together = max(1, _ELEMENT_BYTES // (batch * rows * sum(column.row_bytes for column in columns)))
    with contextlib.ExitStack() as stack:
        readers = [window_reader(stack, column, rows) for column in columns]

        def read(step: int) -> list[np.ndarray]:
            return [reader(windows[step : step + together].ravel()) for reader in readers]

        for element in read_ahead(read, range(0, len(windows), together), columns):
            arrays = [
                content.view(column.dtype).reshape(-1, batch, rows, *column.shape)
                for content, column in zip(element, columns, strict=True)
            ]
            yield from map(list, zip(*arrays, strict=True))


def read_ahead(
    read: Callable[[int], list[np.ndarray]], steps: range, columns: Sequence[Column]
) -> Iterator[Sequence[np.ndarray]]:
    """Each step's bytes by column."""
    tf, held = tensorflow(), [read]  # TensorFlow keeps its function alive for good, so that must end up holding nothing
    types = [tf.uint8] * len(columns)
    raw = tf.autograph.experimental.do_not_convert(
        lambda step: tuple(tf.numpy_function(lambda step: held[0](step), [step], types))
    )
    options = tf.data.Options()  # there is nothing to rewrite or tune, and trying takes longer than a short epoch
    options.experimental_optimization.apply_default_optimizations = options.autotune.enabled = False
    elements = tf.data.Dataset.range(steps.start, steps.stop, steps.step).map(raw).prefetch(_PREFETCH)
    try:
        with error_context(columns[0].path.parent, tf.errors.OpError):
            yield from elements.with_options(options).as_numpy_iterator()
    finally:
        held.clear()

"""Batches as a tf.data.Dataset, which reads ahead of the step that needs them."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from floorjax.base.errors import error_context
from floorjax.base.threads import read_ahead
from floorjax.input_pipeline.batches import BatchReader
from floorjax.models.objective import Batch
from floorjax.store.lazy_tensorflow import has_tensorflow, tensorflow

_PREFETCH = 2


def batch_dataset(reader: BatchReader) -> Any:
    """A tf.data.Dataset with one Batch of tensors for each step."""
    return _stacked_dataset([reader]).unbatch()


def numpy_batches(reader: BatchReader) -> Iterator[Batch]:
    """The same as NumPy arrays, read ahead by a thread. Forecasts use it, and so need not import TensorFlow."""
    return _unstacked(_from_a_thread(reader))


def training_batches(reader: BatchReader) -> Iterator[Batch]:
    """The same as NumPy arrays from tf.data or, where TensorFlow is not installed, from a thread."""
    return _unstacked(_from_tf_data(reader)) if has_tensorflow() else numpy_batches(reader)


def _unstacked(stacks: Iterator[Batch]) -> Iterator[Batch]:
    """Stacks are split here, which is quicker than in TensorFlow."""
    for stack in stacks:
        leaves, structure = jax.tree.flatten(stack)
        yield from (jax.tree.unflatten(structure, step) for step in zip(*leaves, strict=True))


def _from_a_thread(reader: BatchReader) -> Iterator[Batch]:
    return read_ahead(map(reader.read, range(0, len(reader.windows), reader.steps_at_once)), _PREFETCH)


def _from_tf_data(reader: BatchReader) -> Iterator[Batch]:
    held = [reader]
    try:
        with error_context(next(iter(reader.inputs.values())).mask.path.parent, tensorflow().errors.OpError):
            yield from _stacked_dataset(held).as_numpy_iterator()
    finally:
        held.clear()  # TensorFlow keeps its function alive for good, so that must end up holding nothing


def _stacked_dataset(held: list[BatchReader]) -> Any:
    tf, steps = tensorflow(), len(held[0].windows)
    blanks, structure = jax.tree.flatten(held[0].read(steps))

    def read(step: np.ndarray) -> list[np.ndarray]:
        return jax.tree.leaves(held[0].read(int(step)))

    def as_tensors(step: Any) -> Batch:
        tensors = tf.numpy_function(read, [step], [tf.as_dtype(blank.dtype) for blank in blanks])
        for tensor, blank in zip(tensors, blanks, strict=True):
            tensor.set_shape((None, *blank.shape[1:]))
        return jax.tree.unflatten(structure, tensors)

    options = tf.data.Options()  # there is nothing to rewrite or tune, and trying takes longer than a short epoch
    options.experimental_optimization.apply_default_optimizations = options.autotune.enabled = False
    first_steps = tf.data.Dataset.range(0, steps, held[0].steps_at_once)
    stacks = first_steps.map(tf.autograph.experimental.do_not_convert(as_tensors))
    return stacks.prefetch(_PREFETCH).with_options(options)

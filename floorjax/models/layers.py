"""Building blocks. Arrays are (batch, time, ...), and anything that remembers takes and returns its state."""

import functools
from collections.abc import Callable

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from floorjax.models.products import pairwise_dots, product, weighted_sums
from floorjax.models.recurrence import gru_states
from floorjax.transforms.masked import Masked, zero_masked

# Uniform draws compile much faster than Flax's default truncated normal.
INIT = nn.initializers.lecun_uniform()
Dense = functools.partial(nn.Dense, kernel_init=INIT, dot_general=product)


class GRU(nn.Module):
    """A forward GRU, in PyTorch's formulation. All inputs are projected at once, outside the loop over time."""

    width: int
    memory_rows: int = 0  # units start with time constants spread from one row up to this; 0 starts all at two rows
    projection: Callable[..., nn.Dense] = Dense

    @nn.compact
    def __call__(self, inputs: jax.Array, state: jax.Array) -> tuple[jax.Array, jax.Array]:
        """(batch, time, ..., features) and (batch, ..., width) to (batch, time, ..., width) and the next state."""
        chex.assert_shape(state, (inputs.shape[0], *inputs.shape[2:-1], self.width))
        by_time = jnp.moveaxis(inputs, 1, 0).reshape(inputs.shape[1], -1, inputs.shape[-1])
        kernel = self.param("kernel", INIT, (self.width, 3 * self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))

        def gate_bias(key: jax.Array, shape: tuple[int], dtype: jnp.dtype) -> jax.Array:
            keep = np.linspace(-1, np.log(self.memory_rows), self.width) if self.memory_rows else np.zeros(self.width)
            return jnp.pad(jnp.asarray(keep, dtype), self.width)

        # Split outside the loop: XLA does not vectorise a slice of a slice.
        projected = jnp.split(self.projection(3 * self.width, bias_init=gate_bias, name="inputs")(by_time), 3, axis=-1)
        states = gru_states(kernel, bias, state.reshape(-1, self.width), projected).reshape(-1, *state.shape)
        return jnp.moveaxis(states, 0, 1), states[-1]


def attend(queries: jax.Array, keys: jax.Array, values: jax.Array, mask: jax.Array | None = None) -> jax.Array:
    """softmax(q k / sqrt(width)) v, for queries (..., q, width), keys and values (..., k, width) and a mask (..., k).

    A query with no unmasked key gets zero.
    """
    chex.assert_equal_shape([keys, values])
    chex.assert_equal_shape_prefix([queries, keys], keys.ndim - 2)
    scores = pairwise_dots(queries, keys) / np.sqrt(keys.shape[-1])
    if mask is not None:
        chex.assert_shape(mask, keys.shape[:-1])
    weights = jax.nn.softmax(scores, where=None if mask is None else mask[..., None, :])
    return weighted_sums(weights, values)


def trailing_window(rows: int, earlier: int) -> np.ndarray:
    """(rows, earlier + rows): for each row, itself and the `earlier` rows before it."""
    age = np.arange(rows)[:, None] + earlier - np.arange(earlier + rows)
    return (age >= 0) & (age <= earlier)


def as_tokens(audio: Masked) -> jax.Array:
    """(batch, time, tokens, features), with zeros under the mask. A plain vector is one token."""
    return zero_masked(audio).reshape(*audio.mask.shape, -1, audio.values.shape[-1])

"""Values with a mask, and their normalisation."""

from typing import Any, NamedTuple

import chex
import jax.numpy as jnp
import numpy as np

Array = Any  # NumPy on the host, JAX inside a step


class Masked(NamedTuple):
    """The mask covers the leading axes of the values. What lies under a false entry may be anything, even NaN."""

    values: Array
    mask: Array


class Scaling(NamedTuple):
    centre: Array
    spread: Array


def scaling_from_moments(moments: np.ndarray) -> Scaling:
    """Mean and standard deviation from a count, sum and sum of squares. A constant feature gets a spread of 1."""
    count, total, squares = moments
    mean = total / np.maximum(count, 1)
    deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    constant = deviation <= 1e-6 * np.abs(mean)
    return Scaling(mean.astype(np.float32), np.where(constant, 1, deviation).astype(np.float32))


def zero_masked(inputs: Masked) -> Array:
    chex.assert_type(inputs.mask, bool)
    chex.assert_equal_shape_prefix(inputs, inputs.mask.ndim)
    mask = jnp.expand_dims(inputs.mask, tuple(range(inputs.mask.ndim, inputs.values.ndim)))
    return jnp.where(mask, inputs.values, 0)


def normalise(inputs: Masked, scaling: Scaling) -> Masked:
    """(x - centre) / spread in float32, and exactly 0 under the mask."""
    scaled = (inputs.values.astype(jnp.float32) - scaling.centre) * (1 / scaling.spread)
    return Masked(zero_masked(Masked(scaled, inputs.mask)), inputs.mask)

"""Values with a mask, and their normalisation."""

from typing import Any, NamedTuple

import chex
import jax.numpy as jnp
import numpy as np

Array = Any  # NumPy on the host, JAX inside a step
_FEATURES_AT_ONCE = 32  # bounds the copies that sorting needs


class Masked(NamedTuple):
    """An array and its boolean validity mask.

    The mask covers the leading axes of the values. What lies under a false entry may be anything, even NaN.
    """

    values: Array
    mask: Array


class NormStats(NamedTuple):
    """The per-feature location and scale by which inputs are normalised."""

    loc: Array
    scale: Array


def norm_stats_from_moments(moments: np.ndarray) -> NormStats:
    """Mean and standard deviation from a count, sum and sum of squares. A constant feature gets a scale of 1."""
    count, total, squares = moments
    mean = total / np.maximum(count, 1)
    deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    constant = deviation <= 1e-6 * np.abs(mean)
    return NormStats(mean.astype(np.float32), np.where(constant, 1, deviation).astype(np.float32))


def robust_norm_stats(observed: np.ndarray) -> NormStats:
    """The median of (rows, features), and their MAD scaled to equal the standard deviation of normal data.

    Values that are not finite are left out. A feature that mostly holds one value has a MAD of 0, and takes its mean
    absolute deviation instead. A feature that is constant, or never observed, gets a scale of 1.
    """
    loc, scale = np.zeros(observed.shape[1], np.float32), np.ones(observed.shape[1], np.float32)
    for first in range(0, observed.shape[1], _FEATURES_AT_ONCE):
        columns = np.ascontiguousarray(observed[:, first : first + _FEATURES_AT_ONCE], np.float32).T.copy()
        for feature, column in enumerate(columns, first):
            if len(values := column[np.isfinite(column)]):
                loc[feature] = _median(values)
                deviations = np.abs(values - loc[feature])
                mad, mean = _median(deviations), deviations.mean(dtype=float)
                rounding = 1e-6 * abs(loc[feature]) + 1e-30
                scale[feature] = 1.4826 * mad if mad > rounding else 1.2533 * mean if mean > rounding else 1
    return NormStats(loc, scale)


def _median(values: np.ndarray) -> float:
    """Sorts in place. NumPy's vectorised sort is faster than its own median."""
    values.sort()
    return (float(values[(len(values) - 1) // 2]) + float(values[len(values) // 2])) / 2


def zero_masked(inputs: Masked) -> Array:
    """The values, with exactly 0 wherever the mask is false, even in place of NaN."""
    chex.assert_type(inputs.mask, bool)
    chex.assert_equal_shape_prefix(inputs, inputs.mask.ndim)
    mask = jnp.expand_dims(inputs.mask, tuple(range(inputs.mask.ndim, inputs.values.ndim)))
    return jnp.where(mask, inputs.values, 0)


def normalise(inputs: Masked, stats: NormStats) -> Masked:
    """Computes (x - loc) / scale in float32, with exactly 0 wherever the mask is false."""
    scaled = (inputs.values.astype(jnp.float32) - stats.loc) * (1 / stats.scale)
    return Masked(zero_masked(Masked(scaled, inputs.mask)), inputs.mask)

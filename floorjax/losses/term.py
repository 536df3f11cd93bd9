"""Losses are kept as sums and counts, and divided once, after all devices have been added up."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp


class Term(NamedTuple):
    """The sum of some losses, and their number."""

    total: jax.Array
    number: jax.Array


def masked_term(losses: jax.Array, mask: jax.Array) -> Term:
    """Adds up the losses at which the mask is true."""
    chex.assert_equal_shape([losses, mask])
    chex.assert_type(mask, bool)
    return Term(jnp.where(mask, losses, 0).sum(), mask.sum(dtype=jnp.float32))

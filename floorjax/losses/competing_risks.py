"""Discrete-time cause-specific hazards. In each bin, h_c = exp(z_c) / (1 + sum_d exp(z_d))."""

import chex
import jax
import jax.numpy as jnp

from floorjax.losses.cross_entropy import cross_entropy
from floorjax.protocol.labels import CAUSES, CENSORED


def competing_risk_loss(logits: jax.Array, last_bin: jax.Array, cause: jax.Array) -> jax.Array:
    """The negative log-likelihood of each event, from logits (..., bins, 2) and its 1-based last bin and cause (...).

    An event survives each bin before its last. In the last it meets its cause or, if censored, survives too. With
    z = 0 for surviving: -sum_{k <= last} log softmax(0, z_{k, change}, z_{k, rival})_outcome.
    """
    chex.assert_shape(logits, (*last_bin.shape, None, len(CAUSES)))
    chex.assert_equal_shape([last_bin, cause])
    bins = jnp.arange(1, logits.shape[-2] + 1)
    outcomes = jnp.where(bins == last_bin[..., None], cause[..., None], CENSORED)
    losses = cross_entropy(jnp.concatenate([jnp.zeros_like(logits[..., :1]), logits], axis=-1), outcomes)
    return jnp.where(bins <= last_bin[..., None], losses, 0).sum(axis=-1)


def cumulative_incidence(logits: jax.Array) -> jax.Array:
    """(..., bins): the probability of the wearer's change by each bin, F_k = sum_{j <= k} h_{j, change} S_{j - 1}."""
    chex.assert_shape(logits, (..., len(CAUSES)))
    survived = -jnp.cumsum(jax.nn.softplus(jnp.logaddexp(logits[..., 0], logits[..., 1])), axis=-1)
    return jnp.minimum(jnp.cumsum(jnp.exp(survived + logits[..., 0]), axis=-1), 1)

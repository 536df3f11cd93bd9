"""Discrete-time cause-specific hazards. In each bin, h_c = exp(z_c) / (1 + sum_d exp(z_d))."""

import chex
import jax
import jax.numpy as jnp

from floorjax.protocol.labels import CAUSES


def _log_survival(logits: jax.Array) -> jax.Array:
    """log(1 - sum_c h_c) of each bin."""
    chex.assert_shape(logits, (..., 2))
    # Written out, because XLA's CPU code for the gradient of softplus(logaddexp) takes as long as a small model's step.
    change, other = logits[..., 0], logits[..., 1]
    top = jax.lax.stop_gradient(jnp.maximum(jnp.maximum(change, other), 0))
    return -top - jnp.log(jnp.exp(-top) + jnp.exp(change - top) + jnp.exp(other - top))


def competing_risk_loss(logits: jax.Array, last_bin: jax.Array, cause: jax.Array) -> jax.Array:
    """The negative log-likelihood of each event, from logits (..., bins, 2) and its 1-based last bin and cause (...).

    An event survives each bin before its last. In the last it meets its cause or, if censored, survives too:
    -sum_{k <= last} log(1 - h_k) - [not censored] z_{last, cause}.
    """
    chex.assert_equal_shape([logits[..., 0, 0], last_bin, cause])
    bins = jnp.arange(1, logits.shape[-2] + 1)
    met = (bins == last_bin[..., None])[..., None] & (cause[..., None, None] == jnp.array(CAUSES))
    survived = jnp.where(bins <= last_bin[..., None], _log_survival(logits), 0)
    return -survived.sum(axis=-1) - jnp.where(met, logits, 0).sum(axis=(-2, -1))


def cumulative_incidence(logits: jax.Array) -> jax.Array:
    """(..., bins): the probability of the wearer's change by each bin, F_k = sum_{j <= k} h_{j, change} S_{j - 1}."""
    survived = jnp.cumsum(_log_survival(logits), axis=-1)
    return jnp.minimum(jnp.cumsum(jnp.exp(survived + logits[..., 0]), axis=-1), 1)

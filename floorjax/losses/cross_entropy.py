"""Cross-entropy over a few classes."""

import chex
import jax
import jax.numpy as jnp


def cross_entropy(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """-log softmax(z)_label, from logits (..., classes) and labels (...)."""
    chex.assert_shape(labels, logits.shape[:-1])
    # The classes go first, because XLA's CPU code is vectorised only along the last axis.
    by_class = logits.reshape(-1, logits.shape[-1]).T
    chosen = jnp.where(jnp.arange(len(by_class))[:, None] == labels.ravel(), by_class, 0)
    return (jax.nn.logsumexp(by_class, axis=0) - chosen.sum(axis=0)).reshape(labels.shape)

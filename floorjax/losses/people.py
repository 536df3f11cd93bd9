"""The person set's auxiliary losses. Only people in view count."""

import chex
import jax
import jax.numpy as jnp
import optax


def speaker_loss(logits: jax.Array, speaking: jax.Array) -> jax.Array:
    """Binary cross-entropy of who is speaking; all are (..., slots)."""
    return optax.sigmoid_binary_cross_entropy(logits, speaking.astype(logits.dtype))


def addressee_loss(logits: jax.Array, target: jax.Array, visible: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Cross-entropy over the other people in view and the wearer, who comes last in logits (..., slots, slots + 1).

    `target` (..., slots) is a slot, `slots` for the wearer, or -1 where there is no single known target. Also returns
    which losses count: someone out of view is no evidence, as a speaker or as a target.
    """
    slots = visible.shape[-1]
    chex.assert_shape(logits, (*visible.shape, slots + 1))
    wearer = jnp.ones((*visible.shape, 1), bool)
    possible = jnp.concatenate([visible[..., None, :] & ~jnp.eye(slots, dtype=bool), wearer], axis=-1)
    chosen = (target[..., None] == jnp.arange(slots + 1)) & possible
    losses = jax.nn.logsumexp(logits, axis=-1, where=possible) - jnp.where(chosen, logits, 0).sum(axis=-1)
    return losses, visible & chosen.any(axis=-1)

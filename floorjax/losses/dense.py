"""The dense objectives. A bin's state is wearer + 2 * others: silence, wearer only, others only, overlap."""

import chex
import jax
import jax.numpy as jnp
import optax

from floorjax.losses.cross_entropy import cross_entropy
from floorjax.models.config import Objective


def dense_loss(objective: Objective, logits: jax.Array, states: jax.Array) -> jax.Array:
    """The loss of each bin, from logits (..., 3 or 4) and states (...). With y the three target columns:

    lstr-mce          -sum_c y_c log softmax(z)_c, so that overlap counts twice
    miniroad-mce      the same with y / |y|
    independent-bce   mean_c of the binary cross-entropy of sigmoid(z_c)
    four-state-ce     -log softmax(z)_state
    """
    chex.assert_shape(logits, (*states.shape, 4 if objective == "four-state-ce" else 3))
    if objective == "four-state-ce":
        return cross_entropy(logits, states)
    targets = jnp.stack([states == 0, states % 2 == 1, states >= 2], axis=-1).astype(logits.dtype)
    if objective == "independent-bce":
        return optax.sigmoid_binary_cross_entropy(logits, targets).mean(axis=-1)
    loss = optax.softmax_cross_entropy(logits, targets)
    return jnp.where(states == 3, loss / jnp.sqrt(2), loss) if objective == "miniroad-mce" else loss


def dense_probabilities(objective: Objective, logits: jax.Array) -> jax.Array:
    """(..., 3): background, wearer, others."""
    if objective == "independent-bce":
        return jax.nn.sigmoid(logits)
    shares = jax.nn.softmax(logits)
    if objective != "four-state-ce":
        return shares
    silence, wearer, others, overlap = jnp.moveaxis(shares, -1, 0)
    return jnp.minimum(jnp.stack([silence, wearer + overlap, others + overlap], axis=-1), 1)

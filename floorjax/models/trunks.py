"""The built-in trunks. Each maps (batch, time, features) and its state to (batch, time, width) and the next state."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from floorjax.models.layers import GRU, Dense
from floorjax.models.registry import register_trunk


@register_trunk("mlp")
class MlpTrunk(nn.Module):
    """One hidden layer on each row alone."""

    width: int
    dropout: float = 0.0
    projection: Callable[..., nn.Dense] = Dense

    def initial_state(self, batch: int) -> tuple:
        """It remembers nothing."""
        return ()

    @nn.compact
    def __call__(self, inputs: jax.Array, state: tuple, training: bool) -> tuple[jax.Array, tuple]:
        """(batch, time, width), and the same state."""
        layer = self.projection(self.width)
        nn.share_scope(self, layer)
        return nn.Dropout(self.dropout, deterministic=not training)(nn.relu(layer(inputs))), state


@register_trunk("gru")
class GruTrunk(GRU):
    """A forward GRU."""

    def initial_state(self, batch: int) -> jax.Array:
        """(batch, width) zeros."""
        return jnp.zeros((batch, self.width))

    def __call__(self, inputs: jax.Array, state: jax.Array, training: bool = False) -> tuple[jax.Array, jax.Array]:
        """(batch, time, width), and the state after the last row."""
        return super().__call__(inputs, state)

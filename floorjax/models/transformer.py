"""A causal Transformer trunk with a streaming cache. It uses nothing that a plug-in could not."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from floorjax.models.registry import register_trunk

Cache = dict[str, jax.Array]


@register_trunk("transformer")
class Transformer(nn.Module):
    """Pre-norm layers in which each row attends to itself and the `context` rows before it."""

    width: int
    dropout: float = 0.0
    layers: int = 2
    heads: int = 2
    context: int = 32

    def initial_state(self, batch: int) -> Cache:
        """Each layer's keys and values of the last `context` rows, and which of those rows exist."""
        cached = jnp.zeros((batch, self.layers, self.context, self.width))
        return {"keys": cached, "values": cached, "filled": jnp.zeros((batch, self.context), bool)}

    @nn.compact
    def __call__(self, inputs: jax.Array, state: Cache, training: bool) -> tuple[jax.Array, Cache]:
        """(batch, time, features) and the cache, to (batch, time, width) and the next cache."""
        if min(self.layers, self.heads, self.context) < 1 or self.width % self.heads:
            raise ValueError("layers, heads and context must be positive, and the width a multiple of the heads")
        dropout = nn.Dropout(self.dropout, deterministic=not training)
        filled = jnp.concatenate([state["filled"], jnp.ones(inputs.shape[:2], bool)], axis=1)
        hidden, cache = nn.Dense(self.width)(inputs), []
        for layer in range(self.layers):
            queries, keys, values = jnp.split(nn.Dense(3 * self.width)(nn.LayerNorm()(hidden)), 3, axis=-1)
            keys = jnp.concatenate([state["keys"][:, layer], keys], axis=1)
            values = jnp.concatenate([state["values"][:, layer], values], axis=1)
            bias = self.param(f"age_bias_{layer}", _fading_bias, self.heads, self.context)
            hidden += dropout(nn.Dense(self.width)(_local_attention(queries, keys, values, filled, bias)))
            hidden += dropout(nn.Dense(self.width)(nn.relu(nn.Dense(2 * self.width)(nn.LayerNorm()(hidden)))))
            cache.append((keys[:, -self.context :], values[:, -self.context :]))
        keys, values = (jnp.stack(part, axis=1) for part in zip(*cache, strict=True))
        return nn.LayerNorm()(hidden), {"keys": keys, "values": values, "filled": filled[:, -self.context :]}


def _fading_bias(key: jax.Array, heads: int, context: int) -> jax.Array:
    """(heads, ages): the first head starts with a memory of two rows, and the last with the whole context."""
    return jnp.asarray(-np.arange(context + 1) / np.geomspace(2, max(context, 2), heads)[:, None], jnp.float32)


def _local_attention(
    queries: jax.Array, keys: jax.Array, values: jax.Array, filled: jax.Array, bias: jax.Array
) -> jax.Array:
    """Queries are (batch, time, width); keys, values and `filled` have `context` earlier rows in front of those.

    Time is cut into blocks, each of which sees only itself and the context before it, so the cost is linear in time.
    """
    (batch, rows, width), heads, context = queries.shape, len(bias), bias.shape[1] - 1
    size = min(rows, context)
    blocks = -(-rows // size)

    def in_blocks(sequence: jax.Array, length: int) -> jax.Array:
        """(batch, blocks, length, ...): overlapping stretches that start `size` rows apart."""
        pieces = -(-length // size)
        padding = (blocks + pieces - 1) * size - sequence.shape[1]
        sequence = jnp.pad(sequence, [(0, 0), (0, padding)] + [(0, 0)] * (sequence.ndim - 2))
        sequence = sequence.reshape(batch, -1, size, *sequence.shape[2:])
        return jnp.concatenate([sequence[:, piece : piece + blocks] for piece in range(pieces)], axis=2)[:, :, :length]

    def by_head(sequence: jax.Array, length: int) -> jax.Array:
        return in_blocks(sequence, length).reshape(batch, blocks, length, heads, -1)

    age = np.arange(size)[:, None] + context - np.arange(context + size)
    allowed = (age >= 0) & (age <= context) & in_blocks(filled, context + size)[:, :, None, None, :]
    scores = jnp.einsum("bnqhd,bnkhd->bnhqk", by_head(queries, size), by_head(keys, context + size))
    scores = scores / np.sqrt(width // heads) + bias[:, np.clip(age, 0, context)]
    weights = jax.nn.softmax(jnp.where(allowed, scores, -1e30))
    attended = jnp.einsum("bnhqk,bnkhd->bnqhd", weights, by_head(values, context + size))
    return attended.reshape(batch, -1, width)[:, :rows]

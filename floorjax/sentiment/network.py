"""The three fusion models. They read whole clips in both directions, so none of them may forecast the floor.

A model has two halves. `project` maps each position of each modality on its own, so masks and shifts can be applied to
its narrow output, and the wide input is multiplied once for any number of conditions. `FusionModel` does the rest.
Its parameters are stored under the key "judge".
"""

import functools
from collections.abc import Mapping
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from floorjax.models.bfloat16 import bf16_matmul
from floorjax.models.layers import GRU, INIT, Dense, attend
from floorjax.sentiment.clips import MODALITIES, POLARITIES
from floorjax.sentiment.config import Fusion, Network
from floorjax.transforms.masked import Array, Masked, zero_masked

Params = dict[str, Any]
OUTPUTS = len(POLARITIES) + 1  # the polarities' logits, then the intensity
POOLING_SHARPNESS = 4  # states lie within ±1, so unscaled scores are slow to single out one word


def projection_scale(width: int) -> float:
    """The factor on the projection kernel of a modality with `width` features.

    Adam moves every weight at one pace. Unscaled, the widest modality would learn its noise ahead of the rest.
    """
    return 8 / width**0.5


def project(params: Params, streams: Mapping[str, Masked]) -> dict[str, Masked]:
    """Projects each modality from (batch, positions, width) to (batch, positions, embed_width)."""
    projected = {}
    for name, stream in streams.items():
        kernel = params["projections"][name] * projection_scale(stream.values.shape[-1])
        matmul = bf16_matmul if stream.values.dtype == jnp.bfloat16 else jnp.matmul
        projected[name] = Masked(matmul(zero_masked(stream), kernel), stream.mask)
    return projected


class FusionModel(nn.Module):
    """Fuses the projected modalities, pools over the clip, and predicts the polarity logits and the intensity."""

    fusion: Fusion
    config: Network

    @nn.compact
    def __call__(self, projected: Mapping[str, Masked], lengths: jax.Array, training: bool = False) -> jax.Array:
        """Returns (batch, OUTPUTS). Positions from `lengths` on are padding, and are unobserved in every modality."""
        chex.assert_equal_shape([stream.values for stream in projected.values()])
        inside = jnp.arange(projected["text"].mask.shape[1]) < lengths[:, None]
        dropout = functools.partial(nn.Dropout, self.config.dropout, deterministic=not training)
        # One draw a clip and channel: a draw for every position would cost as much as the recurrence.
        embedded = [dropout(broadcast_dims=(1,))(zero_masked(projected[name])) for name in MODALITIES]
        masks = [projected[name].mask for name in MODALITIES]
        if self.fusion == "attention":
            states = self._cross_attention(embedded, masks)
        else:
            fused = self._gate(embedded, masks, lengths) if self.fusion == "gate" else embedded
            states = self._bigru(self._concatenate(fused, masks), lengths)
        pooled = jnp.concatenate([self._pool(x, inside, f"pool_{index}") for index, x in enumerate(states)], axis=-1)
        return Dense(OUTPUTS, name="head")(nn.relu(Dense(2 * self.config.width, name="hidden")(dropout()(pooled))))

    def _concatenate(self, embedded: list[jax.Array], masks: list[jax.Array]) -> jax.Array:
        """The masks tell a missing value from one at the median. The gated unit lets one modality switch another."""
        joined = jnp.concatenate([*embedded, jnp.stack(masks, axis=-1)], axis=-1)
        return 2 * nn.glu(Dense(2 * self.config.width, name="mix")(joined))

    def _gate(self, embedded: list[jax.Array], masks: list[jax.Array], lengths: jax.Array) -> list[jax.Array]:
        """Scales each modality at each position by its reliability: from what all show, and how complete they are."""
        observed = jnp.stack(masks, axis=-1)
        coverage = observed.sum(axis=1, keepdims=True) / jnp.maximum(lengths, 1)[:, None, None]
        evidence = jnp.concatenate([*embedded, observed, jnp.broadcast_to(coverage, observed.shape)], axis=-1)
        reliability = nn.Dense(len(masks), kernel_init=nn.initializers.zeros, name="reliability")(evidence)
        weights = 2 * nn.sigmoid(reliability)
        return [weights[..., index, None] * values for index, values in enumerate(embedded)]

    def _bigru(self, inputs: jax.Array, lengths: jax.Array) -> list[jax.Array]:
        """Both directions run in one scan. Each clip is reversed within its length, so padding always comes last."""
        position = jnp.arange(inputs.shape[1])
        mirrored = jnp.where(position < lengths[:, None], lengths[:, None] - 1 - position, position)
        both = jnp.stack([inputs, reordered(inputs, mirrored)])
        directions = nn.vmap(GRU, variable_axes={"params": 0}, split_rngs={"params": True})
        states, _ = directions(self.config.width, name="bigru")(both, jnp.zeros((2, len(inputs), self.config.width)))
        return list(states)

    def _cross_attention(self, embedded: list[jax.Array], masks: list[jax.Array]) -> list[jax.Array]:
        """Each modality attends to the observed positions of the other two. A missing one queries by position alone."""
        width = self.config.embed_width
        placed = [values + _sinusoids(values.shape[1], width) for values in embedded]
        keys, attention_values = [Dense(width)(x) for x in placed], [Dense(width)(x) for x in embedded]
        attended = []
        for own, values in enumerate(embedded):
            others = (jnp.concatenate(part[:own] + part[own + 1 :], axis=1) for part in (keys, attention_values, masks))
            attended.append(values + attend(Dense(width)(placed[own]), *others))
        mixed = self._concatenate(attended, masks)
        return [mixed, nn.relu(Dense(self.config.width)(mixed))]

    def _pool(self, states: jax.Array, inside: jax.Array, name: str) -> jax.Array:
        """The mean over the clip, for what is spread out, and an attended mean, for what one word shows."""
        attention = jax.nn.softmax(POOLING_SHARPNESS * Dense(1, name=name)(states)[..., 0], where=inside)
        uniform = inside / jnp.maximum(inside.sum(axis=1, keepdims=True), 1)
        return jnp.einsum("bkp,bpw->bkw", jnp.stack([uniform, attention], axis=1), states).reshape(len(states), -1)


def reordered(values: jax.Array, sources: Array) -> jax.Array:
    """(batch, positions, ...) with position p of each clip taken from its `sources[p]`, which is a permutation."""
    return values.at[jnp.arange(len(values))[:, None], sources].get(unique_indices=True, mode="promise_in_bounds")


def _sinusoids(positions: int, width: int) -> np.ndarray:
    channel = np.arange(width)
    angles = np.arange(positions)[:, None] / 100 ** (channel // 2 * 2 / width) + channel % 2 * np.pi / 2
    return np.sin(angles).astype(np.float32)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def initial_params(fusion: Fusion, config: Network, widths: tuple[int, ...], seed: jax.Array) -> Params:
    """Initialises the projections and the fusion model. `widths` are the input widths of MODALITIES.

    Projections start small, so that what they learn soon outweighs their noise.
    """
    key, *own_keys = jax.random.split(jax.random.key(seed), 1 + len(widths))
    blank = Masked(jnp.zeros((1, 1, config.embed_width)), jnp.ones((1, 1), bool))
    return {
        "projections": {
            name: 0.3 * INIT(own, (width, config.embed_width))
            for name, width, own in zip(MODALITIES, widths, own_keys, strict=True)
        },
        "judge": FusionModel(fusion, config).init(key, dict.fromkeys(MODALITIES, blank), jnp.ones(1, int))["params"],
    }

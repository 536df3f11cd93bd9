"""The floor model: fused inputs, a trunk, an optional gated branch, and dense and event readouts."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from floorjax.models.config import ModelConfig
from floorjax.models.layers import GRU, INIT, Dense, attend
from floorjax.models.products import bf16_matmul
from floorjax.models.wearer_set import WearerSet, empty_set_state
from floorjax.transforms.masked import Masked, zero_masked

HORIZONS = 10
FAMILIES = 2
CAUSES = 2  # the wearer's change, then the rival
BRANCH = "branch"  # the parameters that a trained model without a branch lacks

State = dict[str, Any]
Outputs = dict[str, jax.Array]


def empty_state(config: ModelConfig, batch: int, slots: int = 0) -> State:
    """The state at the start of a valid span. It is all zeros, so clearing a lane is a multiplication."""
    state: State = {}
    if config.trunk == "gru":
        state["trunk"] = jnp.zeros((batch, config.width))
    if config.branch == "person_set":
        state[BRANCH] = empty_set_state(batch, slots, config.branch_width)
    elif config.branch in ("temporal", "pooled"):
        state[BRANCH] = jnp.zeros((batch, config.branch_width))
    return state


def embedded_widths(config: ModelConfig, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, int]:
    """How many rows of the `embed` layer's kernel read each role, in their order there."""
    widths = {role: math.prod(shapes[role]) for role in ("state", "audio", "vision") if role in shapes}
    if "state" in widths and config.fusion == "last-layer":
        widths["state"] = shapes["state"][-1]
    if "audio" in widths and config.token_width:
        widths["audio"] = math.prod(shapes["audio"][:-1]) * config.token_width
    return {role: width for role, width in widths.items() if role != "vision" or config.branch != "pooled"}


class FloorModel(nn.Module):
    """Row t of every output depends only on the state and on rows up to t of the inputs."""

    config: ModelConfig

    @nn.compact
    def __call__(self, inputs: Mapping[str, Masked], state: State, training: bool = False) -> tuple[Outputs, State]:
        """Normalised inputs (batch, time, ...) by role, to logits by name and the state after the last row.

        dense        (batch, time, HORIZONS, 3 classes or 4 states)
        hazards      (batch, time, FAMILIES, HORIZONS, CAUSES)
        speaking, addressing     see SetOutputs
        """
        config = self.config
        chex.assert_equal(set(inputs), set(config.inputs.by_role()))
        chex.assert_equal_shape_prefix([part for stream in inputs.values() for part in stream], 2)
        dropout = nn.Dropout(config.dropout, deterministic=not training)
        wide = functools.partial(Dense, dot_general=bf16_matmul) if training and config.bfloat16 else Dense
        state = dict(state)
        outputs: Outputs = {}

        embedding = wide(config.embed_width or config.width, name="embed")(self._joined(inputs))
        embedding = dropout(nn.relu(nn.LayerNorm(epsilon=1e-5, name="embed_norm")(embedding)))
        if config.trunk == "gru":
            hidden, state["trunk"] = GRU(config.width, config.memory_rows, wide, name="trunk")(
                embedding, state["trunk"]
            )
        else:
            hidden = dropout(nn.relu(wide(config.width, name="trunk")(embedding)))
        if "history" in inputs:
            hidden = hidden + _HistoryAttention(config, name="history")(hidden, inputs["history"])
        if config.branch != "none":
            residual, outputs, branch_state = _Branch(config, name=BRANCH)(inputs, embedding, hidden, state.get(BRANCH))
            hidden = hidden + residual
            if BRANCH in state:
                state[BRANCH] = branch_state
        return outputs | self._read_out(hidden, wide), state

    def _joined(self, inputs: Mapping[str, Masked]) -> jax.Array:
        """One linear layer over everything joined is the sum of one projection per input."""
        config = self.config
        parts = []
        if "state" in inputs:
            layers = zero_masked(inputs["state"])
            parts.append(layers[:, :, -1] if config.fusion == "last-layer" and layers.ndim == 4 else layers)
        if "audio" in inputs:
            tokens = _tokens(inputs["audio"])
            parts.append(nn.relu(Dense(config.token_width, name="token")(tokens)) if config.token_width else tokens)
        if "vision" in inputs and config.branch != "pooled":
            parts.append(zero_masked(inputs["vision"]))
        return jnp.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=-1)

    def _read_out(self, hidden: jax.Array, wide: Callable[..., nn.Dense]) -> Outputs:
        config, outputs, rows = self.config, {}, hidden.shape[:2]
        hidden = nn.relu(Dense(config.readout_width, name="readout")(hidden) if config.readout_width else hidden)
        classes = 4 if config.objective == "four-state-ce" else 3
        if config.readout != "event" and config.dense_head == "linear":
            outputs["dense"] = Dense(HORIZONS * classes, name="dense")(hidden).reshape(*rows, HORIZONS, classes)
        elif config.readout != "event":
            futures = wide(HORIZONS * hidden.shape[-1], name="futures")(hidden).reshape(*rows, HORIZONS, -1)
            outputs["dense"] = Dense(classes, name="dense")(nn.relu(futures))
        if config.readout != "dense":
            # Hazards are small in any one bin, so training starts there.
            hazards = Dense(FAMILIES * HORIZONS * CAUSES, bias_init=nn.initializers.constant(-2.0), name="hazards")
            outputs["hazards"] = hazards(hidden).reshape(*rows, FAMILIES, HORIZONS, CAUSES)
        return outputs


def _tokens(audio: Masked) -> jax.Array:
    """(batch, time, tokens, features). A plain vector is one token."""
    return zero_masked(audio).reshape(*audio.mask.shape, -1, audio.values.shape[-1])


class _HistoryAttention(nn.Module):
    """The trunk attends over the past bins of an oracle history."""

    config: ModelConfig

    @nn.compact
    def __call__(self, hidden: jax.Array, history: Masked) -> jax.Array:
        chex.assert_shape(history.values, (..., 2))
        width, channels = self.config.branch_width, zero_masked(history)
        if self.config.history_channels != "speech+addressee":
            zeros = [jnp.zeros_like(channels[..., :1])] * (self.config.history_channels == "speech+zero")
            channels = jnp.concatenate([channels[..., :1], *zeros], axis=-1)
        bins = nn.relu(Dense(width)(channels) + self.param("position", INIT, (channels.shape[2], width)))
        heard = attend(Dense(width)(hidden)[:, :, None], bins, bins, history.mask)[:, :, 0]
        return Dense(hidden.shape[-1])(heard)


class _Branch(nn.Module):
    """Every kind ends in a hidden layer and a gate that starts at zero, so kinds differ only in what they read."""

    config: ModelConfig

    @nn.compact
    def __call__(
        self, inputs: Mapping[str, Masked], embedding: jax.Array, hidden: jax.Array, state: Any
    ) -> tuple[jax.Array, Outputs, Any]:
        config, extras = self.config, {}
        size = config.branch_width, config.branch_memory_rows
        if config.branch == "person_set":
            audio = _tokens(inputs["audio"])
            people, state = WearerSet(*size, name="set")(inputs["tracks"], audio, state)
            read, extras = [people.summary], {"speaking": people.speaking, "addressing": people.addressing}
        elif config.branch == "feedforward":
            read = []
        else:
            source = zero_masked(inputs["vision"]) if config.branch == "pooled" else embedding
            frames = nn.relu(Dense(config.branch_width, name="frame")(source.reshape(*hidden.shape[:2], -1)))
            sequence, state = GRU(*size, name="encoder")(frames, state)
            read = [sequence]
        mixed = nn.relu(Dense(config.branch_hidden, name="mix")(jnp.concatenate([hidden, *read], axis=-1)))
        residual = nn.LayerNorm(use_scale=False, use_bias=False)(Dense(config.width, name="out")(mixed))
        if config.branch == "person_set" and config.branch_needs_people:
            residual = residual * people.anyone[..., None]
        return self.param("gate", nn.initializers.zeros, (config.width,)) * residual, extras, state

"""The floor model: an embedding of the inputs, a trunk, an optional gated branch, and dense and event readouts."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from floorjax.models.bfloat16 import bf16_matmul, has_bfloat16
from floorjax.models.branches import EMBEDDING, BranchOutput
from floorjax.models.config import NO_BRANCH, ROLES, ModelConfig
from floorjax.models.layers import INIT, Dense, as_tokens, attend
from floorjax.models.parts import build_branch, build_trunk, parts_of
from floorjax.models.registry import BRANCH, TRUNK
from floorjax.protocol.events import FAMILIES
from floorjax.protocol.labels import CAUSES
from floorjax.timeline.clock import HORIZONS
from floorjax.transforms.masked import Masked, zero_masked

State = dict[str, Any]
Outputs = dict[str, jax.Array]


def empty_state(config: ModelConfig, batch: int, slots: int = 0) -> State:
    """The state at the start of a valid span. It is all zeros, so a sequence is reset by clearing it."""
    state = {TRUNK: build_trunk(config, parent=None).initial_state(batch)}
    if config.branch != NO_BRANCH:
        state[BRANCH] = build_branch(config, slots, parent=None).initial_state(batch)
    return state


def training_precision(config: ModelConfig) -> str:
    """Of the wide layers' products, on the device at hand."""
    return "bfloat16" if config.bfloat16 and has_bfloat16() else "float32"


def output_names(config: ModelConfig) -> set[str]:
    """The keys of the model's outputs."""
    branch = parts_of(config).branch
    readouts = {"dense": {"dense"}, "event": {"hazards"}, "both": {"dense", "hazards"}}[config.readout]
    heads = set(getattr(branch.definition, "heads", ()) if branch else ())
    return readouts | heads | ({"addressed"} if config.addressed_head else set())


def embedded_roles(config: ModelConfig) -> list[str]:
    """The inputs that the `embed` layer reads, in their order there."""
    for_the_branch = {"vision"} & set(parts_of(config).branch_reads)
    return [role for role in config.inputs.by_role() if not ROLES[role].per_slot and role not in for_the_branch]


def embedded_widths(config: ModelConfig, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, int]:
    """How many rows of the `embed` layer's kernel read each role."""
    widths = {role: math.prod(shapes[role]) for role in embedded_roles(config)}
    if "state" in widths and config.fusion == "last-layer":
        widths["state"] = shapes["state"][-1]
    if "audio" in widths and config.token_width:
        widths["audio"] = math.prod(shapes["audio"][:-1]) * config.token_width
    return widths


class FloorModel(nn.Module):
    """Row t of every output depends only on the state and on rows up to t of the inputs."""

    config: ModelConfig

    @nn.compact
    def __call__(self, inputs: Mapping[str, Masked], state: State, training: bool = False) -> tuple[Outputs, State]:
        """Normalised inputs (batch, time, ...) by role, to logits by name and the state after the last row.

        dense        (batch, time, HORIZONS, 3 classes or 4 states)
        hazards      (batch, time, FAMILIES, HORIZONS, CAUSES)
        addressed    (batch, time), with `addressed_head`
        and the branch's heads, such as SetOutputs' speaking and addressing
        """
        config = self.config
        chex.assert_equal(set(inputs), set(config.inputs.by_role()))
        chex.assert_equal_shape_prefix([part for stream in inputs.values() for part in stream], 2)
        rounded = training and training_precision(config) == "bfloat16"
        wide = functools.partial(Dense, dot_general=bf16_matmul) if rounded else Dense
        state = dict(state)
        outputs: Outputs = {}

        embedding = wide(config.embed_width or config.width, name="embed")(self._joined(inputs))
        embedding = nn.relu(nn.LayerNorm(epsilon=1e-5, name="embed_norm")(embedding))
        embedding = nn.Dropout(config.dropout, deterministic=not training)(embedding)
        trunk = build_trunk(config, projection=wide, name=TRUNK)
        hidden, state[TRUNK] = trunk(embedding, state[TRUNK], training)
        chex.assert_shape(hidden, (*embedding.shape[:2], config.width), custom_message="the trunk's output")
        if "history" in inputs:
            hidden = hidden + _HistoryAttention(config, name="history")(hidden, inputs["history"])
        if config.branch != NO_BRANCH:
            inputs = {**inputs, EMBEDDING: Masked(embedding, jnp.ones(embedding.shape[:2], bool))}
            residual, outputs, state[BRANCH] = _Gated(config, name=BRANCH)(inputs, hidden, state[BRANCH], training)
            hidden = hidden + residual
        return outputs | self._read_out(hidden, wide), state

    def _joined(self, inputs: Mapping[str, Masked]) -> jax.Array:
        """The embedded inputs side by side, so that one linear layer is the sum of one projection for each."""
        config = self.config
        parts = {role: zero_masked(inputs[role]) for role in embedded_roles(config)}
        if "state" in parts and config.fusion == "last-layer" and parts["state"].ndim == 4:
            parts["state"] = parts["state"][:, :, -1]
        if "audio" in parts and config.token_width:
            parts["audio"] = nn.relu(Dense(config.token_width, name="token")(as_tokens(inputs["audio"])))
        return jnp.concatenate([part.reshape(*part.shape[:2], -1) for part in parts.values()], axis=-1)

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
            hazards = Dense(
                len(FAMILIES) * HORIZONS * len(CAUSES), bias_init=nn.initializers.constant(-2.0), name="hazards"
            )
            outputs["hazards"] = hazards(hidden).reshape(*rows, len(FAMILIES), HORIZONS, len(CAUSES))
        return outputs


class _HistoryAttention(nn.Module):
    """The trunk attends over the past bins of an oracle history."""

    config: ModelConfig

    @nn.compact
    def __call__(self, hidden: jax.Array, history: Masked) -> jax.Array:
        chex.assert_shape(history.values, (..., 2))
        width, channels = self.config.branch_width, zero_masked(history)
        if self.config.history_channels == "speech":
            channels = channels[..., :1]
        elif self.config.history_channels == "speech+zero":
            channels = channels.at[..., 1].set(0)
        bins = nn.relu(Dense(width)(channels) + self.param("position", INIT, (channels.shape[2], width)))
        heard = attend(Dense(width)(hidden)[:, :, None], bins, bins, history.mask)[:, :, 0]
        return Dense(hidden.shape[-1])(heard)


class _Gated(nn.Module):
    """Every branch ends in a hidden layer and a gate that starts at zero, so they differ only in what they read."""

    config: ModelConfig

    @nn.compact
    def __call__(
        self, inputs: Mapping[str, Masked], hidden: jax.Array, state: Any, training: bool
    ) -> tuple[jax.Array, Outputs, Any]:
        config = self.config
        branch = build_branch(config, slots=inputs["tracks"].mask.shape[2] if "tracks" in inputs else 0)
        nn.share_scope(self, branch)  # its layers stand beside these in a checkpoint
        result, state = branch(inputs, state, training)
        features, heads, anyone = result if isinstance(result, BranchOutput) else BranchOutput(result)
        joined = hidden if features is None else jnp.concatenate([hidden, features], axis=-1)
        mixed = nn.relu(Dense(config.branch_hidden, name="mix")(joined))
        if config.addressed_head:
            heads = {**heads, "addressed": Dense(1, name="addressed")(mixed)[..., 0]}
        residual = nn.LayerNorm(use_scale=False, use_bias=False)(Dense(config.width, name="out")(mixed))
        if anyone is not None and config.branch_needs_people:
            residual = residual * anyone[..., None]
        return self.param("gate", nn.initializers.zeros, (config.width,)) * residual, dict(heads), state

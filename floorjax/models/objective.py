"""A floor model's training loss and its forecast, as pure functions from raw inputs."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from floorjax.losses.competing_risks import competing_risk_loss, cumulative_incidence
from floorjax.losses.dense import dense_loss, dense_probabilities
from floorjax.losses.people import addressee_term, speaker_term
from floorjax.losses.term import Term, masked_term
from floorjax.models.config import ModelConfig
from floorjax.models.floor import FloorModel, State, empty_state
from floorjax.transforms.masked import Masked, NormStats, normalise

Params = dict[str, Any]
_OPTIONAL_ROLES = ("tracks", "history")  # their masks say what is in view, not whether the row exists


class Constants(NamedTuple):
    norm_stats: Mapping[str, NormStats]
    frozen: Params


class Batch(NamedTuple):
    inputs: Mapping[str, Masked]  # raw, (batch, time, ...)
    loss_mask: Any  # (batch, time): false for context rows and padding
    labels: Mapping[str, Any]  # the fields of the protocol's row labels and, with tracks, person labels


class Prediction(NamedTuple):
    exists: jax.Array  # (batch, time)
    dense: jax.Array | None  # (batch, time, horizons, 3)
    incidence: jax.Array | None  # (batch, time, families, horizons)


def _normalised(
    config: ModelConfig, inputs: Mapping[str, Masked], norm_stats: Mapping[str, NormStats]
) -> dict[str, Masked]:
    """The features that the model reads, normalised."""
    normalised = {}
    for role, (values, mask) in inputs.items():
        read = np.s_[..., : config.track_features] if role == "tracks" and config.track_features else ...
        normalised[role] = normalise(Masked(values[read], mask), NormStats(*(part[read] for part in norm_stats[role])))
    return normalised


def inputs_exist(inputs: Mapping[str, Masked]) -> jax.Array:
    return jnp.stack([stream.mask for role, stream in inputs.items() if role not in _OPTIONAL_ROLES]).all(axis=0)


def state_for(config: ModelConfig, inputs: Mapping[str, Masked]) -> State:
    slots = inputs["tracks"].mask.shape[2] if "tracks" in inputs else 0
    return empty_state(config, len(next(iter(inputs.values())).mask), slots)


def blank_inputs(shapes: Mapping[str, tuple[int, ...]], batch: int = 1, rows: int = 1) -> dict[str, Masked]:
    """Inputs in which everything is present and zero, from each role's row shape."""
    return {
        role: Masked(
            np.zeros((batch, rows, *shape), np.float32),
            np.ones((batch, rows, *(shape[:1] if role in _OPTIONAL_ROLES else ())), bool),
        )
        for role, shape in shapes.items()
    }


def param_shapes(config: ModelConfig, shapes: Mapping[str, tuple[int, ...]]) -> Params:
    return jax.eval_shape(functools.partial(_initialise, config), 0, blank_inputs(shapes))


def count_params(params: Params) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(params))


def initial_params(config: ModelConfig, shapes: Mapping[str, tuple[int, ...]], seed: int) -> Params:
    return jax.device_get(_initialise(config, np.uint32(seed), blank_inputs(shapes)))


@functools.partial(jax.jit, static_argnums=0)
def _initialise(config: ModelConfig, seed: jax.Array, inputs: Mapping[str, Masked]) -> Params:
    ones = {role: jnp.ones(stream.values.shape[-1]) for role, stream in inputs.items()}
    inputs = _normalised(config, inputs, {role: NormStats(one, one) for role, one in ones.items()})
    return dict(FloorModel(config).init(jax.random.key(seed), inputs, state_for(config, inputs))["params"])


@dataclasses.dataclass(frozen=True)
class FloorLoss:
    config: ModelConfig

    @property
    def terms(self) -> set[str]:
        readout, people = self.config.readout, self.config.branch == "person_set"
        present = {
            "dense": readout != "event",
            **dict.fromkeys(("event", "open_event", "addressed_event"), readout != "dense"),
        }
        return {name for name, has in {**present, "speaker": people, "addressee": people}.items() if has}

    def __call__(self, params: Params, constants: Constants, batch: Batch, key: jax.Array) -> dict[str, Term]:
        inputs, labels = _normalised(self.config, batch.inputs, constants.norm_stats), batch.labels
        variables, state = {"params": constants.frozen | params}, state_for(self.config, inputs)
        logits, _ = FloorModel(self.config).apply(variables, inputs, state, training=True, rngs={"dropout": key})
        scored, terms = (batch.loss_mask & inputs_exist(inputs))[..., None], {}
        if "dense" in logits:
            losses = dense_loss(self.config.objective, logits["dense"], labels["states"])
            terms["dense"] = masked_term(losses, scored & (labels["states"] >= 0))
        if "hazards" in logits:
            losses = competing_risk_loss(logits["hazards"], labels["last_bin"], labels["cause"])
            terms["event"] = masked_term(losses, scored & labels["is_source"])
            terms["open_event"] = masked_term(losses, scored & ~labels["is_source"] & (labels["last_bin"] > 0))
            terms["addressed_event"] = masked_term(losses[..., 0], scored[..., 0] & labels["addressed"])
        if "speaking" in logits:
            # A person out of view is no evidence, as a speaker or as a target.
            visible = inputs["tracks"].mask & scored
            terms["speaker"] = speaker_term(logits["speaking"], labels["speaking"], visible)
            terms["addressee"] = addressee_term(logits["addressing"], labels["target"], visible)
        return terms


@functools.partial(jax.jit, static_argnums=0)
def predict(
    config: ModelConfig,
    params: Params,
    norm_stats: Mapping[str, NormStats],
    inputs: Mapping[str, Masked],
    state: State,
    reset_mask: jax.Array,
) -> tuple[Prediction, State]:
    """Forecasts a chunk of rows. Lanes marked `reset_mask` (batch,) start a span, and forget their state first."""
    state = jax.tree.map(lambda x: jnp.where(reset_mask.reshape(-1, *[1] * (x.ndim - 1)), jnp.zeros_like(x), x), state)
    # A GPU's default rounds products to 10 bits, which would make a forecast depend on how its rows were batched.
    with jax.default_matmul_precision("float32"):
        logits, after = FloorModel(config).apply({"params": params}, _normalised(config, inputs, norm_stats), state)
    dense = dense_probabilities(config.objective, logits["dense"]) if "dense" in logits else None
    incidence = cumulative_incidence(logits["hazards"]) if "hazards" in logits else None
    return Prediction(inputs_exist(inputs), dense, incidence), dict(after)

"""A floor model's training loss and its forecast, as pure functions from raw inputs."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from floorjax.losses.competing_risks import cumulative_incidence
from floorjax.losses.dense import dense_probabilities
from floorjax.losses.term import Term, masked_term
from floorjax.models.config import ROLES, ModelConfig
from floorjax.models.floor import FloorModel, Outputs, State, empty_state, output_names
from floorjax.models.parts import Parts, parts_of
from floorjax.models.registry import LOSS, Part, find_part
from floorjax.transforms.masked import Masked, NormStats, normalise

Params = dict[str, Any]
Shapes = Mapping[str, tuple[int, ...]]  # of one row, by role
QUICK_COMPILE: dict[str, Any] = {"xla_backend_optimization_level": 0}  # for small programs that run only a few times
if jax.__version_info__ < (0, 11):  # the last with XLA's old CPU code generator, which takes a third of the time
    QUICK_COMPILE["xla_cpu_use_fusion_emitters"] = False
_SMALL_BELOW = 1_000_000  # parameters


class Constants(NamedTuple):
    """What the loss needs and training never changes."""

    norm_stats: Mapping[str, NormStats]
    frozen: Params

    def joined(self, trained: Params) -> Params:
        """All parameters: the frozen layers and these."""
        return unflatten_dict(flatten_dict(self.frozen) | flatten_dict(trained))


class Batch(NamedTuple):
    """Windows of consecutive rows."""

    inputs: Mapping[str, Masked]  # by role, not normalised, (batch, time, ...)
    loss_mask: Any  # (batch, time): false for context rows and padding
    labels: Mapping[str, Any]  # the fields of the protocol's row labels and, with tracks, person labels


class Prediction(NamedTuple):
    """A batch's forecasts."""

    exists: jax.Array  # (batch, time): the row had all of its inputs
    dense: jax.Array | None  # (batch, time, horizons, 3)
    incidence: jax.Array | None  # (batch, time, families, horizons)


def inputs_exist(inputs: Mapping[str, Masked]) -> jax.Array:
    """(batch, time): the rows that have every input which a row cannot do without."""
    return jnp.stack([stream.mask for role, stream in inputs.items() if not ROLES[role].per_slot]).all(axis=0)


def state_for(config: ModelConfig, inputs: Mapping[str, Masked]) -> State:
    """The empty state for a batch of these inputs."""
    slots = inputs["tracks"].mask.shape[2] if "tracks" in inputs else 0
    return empty_state(config, len(next(iter(inputs.values())).mask), slots)


def blank_inputs(shapes: Shapes, batch: int = 1, rows: int = 1) -> dict[str, Masked]:
    """Inputs in which everything is present and zero."""
    return {
        role: Masked(
            np.zeros((batch, rows, *shape), np.float32),
            np.ones((batch, rows, *(shape[:1] if ROLES[role].per_slot else ())), bool),
        )
        for role, shape in shapes.items()
    }


def unit_norm_stats(inputs: Mapping[str, Masked]) -> dict[str, NormStats]:
    """Statistics that leave these inputs as they are."""
    return {role: NormStats(*np.outer([0, 1], np.ones(x.values.shape[-1])).astype("f")) for role, x in inputs.items()}


def param_shapes(config: ModelConfig, shapes: Shapes) -> Params:
    """The parameters' shapes and types, without computing them."""
    return _initialise.eval_shape(config, parts_of(config), np.uint32(0), blank_inputs(shapes))


def count_params(params: Params) -> int:
    """The number of scalars in a tree."""
    return sum(leaf.size for leaf in jax.tree.leaves(params))


def initial_params(config: ModelConfig, shapes: Shapes, seed: int) -> Params:
    """Fresh parameters, on the host."""
    initialise = _initialise_small if count_params(param_shapes(config, shapes)) < _SMALL_BELOW else _initialise
    return jax.device_get(initialise(config, parts_of(config), np.uint32(seed), blank_inputs(shapes)))


def apply_model(
    config: ModelConfig,
    params: Params,
    norm_stats: Mapping[str, NormStats],
    inputs: Mapping[str, Masked],
    state: State,
    dropout_key: jax.Array | None = None,
) -> tuple[Outputs, State]:
    """From raw inputs to the model's outputs and its next state. With a key, it runs as in training."""
    training, rngs = dropout_key is not None, {} if dropout_key is None else {"dropout": dropout_key}
    normalised = _normalised(config, inputs, norm_stats)
    outputs, after = FloorModel(config).apply({"params": params}, normalised, state, training, rngs=rngs)
    return outputs, dict(after)


@dataclasses.dataclass(frozen=True)
class FloorLoss:
    """The loss terms of one model, as the trainer calls them. Equal ones share a compiled step."""

    config: ModelConfig
    parts: Parts
    terms: tuple[Part, ...]

    @classmethod
    def of(cls, config: ModelConfig, names: Iterable[str]) -> Self:
        """With those of the named terms that the model has the outputs for."""
        terms, outputs = [find_part(LOSS, name) for name in names], output_names(config) | {""}
        return cls(config, parts_of(config), tuple(term for term in terms if term.needs in outputs))

    def __call__(self, params: Params, constants: Constants, batch: Batch, key: jax.Array) -> dict[str, Term]:
        """Each term's sum and count over the rows that get a loss."""
        params, state = constants.joined(params), state_for(self.config, batch.inputs)
        outputs, _ = apply_model(self.config, params, constants.norm_stats, batch.inputs, state, key)
        if "dense" in outputs:
            outputs["probabilities"] = dense_probabilities(self.config.objective, outputs["dense"])
        labels = {**batch.labels, **({"visible": batch.inputs["tracks"].mask} if "tracks" in batch.inputs else {})}
        counted, terms = batch.loss_mask & inputs_exist(batch.inputs), {}
        for term in self.terms:
            losses, mask = term.definition(outputs, labels, self.config)
            terms[term.name] = masked_term(losses, mask & jnp.expand_dims(counted, range(2, jnp.ndim(losses))))
        return terms


def predict(
    config: ModelConfig,
    params: Params,
    norm_stats: Mapping[str, NormStats],
    inputs: Mapping[str, Masked],
    state: State,
    reset_mask: jax.Array | np.ndarray,
) -> tuple[Prediction, State]:
    """Forecasts a chunk of rows. The sequences in `reset_mask` (batch,) start a span, and forget their state first."""
    return _predict(config, parts_of(config), params, norm_stats, inputs, state, reset_mask)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _predict(
    config: ModelConfig,
    parts: Parts,
    params: Params,
    norm_stats: Mapping[str, NormStats],
    inputs: Mapping[str, Masked],
    state: State,
    reset_mask: jax.Array,
) -> tuple[Prediction, State]:
    state = jax.tree.map(
        lambda x: jnp.where(jnp.expand_dims(reset_mask, range(1, x.ndim)), jnp.zeros_like(x), x), state
    )
    # A GPU's default rounds products to 10 bits, which would make a forecast depend on how its rows were batched.
    with jax.default_matmul_precision("float32"):
        logits, state = apply_model(config, params, norm_stats, inputs, state)
    dense = dense_probabilities(config.objective, logits["dense"]) if "dense" in logits else None
    incidence = cumulative_incidence(logits["hazards"]) if "hazards" in logits else None
    return Prediction(inputs_exist(inputs), dense, incidence), state


def _fresh_params(config: ModelConfig, parts: Parts, seed: jax.Array, inputs: Mapping[str, Masked]) -> Params:
    inputs = _normalised(config, inputs, unit_norm_stats(inputs))
    return dict(FloorModel(config).init(jax.random.key(seed), inputs, state_for(config, inputs))["params"])


_initialise = jax.jit(_fresh_params, static_argnums=(0, 1))
_initialise_small = jax.jit(_fresh_params, static_argnums=(0, 1), compiler_options=QUICK_COMPILE)


def _normalised(config: ModelConfig, inputs: Mapping[str, Masked], stats: Mapping[str, NormStats]) -> dict[str, Masked]:
    """The features that the model reads, normalised."""
    normalised = {}
    for role, (values, mask) in inputs.items():
        read = np.s_[..., : config.track_features] if role == "tracks" and config.track_features else ...
        normalised[role] = normalise(Masked(values[read], mask), NormStats(*(part[read] for part in stats[role])))
    return normalised

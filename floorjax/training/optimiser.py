"""Adam, its weight decay and its learning-rate schedule, in Optax."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import Field

from floorjax.base.settings import Settings

# Below this many parameters, one flat Adam update compiles and runs faster than one per array.
_FLAT_BELOW = 1_000_000


class Optimiser(Settings):
    """How long and how fast a model is trained."""

    epochs: int = Field(8, ge=1, description="Passes over the training recordings.")
    stop_after: int = Field(0, ge=0, description="End at this epoch, on the schedule of all epochs; 0 is off.")
    learning_rate: float = Field(3e-3, gt=0, description="Adam's base rate.")
    schedule: Literal["cosine", "constant"] = Field("cosine", description="How the rate falls.")
    warmup_epochs: float = Field(0.0, ge=0, description="The length of the linear warm-up.")
    warmup_from: float = Field(0.3, ge=0, le=1, description="The share of the rate at which the warm-up starts.")
    weight_decay: float = Field(0.0, ge=0, description="The strength of the weight decay.")
    decay: Literal["decoupled", "coupled"] = Field(
        "decoupled", description="Whether weight decay is AdamW's, or added to the gradient as in LSTR."
    )
    clip_norm: float = Field(1.0, ge=0, description="Gradients are clipped to this global norm; 0 is off.")


class ScheduleValues(NamedTuple):
    """The learning rate's settings as arrays, so that runs of any length and rate share one compiled step."""

    base: Any
    warmup_from: Any
    warmup_steps: Any
    decay_steps: Any  # infinite for a constant rate


def schedule_values(config: Optimiser, steps_per_epoch: int) -> ScheduleValues:
    """The schedule's settings, in steps."""
    return ScheduleValues(
        base=np.float32(config.learning_rate),
        warmup_from=np.float32(config.warmup_from),
        warmup_steps=np.float32(int(config.warmup_epochs * steps_per_epoch)),
        decay_steps=np.float32(config.epochs * steps_per_epoch if config.schedule == "cosine" else np.inf),
    )


def without_schedule(config: Optimiser) -> Optimiser:
    """The settings that a compiled step depends on."""
    return Optimiser(weight_decay=config.weight_decay, decay=config.decay, clip_norm=config.clip_norm)


def make_schedule(values: ScheduleValues) -> optax.Schedule:
    """LSTR's curve: base * w(i) * (1 + cos(pi i / N)) / 2, so the cosine already runs during the linear warm-up w."""
    # Optax wants its lengths as Python numbers, so both get a length of 1, and are given the share that has passed.
    warmup, cosine = optax.linear_schedule(values.warmup_from, 1, 1), optax.cosine_decay_schedule(values.base, 1)

    def schedule(step: Any) -> jax.Array:
        warmed = jnp.where(step < values.warmup_steps, step / jnp.maximum(values.warmup_steps, 1), 1)
        return jnp.asarray(warmup(warmed) * cosine(step / values.decay_steps))

    return schedule


def make_optimizer(config: Optimiser, values: ScheduleValues, params: optax.Params) -> optax.GradientTransformation:
    """Clipping, Adam and weight decay, then the schedule. Its state is the pair of theirs."""
    clip = [optax.clip_by_global_norm(config.clip_norm)] if config.clip_norm else []
    stages = [optax.scale_by_adam(), optax.add_decayed_weights(config.weight_decay)]
    adam = optax.chain(*clip, *(stages if config.decay == "decoupled" else reversed(stages)))
    small = sum(np.size(leaf) for leaf in jax.tree.leaves(params)) < _FLAT_BELOW
    return optax.chain(optax.flatten(adam) if small else adam, optax.scale_by_learning_rate(make_schedule(values)))

"""Adam, its weight decay and its learning-rate schedules."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import Field

from floorjax.base.settings import Settings


class Optimiser(Settings):
    epochs: int = Field(8, ge=1)
    stop_after: int = Field(0, ge=0)  # ends at this epoch, on the schedule of all `epochs`, as a refit must; 0 is off
    learning_rate: float = Field(3e-3, gt=0)
    schedule: Literal["cosine", "constant"] = "cosine"
    warmup_epochs: float = Field(0.0, ge=0)
    warmup_from: float = Field(0.3, ge=0, le=1)
    weight_decay: float = Field(0.0, ge=0)
    decay: Literal["decoupled", "coupled"] = "decoupled"  # AdamW, or added to the gradient as in LSTR
    clip_norm: float = Field(1.0, ge=0)  # 0 turns clipping off


class Schedule(NamedTuple):
    """The learning rate's settings as arrays, so that runs of any length and rate share one compiled step."""

    base: Any
    warmup_from: Any
    warmup_steps: Any
    decay_steps: Any  # infinite for a constant rate


def schedule_of(config: Optimiser, steps_per_epoch: int) -> Schedule:
    decay_steps = config.epochs * steps_per_epoch if config.schedule == "cosine" else np.inf
    settings = config.learning_rate, config.warmup_from, int(config.warmup_epochs * steps_per_epoch), decay_steps
    return Schedule(*np.array(settings, np.float32))


def without_schedule(config: Optimiser) -> Optimiser:
    return Optimiser(weight_decay=config.weight_decay, decay=config.decay, clip_norm=config.clip_norm)


def learning_rate(schedule: Schedule, step: jax.Array) -> jax.Array:
    """LSTR's curve: base * w(i) * (1 + cos(pi i / N)) / 2, so the cosine already runs during the linear warm-up w."""
    ramp = schedule.warmup_from + (1 - schedule.warmup_from) * step / jnp.maximum(schedule.warmup_steps, 1)
    cosine = (1 + jnp.cos(jnp.pi * step / schedule.decay_steps)) / 2
    return schedule.base * jnp.where(step < schedule.warmup_steps, ramp, 1) * cosine


def make_optimizer(config: Optimiser) -> optax.GradientTransformation:
    """The update before the learning rate."""
    clip = [optax.clip_by_global_norm(config.clip_norm)] if config.clip_norm else []
    stages = [optax.scale_by_adam(), optax.add_decayed_weights(config.weight_decay)]
    return optax.chain(*clip, *(stages if config.decay == "decoupled" else reversed(stages)))

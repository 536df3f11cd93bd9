"""Adam, its weight decay and its learning-rate schedules."""

from typing import Literal

import jax
import jax.numpy as jnp
import optax
from pydantic import Field

from floorjax.base.settings import Settings


class Optimiser(Settings):
    epochs: int = Field(8, ge=1)
    learning_rate: float = Field(3e-3, gt=0)
    schedule: Literal["cosine", "constant"] = "cosine"
    warmup_epochs: float = Field(0.0, ge=0)
    warmup_from: float = Field(0.3, ge=0, le=1)
    weight_decay: float = Field(0.0, ge=0)
    decay: Literal["decoupled", "coupled"] = "decoupled"  # AdamW, or added to the gradient as in LSTR
    clip_norm: float = Field(1.0, ge=0)  # 0 turns clipping off


def learning_rate(config: Optimiser, step: jax.Array, total_steps: jax.Array, warmup_steps: jax.Array) -> jax.Array:
    """LSTR's curve: base * w(i) * (1 + cos(pi i / N)) / 2, so the cosine already runs during the linear warm-up w."""
    ramp = config.warmup_from + (1 - config.warmup_from) * step / jnp.maximum(warmup_steps, 1)
    cosine = (1 + jnp.cos(jnp.pi * step / total_steps)) / 2 if config.schedule == "cosine" else 1
    return config.learning_rate * jnp.where(step < warmup_steps, ramp, 1) * cosine


def direction(config: Optimiser) -> optax.GradientTransformation:
    """The update before the learning rate, which the step applies so that runs of any length share one compilation."""
    clip = [optax.clip_by_global_norm(config.clip_norm)] if config.clip_norm else []
    stages = [optax.scale_by_adam(), optax.add_decayed_weights(config.weight_decay)]
    return optax.chain(*clip, *(stages if config.decay == "decoupled" else reversed(stages)))

"""The one training step: a pure function under pmap."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from floorjax.training.optimiser import Optimiser, direction, learning_rate

Tree = Any
# (params, constants, batch, random key) to each term's (sum, count). It must be hashable: equal losses share one
# compiled step. An example that is all zeros must add nothing, because batches are padded with those.
Loss = Callable[[Tree, Tree, Tree, jax.Array], Mapping[str, tuple[jax.Array, jax.Array]]]

AXIS = "devices"
# Below this many parameters, one flat Adam update compiles and runs faster than one per array.
_FLAT_BELOW = 1_000_000


class TrainState(NamedTuple):
    step: Any
    params: Tree
    moments: Tree


class Fixed(NamedTuple):
    """What stays the same over a run, but may differ between runs that share a compiled step."""

    constants: Tree
    weights: Mapping[str, Any]  # of the loss's terms
    seed: Any
    total_steps: Any
    warmup_steps: Any


class StepReport(NamedTuple):
    terms: Mapping[str, Any]  # each (sum, count), over all devices
    gradient_norm: Any


def _transformation(config: Optimiser, params: Tree) -> optax.GradientTransformation:
    small = sum(leaf.size for leaf in jax.tree.leaves(params)) < _FLAT_BELOW
    return optax.flatten(direction(config)) if small else direction(config)


def first_state(config: Optimiser, params: Tree) -> TrainState:
    moments = jax.eval_shape(_transformation(config, params).init, params)
    return TrainState(np.zeros((), np.int32), params, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), moments))


def train_step(
    loss: Loss, config: Optimiser, state: TrainState, fixed: Fixed, batch: Tree
) -> tuple[TrainState, StepReport]:
    """Descends sum_k weight_k * mean_k, each mean taken over all devices however unevenly its examples fall."""
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(fixed.seed), state.step), jax.lax.axis_index(AXIS))

    def this_devices_share(params: Tree) -> tuple[jax.Array, Mapping[str, jax.Array]]:
        terms = {name: jnp.stack(term) for name, term in loss(params, fixed.constants, batch, key).items()}
        overall = jax.lax.psum(jax.lax.stop_gradient(terms), AXIS)
        shares = [fixed.weights[name] * terms[name][0] / jnp.maximum(overall[name][1], 1) for name in terms]
        return jnp.stack(shares).sum(), overall

    gradients, terms = jax.grad(this_devices_share, has_aux=True)(state.params)
    gradients = jax.lax.psum(gradients, AXIS)
    updates, moments = _transformation(config, state.params).update(gradients, state.moments, state.params)
    rate = learning_rate(config, state.step, fixed.total_steps, fixed.warmup_steps)
    params = jax.tree.map(lambda param, update: param - rate * update, state.params, updates)
    return TrainState(state.step + 1, params, moments), StepReport(terms, optax.tree.norm(gradients))


@functools.cache
def parallel_step(loss: Loss, config: Optimiser) -> Callable[[TrainState, Fixed, Tree], tuple[TrainState, StepReport]]:
    return jax.pmap(functools.partial(train_step, loss, config), AXIS, donate_argnums=0)


def shard(batch: Tree, devices: int) -> Tree:
    """(examples, ...) to (devices, examples / devices, ...), padded with zeros."""

    def split(array: np.ndarray) -> np.ndarray:
        if short := -len(array) % devices:
            array = np.concatenate([array, np.zeros((short, *array.shape[1:]), array.dtype)])
        return array.reshape(devices, -1, *array.shape[1:])

    return jax.tree.map(split, batch)

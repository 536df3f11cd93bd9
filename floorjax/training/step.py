"""The one training step: a pure function under pmap."""

import functools
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from floorjax.training.optimiser import Optimiser, ScheduleValues, make_optimizer, schedule_values, without_schedule
from floorjax.training.resident import looked_up

Tree = Any
# (params, constants, batch, random key) to each term's (sum, count). It must be hashable: equal losses share one
# compiled step. An example that is all zeros must add nothing, because batches are padded with those.
Loss = Callable[[Tree, Tree, Tree, jax.Array], Mapping[str, tuple[jax.Array, jax.Array]]]

AXIS = "devices"
_CPU_OPTIONS: dict[str, Any] = {
    "xla_backend_optimization_level": 2,  # compiles sooner than 3, and runs as fast
    # By default XLA's kernel library also gets the sums, and spreads even the smallest over threads.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
_compiled: dict[Hashable, Callable[..., Any]] = {}
_compiling: dict[Hashable, threading.Lock] = {}


class TrainState(NamedTuple):
    """What a step changes."""

    step: Any
    params: Tree
    opt_state: Tree


class StepConstants(NamedTuple):
    """What stays the same over a run, but may differ between runs that share a compiled step."""

    for_loss: Tree
    tables: Mapping[str, Any]
    weights: Mapping[str, Any]  # one for each of the loss's terms
    seed: Any
    schedule: ScheduleValues


def initial_train_state(config: Optimiser, params: Tree) -> TrainState:
    """The state before the first step, on the host."""
    shapes = jax.eval_shape(make_optimizer(config, schedule_values(config, 1), params).init, params)
    return TrainState(np.zeros((), np.int32), params, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))


def train_step(
    loss: Loss, config: Optimiser, state: TrainState, constants: StepConstants, batch: Tree
) -> tuple[TrainState, Tree]:
    """Descends sum_k weight_k * mean_k, each mean taken over all devices however unevenly its examples fall.

    Also returns each term's (sum, count).
    """
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(constants.seed), state.step), jax.lax.axis_index(AXIS))
    batch = looked_up(batch, constants.tables)

    def this_devices_share(params: Tree) -> tuple[jax.Array, Mapping[str, jax.Array]]:
        terms = {name: jnp.stack(term) for name, term in loss(params, constants.for_loss, batch, key).items()}
        overall = jax.lax.psum(jax.lax.stop_gradient(terms), AXIS)
        shares = [constants.weights[name] * terms[name][0] / jnp.maximum(overall[name][1], 1) for name in terms]
        return jnp.stack(shares).sum(), overall

    gradients, terms = jax.grad(this_devices_share, has_aux=True)(state.params)
    if jax.lax.axis_size(AXIS) > 1:  # on one device it would still copy them
        gradients = jax.lax.psum(gradients, AXIS)
    optimizer = make_optimizer(config, constants.schedule, state.params)
    updates, opt_state = optimizer.update(gradients, state.opt_state, state.params)
    return TrainState(state.step + 1, optax.apply_updates(state.params, updates), opt_state), terms


def train_steps(
    loss: Loss, config: Optimiser, state: TrainState, constants: StepConstants, batches: Tree, count: jax.Array
) -> tuple[TrainState, Tree]:
    """The first `count` of a stack of batches in one call, because launching a small step costs more than the step.

    Also returns each term's (sum, count) by step.
    """

    def one(index: jax.Array, carried: tuple[TrainState, Tree]) -> tuple[TrainState, Tree]:
        state, terms = train_step(
            loss, config, carried[0], constants, jax.tree.map(lambda stack: stack[index], batches)
        )
        return state, {name: by_step.at[index].set(terms.get(name, 0)) for name, by_step in carried[1].items()}

    blank = {name: jnp.zeros((len(jax.tree.leaves(batches)[0]), 2)) for name in constants.weights}
    return jax.lax.fori_loop(0, count, one, (state, blank))


def parallel_steps(loss: Loss, config: Optimiser, *arguments: Tree) -> tuple[TrainState, Tree]:
    """`train_steps` on every device; only the batches have a device axis.

    With a count for each of several runs, all but the tables have an axis of runs, which comes after the devices'.
    """
    return _compiled_once(loss, config, arguments)(*arguments)


def peak_bytes(loss: Loss, config: Optimiser, *arguments: Tree) -> int | None:
    """The most that `parallel_steps` holds on a device, by the compiler's account. None across processes."""
    if not (memory := getattr(_compiled_once(loss, config, arguments), "memory_analysis", lambda: None)()):
        return None
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    return int(held - memory.alias_size_in_bytes)


def _compiled_once(loss: Loss, config: Optimiser, arguments: tuple[Tree, ...]) -> Callable[..., Any]:
    """Each loss and shape is compiled once."""
    leaves, structure = jax.tree.flatten(arguments)
    key = loss, without_schedule(config), structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    if (steps := _compiled.get(key)) is None:
        with _compiling.setdefault(key, threading.Lock()):
            steps = _compiled[key] = _compiled.get(key) or _compile(loss, config, arguments)
    return steps


def _compile(loss: Loss, config: Optimiser, arguments: tuple[Tree, ...]) -> Callable[..., Any]:
    steps: Callable[..., Any] = functools.partial(train_steps, loss, config)
    if np.ndim(arguments[-1]):
        by_run: dict[str, Any] = dict.fromkeys(StepConstants._fields, 0) | {"tables": None}
        steps = jax.vmap(steps, in_axes=(0, StepConstants(**by_run), 0, 0))
    mapped = jax.pmap(steps, AXIS, in_axes=(None, None, 0, None), out_axes=None, donate_argnums=0)
    # Only what is compiled ahead of time tells its memory, and JAX cannot do that across processes.
    if jax.process_count() > 1:
        return mapped
    return mapped.lower(*arguments).compile(_CPU_OPTIONS if jax.default_backend() == "cpu" else None)


def shard(batches: Sequence[Tree], devices: int, steps: int) -> Tree:
    """Batches of (examples, ...) to one of (devices, steps, examples / devices, ...), padded with zeros."""

    def stacked(*arrays: np.ndarray) -> np.ndarray:
        examples, *row = arrays[0].shape
        if steps == 1 and not examples % devices:
            return arrays[0].reshape(devices, 1, -1, *row)
        stack = np.zeros((steps, examples + -examples % devices, *row), arrays[0].dtype)
        np.stack(arrays, out=stack[: len(arrays), :examples])
        return stack.reshape(steps, devices, -1, *row).swapaxes(0, 1)

    return jax.tree.map(stacked, *batches)

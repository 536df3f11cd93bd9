"""Checks the very model that is about to be trained, on random inputs, and refuses one that could see its future."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import chex
import jax
import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.base.python_files import describe_error
from floorjax.models.config import ModelConfig
from floorjax.models.objective import (
    QUICK_COMPILE,
    Params,
    Shapes,
    apply_model,
    blank_inputs,
    initial_params,
    state_for,
    unit_norm_stats,
)
from floorjax.models.parts import Parts, parts_of
from floorjax.models.registry import Part
from floorjax.transforms.masked import Masked

_BATCH = 2
_LEAST_ROWS, _MOST_ROWS = 16, 1024
_CUTS = 5


def check_model(config: ModelConfig, shapes: Shapes, window_rows: int) -> None:
    """Raises FloorjaxError unless all of these hold, in training and in forecasting:

    - changing the future, or another sequence of the batch, changes no earlier output;
    - values under a mask do not matter;
    - one row at a time, with the state carried, gives what the whole sequence does.

    A plug-in is run on a whole training window, so that a long look ahead is found too.
    """
    parts = parts_of(config)
    rows = int(np.clip(window_rows, 4 * _LEAST_ROWS, _MOST_ROWS)) if parts.plugins else _LEAST_ROWS
    with errors_in_plugins(parts.plugins):
        _check(config, parts, tuple(shapes.items()), rows)
        if window_rows == 1 and jax.tree.leaves(state_for(config, blank_inputs(shapes))):
            raise FloorjaxError("a recurrent model cannot learn from single rows; raise batching.window_rows")


@functools.cache
def _check(config: ModelConfig, parts: Parts, shapes: tuple, rows: int) -> None:
    rng = np.random.default_rng(0)
    inputs, other = (_random_inputs(dict(shapes), rows, rng) for _ in range(2))
    state = state_for(config, inputs)
    with _refusal(config, "its initial state must be all zeros, with a leading batch axis"):
        chex.assert_tree_shape_prefix(state, (_BATCH,))
        chex.assert_trees_all_equal(state, jax.tree.map(np.zeros_like, state))
    params = jax.tree.map(lambda leaf: _opened(leaf, rng), initial_params(config, dict(shapes), 0))
    run = jax.jit(functools.partial(_three_ways, config), compiler_options=QUICK_COMPILE)
    outputs = jax.device_get(run(params, inputs))
    with _refusal(config, "its outputs are not finite"):
        chex.assert_tree_all_finite(outputs)

    for cut in np.unique(np.geomspace(1, rows - 1, _CUTS).astype(int)):
        kept = (np.arange(rows) < cut) & (np.arange(_BATCH) == 0)[:, None]
        changed = run(params, jax.tree.map(functools.partial(_spliced, kept), inputs, other))
        with _refusal(config, f"it looks ahead: an output before row {cut} changed with later rows or other windows"):
            past = jax.tree.map(lambda x, kept=kept: np.asarray(x)[kept], (outputs, changed))
            chex.assert_trees_all_close(*past, rtol=0, atol=1e-6)
    hidden = {role: Masked(_spliced(x.mask, x.values, np.float32(np.nan)), x.mask) for role, x in inputs.items()}
    with _refusal(config, "it reads values that are under a mask"):
        chex.assert_trees_all_close(outputs, run(params, hidden), rtol=0, atol=1e-6)
    with _refusal(config, "one row at a time, it does not give what it gives on a whole sequence; check its state"):
        chex.assert_trees_all_close(outputs["whole"], outputs["stepwise"], rtol=1e-3, atol=1e-3)


def _three_ways(config: ModelConfig, params: Params, inputs: Mapping[str, Masked]) -> dict[str, Any]:
    apply, state = functools.partial(apply_model, config, params, unit_norm_stats(inputs)), state_for(config, inputs)

    def step(state: Any, row: Mapping[str, Masked]) -> tuple[Any, Any]:
        outputs, state = apply(jax.tree.map(lambda x: x[:, None], row), state)
        return state, jax.tree.map(lambda x: x[:, 0], outputs)

    def time_first(tree: Any) -> Any:
        return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)

    with jax.default_matmul_precision("float32"):
        return {
            "whole": apply(inputs, state)[0],
            "training": apply(inputs, state, jax.random.key(0))[0],
            "stepwise": time_first(jax.lax.scan(step, state, time_first(inputs))[1]),
        }


def _random_inputs(shapes: Shapes, rows: int, rng: np.random.Generator) -> dict[str, Masked]:
    return {
        role: Masked(rng.standard_normal(values.shape, np.float32), rng.random(mask.shape) < 0.85)
        for role, (values, mask) in blank_inputs(shapes, _BATCH, rows).items()
    }


def _opened(leaf: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A gate or a layer that starts at zero would hide whatever lies behind it, so it gets random values."""
    if leaf.any():
        return leaf
    return rng.standard_normal(leaf.shape, np.float32) * np.float32(0.5 / np.sqrt(np.prod(leaf.shape[:-1])))


def _spliced(kept: np.ndarray, own: np.ndarray, other: Any) -> np.ndarray:
    return np.where(np.expand_dims(kept, tuple(range(kept.ndim, own.ndim))), own, other)


@contextlib.contextmanager
def _refusal(config: ModelConfig, cause: str) -> Iterator[None]:
    try:
        yield
    except AssertionError as error:
        raise FloorjaxError(f"the model (trunk {config.trunk}, branch {config.branch}) is refused: {cause}") from error


@contextlib.contextmanager
def errors_in_plugins(plugins: Iterable[Part]) -> Iterator[None]:
    """Turns an error in building or running a part into one line, with its place in a plug-in's file."""
    try:
        yield
    except FloorjaxError:
        raise
    except Exception as error:
        files = [part.file for part in plugins if part.file]
        raise FloorjaxError(f"the model cannot be run: {describe_error(error, *files)}") from error

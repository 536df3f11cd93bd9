"""The training loop. It knows nothing of the task: loss, batches and validation are callables."""

import dataclasses
import itertools
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import note, progress
from floorjax.training.checkpoints import restore_step, save_step, saved_steps
from floorjax.training.curves import write_curves
from floorjax.training.devices import announce_devices
from floorjax.training.hosts import from_leader, is_leader
from floorjax.training.optimiser import Optimiser, schedule_values
from floorjax.training.step import (
    AXIS,
    Loss,
    StepConstants,
    TrainState,
    Tree,
    initial_train_state,
    parallel_steps,
    peak_bytes,
    shard,
)

SCORE = "score"
_CALLS_BETWEEN_CHECKS = 16  # the host waits for the devices only this often
_STACK_BYTES = 2 << 20
_MAX_STACKED_STEPS = 32


@dataclasses.dataclass(frozen=True)
class Task:
    """Something to train."""

    loss: Loss
    weights: Mapping[str, float]  # of the loss's terms
    params: Tree
    constants: Tree  # given to the loss and never trained: normalisation, frozen parameters
    # This process's share, from the epoch and its first step. It must be the same on every call.
    batches: Callable[[int, int], Iterable[Tree]]
    steps_per_epoch: int
    # Named metrics. The epoch with the highest SCORE is selected; with no defined score, the last.
    validate: Callable[[Tree], Mapping[str, float]] | None = None
    tables: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)  # what a batch's Lookups read


class FitResult(NamedTuple):
    """The selected epoch's parameters, and every epoch's losses and scores."""

    params: Tree
    epoch: int  # counted from 1
    history: list[dict[str, float | None]]
    peak_bytes: int | None = None  # of a step, on one device


@dataclasses.dataclass
class _Log:
    """The part of a checkpoint that is not arrays."""

    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    sums: dict[str, list[float]] = dataclasses.field(default_factory=dict)  # each term's sum and count in this epoch
    best_epoch: int = 0
    best_score: float | None = None
    peak_bytes: int | None = None

    def close_epoch(self, step: int, metrics: Mapping[str, float]) -> bool:
        """Records the epoch, and says whether it is the one to keep."""
        losses = {f"train/{name}": total / count if count else None for name, (total, count) in self.sums.items()}
        scores = {f"dev/{name}": None if math.isnan(value) else float(value) for name, value in metrics.items()}
        self.history.append({"epoch": len(self.history) + 1, "step": step, **losses, **scores})
        self.sums = {}
        score = scores.get(f"dev/{SCORE}")
        if better := self.best_score is None or (score is not None and score > self.best_score):
            self.best_epoch, self.best_score = len(self.history), score
        return better


def fit(
    task: Task, config: Optimiser, seed: int, folder: Path, checkpoint_seconds: float = 0, verbose: bool = True
) -> FitResult:
    """Trains, or resumes from `folder`, to the same bits as an uninterrupted run. The caller locks the folder.

    A checkpoint is saved at the end of an epoch once `checkpoint_seconds` have passed since the last one, and inside
    an epoch after ten more minutes.
    """
    announce_devices()
    checkpoints, devices, per_epoch = folder / "checkpoints", jax.local_device_count(), task.steps_per_epoch
    initial = initial_train_state(config, task.params)
    start, best, log = _resume(checkpoints, initial) if is_leader() else (initial, initial.params, _Log())
    start, weights = from_leader(start), {name: np.float32(weight) for name, weight in task.weights.items()}
    constants = StepConstants(
        for_loss=task.constants,
        tables=task.tables,
        weights=weights,
        seed=np.uint32(seed),
        schedule=schedule_values(config, per_epoch),
    )
    state, constants = _replicate((start, constants))
    step, saved_at = int(start.step), time.monotonic()

    def checked_params() -> Tree:
        params = _one_replica(state.params)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params)):
            raise _diverged("a parameter", step, checkpoints)
        return params

    def save_after(seconds: float) -> None:
        nonlocal saved_at
        if is_leader() and time.monotonic() - saved_at >= seconds:
            now = _one_replica(state._replace(params=None))._replace(params=checked_params())
            kept = best if task.validate else now.params
            save_step(checkpoints, step, _checkpoint(now, kept, log))
            saved_at = time.monotonic()

    for epoch in range(step // per_epoch, min(config.stop_after or config.epochs, config.epochs)):
        left = (epoch + 1) * per_epoch - step
        batches = progress(task.batches(epoch, per_epoch - left), f"epoch {epoch + 1}/{config.epochs}", left)
        unchecked = []
        for stack, count in _stacks(itertools.islice(batches, left), devices):
            log.peak_bytes = log.peak_bytes or peak_bytes(task.loss, config, state, constants, stack, np.int32(count))
            state, terms = parallel_steps(task.loss, config, state, constants, stack, np.int32(count))
            unchecked.append((terms, count))
            left -= count
            if not left or len(unchecked) == _CALLS_BETWEEN_CHECKS:
                for terms, count in unchecked:
                    _account(_one_replica(terms), count, log, step, checkpoints)
                    step += count
                unchecked.clear()
                save_after(checkpoint_seconds + 600 if left else math.inf)
        if left:
            raise ValueError(f"epoch {epoch + 1} has fewer than {per_epoch} batches")
        if not is_leader():
            continue
        params = checked_params() if task.validate else None
        if log.close_epoch(step, task.validate(params) if task.validate else {}):
            best = params
        save_after(checkpoint_seconds)
        write_curves(folder, log.history)
        if verbose:
            note("  ".join(f"{name} {x:.6g}" for name, x in log.history[-1].items() if x is not None))
    if is_leader():
        write_curves(folder, log.history)
    return FitResult(best if task.validate else checked_params(), log.best_epoch, log.history, log.peak_bytes)


def _stacks(batches: Iterable[Tree], devices: int) -> Iterator[tuple[Tree, int]]:
    """Small batches travel to the devices together. Yields each stack, and how many of its steps are real."""
    rest = iter(batches)
    for first in rest:
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(first))
        steps = min(max(_STACK_BYTES // size, 1), _MAX_STACKED_STEPS)
        together = [first, *itertools.islice(rest, steps - 1)]
        yield shard(together, devices, steps), len(together)


def _checkpoint(state: TrainState, best: Tree, log: _Log) -> dict[str, Any]:
    """The tree that is saved, in format 1. The schedule's own state is only the step again, and is left out."""
    arrays = {"step": state.step, "params": state.params, "moments": state.opt_state[0]}
    return {"state": arrays, "best": best, "log": json.dumps(dataclasses.asdict(log))}


def _resume(checkpoints: Path, initial: TrainState) -> tuple[TrainState, Tree, _Log]:
    for step in reversed(saved_steps(checkpoints)):
        try:
            saved = restore_step(checkpoints, step, _checkpoint(initial, initial.params, _Log()))
        except FloorjaxError as error:
            aside = (checkpoints / str(step)).rename(checkpoints / f"{step}.damaged-{time.time_ns()}")
            note(f"{error}; moved it to {aside.name}, and going back to the one before")
            continue
        note(f"resuming from step {step}")
        arrays = saved["state"]
        opt_state = arrays["moments"], optax.ScaleByScheduleState(arrays["step"])
        return TrainState(arrays["step"], arrays["params"], opt_state), saved["best"], _Log(**json.loads(saved["log"]))
    return initial, initial.params, _Log()


def _account(terms: Mapping[str, np.ndarray], count: int, log: _Log, step: int, checkpoints: Path) -> None:
    """`terms` holds the (sum, count) of each of the `count` steps after `step`."""
    finite = np.isfinite([term[:count, 0] for term in terms.values()])
    if not finite.all():
        offset = int(finite.all(axis=0).argmin())
        broken = itertools.compress(terms, ~finite[:, offset])
        raise _diverged(f"the {listed(list(broken))} loss", step + offset + 1, checkpoints)
    for name, term in terms.items():
        # Added in order, so the sum does not depend on where a run was resumed.
        log.sums[name] = np.vstack([log.sums.get(name, [0.0, 0.0]), term[:count]]).cumsum(axis=0)[-1].tolist()


def _diverged(what: str, step: int, checkpoints: Path) -> FloorjaxError:
    kept = [f"the last good checkpoint, {checkpoints / str(good)}, is kept" for good in saved_steps(checkpoints)[-1:]]
    outcome = kept[0] if kept else f"{checkpoints.parent} has no checkpoint yet"
    return FloorjaxError(f"{what} is not finite at step {step}; {outcome}. Try a lower learning_rate in a new folder")


def _replicate(tree: Tree) -> Tree:
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), (AXIS,))
    return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()), may_alias=False)


def _one_replica(tree: Tree) -> Tree:
    """Copies, because the step donates its buffers."""
    return jax.tree.map(np.array, jax.device_get(tree))

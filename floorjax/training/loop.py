"""The training loop. It knows nothing of the task: loss, batches and validation are callables."""

import dataclasses
import itertools
import json
import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import note, progress
from floorjax.base.threads import raise_if_cancelled
from floorjax.training.checkpoints import restore_step, save_step, saved_steps
from floorjax.training.curves import write_curves
from floorjax.training.devices import announce_devices
from floorjax.training.hosts import from_leader, is_leader
from floorjax.training.optimiser import Optimiser, schedule_values, without_schedule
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
_SECONDS_INSIDE_AN_EPOCH = 600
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
    peak_bytes: int | None = None  # of a step, on one device; the run's share, if several took it together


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


@dataclasses.dataclass(frozen=True)
class Training:
    """A task with its settings, and its folder, which the caller locks.

    A checkpoint is saved at the end of an epoch once `checkpoint_seconds` have passed since the last one, and inside
    an epoch after ten more minutes.
    """

    task: Task
    config: Optimiser
    seed: int
    folder: Path
    checkpoint_seconds: float = 0
    verbose: bool = True


def fit(
    task: Task, config: Optimiser, seed: int, folder: Path, checkpoint_seconds: float = 0, verbose: bool = True
) -> FitResult:
    """Trains, or resumes from `folder`, to the same bits as an uninterrupted run."""
    return fit_together([Training(task, config, seed, folder, checkpoint_seconds, verbose)])[0]


def step_key(training: Training) -> Hashable:
    """What runs must have in common to be trained together, beside their tables' values and their batches' shapes."""
    task = training.task
    leaves, structure = jax.tree.flatten((task.params, task.constants, task.tables))
    return task.loss, without_schedule(training.config), structure, tuple(map(np.shape, leaves))


def fit_together(trainings: Sequence[Training]) -> list[FitResult]:
    """Trains several runs in one step under vmap. Each gets what `fit` would give it, within rounding.

    They must have one `step_key`. Their lengths may differ, and how far each has come: a run with no batch left in an
    epoch waits for the others.
    """
    announce_devices()
    first, devices = trainings[0], jax.local_device_count()
    runs = [_Progress(each, index if len(trainings) > 1 else ...) for index, each in enumerate(trainings)]
    constants = _by_run([run.constants for run in runs])._replace(tables=first.task.tables)
    state, constants = _replicate((_by_run([run.resume() for run in runs]), constants))
    for epoch in range(min(run.epoch for run in runs), max(run.epochs for run in runs)):
        begun = [run for run in runs if run.steps_left(epoch)]
        shown, unchecked = max(runs, key=lambda run: run.steps_left(epoch)), []
        for stacks in itertools.zip_longest(*(_stacks(run.batches(epoch, run is shown), devices) for run in runs)):
            raise_if_cancelled()
            batches, counts = _joined(stacks)
            arguments = first.task.loss, first.config, state, constants, batches, counts
            for run in (run for run in begun if not run.log.peak_bytes):
                run.log.peak_bytes = (peak := peak_bytes(*arguments)) and peak // len(runs)
            state, terms = parallel_steps(*arguments)
            unchecked.append((terms, counts))
            if len(unchecked) == _CALLS_BETWEEN_CHECKS:
                for run in begun:
                    run.account(unchecked)
                    if run.steps_left(epoch):
                        run.save_after(_SECONDS_INSIDE_AN_EPOCH, state)
                unchecked.clear()
        for run in begun:
            run.account(unchecked)
            run.close_epoch(epoch, state)
    return [run.result(state) for run in runs]


class _Progress:
    """One run's place, log and checkpoints. `index` picks its part of what is on the devices."""

    def __init__(self, training: Training, index: Any) -> None:
        self._training, self._index, self._task, config = training, index, training.task, training.config
        self._checkpoints, self._saved_at = training.folder / "checkpoints", time.monotonic()
        self._step, self._best, self.log = 0, self._task.params, _Log()
        self.epochs = min(config.stop_after or config.epochs, config.epochs)
        self.constants = StepConstants(
            for_loss=self._task.constants,
            tables={},
            weights={name: np.float32(weight) for name, weight in self._task.weights.items()},
            seed=np.uint32(training.seed),
            schedule=schedule_values(config, self._task.steps_per_epoch),
        )

    def resume(self) -> TrainState:
        """The state of the last good checkpoint, or else the initial one."""
        state = initial_train_state(self._training.config, self._task.params)
        if is_leader():
            state, self._best, self.log = _resume(self._checkpoints, state)
        state = from_leader(state)
        self._step = int(state.step)
        return state

    @property
    def epoch(self) -> int:
        """The one that is under way, counted from 0."""
        return self._step // self._task.steps_per_epoch

    def steps_left(self, epoch: int) -> int:
        """In this epoch."""
        return (epoch + 1) * self._task.steps_per_epoch - self._step if epoch == self.epoch < self.epochs else 0

    def batches(self, epoch: int, shown: bool) -> Iterable[Tree]:
        """The rest of the epoch."""
        if not (left := self.steps_left(epoch)):
            return ()
        batches = itertools.islice(self._task.batches(epoch, self._task.steps_per_epoch - left), left)
        return progress(batches, f"epoch {epoch + 1}/{self._training.config.epochs}", left) if shown else batches

    def account(self, calls: Sequence[tuple[Tree, np.ndarray]]) -> None:
        """Adds the losses and counts of these calls of the step."""
        for terms, counts in calls:
            count = int(counts[self._index])
            _account(self._own(terms), count, self.log, self._step, self._checkpoints)
            self._step += count

    def close_epoch(self, epoch: int, state: TrainState) -> None:
        """Validates, and writes the checkpoint and the curves."""
        task, log = self._task, self.log
        if self.steps_left(epoch):
            raise ValueError(f"epoch {epoch + 1} has fewer than {task.steps_per_epoch} batches")
        if not is_leader():
            return
        params = self._checked_params(state) if task.validate else None
        if log.close_epoch(self._step, task.validate(params) if task.validate else {}):
            self._best = params
        self.save_after(0, state)
        write_curves(self._training.folder, log.history)
        if self._training.verbose:
            note("  ".join(f"{name} {x:.6g}" for name, x in log.history[-1].items() if x is not None))

    def save_after(self, more_seconds: float, state: TrainState) -> None:
        """Saves a checkpoint if one has been due for this long."""
        if is_leader() and time.monotonic() - self._saved_at >= self._training.checkpoint_seconds + more_seconds:
            now = self._own(state._replace(params=None))._replace(params=self._checked_params(state))
            kept = self._best if self._task.validate else now.params
            save_step(self._checkpoints, self._step, _checkpoint(now, kept, self.log))
            self._saved_at = time.monotonic()

    def result(self, state: TrainState) -> FitResult:
        """Once the last epoch is closed."""
        if is_leader():
            write_curves(self._training.folder, self.log.history)
        params = self._best if self._task.validate else self._checked_params(state)
        return FitResult(params, self.log.best_epoch, self.log.history, self.log.peak_bytes)

    def _checked_params(self, state: TrainState) -> Tree:
        params = self._own(state.params)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params)):
            raise _diverged("a parameter", self._step, self._checkpoints)
        return params

    def _own(self, tree: Tree) -> Tree:
        """Copies, because the step donates its buffers."""
        return jax.tree.map(lambda leaf: np.array(leaf[self._index]), jax.device_get(tree))


def _by_run(trees: Sequence[Tree], axis: int = 0) -> Tree:
    """The trees along a new axis. A lone run gets none."""
    return trees[0] if len(trees) == 1 else jax.tree.map(lambda *leaves: np.stack(leaves, axis), *trees)


def _joined(stacks: Sequence[tuple[Tree, int] | None]) -> tuple[Tree, np.ndarray]:
    """Every run's stack and count. A run that has none is lent another's, of which it takes no step."""
    lent = next(filter(None, stacks))[0], 0
    batches, counts = zip(*(stack or lent for stack in stacks), strict=True)
    return _by_run(batches, axis=1), _by_run([np.array(count, np.int32) for count in counts])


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

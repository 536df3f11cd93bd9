"""Trains floor models on plain arrays, through the one trainer and its pipeline, with no corpus to prepare."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.measure import now
from floorjax.input_pipeline.columns import Column
from floorjax.input_pipeline.windows import WINDOW
from floorjax.models.objective import Constants, Params
from floorjax.runs.config import RunConfig
from floorjax.runs.task import floor_task
from floorjax.training.loop import Task, fit
from floorjax.training.optimiser import Optimiser
from floorjax.transforms.masked import Masked, NormStats

Score = Callable[[Params], float]


class Epoch(NamedTuple):
    seconds: float
    score: float


def timed_epochs(
    task: Task, config: Optimiser, folder: Path, score: Score | None = None, peer: Callable[[], object] = lambda: None
) -> list[Epoch]:
    """The first includes compilation. Scoring is not timed, and no checkpoint is written, as for the peers.

    The `peer` has its turn between epochs, so that both sides meet the same load on a shared machine.
    """
    starts, stops, scored = [now()], [], []

    def batches(epoch: int, first_step: int) -> Iterable:
        if epoch:
            stops.append(now())
            peer()
            starts.append(now())
        return task.batches(epoch, first_step)

    def validate(params: Params) -> dict[str, float]:
        began, value = now(), score(params)
        scored.append(Epoch(now() - began, value))
        return {}

    timed = dataclasses.replace(task, batches=batches, validate=validate if score else None)
    fit(timed, config, 0, folder, math.inf, verbose=False)
    took = np.subtract([*stops, now()], starts)
    scored = scored or [Epoch(0, math.nan)] * len(took)
    return [Epoch(whole - scoring.seconds, scoring.score) for whole, scoring in zip(took, scored, strict=True)]


def warm_seconds(epochs: Sequence[Epoch]) -> float:
    return min(epoch.seconds for epoch in epochs[1:])


def train_flat(
    config: RunConfig,
    params: Params,
    stats: NormStats,
    arrays: Mapping[str, np.memmap],
    lengths: Sequence[int],
    folder: Path,
    **hooks: Callable,
) -> list[Epoch]:
    return timed_epochs(flat_task(config, params, stats, arrays, lengths), config.optimiser, folder, **hooks)


def flat_task(
    config: RunConfig, params: Params, stats: NormStats, arrays: Mapping[str, np.memmap], lengths: Sequence[int]
) -> Task:
    """`arrays` are the rows' features, mask and future states, for recordings of these `lengths` end to end."""
    starts = np.cumsum([0, *lengths[:-1]])
    values, mask, states = (Column(Path(str(x.filename)), x.dtype, x.shape[1:], starts) for x in arrays.values())
    labels = dataclasses.replace(states, dtype=np.dtype([("states", states.dtype, states.shape)]), shape=())
    spans = np.array([(view, 0, length, 0) for view, length in enumerate(lengths)], WINDOW)
    inputs, constants = {"state": Masked(values, mask)}, Constants({"state": stats}, {})
    return floor_task(config, params, constants, inputs, [labels], spans)


def on_disk(folder: Path, **arrays: np.ndarray) -> dict[str, np.memmap]:
    for name, array in arrays.items():
        array.tofile(folder / name)
    return {name: np.memmap(folder / name, array.dtype, "r", shape=array.shape) for name, array in arrays.items()}


def three_columns(states: np.ndarray) -> np.ndarray:
    return np.stack([states == 0, states % 2 == 1, states >= 2], axis=-1).astype(np.float32)

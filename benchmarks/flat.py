"""Trains floor models on plain arrays, through the one trainer and its pipeline, with no corpus to prepare."""

import contextlib
import dataclasses
import importlib.util
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorjax.dataset.columns import Column
from floorjax.dataset.pipeline import read_batches
from floorjax.dataset.reading import window_reader
from floorjax.dataset.windows import WINDOW, epoch_windows, steps_per_epoch
from floorjax.models.objective import Batch, Constants, FloorLoss, Params
from floorjax.runs.config import RunConfig
from floorjax.training.loop import Task, fit
from floorjax.training.optimiser import Optimiser
from floorjax.transforms.masked import Masked, Scaling


class Epoch(NamedTuple):
    seconds: float
    score: float


def timed_epochs(task: Task, config: Optimiser, folder: Path, score: Callable[[Params], float]) -> list[Epoch]:
    """The first includes compilation. Scoring is not timed, and no checkpoint is written, as for the peers."""
    epochs, began = [], time.perf_counter()

    def validate(params: Params) -> dict[str, float]:
        nonlocal began
        epochs.append(Epoch(time.perf_counter() - began, score(params)))
        began = time.perf_counter()
        return {}

    fit(dataclasses.replace(task, validate=validate), config, 0, folder, math.inf, verbose=False)
    return epochs


def train_flat(
    config: RunConfig,
    params: Params,
    scaling: Scaling,
    arrays: Mapping[str, np.memmap],
    lengths: Sequence[int],
    folder: Path,
    score: Callable[[Params], float] = lambda params: math.nan,
) -> list[Epoch]:
    """`arrays` are the rows' features, mask and future states, for recordings of these `lengths` end to end."""
    starts = np.cumsum([0, *lengths[:-1]])
    columns = [Column(Path(str(array.filename)), array.dtype, array.shape[1:], starts) for array in arrays.values()]
    spans = np.array([(view, 0, length, 0) for view, length in enumerate(lengths)], WINDOW)
    read = read_batches if importlib.util.find_spec("tensorflow") else _read_without_tensorflow

    def batches(epoch: int, first_step: int) -> Iterator[Batch]:
        for values, mask, states in read(
            columns, epoch_windows(spans, config.batching, 0, epoch), config.batching.window_rows
        ):
            yield Batch({"state": Masked(values, mask)}, mask, {"states": states})

    constants, steps = Constants({"state": scaling}, {}), steps_per_epoch(spans, config.batching)
    task = Task(FloorLoss(config.model), {"dense": 1}, params, constants, batches, steps)
    return timed_epochs(task, config.optimiser, folder, score)


def on_disk(folder: Path, **arrays: np.ndarray) -> dict[str, np.memmap]:
    for name, array in arrays.items():
        array.tofile(folder / name)
    return {name: np.memmap(folder / name, array.dtype, "r", shape=array.shape) for name, array in arrays.items()}


def three_columns(states: np.ndarray) -> np.ndarray:
    return np.stack([states == 0, states % 2 == 1, states >= 2], axis=-1).astype(np.float32)


def _read_without_tensorflow(columns: Sequence[Column], windows: np.ndarray, rows: int) -> Iterator[list[np.ndarray]]:
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        readers = [(window_reader(stack, column, rows), column) for column in columns]

        def read(step: np.ndarray) -> list[np.ndarray]:
            return [reader(step).view(x.dtype).reshape(len(step), rows, *x.shape) for reader, x in readers]

        ahead = pool.submit(read, windows[0])
        for step in windows[1:]:
            ready, ahead = ahead.result(), pool.submit(read, step)
            yield ready
        yield ahead.result()

"""Predictions on disk: the seam between any model and the one evaluator.

pred/<view>.npy       (rows, 10, 3)  background, wearer, others, indexed by source row
valid/<view>.npy      (rows, 10)     optional; false where the model's inputs did not exist
response/<view>.npy   (rows, 10)     optional; an event head's cumulative incidence
yield/<view>.npy      (rows, 10)     likewise
"""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.base.reading import read_array
from floorjax.base.writing import atomic_file
from floorjax.protocol.events import FAMILIES
from floorjax.protocol.targets import CLASSES, WEARER
from floorjax.timeline.clock import HORIZONS

DENSE, VALID = "pred", "valid"


class Forecast(NamedTuple):
    """One view's predictions."""

    dense: np.ndarray | None
    valid: np.ndarray
    incidence: Mapping[str, np.ndarray]  # by family; empty without an event head

    def event_scores(self, family: str, rows: np.ndarray | slice) -> np.ndarray:
        """(..., HORIZONS): the score at each horizon, read from each source row alone."""
        if self.dense is None or family in self.incidence:
            return self.incidence[family][rows]
        # In float64, 1 - p keeps apart the small probabilities that float32 would round into ties.
        wearer = self.dense[rows][..., WEARER].astype(np.float64)
        return np.maximum.accumulate(wearer if family == "response" else 1 - wearer, axis=-1)


Forecasts = Callable[[str, int], Forecast]  # from a view's name and row count


def write_forecasts(folder: Path, forecasts: Iterable[tuple[str, Forecast]]) -> None:
    """Saves each (view name, forecast) pair under `folder`, one .npy file a part."""
    for view, forecast in forecasts:
        for part, array in {DENSE: forecast.dense, VALID: forecast.valid, **forecast.incidence}.items():
            if array is not None:
                with atomic_file(folder / part / f"{view}.npy") as scratch:
                    np.save(scratch, array)


def read_forecast(folder: Path, view: str, rows: int) -> Forecast:
    """Loads one view's forecast of `rows` rows, checking its shapes and probabilities."""
    shapes = {DENSE: (rows, HORIZONS, len(CLASSES)), **dict.fromkeys((VALID, *FAMILIES), (rows, HORIZONS))}
    paths = {part: folder / part / f"{view}.npy" for part in shapes if (folder / part).is_dir()}
    if DENSE not in paths and not all(family in paths for family in FAMILIES):
        raise FloorjaxError(f"{folder}: not a folder of predictions (it has no {DENSE}/ folder)")
    arrays = {part: _read_part(path, shapes[part]) for part, path in paths.items()}
    valid = arrays.pop(VALID, np.ones(shapes[VALID], bool))
    if valid.dtype != bool and not np.isin(valid, (0, 1)).all():
        raise FloorjaxError(f"{paths[VALID]}: holds values other than 0 and 1")
    valid = valid.astype(bool)
    for part, array in arrays.items():
        check_probabilities(paths[part], array, valid)
    return Forecast(arrays.pop(DENSE, None), valid, arrays)


def check_probabilities(path: Path, array: np.ndarray, valid: np.ndarray) -> None:
    """Refuses an array that holds NaN, or a value outside 0 to 1, where (rows, HORIZONS) `valid` is true."""
    slack = 1e-3  # half precision can round a sum of probabilities past 1
    wrong = ~((array >= -slack) & (array <= 1 + slack))
    if wrong.any() and len(places := np.argwhere(wrong & valid.reshape(valid.shape + (1,) * (array.ndim - 2)))):
        raise FloorjaxError(f"{path}: row {places[0, 0]} holds {array[tuple(places[0])]}, which is not a probability")


def _read_part(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    array = read_array(path)
    if array.dtype.kind not in "fiub" or array.shape != shape:
        raise FloorjaxError(f"{path}: holds {array.dtype} of shape {array.shape}, but numbers of {shape} are needed")
    return np.array(array)

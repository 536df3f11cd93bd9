"""Predictions on disk: the seam between any model and the one evaluator.

pred/<view>.npy       (rows, 10, 3)  background, wearer, others, indexed by source row
valid/<view>.npy      (rows, 10)     optional; false where the model's inputs did not exist
response/<view>.npy   (rows, 10)     optional; an event head's cumulative incidence
yield/<view>.npy      (rows, 10)     likewise
"""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context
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
        for part, array in _parts(forecast).items():
            with atomic_file(folder / part / f"{view}.npy") as scratch:
                np.save(scratch, array)


def read_forecast(folder: Path, view: str, rows: int) -> Forecast:
    """Reads and checks one view's predictions from a folder."""
    paths = {part: folder / part / f"{view}.npy" for part in (DENSE, VALID, *FAMILIES) if (folder / part).is_dir()}
    if DENSE not in paths and not all(family in paths for family in FAMILIES):
        raise FloorjaxError(f"{folder}: not a folder of predictions (it has no {DENSE}/ folder)")
    return _checked({part: read_array(path) for part, path in paths.items()}, paths, rows)


def checked_forecast(name: str, given: Any, rows: int) -> Forecast:
    """A checked copy of a Forecast, or of anything that NumPy takes for a dense (rows, HORIZONS, 3) array."""
    parts = _parts(given) if isinstance(given, Forecast) else {DENSE: given}
    with error_context(f"{name}: not an array of numbers", ValueError, TypeError):
        arrays = {part: np.asarray(array) for part, array in parts.items()}
    return _checked(arrays, dict.fromkeys(arrays, name), rows)


def _parts(forecast: Forecast) -> dict[str, np.ndarray]:
    parts = {DENSE: forecast.dense, VALID: forecast.valid, **forecast.incidence}
    return {part: array for part, array in parts.items() if array is not None}


def _checked(parts: Mapping[str, np.ndarray], sources: Mapping[str, Any], rows: int) -> Forecast:
    for part, array in parts.items():
        shape = (rows, HORIZONS, len(CLASSES)) if part == DENSE else (rows, HORIZONS)
        if array.dtype.kind not in "fiub" or array.shape != shape:
            found = f"{array.dtype} of shape {array.shape}"
            raise FloorjaxError(f"{sources[part]}: holds {found}, but numbers of {shape} are needed")
    arrays = {part: np.array(array) for part, array in parts.items()}
    valid = arrays.pop(VALID, np.ones((rows, HORIZONS), bool))
    if valid.dtype != bool and not np.isin(valid, (0, 1)).all():
        raise FloorjaxError(f"{sources[VALID]}: holds values other than 0 and 1")
    valid = valid.astype(bool)
    for part, array in arrays.items():
        check_probabilities(sources[part], array, valid)
    return Forecast(arrays.pop(DENSE, None), valid, arrays)


def check_probabilities(path: Path, array: np.ndarray, valid: np.ndarray) -> None:
    """Refuses an array that holds NaN, or a value outside 0 to 1, where (rows, HORIZONS) `valid` is true."""
    slack = 1e-3  # half precision can round a sum of probabilities past 1
    wrong = ~((array >= -slack) & (array <= 1 + slack))
    if wrong.any() and len(places := np.argwhere(wrong & valid.reshape(valid.shape + (1,) * (array.ndim - 2)))):
        raise FloorjaxError(f"{path}: row {places[0, 0]} holds {array[tuple(places[0])]}, which is not a probability")

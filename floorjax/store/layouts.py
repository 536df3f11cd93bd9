"""Predictions that other tools saved, put into floorjax's layout: (source row, horizon, class).

miniroad   (T - 10, 10, 3)   indexed by source row; the last ten sources were never saved
lstr       (T, 3, 10)        indexed by the row that is predicted
"""

import functools
from pathlib import Path

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.progress import note
from floorjax.base.reading import read_array
from floorjax.protocol.targets import CLASSES
from floorjax.store.predictions import DENSE, VALID, Forecast, Forecasts, check_probabilities, read_forecast
from floorjax.timeline.clock import HORIZONS
from floorjax.timeline.lengths import check_length

LAYOUTS = ("floorjax", "miniroad", "lstr")
LSTR_WORKING_ROWS = 40
_ROW_SHAPES = {"miniroad": (HORIZONS, len(CLASSES)), "lstr": (len(CLASSES), HORIZONS)}


def open_predictions(folder: Path, layout: str = "floorjax") -> Forecasts:
    """Returns a reader of the predictions that are saved in `folder` in this layout.

    The layout is never guessed: a wrong guess would shift every score in time.
    """
    if layout not in LAYOUTS:
        raise FloorjaxError(f"{layout}: not a layout of predictions ({listed(LAYOUTS)})")
    if not folder.is_dir():
        raise FloorjaxError(f"{folder}: no such folder")
    return (
        functools.partial(_read_own_layout, folder)
        if layout == "floorjax"
        else functools.partial(_read_other_layout, folder, layout)
    )


def _read_own_layout(folder: Path, view: str, rows: int) -> Forecast:
    path, own_shape = _saved_path(folder, view), (rows, HORIZONS, len(CLASSES))
    shape = read_array(path).shape if path.is_file() else own_shape
    lookalikes = {"lstr": shape[1:] == _ROW_SHAPES["lstr"], "miniroad": shape == (rows - HORIZONS, *own_shape[1:])}
    for layout, looks_like in lookalikes.items():
        if looks_like:
            advice = f"if {layout} saved it, pass --layout={layout}"
            raise FloorjaxError(f"{path}: has shape {shape}, not {own_shape}; {advice}")
    if shape == own_shape or shape[1:] != own_shape[1:]:
        return read_forecast(folder, view, rows)
    _check_covered(path, "floorjax", shape[0], rows)

    def pad_or_trim(array: np.ndarray) -> np.ndarray:
        return np.pad(array[:rows], [(0, max(0, rows - len(array))), *[(0, 0)] * (array.ndim - 1)])

    dense, valid, incidence = read_forecast(folder, view, shape[0])
    families = {family: pad_or_trim(own) for family, own in incidence.items()}
    return Forecast(None if dense is None else pad_or_trim(dense), pad_or_trim(valid), families)


def _check_covered(path: Path, layout: str, covered: int, rows: int) -> None:
    with error_context(f"{path}, read in the {layout} layout"):
        check_length(covered, rows)
    if covered != rows:
        note(f"{path}: made for {covered} rows, not {rows}; the end is {'trimmed' if covered > rows else 'masked'}")


def _saved_path(folder: Path, view: str) -> Path:
    return (folder / DENSE if (folder / DENSE).is_dir() else folder) / f"{view}.npy"


def _read_other_layout(folder: Path, layout: str, view: str, rows: int) -> Forecast:
    path = _saved_path(folder, view)
    saved = read_array(path)
    if saved.dtype.kind not in "fiub" or saved.shape[1:] != _ROW_SHAPES[layout]:
        raise FloorjaxError(
            f"{path}: holds {saved.dtype} of shape {saved.shape}, but the {layout} layout has rows of "
            f"{_ROW_SHAPES[layout]} numbers"
        )
    _check_covered(path, layout, len(saved) + (min(HORIZONS, rows) if layout == "miniroad" else 0), rows)
    usable = _saved_validity(folder / VALID / path.name, len(saved))
    if layout == "lstr":
        saved = saved.transpose(0, 2, 1)
        # The first window's 40 rows were seen before they were "predicted", and its forecasts fill the next h - 1 rows
        # of horizon h from nearer than h. Both are the entries whose source would lie before that window's last row.
        usable &= np.arange(len(saved))[:, None] - np.arange(1, HORIZONS + 1) >= LSTR_WORKING_ROWS - 1
    check_probabilities(path, saved, usable)
    return _by_source_row(saved, usable, rows, indexed_by_target=layout == "lstr")


def _saved_validity(path: Path, length: int) -> np.ndarray:
    """Indexed as the saved predictions are."""
    if not path.parent.is_dir():
        return np.ones((length, HORIZONS), bool)
    flags = read_array(path)
    if flags.shape != (length, HORIZONS) or flags.dtype.kind not in "fiub" or not np.isin(flags, (0, 1)).all():
        raise FloorjaxError(f"{path}: must hold 0 or 1 in the shape {(length, HORIZONS)}, as its predictions do")
    return np.array(flags, bool)


def _by_source_row(saved: np.ndarray, usable: np.ndarray, rows: int, indexed_by_target: bool) -> Forecast:
    dense = np.zeros((rows, HORIZONS, len(CLASSES)), np.result_type(saved.dtype, np.float32))
    valid = np.zeros((rows, HORIZONS), bool)
    for column in range(HORIZONS):
        shift = column + 1 if indexed_by_target else 0
        sources = max(0, min(rows, len(saved) - shift))
        valid[:sources, column] = usable[shift : shift + sources, column]
        dense[:sources, column] = saved[shift : shift + sources, column]
        # An event score is a maximum over horizons, which a repeat of the last real horizon leaves as it is.
        dense[~valid[:, column], column] = dense[~valid[:, column], column - 1] if column else 0
    if indexed_by_target and len(saved) < rows:  # these sources lack horizons that their events would need
        valid[max(0, len(saved) - HORIZONS) :] = False
    return Forecast(dense, valid, {})

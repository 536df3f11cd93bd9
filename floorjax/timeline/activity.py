"""Per-row targets made elsewhere: (rows, 3) of background, wearer and others."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.base.reading import read_array
from floorjax.timeline.clock import MAX_DURATION_MS, ROW_MS

_IGNORED = -100  # PyTorch's ignore_index


class Activity(NamedTuple):
    """Dense targets read from a user's file, and which of their rows are known."""

    flags: np.ndarray  # (rows, 3), with background on exactly where nobody speaks
    known: np.ndarray  # (rows,): false where no class is on, or the row is marked as ignored
    contradictions: int  # rows that had background on together with speech


def read_activity(path: Path) -> Activity:
    """Reads and checks a (rows, 3) .npy file of 0, 1 and the ignore index -100."""
    saved = read_array(path)
    if saved.dtype.kind not in "fiub" or saved.shape[1:] != (3,):
        raise FloorjaxError(f"{path}: holds {saved.dtype} of shape {saved.shape}, but targets are (rows, 3) numbers")
    if not 0 < len(saved) <= MAX_DURATION_MS // ROW_MS:
        raise FloorjaxError(f"{path}: has {len(saved)} rows; there must be some, and at most 48 hours of them")
    if len(wrong := np.argwhere(~np.isin(saved, (0, 1, _IGNORED)))):
        raise FloorjaxError(f"{path}: row {wrong[0, 0]} holds {saved[tuple(wrong[0])]}, but targets are 0 or 1")
    flags = np.asarray(saved == 1)
    known = np.asarray(flags.any(axis=1) & (saved >= 0).all(axis=1))
    speech = flags[:, 1:].any(axis=1)
    contradictions = int((flags[:, 0] & speech).sum())
    flags[:, 0] = ~speech
    return Activity(flags, known, contradictions)

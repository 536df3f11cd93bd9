"""The clock: integer milliseconds, in rows of 200 ms."""

import numpy as np

from floorjax.base.errors import FloorjaxError

ROW_MS = 200
HORIZONS = 10
MAX_DURATION_MS = 48 * 3_600_000


def to_ms(seconds: float) -> int:
    """Converts seconds to the nearest millisecond, the one rounding rule. Times past 48 hours are refused."""
    if not -MAX_DURATION_MS <= seconds * 1000 <= MAX_DURATION_MS:  # NaN fails this too
        raise FloorjaxError(f"the time {seconds} s is not finite or is past the limit of 48 hours")
    return round(seconds * 1000)


def cutoffs(rows: int) -> np.ndarray:
    """(rows,): the cutoff of each row in ms. Its inputs depend only on earlier times."""
    return np.arange(1, rows + 1) * ROW_MS


def whole_rows(start_ms: int, end_ms: int) -> range:
    """The rows whose bins lie wholly inside [start_ms, end_ms)."""
    return range(-(-start_ms // ROW_MS), end_ms // ROW_MS)

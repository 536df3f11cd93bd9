"""Shares and seed summaries in which an empty denominator gives NaN, never 0."""

from typing import Any

import numpy as np
import numpy.typing as npt


def ratio(numerator: npt.ArrayLike, denominator: npt.ArrayLike) -> Any:
    """Divides elementwise, giving NaN where the denominator is not positive."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(denominator) > 0, np.true_divide(numerator, denominator), np.nan)[()]


def seed_summary(values: npt.ArrayLike) -> tuple[float, float | None]:
    """The mean, and the sample standard deviation (n - 1) if there are several values."""
    array = np.asarray(values, float)
    return float(array.mean()), float(array.std(ddof=1)) if array.size > 1 else None

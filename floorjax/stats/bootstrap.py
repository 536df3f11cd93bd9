"""The paired cluster bootstrap. Draw 0 is the sample itself, so one calculation gives a figure and its interval."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from floorjax.base.settings import Settings

MAX_UNDEFINED_SHARE = 0.05


class Bootstrap(Settings):
    """The cluster bootstrap's settings: how many draws, and their random seed."""

    draws: int = Field(2000, ge=0, le=100_000, description="Bootstrap draws for each interval.")
    seed: int = Field(0, ge=0, description="Of those draws.")

    def cluster_draws(self, clusters: int) -> np.ndarray:
        """(1 + draws, clusters): how often each cluster is drawn. Models that share these are paired."""
        clusters = max(clusters, 1)
        drawn = np.random.default_rng(self.seed).multinomial(clusters, np.full(clusters, 1 / clusters), self.draws)
        return np.concatenate([np.ones((1, clusters), np.int32), drawn.astype(np.int32)])


class Estimate(NamedTuple):
    """A point estimate with its 95% interval, whose bounds are NaN where it is undefined."""

    value: float
    low: float
    high: float
    undefined_draws: int

    @property
    def defined(self) -> bool:
        """Whether the value and both bounds are numbers."""
        return not np.isnan([self.value, self.low, self.high]).any()

    @property
    def credibly_negative(self) -> bool:
        """Whether the whole interval lies below 0."""
        return self.high < 0

    @property
    def credibly_positive(self) -> bool:
        """Whether the whole interval lies above 0."""
        return self.low > 0


def estimate(by_draw: np.ndarray, clusters: int) -> Estimate:
    """The 95% percentile interval. Undefined draws are dropped; too many of them, or one cluster, leave no interval."""
    resampled = by_draw[1:][~np.isnan(by_draw[1:])]
    undefined = len(by_draw) - 1 - len(resampled)
    if clusters < 2 or not len(resampled) or undefined > MAX_UNDEFINED_SHARE * (len(by_draw) - 1):
        return Estimate(float(by_draw[0]), np.nan, np.nan, undefined)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(float(by_draw[0]), float(low), float(high), undefined)

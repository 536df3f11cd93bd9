"""The paired cluster bootstrap. Draw 0 is the sample itself, so one calculation gives a figure and its interval."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # it loads its parts on first use, and most commands need no interval
from pydantic import Field

from floorjax.base.settings import Settings
from floorjax.stats.ratios import ratio

MAX_UNDEFINED_SHARE = 0.05
POWER = 0.8
_UPPER = 0.975
_MOST_CLUSTERS = 100_000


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
    clusters: int = 0
    cluster_variance: float = np.nan  # of the value
    seed_variance: float = 0.0  # likewise
    seed_freedom: float = 1.0  # the degrees of freedom of `seed_variance`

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

    @property
    def detectable(self) -> float:
        """The smallest true difference that this much data would show credibly four times in five."""
        return float(self._margin(np.array(self.clusters), _UPPER, POWER))

    @property
    def growth_needed(self) -> float:
        """How many times the clusters would make the value itself detectable; infinite if no number would."""
        counts = np.arange(self.clusters, _MOST_CLUSTERS)
        enough = counts[self._margin(counts, _UPPER, POWER) < abs(self.value)]
        return float(enough[0] / self.clusters) if len(enough) else np.inf

    def _margin(self, clusters: np.ndarray, *quantiles: float) -> np.ndarray:
        """The sum of these quantiles of Student's t, times the standard error with so many clusters."""
        parts = (
            (self.cluster_variance * self.clusters / clusters, clusters - 1),
            (self.seed_variance, self.seed_freedom),
        )
        variance, freedom = _combined(*parts)
        return sum(scipy.special.stdtrit(freedom, quantile) for quantile in quantiles) * np.sqrt(variance)


def estimate(by_draw: np.ndarray, clusters: int, by_seed: Sequence[np.ndarray] = ()) -> Estimate:
    """A 95% Student's t interval that allows for other clusters and other seeds.

    Args:
        by_draw: (1 + draws,): the statistic, averaged over seeds. Undefined draws are dropped.
        clusters: how many were drawn from. With fewer than two, or too many undefined draws, there is no interval.
        by_seed: the values of each independent set of seeds whose mean went into the statistic.
    """
    value, resampled = float(by_draw[0]), by_draw[1:][~np.isnan(by_draw[1:])]
    undefined = len(by_draw) - 1 - len(resampled)
    if clusters < 2 or len(resampled) < 2 or undefined > MAX_UNDEFINED_SHARE * (len(by_draw) - 1):
        return Estimate(value, np.nan, np.nan, undefined, clusters)
    seed_variance, seed_freedom = _combined(*((np.var(x, ddof=1) / len(x), len(x) - 1) for x in by_seed if len(x) > 1))
    found = Estimate(
        value=value,
        low=np.nan,
        high=np.nan,
        undefined_draws=undefined,
        clusters=clusters,
        cluster_variance=float(resampled.var(ddof=1)) * clusters / (clusters - 1),
        seed_variance=float(seed_variance),
        seed_freedom=float(seed_freedom),
    )
    margin = float(found._margin(np.array(clusters), _UPPER))
    return found._replace(low=value - margin, high=value + margin)


def paired_estimate(these: Sequence[np.ndarray], those: Sequence[np.ndarray], clusters: int) -> Estimate:
    """`these` minus `those`. Each has a (1 + draws,) array a seed; equally many seeds are paired in their order."""
    own, other = np.array(these), np.array(those)
    by_seed = [own[:, 0] - other[:, 0]] if len(own) == len(other) else [own[:, 0], other[:, 0]]
    return estimate(own.mean(axis=0) - other.mean(axis=0), clusters, by_seed)


def _combined(*parts: tuple[Any, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The sum of (variance, degrees of freedom) pairs, with Welch and Satterthwaite's degrees of freedom."""
    variance, spread = sum(part for part, _ in parts), sum(part**2 / freedom for part, freedom in parts)
    return np.asarray(variance), np.where(spread > 0, ratio(np.square(variance), spread), 1)

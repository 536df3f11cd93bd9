"""Average precision, and counts above a threshold, for one sample or for many cluster-bootstrap draws at once."""

import dataclasses
from fractions import Fraction

import numpy as np

from floorjax.stats.ratios import ratio

_THRESHOLDS_AT_ONCE = 128  # keeps a block of draws in the processor's cache


def average_precision(scores: np.ndarray, positive: np.ndarray) -> float:
    """The mean, over positives, of the precision at that positive's score. Ties are grouped; no positives gives NaN."""
    hits = np.sort(np.compress(positive, scores))
    if not len(hits):
        return np.nan
    firsts = np.flatnonzero(np.r_[True, hits[1:] != hits[:-1]])
    fired = len(scores) - np.searchsorted(np.sort(scores), hits[firsts])
    return float((np.diff(firsts, append=len(hits)) * (len(hits) - firsts) / fired).sum() / len(hits))


@dataclasses.dataclass(frozen=True)
class Sample:
    """Scores that belong to clusters. Every method gives one figure a draw; the plain sample is a draw of all ones."""

    scores: np.ndarray  # (n,)
    clusters: np.ndarray  # (n,) indices
    draws: np.ndarray  # (draws, clusters): how often each cluster was drawn

    def where(self, chosen: np.ndarray) -> "Sample":
        """The subset of the scores that a mask or indices select, with the same draws."""
        return Sample(self.scores[chosen], self.clusters[chosen], self.draws)

    @property
    def size(self) -> np.ndarray:
        """(draws,): how many scores each draw has, counting repeats."""
        return self.draws @ np.bincount(self.clusters, minlength=self.draws.shape[1])

    def kth_highest(self, rank: np.ndarray) -> np.ndarray:
        """(draws,): each draw's `rank`-th highest score; NaN for a rank below 1, and minus infinity past the last."""
        order = np.argsort(-self.scores, kind="stable")
        passed = (np.cumsum(self.draws[:, self.clusters[order]], axis=1, dtype=np.int32) < rank[:, None]).sum(axis=1)
        return np.where(rank < 1, np.nan, np.r_[self.scores[order], -np.inf][passed])

    def threshold_for(self, recall: Fraction) -> np.ndarray:
        """(draws,): the threshold that reaches `recall`, which is the ceil(recall * size)-th highest score."""
        return self.kth_highest(-(-self.size * recall.numerator // recall.denominator))

    def total(self, per_threshold: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Each draw's sum of the row of (thresholds, n) values that `which` picks for it."""
        by_cluster = [np.bincount(self.clusters, row, self.draws.shape[1]) for row in per_threshold]
        return (np.array(by_cluster)[which] * self.draws).sum(axis=1)

    def firing(self, thresholds: np.ndarray) -> np.ndarray:
        """How many scores are at or above each draw's threshold."""
        distinct, which = np.unique(thresholds, return_inverse=True)
        return np.where(np.isnan(thresholds), np.nan, self.total(self.scores >= distinct[:, None], which))

    def share_firing(self, thresholds: np.ndarray) -> np.ndarray:
        """(draws,): the share of the scores at or above each draw's threshold."""
        return ratio(self.firing(thresholds), self.size)

    def average_precision(self, positive: np.ndarray) -> np.ndarray:
        """(draws,): the average precision in each draw, given (n,) booleans that mark the positives.

        Counts by threshold and cluster, times draws by cluster, give every draw's curve in two matrix products.
        """
        thresholds = np.unique(self.scores[positive])
        order = np.argsort(-self.scores, kind="stable")
        level = len(thresholds) - np.searchsorted(thresholds, self.scores[order], side="right")
        clusters, hit, weights = self.clusters[order], positive[order], self.draws.T.astype(np.float32)
        width, area = len(weights), np.zeros(len(self.draws))
        hits, fired = np.zeros((2, 1, width), np.float32)
        for first in range(0, len(thresholds), _THRESHOLDS_AT_ONCE):
            count = min(_THRESHOLDS_AT_ONCE, len(thresholds) - first)
            block = slice(*np.searchsorted(level, [first, first + count]))
            cells = (level[block] - first) * width + clusters[block]
            gains = np.bincount(cells[hit[block]], minlength=count * width).reshape(count, width).astype(np.float32)
            added = np.bincount(cells, minlength=count * width).reshape(count, width).astype(np.float32)
            hits, fired = hits[-1] + gains.cumsum(axis=0), fired[-1] + added.cumsum(axis=0)
            area += np.einsum("td,td->d", gains @ weights, (hits @ weights) / np.maximum(fired @ weights, 1))
        return ratio(area, hits[-1] @ weights)

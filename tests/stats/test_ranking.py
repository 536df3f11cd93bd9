from fractions import Fraction

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from floorjax.stats.bootstrap import Bootstrap
from floorjax.stats.ranking import Sample, average_precision


@pytest.mark.parametrize("levels", [1, 3, 50, 10**9])
def test_ap_matches_scikit_learn_with_and_without_ties(levels):
    rng = np.random.default_rng(levels)
    for size in (1, 7, 3000):
        scores, positive = rng.integers(levels, size=size) / levels, np.r_[True, rng.random(size - 1) < 0.3]
        assert average_precision(scores, positive) == pytest.approx(
            average_precision_score(positive, scores), abs=1e-12
        )


def test_ap_with_no_positives_is_undefined():
    assert np.isnan(average_precision(np.ones(3), np.zeros(3, bool)))


def test_each_draw_equals_the_resampled_data_written_out():
    rng = np.random.default_rng(0)
    scores, clusters, positive = rng.integers(400, size=900) / 400, rng.integers(9, size=900), rng.random(900) < 0.4
    sample = Sample(scores, clusters, Bootstrap(draws=20).cluster_draws(9))
    thresholds = sample.where(positive).threshold_for(Fraction(4, 5))
    found = zip(
        sample.average_precision(positive), thresholds, sample.where(~positive).share_firing(thresholds), strict=True
    )
    for draw, (precision, threshold, rate) in zip(sample.draws, found, strict=True):
        drawn, hits = np.repeat(scores, draw[clusters]), np.repeat(positive, draw[clusters])
        assert precision == pytest.approx(average_precision_score(hits, drawn), abs=1e-5)
        assert threshold == sorted(drawn[hits], reverse=True)[-(-4 * hits.sum() // 5) - 1]
        assert rate == pytest.approx((drawn[~hits] >= threshold).mean())


def test_the_rank_is_found_in_exact_arithmetic():
    sample = Sample(np.arange(90.0), np.zeros(90, int), np.ones((1, 1), int))
    assert sample.threshold_for(Fraction(7, 10)) == 90 - 63

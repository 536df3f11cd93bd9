from fractions import Fraction

import numpy as np
from scipy.stats import norm

from floorjax.stats.bootstrap import Bootstrap, estimate
from floorjax.stats.ranking import Sample

CLUSTERS, EVENTS, SEPARATIONS = 60, 30, (1.0, 1.8)


def coverage(trials, by_cluster):
    """Two models' false entry rates at matched recall 0.8, whose true difference is known.

    Events of one cluster and class share a normal effect, which differs between the models, so events are correlated
    and so are the differences. Scores have variance 1, so a model's true rate is Phi(z_0.8 - separation).
    """
    truth, covered = np.diff(norm.cdf(norm.ppf(0.8) - np.array(SEPARATIONS)))[0], 0
    clusters = np.repeat(np.arange(CLUSTERS), EVENTS)
    units = clusters if by_cluster else np.arange(len(clusters))
    for trial in range(trials):
        rng = np.random.default_rng([2027, trial])
        positive, shared = rng.random(len(clusters)) < 0.4, rng.normal(size=len(clusters))
        draws, rates = Bootstrap(draws=500, seed=trial).cluster_draws(units.max() + 1), []
        for separation in SEPARATIONS:
            effects = rng.normal(size=(CLUSTERS, 2))[clusters, positive.astype(int)]
            scores = separation * positive + 0.5 * effects + 0.7 * shared + np.sqrt(0.26) * rng.normal(size=len(shared))
            sample = Sample(scores, units, draws)
            rates.append(sample.where(~positive).share_firing(sample.where(positive).threshold_for(Fraction(4, 5))))
        interval = estimate(rates[1] - rates[0], CLUSTERS)
        covered += interval.low <= truth <= interval.high
    return covered / trials


def test_the_interval_covers_a_known_difference():
    found = coverage(500, by_cluster=True)
    print(f"coverage {found}")
    assert 0.92 <= found <= 0.98


def test_drawing_events_one_by_one_would_not():
    assert coverage(30, by_cluster=False) < 0.85


def test_undefined_draws_are_dropped_and_counted_up_to_five_percent():
    few, many = (estimate(np.r_[0.5, np.linspace(0, 1, 100 - lost), [np.nan] * lost], 9) for lost in (5, 6))
    assert (few.defined, few.undefined_draws, many.defined, many.undefined_draws) == (True, 5, False, 6)
    assert not many.credibly_positive and not many.credibly_negative

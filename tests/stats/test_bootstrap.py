import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.power import TTestPower

from benchmarks import verdicts
from floorjax.stats.bootstrap import Bootstrap, estimate, paired_estimate


def means(values, draws=20_000):
    counts = Bootstrap(draws=draws).cluster_draws(len(values))
    return counts @ values / len(values)


def test_with_one_seed_a_mean_gets_student_s_interval():
    values = np.random.default_rng(0).normal(size=9)
    assert estimate(means(values), 9)[1:3] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval(), abs=0.01
    )


def test_where_only_seeds_differ_it_is_the_paired_or_welch_s_interval():
    these, those = np.array([0.2, 0.26, 0.29]), np.array([0.15, 0.1, 0.2])
    same_in_each_draw = [[np.full(50, seed) for seed in side] for side in (these, those, those[:2], those[:1])]
    expected = [
        stats.ttest_rel(these, those).confidence_interval(),
        stats.ttest_ind(these, those[:2], equal_var=False).confidence_interval(),
        stats.ttest_1samp(these - those[0], 0).confidence_interval(),
    ]
    for other, interval in zip(same_in_each_draw[1:], expected, strict=True):
        assert paired_estimate(same_in_each_draw[0], other, 9)[1:3] == pytest.approx(interval)


def test_both_sources_add_up_as_for_two_independent_means():
    values, seeds = np.random.default_rng(1).normal(size=9), np.array([-0.5, 0.1, 0.4])
    expected = stats.ttest_ind(values, seeds, equal_var=False).confidence_interval()
    assert estimate(means(values), 9, [seeds])[1:3] == pytest.approx(expected, abs=0.01)


def test_power_agrees_with_statsmodels():
    values = np.random.default_rng(2).normal(size=12)
    values = (values - values.mean()) / values.std(ddof=1) + 0.3
    found = estimate(means(values), 12)
    assert found.detectable == pytest.approx(TTestPower().solve_power(nobs=12, alpha=0.05, power=0.8), rel=0.02)
    assert 12 * found.growth_needed == pytest.approx(TTestPower().solve_power(0.3, alpha=0.05, power=0.8), rel=0.04)
    assert estimate(means(values), 12, [np.array([-1, 0, 1])]).growth_needed == np.inf


def test_undefined_draws_are_dropped_and_counted_up_to_five_percent():
    few, many = (estimate(np.r_[0.5, np.linspace(0, 1, 100 - lost), [np.nan] * lost], 9) for lost in (5, 6))
    assert (few.defined, few.undefined_draws, many.defined, many.undefined_draws) == (True, 5, False, 6)
    assert not many.credibly_positive and not many.credibly_negative


def test_a_true_gain_on_three_sessions_is_covered_and_hardly_ever_a_stop():
    """A few of the trials behind docs/results.md."""
    found = verdicts.rates("person set gains a quarter", sessions=3, trials=20)
    assert found["coverage"] >= 0.9 and found["stop"] <= 0.05 and found["inconclusive"] > 0.5

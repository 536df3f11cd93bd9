import numpy as np
import pytest
import scipy.stats

from floorjax.transforms.masked import Masked, normalise, robust_norm_stats


@pytest.mark.parametrize("rows", [2, 101, 400])
def test_it_is_scipys_median_and_normal_scaled_mad(rows):
    values = np.random.default_rng(rows).standard_cauchy((rows, 70)).astype(np.float32)
    before = values.copy()
    loc, scale = robust_norm_stats(values)
    np.testing.assert_allclose(loc, np.median(values, axis=0), rtol=1e-5)
    np.testing.assert_allclose(scale, scipy.stats.median_abs_deviation(values, scale="normal"), rtol=1e-4)
    np.testing.assert_array_equal(values, before)


def test_constant_and_mostly_constant_features_stay_finite_and_keep_their_signal():
    values = np.zeros((100, 3), np.float32)
    values[:, 1], values[:20, 2] = 1e6, 0.001
    scaled = np.asarray(normalise(Masked(values, np.ones(100, bool)), robust_norm_stats(values)).values)
    assert not scaled[:, :2].any()
    np.testing.assert_allclose(scaled[:, 2], np.repeat([5 / np.sqrt(np.pi / 2), 0], [20, 80]), rtol=1e-4)


def test_no_rows_leave_values_as_they_are():
    np.testing.assert_array_equal(robust_norm_stats(np.zeros((0, 2))), [[0, 0], [1, 1]])


def test_values_that_are_not_finite_are_left_out():
    values = np.array([[1, np.nan], [-np.inf, np.nan], [2, np.inf], [np.nan, np.nan], [7, np.nan]])
    np.testing.assert_allclose(robust_norm_stats(values), [[2, 0], [1.4826, 1]])

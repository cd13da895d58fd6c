"""Bootstrap intervals of statistics of vectors."""

import numpy as np
import pytest
from scipy import stats

from ngram2vec.core.intervals import compute_interval


def test_interval_equals_the_reference():
    samples = np.random.default_rng(0).normal(0.5, 0.1, (12, 3))
    samples[:4, 1] = np.nan
    estimates = np.array([0.3, 0.5, 0.9])
    for estimate, column, low, high in zip(estimates, samples.T, *compute_interval(estimates, samples), strict=True):
        column = column[~np.isnan(column)]
        margin = stats.t.ppf(0.975, len(column) - 1) * column.std(ddof=1)
        expected = min(estimate, column.mean()) - margin, max(estimate, column.mean()) + margin
        assert (low, high) == pytest.approx(expected)


def test_interval_contains_replicates_that_are_far_from_the_estimate():
    samples = np.linspace(0.13, 0.29, 20)[:, None]
    (low,), (high,) = compute_interval(np.array([0.648]), samples)
    assert low < samples.min() and 0.648 < high < 0.8


def test_interval_covers_the_true_value_of_an_unbiased_estimate():
    generator = np.random.default_rng(0)
    estimates = generator.normal(size=4000)
    low, high = compute_interval(estimates, estimates + generator.normal(size=(20, 4000)))
    assert 0.94 < np.mean((low < 0) & (high > 0)) < 0.975


def test_interval_is_nan_with_one_replicate():
    assert np.isnan(compute_interval(np.array([0.5]), np.array([[0.4], [np.nan]]))).all()

"""Mean scores by group, with their intervals, and the test of each group's difference from the rest."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr

from ngram2vec.analysis.contrasts import statistics
from ngram2vec.analysis.contrasts.statistics import ContrastTest
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

MIN_UNIT_COUNT = 2  # A difference is tested if both sides have scores in this many units.
MIN_VARIANCE = 1e-14  # A smaller variance of a mean cosine is rounding error.
MOMENT_COUNT = 5


def estimate_mean_scores(sums: Array, counts: Array, test: ContrastTest, resources: Resources) -> dict[str, Array]:
    """Return columns of shape (rows, groups), from the sum and the number of each row's scores in each unit group."""
    unit_groups = test.unit_groups
    group_sums, group_counts, unit_counts = (
        statistics.sum_groups(array, unit_groups) for array in (sums, counts, counts > 0)
    )
    total_sums, totals = group_sums.sum(axis=1, keepdims=True), group_counts.sum(axis=1, keepdims=True)
    rest_unit_counts = unit_counts.sum(axis=1, keepdims=True) - unit_counts
    errors, quantiles = statistics.compute_jackknife_errors(sums, counts, unit_groups)
    residuals = sums - counts * (total_sums / np.maximum(totals, 1))
    terms = residuals, counts, np.square(residuals), residuals * counts, np.square(counts, dtype=np.float64)
    permuted_moments = [test.sum_permuted_groups(csr_array(array), resources) for array in terms]
    total_moments = [moment.sum(axis=0, dtype=np.float64) for moment in permuted_moments]
    p, margins = np.empty((2, *group_sums.shape))
    for group, moments in enumerate(zip(*permuted_moments, strict=True)):
        rest_moments = [total - moment for total, moment in zip(total_moments, moments, strict=True)]
        variances = statistics.compute_ratio_variances(moments) + statistics.compute_ratio_variances(rest_moments)
        scales = np.sqrt(np.maximum(variances, MIN_VARIANCE))
        scores = (moments[0] / np.maximum(moments[1], 1) - rest_moments[0] / np.maximum(rest_moments[1], 1)) / scales
        support = np.where(scores[:, 0] > 0, unit_counts[:, group], rest_unit_counts[:, group])
        # With few effective units on one side, the tail is heavier than the permutations show.
        effective_counts = [np.square(side[1][:, 0]) / np.maximum(side[4][:, 0], 1) for side in (moments, rest_moments)]
        min_tail_p = 2 * stdtr(np.maximum(np.min(effective_counts, axis=0) - 1, 1), -np.abs(scores[:, 0]))
        p[:, group], critical_values = test.evaluate_statistics(scores, group, support, min_tail_p)
        margins[:, group] = critical_values * scales[:, 0]
    is_tested = np.minimum(unit_counts, rest_unit_counts) >= MIN_UNIT_COUNT
    p[~is_tested] = margins[~is_tested] = np.nan
    means = group_sums / np.where(group_counts > 0, group_counts, np.nan)
    differences = means - (total_sums - group_sums) / np.where(group_counts < totals, totals - group_counts, np.nan)
    return {
        "count": group_counts,
        "score": means,
        "low": means - quantiles * errors,
        "high": means + quantiles * errors,
        "difference": differences,
        "difference_low": differences - margins,
        "difference_high": differences + margins,
        "p": p,
        "q": statistics.compute_q_values(p),
    }

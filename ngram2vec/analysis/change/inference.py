"""Effect sizes, confidence intervals, p-values and q-values from permutation scores."""

import numpy as np
lazy from scipy.stats import false_discovery_control

from ngram2vec.analysis.change.options import FALSE_DISCOVERY_RATE
from ngram2vec.core.intervals import CONFIDENCE_LEVEL
from ngram2vec.kernels.change import PermutationScores
from ngram2vec.runtime import Array

NORMAL_QUANTILE = 1.96  # Two-sided, at CONFIDENCE_LEVEL.
TAIL_SIZE = 20  # The tail is fitted to this many of the largest permuted scores.
TIE_TOLERANCE = 1e-4  # A smaller difference between two scores is rounding error.
MIN_P = 1e-300
EFFECT_COLUMNS = "change", "low", "high"
EXTRAPOLATED_COLUMN = "p_extrapolated"
COLUMNS = *EFFECT_COLUMNS, "p", EXTRAPOLATED_COLUMN


def compute_estimates(result: PermutationScores, min_p: float | Array) -> Array:
    """Return one row of `COLUMNS` per word. The row is NaN if the word's groups cannot be compared."""
    observed, permuted = result.scores[:, 0].astype(np.float64), np.sort(result.scores[:, 1:]).astype(np.float64)
    null_mean, scales = permuted.mean(axis=1), np.where(result.scales > 0, result.scales, np.nan)
    change = (observed - null_mean) * scales
    rank = round((permuted.shape[1] + 1) * (1 - CONFIDENCE_LEVEL) / 2)
    upper_margin = np.maximum((permuted[:, -rank] - null_mean) * scales, 0)
    lower_margin = np.maximum((null_mean - permuted[:, rank - 1]) * scales, 0)
    slope = NORMAL_QUANTILE**2 * result.slopes
    low = _solve_interval_bound(change, upper_margin, slope, -1)
    high = _solve_interval_bound(change, lower_margin, slope, 1)
    counted_p, p = _compute_p_values(observed, permuted)
    p = np.where(np.isnan(scales), np.nan, np.maximum(p, np.maximum(min_p, MIN_P)))
    return np.stack([change, low, high, p, np.where(np.isnan(p), np.nan, p < counted_p)], axis=1)


def _solve_interval_bound(change: Array, margin: Array, slope: Array, sign: int) -> Array:
    """Solve `(D - change)² = margin² + slope · max(D, 0)` for D: the lower root if `sign` is -1, else the upper."""
    nonpositive_root = change + sign * margin
    positive_root = change + slope / 2 + sign * np.sqrt(np.maximum(slope**2 / 4 + slope * change + margin**2, 0))
    return np.where(nonpositive_root > 0, positive_root, nonpositive_root)


def _compute_p_values(observed: Array, permuted: Array) -> tuple[Array, Array]:
    """Return the counted permutation p-values, and the final ones.

    If fewer than 10 permuted statistics reach the observed one, the final p-value is extrapolated from a Lomax tail
    fitted to the 20 largest.
    """
    count = permuted.shape[1] + 1
    exceedances = np.count_nonzero(permuted >= observed[:, None] - TIE_TOLERANCE, axis=1)
    threshold = permuted[:, -TAIL_SIZE - 1]
    excesses = np.maximum((permuted[:, -TAIL_SIZE:] - threshold[:, None]).sum(axis=1), TIE_TOLERANCE)
    fitted = (TAIL_SIZE + 1) / count * (1 + np.maximum(observed - threshold, 0) / excesses) ** -TAIL_SIZE
    counted = (exceedances + 1) / count
    return counted, np.where(exceedances < TAIL_SIZE // 2, np.clip(fitted, exceedances / count, counted), counted)


def compute_q_values(p: Array) -> Array:
    """Return the Benjamini-Hochberg (1995) adjusted p-values. A NaN stays NaN and does not count as a test."""
    q, is_tested = p.copy(), ~np.isnan(p)
    q[is_tested] = false_discovery_control(p[is_tested])
    return q


def rank_by_significance(columns: dict[str, Array]) -> Array:
    """Return the indices of the significant words by descending `low`, followed by the others by ascending `p`."""
    is_significant = columns["q"] <= FALSE_DISCOVERY_RATE
    return np.lexsort((np.where(is_significant, -columns["low"], columns["p"]), ~is_significant))

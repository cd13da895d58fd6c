"""The 95% interval of a statistic, from its bootstrap replicates."""

import numpy as np
lazy from scipy.special import stdtrit

from ngram2vec.runtime import Array

CONFIDENCE_LEVEL = 0.95


def compute_interval(estimates: Array, samples: Array) -> tuple[Array, Array]:
    """Return the bounds `min(estimate, mean) - t * s` and `max(estimate, mean) + t * s`.

    `samples` has a row for each replicate, with NaN where it lacks the statistic; `mean` and `s` are their mean and
    standard deviation, and t is Student's quantile. The interval spans the replicates' mean because a statistic that
    was selected for being extreme, such as the cosine of a nearest neighbour, is lower in other samples. The bounds
    are NaN with fewer than two replicates.
    """
    counts = np.count_nonzero(~np.isnan(samples), axis=0)
    means, degrees_of_freedom = np.nansum(samples, axis=0) / np.maximum(counts, 1), np.maximum(counts - 1, 1)
    deviations = np.sqrt(np.nansum((samples - means) ** 2, axis=0) / degrees_of_freedom)
    margins = np.where(counts > 1, stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2) * deviations, np.nan)
    return np.minimum(estimates, means) - margins, np.maximum(estimates, means) + margins

"""The statistic, p-value and interval of `change` for one word, in plain float64 NumPy."""

import itertools

import numpy as np
from scipy.optimize import brentq
from scipy.stats import lomax


def compute_unit_group_means(occurrence_vectors, occurrence_unit_groups):
    """Return the unit groups that have the word, their centred mean vectors and their weights."""
    vectors = occurrence_vectors / np.linalg.norm(occurrence_vectors, axis=1, keepdims=True)
    unit_groups, counts = np.unique(occurrence_unit_groups, return_counts=True)
    means, weights = (
        np.array([vectors[occurrence_unit_groups == unit_group].mean(axis=0) for unit_group in unit_groups]),
        np.sqrt(counts),
    )
    return unit_groups, means - np.average(means, axis=0, weights=weights), weights


def estimate_squared_norm(means, weights):
    """Return the weighted mean dot product of two different unit groups, or 0 for fewer than two."""
    pair_weights = np.outer(weights, weights) * (1 - np.eye(len(weights)))
    return np.average(means @ means.T, weights=pair_weights) if len(weights) > 1 else 0.0


def compute_statistic(means, weights, labels):
    """Return half the squared distance, averaged over pairs of groups, and its scale under the null hypothesis."""
    groups = [(means[labels == label], weights[labels == label]) for label in np.unique(labels)]
    if len(groups) < 2:
        return 0.0, np.inf
    total = total_weight = variance = 0.0
    for (left, left_weights), (right, right_weights) in itertools.combinations(groups, 2):
        cross = np.average(left @ right.T, weights=np.outer(left_weights, right_weights))
        distance = estimate_squared_norm(left, left_weights) + estimate_squared_norm(right, right_weights) - 2 * cross
        total += left_weights.sum() * right_weights.sum() * distance
        total_weight += 2 * left_weights.sum() * right_weights.sum()
        variance += 2 * np.sum((left.T * left_weights) ** 2) * np.sum((right.T * right_weights) ** 2)
    for group_means, group_weights in groups:
        if len(group_means) > 1:
            pair_weight = group_weights.sum() ** 2 - np.sum(group_weights**2)
            variance += (
                (weights.sum() - group_weights.sum()) * np.sum((group_means.T * group_weights) ** 2)
            ) ** 2 / pair_weight
    return total / total_weight, np.sqrt(variance) / total_weight


def compute_variance_slope(means, weights, labels, units):
    """Return the variance that a true change of 1 adds, from each unit's leave-one-out influence."""
    influences, between, mixing = np.zeros(units.max() + 1), 0.0, 0.0
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        group_weight, squared_norm = weights[members].sum(), estimate_squared_norm(means[members], weights[members])
        between += group_weight * np.sum(np.average(means[members], axis=0, weights=weights[members]) ** 2)
        mixing += group_weight * (weights.sum() - group_weight)
        for member in members if len(members) > 1 else ():
            others = members[members != member]
            deviation = means[member] @ np.average(means[others], axis=0, weights=weights[others]) - squared_norm
            influences[units[member]] += weights[member] * deviation * group_weight / weights[others].sum()
    return 4 * np.sum(influences**2) * weights.sum() / (between * mixing)


def compute_p_value(observed, permuted):
    """Return the p-value, and whether it is below the fraction that was counted."""
    exceedances, count = np.sum(permuted >= observed - 1e-4), len(permuted) + 1
    if exceedances >= 10:
        return (exceedances + 1) / count, False
    threshold, *tail = np.sort(permuted)[-21:]
    fitted = 21 / count * lomax.sf(observed - threshold, 20, scale=np.sum(np.array(tail) - threshold))
    return np.clip(fitted, exceedances / count, (exceedances + 1) / count), fitted < (exceedances + 1) / count


def estimate_change(means, weights, units, assignments):
    """Return change, low, high, p and p_extrapolated. The first row of `assignments` has the observed labels."""
    distances, scales = np.transpose([compute_statistic(means, weights, labels) for labels in assignments])
    observed, permuted = (distances / scales)[0], (distances / scales)[1:]
    change, null = (observed - permuted.mean()) * scales[0], np.sort(permuted - permuted.mean()) * scales[0]
    rank, slope = round(0.025 * len(assignments)), compute_variance_slope(means, weights, assignments[0], units)

    def compute_excess(true_change, null_quantile):
        return abs(true_change - change) - np.sqrt(null_quantile**2 + 1.96**2 * slope * max(true_change, 0))

    low = brentq(compute_excess, -100, change, args=null[-rank])
    high = brentq(compute_excess, change, 100, args=null[rank - 1])
    return change, low, high, *compute_p_value(observed, permuted)


def compute_projection(matrix):
    return matrix @ np.linalg.pinv(matrix, rtol=1e-6)


def estimate_controlled_change(means, weights, controls, indicators, units, signs):
    """Return the change of the weighted regression, and its p-value. `signs` is indexed by flip and unit."""
    roots = np.sqrt(weights)[:, None]
    hat = compute_projection(roots * controls)
    residuals, contrasts = (roots * matrix - hat @ (roots * matrix) for matrix in (means, indicators))
    group_hat = compute_projection(contrasts)
    factors, overlap = np.zeros(len(units)), 0.0
    for unit in np.unique(units):
        block = np.ix_(units == unit, units == unit)
        factor = np.trace(group_hat[block]) / np.trace(group_hat[block] - group_hat[block] @ hat[block])
        factors[units == unit] = factor
        overlap += factor * np.sum(group_hat[block] ** 2)
    products = group_hat * (residuals @ residuals.T)
    scaled_signs = signs[:, units] * np.sqrt(factors)
    flipped = np.einsum("pi,ij,pj->p", scaled_signs, products, scaled_signs, optimize=True)
    scale = np.sum(contrasts**2) * (1 - overlap / np.trace(group_hat))
    p, _ = compute_p_value(products.sum() / flipped.mean(), flipped[1:] / flipped.mean())
    return (products.sum() - flipped[1:].mean()) / scale, p

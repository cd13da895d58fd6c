"""Association measures, each expressed as a scaling of the rows and columns between two elementwise functions."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ngram2vec.runtime import Array

MIN_POSITIVE_RATIO = 1 + 1e-12  # a ratio of exactly 1 can exceed 1 by a rounding error


class MeasureInputs(NamedTuple):
    """The row and column marginals of the counts, and the parameters of the measure."""

    rows: Array
    columns: Array
    cds: float
    smoothing: float


class MeasureScaling(NamedTuple):
    """The measure `postprocess(diag(rows) @ preprocess(counts) @ diag(columns), counts)`."""

    rows: Array
    columns: Array
    preprocess: Callable[[Array], Array] = lambda counts: counts
    postprocess: Callable[[Array, Array], Array] | None = None


def build_ppmi_scaling(inputs: MeasureInputs) -> MeasureScaling:
    """Scale to the ratios n_ij / (n_i p_j), where p is proportional to the column marginals ** cds."""
    smoothed = compute_power(inputs.columns, inputs.cds)
    return MeasureScaling(compute_power(inputs.rows, -1) * smoothed.sum(), compute_power(smoothed, -1))


def build_dirichlet_scaling(inputs: MeasureInputs) -> MeasureScaling:
    """Dirichlet-smoothed PMI (Jungmaier et al. 2020). Marginals include every entry's pseudocount; zeros stay zero."""
    pseudocount, (rows, columns) = inputs.smoothing, inputs[:2]
    smoothed = inputs._replace(rows=rows + pseudocount * len(columns), columns=columns + pseudocount * len(rows))
    return build_ppmi_scaling(smoothed)._replace(preprocess=lambda counts: counts + pseudocount)


def build_npmi_scaling(inputs: MeasureInputs) -> MeasureScaling:
    """The positive part of normalised PMI (Bouma 2009)."""
    total = inputs.rows.sum()

    def compute_scores(ratios: Array, counts: Array) -> Array:
        return np.where(ratios > MIN_POSITIVE_RATIO, np.log(ratios) / np.log(total / counts), 0)

    return build_ppmi_scaling(inputs)._replace(postprocess=compute_scores)


def build_cca_scaling(inputs: MeasureInputs) -> MeasureScaling:
    """CCA scaling of the square roots of the counts and the marginals (Stratos et al. 2015)."""
    smoothed = compute_power(inputs.columns, inputs.cds)
    constant = np.sqrt(inputs.rows.sum() / smoothed.sum())
    return MeasureScaling(constant * compute_power(inputs.rows, -0.25), compute_power(smoothed, -0.25), np.sqrt)


def build_simple_ll_scaling(
    inputs: MeasureInputs, transform: Callable[[Array], Array] = lambda scores: scores
) -> MeasureScaling:
    """Simple log-likelihood (Evert 2008): 2 (O ln(O/E) - (O - E)) for an observed count O above the expected E."""

    def compute_scores(ratios: Array, counts: Array) -> Array:
        return np.where(ratios > MIN_POSITIVE_RATIO, transform(2 * counts * (np.log(ratios) - 1 + 1 / ratios)), 0)

    return build_ppmi_scaling(inputs)._replace(postprocess=compute_scores)


def compute_power(sums: Array, exponent: float) -> Array:
    """Return `sums ** exponent`, with 0 where `sums` is 0, so that an empty row or column remains empty."""
    with np.errstate(over="ignore"):
        return np.power(sums, exponent, out=np.zeros(len(sums)), where=sums > 0)


SCALING_BUILDERS: dict[str, Callable[[MeasureInputs], MeasureScaling]] = {
    "ppmi": build_ppmi_scaling,
    "npmi": build_npmi_scaling,
    "dirichlet": build_dirichlet_scaling,
    "cca": build_cca_scaling,
    "simple-ll": build_simple_ll_scaling,
    "log-simple-ll": functools.partial(build_simple_ll_scaling, transform=np.log1p),
}

"""Validation that the counts, the weighted matrix and the SVD of a weighted fit come from the same run.

Complete provenance records are compared directly. Files from earlier releases or other programs are checked
numerically.
"""

import math

import numpy as np

from ngram2vec.core import csr, provenance
from ngram2vec.core.csr import RowIndex, StoredCsrBlock
from ngram2vec.core.factors import Factors
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.options import MIN_NEG
from ngram2vec.core.provenance import Provenance, ProvenanceRecord
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array

MISMATCH_REMEDY = "give the counts, the weighted matrix and the SVD of one run"
MAX_RELATIVE_ERROR = 1e-3
MAX_NEWTON_STEPS, NEWTON_TOLERANCE = 50, 1e-4
NEG_DIGITS = 4  # significant digits of an inferred --neg; float32 factors determine about five


def validate_matrices(
    counts: LabelledMatrix, marginals: tuple[Array, Array], matrix: LabelledMatrix
) -> ProvenanceRecord:
    """Return the combined record of both matrices, or raise DataError if `matrix` was not computed from `counts`."""
    if counts.holds != "counts" or matrix.holds == "counts":
        raise DataError("the fit takes counts first, and then the weighted matrix computed from them")
    check_labels(counts, matrix, "the counts")
    counts_record = counts.settings | {"counts_digest": provenance.compute_counts_digest(*marginals)}
    counts_provenance, matrix_name = Provenance(counts.source or "the counts", counts_record), _get_name(matrix)
    provenance.check_compatible(counts_provenance, Provenance(matrix_name, matrix.settings), MISMATCH_REMEDY)
    if "counts_digest" not in matrix.settings and not _is_derived_from_counts(matrix, counts, marginals):
        raise DataError(f"{matrix_name} is not the PMI of {counts_provenance.name}; {MISMATCH_REMEDY}")
    return counts_record | matrix.settings


def check_labels(other: LabelledMatrix | Factors, matrix: LabelledMatrix, name: str) -> None:
    assert other.contexts is not None
    if (matrix.words.digest, matrix.contexts.digest) != (other.words.digest, other.contexts.digest):
        raise DataError(f"the labels of {name} differ from those of the {matrix.holds}; {MISMATCH_REMEDY}")


def _get_name(matrix: LabelledMatrix) -> str:
    return matrix.source or "the weighted matrix"


def validate_factors(
    matrix: LabelledMatrix, record: ProvenanceRecord, factors: Factors, resources: Resources
) -> ProvenanceRecord:
    """Return `record`, that of `matrix`, extended by that of `factors`. For ratios it has the `neg` of the SVD.

    Raises
    ------
    DataError
        If `factors` were not computed from `matrix`.
    """
    check_labels(factors, matrix, "the SVD")
    matrix_provenance, factors_name = Provenance(_get_name(matrix), record), factors.source or "the SVD"
    provenance.check_compatible(matrix_provenance, Provenance(factors_name, factors.settings), MISMATCH_REMEDY)
    record = record | factors.settings
    has_digests = "counts_digest" in matrix.settings and "counts_digest" in factors.settings
    if has_digests or factors.is_refined:  # refined factors are not singular vectors, so the residual test is invalid
        return record
    must_infer_neg = matrix.holds == "ratios" and "neg" not in record
    if must_infer_neg:
        record["neg"] = _infer_neg(matrix, factors, resources)
    residual = _compute_residual(matrix, record.get("neg", 1), factors, resources)
    if not residual <= MAX_RELATIVE_ERROR:
        shift = " under any \0--neg" if must_infer_neg else ""
        cause = f"the relative residual of its first dimension is {residual:.2g}"
        raise DataError(f"{factors_name} is not an SVD of {matrix_provenance.name}{shift}: {cause}; {MISMATCH_REMEDY}")
    if must_infer_neg:
        log.info(f"{factors_name} does not record --neg; its values match the matrix under --neg {record['neg']:g}")
    return record


def _is_derived_from_counts(matrix: LabelledMatrix, counts: LabelledMatrix, marginals: tuple[Array, Array]) -> bool:
    """Check on the first row that ratio = n_ij / (n_i p_j), where p is proportional to the column sums ** cds.

    Other measures, and matrices that do not record `measure` and `cds`, pass unchecked.
    """
    is_recorded_ppmi = matrix.settings.get("measure") == "ppmi" and "cds" in matrix.settings
    if matrix.holds != "ratios" or not is_recorded_ppmi or not matrix.blocks:
        return True
    row = int(load_array(matrix.blocks[0].rows)[0])
    ratios, row_counts = (
        RowIndex.from_blocks(source.blocks, source.shape[0]).load_rows(row, row + 1) for source in (matrix, counts)
    )
    if not np.array_equal(ratios.columns, row_counts.columns):
        return False
    row_sums, column_sums = marginals
    smoothed = np.where(column_sums > 0, column_sums ** matrix.settings["cds"], 0)
    expected = row_counts.values * smoothed.sum() / (row_sums[row] * smoothed[row_counts.columns])
    return np.allclose(ratios.values, expected, rtol=MAX_RELATIVE_ERROR, atol=0)


def _infer_neg(matrix: LabelledMatrix, factors: Factors, resources: Resources) -> float:
    """Solve u^T max(ln R - t, 0) v = s for t = ln neg, where R is the ratios and (u, s, v) the first singular triple.

    The matrix is nonnegative, so u_i v_j >= 0 on its entries. The left side is then convex and decreasing in t, and
    Newton's method converges. The caller verifies the result.
    """
    left, right = load_array(factors.left_vectors[0]), load_array(factors.right_vectors[0])
    shift, min_shift = 0.0, math.log(MIN_NEG)

    def evaluate_block(block: StoredCsrBlock) -> Array:
        """Return the block's terms of the left side and of its negated derivative."""
        rows, columns, values = csr.to_coo(matrix.compute_block_weights(block.load(), math.exp(shift)))
        products = np.abs(left[rows] * right[columns], dtype=np.float64)
        return np.array([(products * values).sum(), products.sum()])

    for _ in range(MAX_NEWTON_STEPS):
        value, slope = sum(resources.threads.map(evaluate_block, matrix.blocks), np.zeros(2))
        previous, shift = shift, max(shift + (value - factors.s[0]) / slope, min_shift) if slope else min_shift
        if abs(shift - previous) < NEWTON_TOLERANCE:
            break
    return float(f"{math.exp(shift):.{NEG_DIGITS}g}")


def _compute_residual(matrix: LabelledMatrix, neg: float, factors: Factors, resources: Resources) -> float:
    """Return min(|A v - s u|, |A^T u - s v|) / s for the first singular triple (u, s, v) and the shifted matrix A.

    A solver computes one of the two vectors from the other, so the smaller residual does not depend on its tolerance.
    """
    left, right = (
        load_array(vectors[0]).astype(np.float64) for vectors in (factors.left_vectors, factors.right_vectors)
    )
    row_products, column_products = np.zeros(len(left)), np.zeros(len(right))
    for block in resources.threads.map(lambda stored: matrix.compute_block_weights(stored.load(), neg), matrix.blocks):
        csr_block = csr.to_csr(block, len(right))
        row_products[block.rows] = csr_block @ right
        column_products += left[block.rows] @ csr_block
    value = float(factors.s[0])
    errors = np.linalg.norm(row_products - value * left), np.linalg.norm(column_products - value * right)
    return float(min(errors)) / value if value else math.inf

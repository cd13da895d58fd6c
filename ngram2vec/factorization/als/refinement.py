"""The weighted fit: minimize the sum over all entries of (a_i b_j + w_ij) (t_ij - u_i . v_j)^2.

a and b are the background weights, w the entry weights and t the targets (see `targets`). Contexts and words are
updated in turn, as in alternating least squares for implicit feedback (Hu, Koren and Volinsky 2008).
"""

import numpy as np

from ngram2vec.core import csr, merge, quantization
from ngram2vec.core.factors import Factors, flip_signs
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.factorization import components
from ngram2vec.factorization.als import factor_matrix, validation
from ngram2vec.factorization.als.factor_matrix import FactorMatrix
from ngram2vec.factorization.als.initialization import compute_initial_factors, count_nonzero_values, get_subspace_dim
from ngram2vec.factorization.als.options import FitOptions
from ngram2vec.factorization.als.targets import build_weighted_targets
from ngram2vec.factorization.options import SvdOptions
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array

LABEL_BYTES = 48  # per label: the marginal, the background weight and the row offset
GRAM_ENTRY_BYTES = 96  # per entry of a dim x dim matrix: the Gram factors, the core and LAPACK's workspace
RELAXATION = 1.5  # over-relaxation of the contexts after the first sweep; it converges for any value below 2
MIN_LEVERAGE = 0.1  # connected components that together hold less of one dimension contain only noise
ENTRY_BYTES, ROW_COPIES = 16, 5  # bytes per entry and copies of each row in one thread's block


def estimate_min_bytes(shape: tuple[int, int], dim: int) -> int:
    """Return the memory required with one thread. Only the fixed factor matrix must be resident."""
    return _estimate_shared_bytes(shape, dim) + _estimate_thread_bytes(shape, dim)


def _estimate_shared_bytes(shape: tuple[int, int], dim: int) -> int:
    dim = get_subspace_dim(dim, shape)
    transpose_bytes = (merge.ROW_BYTES + merge.COLUMN_BYTES) * max(shape)
    fixed_bytes = quantization.estimate_quantized_bytes(max(shape), dim)
    return max(fixed_bytes, transpose_bytes) + LABEL_BYTES * sum(shape) + GRAM_ENTRY_BYTES * dim**2


def _estimate_thread_bytes(shape: tuple[int, int], dim: int) -> int:
    dim, itemsize = get_subspace_dim(dim, shape), np.dtype(np.float32).itemsize
    row_count = min(factor_matrix.BLOCK_ROWS, max(shape))
    nnz = min(factor_matrix.BLOCK_NNZ + max(shape), shape[0] * shape[1])
    return ENTRY_BYTES * nnz + itemsize * dim * (ROW_COPIES * row_count + 2 * dim)


def reserve_memory(shape: tuple[int, int], dim: int, vocab_bytes: int, resources: Resources) -> Resources:
    """Return the local resources that remain beside the fit, which never runs on a cluster."""
    factor_matrix.check_device_memory(shape, dim, resources)
    return resources.copy_without_cluster().reserve(
        _estimate_shared_bytes(shape, dim) + vocab_bytes,
        f"a weighted fit of {shape[0]:,} by {shape[1]:,} in {dim} dimensions",
        _estimate_thread_bytes(shape, dim),
    )


def refine_factors(
    counts: LabelledMatrix,
    matrix: LabelledMatrix,
    start: Factors | SvdOptions,
    options: FitOptions,
    resources: Resources,
    *,
    is_warm_start: bool = False,
) -> Factors:
    """Run the weighted fit from the factors `start`, or from subspace iteration with its `dim` and `neg`.

    If the caller keeps no reference to the matrices, they are freed once they have been read. `is_warm_start`
    states that `start` was fitted to an earlier matrix, and that `matrix` was just computed from `counts`.
    """
    labels, shape = (matrix.words, matrix.contexts), matrix.shape
    dim = len(start.s) if isinstance(start, Factors) else start.dim
    resources = reserve_memory(shape, dim, matrix.words.nbytes + matrix.contexts.nbytes, resources)
    remaining = resources.account_allocated(counts.nbytes + matrix.nbytes)
    if isinstance(start, Factors) and start.contexts is None:
        raise DataError("these factors were read without their contexts")
    record = validation.validate_matrices(counts, counts.get_marginals(remaining), matrix)
    if isinstance(start, Factors):
        record = validation.validate_factors(matrix, record, start, remaining)
    else:
        matrix.check_shift(start.neg)
        record |= {"dim": dim} | ({"neg": float(start.neg)} if matrix.holds == "ratios" else {})
    neg = record.get("neg", 1) if isinstance(start, Factors) else start.neg
    targets = build_weighted_targets(counts, matrix, neg, is_warm_start or not isinstance(start, Factors), remaining)
    del counts, matrix
    resources = resources.account_allocated(csr.count_resident_bytes(targets.blocks))
    transposed = targets.transposed_blocks or merge.transpose_blocks(
        targets.blocks, shape, resources, resources.create_store()
    )
    resources = resources.account_allocated(csr.count_resident_bytes(transposed))

    with limit_blas_threads(1), resources.backend.translate_errors():
        words = FactorMatrix.from_targets(targets.blocks, targets.row_backgrounds, resources)
        contexts = FactorMatrix.from_targets(transposed, targets.column_backgrounds, resources)
        if isinstance(start, Factors):
            words = words.replace_columns(start.left_vectors, resources)
            contexts, core = contexts.replace_columns(start.right_vectors, resources), np.diag(start.s / targets.scale)
        else:
            words, contexts = compute_initial_factors(words, contexts, dim, resources)
            core = np.eye(len(words.gram))
        for sweep in range(options.sweeps):
            contexts = contexts.solve_least_squares(words, core.T, resources, RELAXATION if sweep else 1)
            words = words.solve_least_squares(contexts, words.gram_factor.inverse.T, resources)
            core = contexts.gram_factor.inverse
        left, values, right = np.linalg.svd(words.gram_factor.matrix.T @ core @ contexts.gram_factor.matrix)
        if not isinstance(start, Factors) and (rank := count_nonzero_values(values)) < dim:
            log.warning(f"the matrix has rank {rank}, so the vectors have only {rank} dimensions")
            left, values, right = left[:, :rank], values[:rank], right[:rank]
        parts = zip(words.rotate_columns(left, resources), contexts.rotate_columns(right.T, resources), strict=True)
    del words, contexts
    store = resources.create_local_store(factor_matrix.STORE_MEMORY_FRACTION)

    def store_pair(pair: tuple[list[StoredArray], list[StoredArray]]) -> tuple[StoredArray, ...]:
        u, v = (np.concatenate([load_array(part)[0] for part in vector_parts]) for vector_parts in pair)
        return store.put(*flip_signs(u, v))

    pairs = list(resources.threads.map(store_pair, parts))
    if not isinstance(start, Factors):  # an SVD has zeros there already, which the fit preserves
        leverages = targets.row_backgrounds * sum(np.square(load_array(left)) for left, _ in pairs)
        null_indices = components.find_null_components(targets.blocks, shape, leverages, MIN_LEVERAGE, resources)
        components.zero_null_vectors(pairs, *null_indices, store)
    left_vectors, right_vectors = map(list, zip(*pairs, strict=True))
    record["sweeps"] = record.get("sweeps", 0) + options.sweeps
    return Factors(*labels, left_vectors, values * targets.scale, right_vectors, settings=record, is_refined=True)

"""Truncated SVD of a weighted matrix. Every result is verified by its residual against the matrix."""

import functools
from typing import Any

import numpy as np

from ngram2vec.core import csr, merge
from ngram2vec.core.factors import Factors, flip_signs
from ngram2vec.core.labelled_matrix import LabelledMatrix, build_no_pmi_error
from ngram2vec.factorization import lanczos, requirements, solvers
from ngram2vec.factorization.components import find_null_components, zero_null_vectors
from ngram2vec.factorization.operator import CompactMatrix, MatrixOperator, compact_matrix
from ngram2vec.factorization.options import SvdOptions
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.errors import Error
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, StoredArray

FACTORS_MEMORY_FRACTION = 0.1  # of the available memory, because the basis and the matrix are still allocated


def compute_svd(matrix: LabelledMatrix, options: SvdOptions, resources: Resources) -> Factors:
    """Compute the truncated SVD. If the caller keeps no reference to `matrix`, it is freed once it has been read."""
    words, contexts = matrix.words, matrix.contexts
    settings = matrix.settings | {"dim": options.dim, "solver": options.solver, "tol": options.tol}
    if matrix.holds == "ratios":
        settings["neg"] = float(options.neg)
    vocab_bytes = words.nbytes + contexts.nbytes
    matrix_resources = requirements.reserve_memory(options, matrix.shape, matrix.nnz, vocab_bytes, resources)
    matrix = matrix.to_weights(options.neg, matrix_resources)
    if not matrix.blocks:
        raise build_no_pmi_error(options.neg)
    forward = compact_matrix(matrix, matrix_resources)
    del matrix
    resources = resources.account_allocated(vocab_bytes + forward.rows.indices.nbytes + forward.columns.indices.nbytes)
    backward = merge.transpose_blocks(forward.blocks, forward.shape, resources, matrix_resources.create_store())
    resources = resources.account_allocated(csr.count_resident_bytes(forward.blocks + backward))

    backend, count = matrix_resources.backend, min(options.dim, *forward.shape)
    product, transposed_product = backend.build_products(
        [forward.blocks, backward], lanczos.estimate_min_bytes(forward.shape, count)
    )
    operator = MatrixOperator(forward.shape, product, transposed_product, backend)
    candidates = solvers.solve_with_lanczos(operator, count, options.tol, resources)
    if options.solver == "sparsesvd":
        candidates = solvers.solve_with_sparsesvd(forward, count, options.tol, backend.vector_block_size, candidates)
    residual = np.inf
    with limit_blas_threads(1), backend.translate_errors():
        for candidate in candidates:
            left, right, residual = _complete_solution(candidate, operator, forward, options.tol, matrix_resources)
            if residual <= options.tol:
                if len(left) < options.dim:
                    log.warning(f"the matrix has rank {len(left)}, so the vectors have only {len(left)} dimensions")
                return Factors(words, contexts, left, candidate.values * forward.scale, right, residual, settings)
            del left, right
    raise Error(
        f"the SVD reached a residual of {residual:.2g}, not \0--tol {options.tol:g}; raise \0--tol or lower \0--dim"
    )


def _complete_solution(
    candidate: solvers.CandidateSolution,
    operator: MatrixOperator,
    matrix: CompactMatrix,
    tolerance: float,
    resources: Resources,
) -> tuple[list[StoredArray], list[StoredArray], float]:
    """Return the full-length left and right singular vectors of `candidate`, and their maximum relative residual."""
    store = resources.create_local_store(FACTORS_MEMORY_FRACTION)
    pairs: list[tuple[StoredArray, ...]] = []
    residuals: list[float] = []
    squared_norms = np.zeros(matrix.shape[0])
    for block in candidate.vector_blocks:
        width = block.shape[1]
        values = candidate.values[len(pairs) : len(pairs) + width]
        u, v, errors = _compute_singular_vectors(operator, block, np.pad(values, (0, width - len(values)), "edge"))
        pairs += resources.threads.map(functools.partial(_store_vector_pair, u, v, matrix, store), range(len(values)))
        residuals += errors[: len(values)].tolist()
        squared_norms += np.einsum("ij,ij->i", u[:, : len(values)], u[:, : len(values)])
        del u, v
    rows, columns = resources.backend.call(find_null_components, matrix.blocks, matrix.shape, squared_norms, tolerance)
    zero_null_vectors(pairs, matrix.rows.indices[rows], matrix.columns.indices[columns], store)
    return [u for u, _ in pairs], [v for _, v in pairs], float(np.max(residuals))


def _compute_singular_vectors(operator: MatrixOperator, block: Any, values: Array) -> tuple[Array, Array, Array]:
    """Return U, V and the residuals |A^T A v - s^2 v| / s^2 as host arrays, given a `block` of the shorter axis."""
    s, to_host = operator.backend.xp.asarray(values.astype(block.dtype)), operator.backend.to_host

    def divide_by_s(product: Any) -> Any:
        product /= s
        return product

    v = divide_by_s(operator.rmatmat(block)) if operator.is_wide else block
    u = divide_by_s(operator.matmat(v))
    error = divide_by_s(operator.rmatmat(u))
    error -= v
    error *= error
    return to_host(block if operator.is_wide else u), to_host(v), to_host(error.sum(axis=0, dtype=np.float64)) ** 0.5


def _store_vector_pair(u: Array, v: Array, matrix: CompactMatrix, store: Store, column: int) -> tuple[StoredArray, ...]:
    return store.put(*flip_signs(matrix.rows.expand_vector(u[:, column]), matrix.columns.expand_vector(v[:, column])))

"""SVD solvers. Each yields candidate solutions until the caller accepts one by its residual."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csc_matrix

from ngram2vec.core import csr
from ngram2vec.factorization import lanczos
from ngram2vec.factorization.basis import OrthonormalBasis
from ngram2vec.factorization.operator import CompactMatrix, MatrixOperator
from ngram2vec.factorization.requirements import import_sparsesvd
from ngram2vec.runtime import Array, interrupts
from ngram2vec.runtime.errors import Error
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

TOLERANCE_FRACTION = 0.9  # of the tolerance; the remainder covers rounding errors in the final residual check
MAX_TIE_TOLERANCE = 1e-3  # values with a larger relative gap never count as repeated


class CandidateSolution(NamedTuple):
    values: Array
    vector_blocks: Iterator[Any]  # singular vectors of the shorter axis, `vector_block_size` per block


def solve_with_lanczos(
    operator: MatrixOperator, count: int, tolerance: float, resources: Resources
) -> Iterator[CandidateSolution]:
    """Yield a float32 solution and then a float64 one. Singular values below the float64 noise floor are omitted."""
    is_small = lanczos.is_small_problem(min(operator.shape), count, operator.backend.vector_block_size)
    for dtype in (np.float64,) if is_small else (np.float32, np.float64):
        eigenvalues, basis = _compute_eigenpairs(operator, count, tolerance, np.dtype(dtype), resources)
        if eigenvalues.all() or dtype is np.float64:
            values = np.sqrt(eigenvalues[eigenvalues > 0])
            yield CandidateSolution(values, _iter_vector_blocks(basis, len(values)))
        del basis


def _compute_eigenpairs(
    operator: MatrixOperator, count: int, tolerance: float, dtype: np.dtype[Any], resources: Resources
) -> tuple[Array, OrthonormalBasis]:
    """Return the `count` largest eigenvalues of the Gram matrix, and a basis that starts with their eigenvectors.

    Eigenvalues below the noise floor are set to 0. The block size doubles while a multiplicity may exceed it.
    """
    length, block_size = min(operator.shape), operator.backend.vector_block_size
    while not lanczos.is_small_problem(min(operator.shape), count, block_size):
        capacity = _choose_capacity(operator, count, block_size, dtype.itemsize, resources)
        basis = OrthonormalBasis(length, capacity, dtype, resources)
        solver = lanczos.BlockLanczos(operator.build_gram_product(dtype), basis, capacity, block_size, resources.jobs)
        eigenvalues = _zero_small_eigenvalues(solver.solve(count, TOLERANCE_FRACTION * tolerance), dtype)
        tie_tolerance = min(tolerance, MAX_TIE_TOLERANCE)
        if not lanczos.has_saturated_cluster(eigenvalues, block_size, tie_tolerance):
            return eigenvalues, basis
        # A new random start block finds any missed eigenvector of a repeated value.
        (next_eigenvalue,) = solver.solve(1, tie_tolerance, locked=count)
        if next_eigenvalue <= eigenvalues[-1] * (1 + tolerance) ** 2:
            return eigenvalues, basis
        del basis, solver
        log.info(f"a singular value has multiplicity above {block_size}; solving again with a larger block size")
        block_size *= 2
    _compute_available_bytes(operator, count, block_size, dtype.itemsize, resources)
    basis = OrthonormalBasis(length, length + operator.backend.vector_block_size, dtype, resources)
    eigenvalues = lanczos.solve_dense(operator.build_gram_product(dtype), basis, count, operator.backend.to_host)
    return _zero_small_eigenvalues(eigenvalues, dtype), basis


def _zero_small_eigenvalues(eigenvalues: Array, dtype: np.dtype[Any]) -> Array:
    return np.where(eigenvalues > lanczos.NOISE_FLOOR[dtype.itemsize] * eigenvalues[0], eigenvalues, 0)


def _iter_vector_blocks(basis: OrthonormalBasis, count: int) -> Iterator[Any]:
    for start in range(0, count, basis.width):
        basis.read_block(start, block := basis.allocate_block())
        yield block[: basis.length]


def _compute_available_bytes(
    operator: MatrixOperator, count: int, block_size: int, itemsize: int, resources: Resources
) -> int:
    """Return the memory that the solver may use, after checking that its minimum requirement fits."""
    min_bytes = lanczos.estimate_min_bytes(operator.shape, count, block_size, itemsize)
    is_first_solve = block_size == operator.backend.vector_block_size
    is_reserved = is_first_solve and min_bytes == lanczos.estimate_min_bytes(operator.shape, count)
    purpose = f"an SVD of this matrix in float{8 * itemsize}"
    return max(min_bytes, resources.backend.check_dense_memory(min_bytes, purpose, is_reserved))


def _choose_capacity(operator: MatrixOperator, count: int, block_size: int, itemsize: int, resources: Resources) -> int:
    """Return the preferred number of basis vectors, reduced until the workspace fits in memory."""
    short, long = sorted(operator.shape)
    max_bytes = _compute_available_bytes(operator, count, block_size, itemsize, resources)
    max_capacity = max(lanczos.compute_min_capacity(count, block_size), resources.max_chunk_size)
    max_capacity = min(max_capacity, short - operator.backend.vector_block_size)
    capacity = min(lanczos.compute_preferred_capacity(count, block_size), max_capacity)
    while lanczos.estimate_workspace_bytes(short, long, capacity, itemsize) > max_bytes:
        capacity -= 1
    return capacity


def solve_with_sparsesvd(
    matrix: CompactMatrix, count: int, tolerance: float, width: int, reference: Iterator[CandidateSolution]
) -> Iterator[CandidateSolution]:
    """Yield the solution of sparsesvd, after comparing its singular values with the first solution of `reference`.

    sparsesvd can underestimate the multiplicity of a singular value, which the residual does not detect.
    """
    expected = next(reference).values
    csc = csc_matrix(csr.to_csr(csr.concatenate_blocks(matrix.blocks), matrix.shape[1]), dtype=np.float64)
    with interrupts.use_default_handlers():
        ut, values, vt = import_sparsesvd().sparsesvd(csc, count)
    if len(values) < len(expected) or not np.allclose(values[: len(expected)], expected, rtol=tolerance, atol=0):
        raise Error("sparsesvd missed a singular value, which can happen with repeated values; use \0--solver lanczos")
    vectors = (ut if matrix.shape[1] > matrix.shape[0] else vt)[: len(expected)]
    blocks = (vectors[start : start + width] for start in range(0, len(vectors), width))
    padded = (np.pad(block, ((0, width - len(block)), (0, 0))).T.copy() for block in blocks)
    yield CandidateSolution(values[: len(vectors)], padded)

"""Block Lanczos with full reorthogonalisation and thick restarts, for the largest eigenpairs of a Gram matrix.

The basis consists of `_expanded` vectors that have been multiplied by the matrix, followed by `block_size` pending
vectors. Each step multiplies `basis.width` pending vectors and appends the result, so one kernel serves any block
size. The capacity and memory estimates assume that `basis.width` is SIMD_WIDTH.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ngram2vec.factorization.basis import OrthonormalBasis
from ngram2vec.jit.primitives import SIMD_WIDTH
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.errors import Error
from ngram2vec.runtime.machine import get_cpu_limit
from ngram2vec.runtime.report import Progress

# Eigenvalues below this fraction of the largest are rounding noise. The key is the item size in bytes.
NOISE_FLOOR = {4: 1e-5, 8: 1e-12}
EIGENPROBLEM_BYTES = 48  # per entry: the matrix, its eigenvectors, their reversed copy and LAPACK's workspace
MAX_RESTARTS = 1000
SEED = 2017
MIN_EXTRA_FRACTION, MIN_STEPS = 1 / 8, 4
PREFERRED_VECTORS_PER_PAIR, PREFERRED_BLOCKS = 4, 8
WORK_BLOCKS = 4  # vector blocks allocated at the same time for each axis of the matrix
# A convergence check costs as much as several steps, so it is deferred until it is likely to pass. On text, each
# unconverged eigenpair needs slightly more than three additional vectors.
VECTORS_BEFORE_FIRST_CHECK, VECTORS_PER_UNCONVERGED_PAIR = 3.75, 3.5
RESTART_DIVISOR = 3  # a restart keeps the requested Ritz vectors and 1 / RESTART_DIVISOR of the others
MAX_ORTHOGONALISATIONS = 12  # per vector block; two passes are typical
MAX_CANCELLATION = 64  # accepted reduction factor of a squared norm, equal to a loss of three bits
ROWS_PER_LAPACK_THREAD = 128


def compute_min_capacity(count: int, block_size: int) -> int:
    """Return the basis size for `count` Ritz vectors and at least MIN_STEPS steps between restarts."""
    return count + int(count * MIN_EXTRA_FRACTION) + block_size + MIN_STEPS * SIMD_WIDTH


def compute_preferred_capacity(count: int, block_size: int = SIMD_WIDTH) -> int:
    """Return a basis size at which the solver typically converges without a restart."""
    return PREFERRED_VECTORS_PER_PAIR * count + PREFERRED_BLOCKS * block_size


def estimate_workspace_bytes(short: int, long: int, capacity: int, itemsize: int = 4) -> int:
    """Return the memory of the basis, the vector blocks of both axes and the projected eigenproblem."""
    capacity = min(capacity, short + SIMD_WIDTH)
    return (short * capacity + WORK_BLOCKS * (short + long) * SIMD_WIDTH) * itemsize + EIGENPROBLEM_BYTES * capacity**2


def is_small_problem(length: int, count: int, block_size: int) -> bool:
    """Return whether the basis would span so much of the space that `solve_dense` is preferable."""
    return length <= compute_min_capacity(2 * count, block_size)


def estimate_min_bytes(shape: tuple[int, int], count: int, block_size: int = SIMD_WIDTH, itemsize: int = 4) -> int:
    short, long = sorted(shape)
    if is_small_problem(short, count, block_size):
        return estimate_workspace_bytes(short, long, short + SIMD_WIDTH, np.dtype(np.float64).itemsize)
    return estimate_workspace_bytes(short, long, compute_min_capacity(count, block_size), itemsize)


class BlockLanczos:
    def __init__(
        self, apply_gram: Callable[[Any, Any], None], basis: OrthonormalBasis, capacity: int, block_size: int, jobs: int
    ) -> None:
        self._apply_gram, self._basis, self._width = apply_gram, basis, basis.width
        self._capacity, self._block_size, self._jobs = capacity, block_size, jobs
        self._generator = np.random.default_rng(SEED)
        self._projected = np.zeros((capacity, capacity))  # basis.T @ gram @ basis; only the lower triangle is used
        self._source, self._product = basis.allocate_block(), basis.allocate_block()
        self._locked = self._expanded = self._restart_size = 0
        self._noise_floor = 0.0

    def solve(self, count: int, tolerance: float, locked: int = 0) -> Array:
        """Return the `count` largest eigenvalues in the orthogonal complement of the first `locked` basis vectors.

        The eigenvectors are stored in the basis, starting at index `locked`.
        """
        self._projected[:] = 0
        self._locked = self._expanded = self._restart_size = locked
        for size in range(locked, locked + self._block_size, self._width):
            self._basis.randomize_columns(self._product, np.arange(self._width), self._generator)
            self._append_block(size)
        next_check, restarts = locked + VECTORS_BEFORE_FIRST_CHECK * count + MIN_STEPS * self._width, 0
        with Progress("factorising", unit="vectors") as progress:
            while restarts < MAX_RESTARTS:
                while self._expanded < next_check and self._has_capacity():
                    self._expand_basis()
                    progress.advance(self._width)
                values, rotation, residuals = self._compute_ritz_pairs()
                self._noise_floor = max(self._noise_floor, NOISE_FLOOR[self._basis.dtype.itemsize] * values[0])
                thresholds = np.where(values > self._noise_floor, tolerance * values, self._noise_floor)
                unconverged = int((residuals > thresholds)[:count].sum())
                if not unconverged:
                    self._basis.rotate_vectors(rotation[:, :count], 0, locked)
                    return values[:count]
                if not self._has_capacity():
                    self._restart_basis(values, rotation, count + (len(values) - count) // RESTART_DIVISOR)
                    restarts += 1
                next_check = self._expanded + self._width + int(VECTORS_PER_UNCONVERGED_PAIR * unconverged)
        raise Error(f"the SVD did not converge in {MAX_RESTARTS} restarts; raise \0--tol or \0--memory_size")

    def _has_capacity(self) -> bool:
        return self._expanded + self._block_size + self._width <= self._capacity

    def _expand_basis(self) -> None:
        expanded, size = self._expanded, self._expanded + self._block_size
        self._basis.read_block(expanded, self._source)
        self._apply_gram(self._source, self._product)
        # In exact arithmetic, only adjacent blocks have nonzero coefficients, except directly after a restart.
        start = expanded - self._block_size if expanded >= self._restart_size + self._block_size else 0
        column = self._projected[:, expanded : expanded + self._width]
        column[start:size] = self._basis.orthogonalize_block(self._product, start, size)
        column[: size + self._width] += self._append_block(size)
        self._expanded += self._width

    def _append_block(self, size: int) -> Array:
        """Orthonormalize `_product` against the first `size` vectors, append it, and return its coefficients."""
        basis, block = self._basis, self._product
        coefficients, remainder = np.zeros((size, self._width)), np.eye(self._width)
        for iteration in range(MAX_ORTHOGONALISATIONS):
            projection = basis.orthogonalize_block(block, 0, size)
            coefficients += projection @ remainder
            eigenvalues, eigenvectors = np.linalg.eigh(basis.compute_gram(block))
            original_squared_norm = eigenvalues[-1] + np.square(projection).sum(axis=0).max(initial=0)
            floor = max(original_squared_norm * np.finfo(basis.dtype).eps, np.finfo(basis.dtype).tiny)
            norms = np.sqrt(np.maximum(eigenvalues, floor))
            basis.transform_block(block, eigenvectors / norms)
            remainder = (eigenvectors * norms).T @ remainder
            # With little cancellation, rounding errors were not amplified and no further pass is needed.
            if eigenvalues[0] > original_squared_norm / MAX_CANCELLATION:
                basis.write_block(size, block)
                return np.concatenate([coefficients, remainder])
            # On a breakdown, continue with random directions.
            if iteration >= 2 and len(deficient := np.flatnonzero(eigenvalues <= floor)):
                basis.randomize_columns(block, deficient, self._generator)
                remainder[deficient] = 0
        raise Error("the SVD broke down; check the matrix for extreme values")

    def _compute_ritz_pairs(self) -> tuple[Array, Array, Array]:
        """Return the descending Ritz values, the Ritz vectors in basis coordinates, and their residual norms."""
        expanded, active = self._expanded, slice(self._locked, self._expanded)
        # LAPACK's threads synchronize thousands of times, so they help only if there are idle cores.
        thread_count = max(1, min(self._jobs // 2, get_cpu_limit() // 2, expanded // ROWS_PER_LAPACK_THREAD))
        with limit_blas_threads(thread_count):
            values, rotation = np.linalg.eigh(self._projected[active, active])
        values, rotation = values[::-1], np.ascontiguousarray(rotation[:, ::-1])
        coupling = self._projected[expanded : expanded + self._block_size, active] @ rotation
        return values, rotation, np.linalg.norm(coupling, axis=0)

    def _restart_basis(self, values: Array, rotation: Array, keep: int) -> None:
        pending = slice(self._expanded, self._expanded + self._block_size)
        coupling = self._projected[pending, self._locked : self._expanded] @ rotation[:, :keep]
        self._basis.rotate_vectors(rotation[:, :keep], self._block_size, self._locked)
        self._expanded = self._restart_size = expanded = self._locked + keep
        self._projected[:] = 0
        self._projected[self._locked : expanded, self._locked : expanded] = np.diag(values[:keep])
        self._projected[expanded : expanded + self._block_size, self._locked : expanded] = coupling


def solve_dense(
    apply_gram: Callable[[Any, Any], None], basis: OrthonormalBasis, count: int, to_host: Callable[[Any], Array]
) -> Array:
    """Form the Gram matrix by multiplying the identity, and return its `count` largest eigenvalues from LAPACK."""
    source, block = basis.allocate_block(), basis.allocate_block()
    columns = []
    for start in range(0, basis.length, basis.width):
        source[:] = 0
        for column in range(min(basis.width, basis.length - start)):
            source[start + column, column] = 1
        basis.write_block(start, source)
        apply_gram(source, block)
        columns.append(to_host(block)[: basis.length].copy())
    gram_matrix = np.hstack(columns)[:, : basis.length]
    columns.clear()
    values, vectors = np.linalg.eigh(gram_matrix)
    basis.rotate_vectors(vectors[:, ::-1][:, :count], 0)
    return values[::-1][:count]


def has_saturated_cluster(values: Array, block_size: int, tolerance: float) -> bool:
    """Return whether `block_size` of `values` are equal within `tolerance` and larger than the last value.

    Block Lanczos finds a multiplicity of at most `block_size`. Missed eigenvalues matter only if smaller ones were
    kept.
    """
    if len(values) <= block_size:
        return False
    first, last = values[: len(values) - block_size + 1], values[block_size - 1 :]
    return bool(((first <= last * (1 + tolerance)) & (last > values[-1] * (1 + tolerance))).any())

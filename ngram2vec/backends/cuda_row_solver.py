"""The CUDA row solver of the weighted fit. It runs the algorithm of `kernels.als` on all rows of a block together."""

from typing import Any, NamedTuple

import numpy as np

from ngram2vec.backends import cuda_kernels
from ngram2vec.backends.cuda_kernels import Reduction, RowSegments
from ngram2vec.core import csr
from ngram2vec.core.csr import RowIndex
from ngram2vec.kernels.als import solve_plane
from ngram2vec.kernels.quantized import EPSILON, MAX_INT8, QuantizedMatrix
from ngram2vec.runtime.backend import Backend, RowRanges, RowSolver
from ngram2vec.runtime.store import load_array


class TargetBlock(NamedTuple):
    """A row block of the targets in GPU memory, in the order of the parameters of `reduce_fixed_rows`."""

    segment_starts: Any
    segment_rows: Any
    indptr: Any
    columns: Any
    targets: Any


class CudaRowSolver(RowSolver):
    """Keeps up to `available_bytes` of `targets` in GPU memory, and uploads the other blocks on every call."""

    def __init__(self, backend: Backend, targets: RowIndex, available_bytes: int) -> None:
        self._backend, self._xp, self._targets, self._available_bytes = backend, backend.xp, targets, available_bytes
        self._resident: dict[tuple[int, int], tuple[TargetBlock, RowSegments]] = {}

    def allocate_quantized(self, row_count: int, dim: int) -> QuantizedMatrix:
        values = self._xp.zeros((row_count, cuda_kernels.get_padded_dim(dim)), np.int8)
        return QuantizedMatrix(values, self._xp.zeros(row_count, np.float32))

    def store_quantized(self, matrix: QuantizedMatrix, start: int, rows: Any) -> None:
        scales = self._xp.maximum(abs(rows).max(axis=1), EPSILON) / MAX_INT8
        matrix.scales[start : start + len(rows)] = scales
        matrix.values[start : start + len(rows), : rows.shape[1]] = self._xp.rint(rows / scales[:, None])

    def multiply_rows(self, ranges: RowRanges, fixed: QuantizedMatrix, rows: Any) -> None:
        block, row_pass = self._load_block(ranges)
        unused = fixed.scales  # A product reads no weights.
        self._reduce_rows(Reduction.PRODUCT, block, row_pass, fixed, (unused, unused), rows, rows)

    def solve_rows(
        self, ranges: RowRanges, fixed: QuantizedMatrix, backgrounds: tuple[Any, Any], relaxation: float, rows: Any
    ) -> None:
        xp, row_weights, problem = self._xp, backgrounds[0][:, None], (*self._load_block(ranges), fixed, backgrounds)
        residual = xp.empty(rows.shape, np.float32)
        self._reduce_rows(Reduction.RESIDUAL, *problem, rows, residual)
        residual -= row_weights * rows
        x = _normalize_rows(rows)
        x_gradient = _compute_dots(residual, x)
        residual -= x_gradient * x
        y = _normalize_rows(residual)

        def compute_curvatures(reduction: Reduction, vectors: Any) -> Any:
            output = xp.empty((len(rows), 1), np.float32)
            return self._reduce_rows(reduction, *problem, vectors, output).astype(np.float64)

        xx, yy, of_sum = (compute_curvatures(Reduction.SAMPLED_CURVATURE, vectors) for vectors in (x, y, x + y))
        max_xy = (xx * yy) ** 0.5  # Rounding must not violate the Cauchy-Schwarz inequality.
        x_step, y_step = solve_plane(
            (relaxation * x_gradient, relaxation * _compute_dots(residual, y)),
            (row_weights, row_weights),
            compute_curvatures(Reduction.CURVATURE, x),
            (xx, xp.clip((of_sum - xx - yy) / 2, -max_xy, max_xy), yy),
        )
        rows += x_step.astype(np.float32) * x + y_step.astype(np.float32) * y

    def _reduce_rows(
        self,
        reduction: Reduction,
        block: TargetBlock,
        row_pass: RowSegments,
        fixed: QuantizedMatrix,
        backgrounds: tuple[Any, Any],
        vectors: Any,
        output: Any,
    ) -> Any:
        """Write `reduction` of each row to `output` and return it, for x in `vectors`. A curvature is one column."""
        xp, segment_count, width = self._xp, len(block.segment_rows), vectors.shape[1]
        sums = xp.empty((segment_count, output.shape[1]), np.float32)
        arguments = *block, np.int32(len(fixed.scales)), *fixed, *backgrounds, vectors, sums
        cuda_kernels.reduce_fixed_rows(xp, width, segment_count, reduction, *arguments)
        cuda_kernels.sum_segments(xp, row_pass, sums, output)
        return output

    def _load_block(self, ranges: RowRanges) -> tuple[TargetBlock, RowSegments]:
        start, stop = key = ranges[0][0], ranges[-1][1]
        if key in self._resident:
            return self._resident[key]
        xp, sizes = self._xp, np.diff(self._targets.indptr[start : stop + 1])

        def upload_entries(part: csr.StoredCsrBlock) -> tuple[Any, Any]:
            return xp.asarray(load_array(part.columns)), xp.asarray(load_array(part.values))

        parts = self._backend.resources.threads.run(upload_entries, self._targets.slice_entries(start, stop))
        entries = map(xp.concatenate, zip(*parts, strict=True))
        segment_starts, row_pass = cuda_kernels.split_rows(np.arange(len(sizes), dtype=np.int32), sizes)
        offsets = segment_starts, np.repeat(row_pass.targets, np.diff(row_pass.starts)), csr.compute_offsets(sizes)
        uploaded = TargetBlock(*map(xp.asarray, offsets), *entries), RowSegments(*map(xp.asarray, row_pass))
        if (size := sum(array.nbytes for arrays in uploaded for array in arrays)) <= self._available_bytes:
            self._resident[key], self._available_bytes = uploaded, self._available_bytes - size
        return uploaded


def _compute_dots(left: Any, right: Any) -> Any:
    return (left * right).sum(axis=1, keepdims=True)


def _normalize_rows(rows: Any) -> Any:
    return rows / (_compute_dots(rows, rows) + EPSILON) ** 0.5

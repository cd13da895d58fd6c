"""Products of sparse and dense matrices with vector blocks, which are dense matrices of SIMD_WIDTH columns."""

from ngram2vec.jit.linker import get_target_cpu
from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import SIMD_WIDTH, SimdVector, load_simd, multiply_add, prefetch, splat_simd, store_simd
from ngram2vec.kernels.csr import PREFETCH_ENTRIES, CsrBlock
from ngram2vec.runtime import Array

UNROLL = 4  # Independent accumulators hide the FMA latency, and four still fit in the AVX2 registers.
# The rows of a larger vector block are prefetched. With AVX-512 a row fills one register, so out-of-order execution
# already looks far enough ahead and the threshold is higher.
MAX_CACHED_ROWS = 1 << 17 if "+avx512f" in get_target_cpu()[1] else 1 << 12
PREFETCH_ROWS = 4  # The prefetch distance, in rows.
PARTIAL_SUM_ENTRIES = 512  # Two-level summation limits the rounding error of a long row.


@helper
def _add_product(total: SimdVector, block: CsrBlock, entry: int, vectors: Array) -> SimdVector:
    return multiply_add(
        splat_simd(block.values[entry], vectors), load_simd(vectors, block.columns[entry] * SIMD_WIDTH), total
    )


@kernel
def multiply_vector_block(block: CsrBlock, vectors: Array, product: Array) -> None:
    """Set product[block.rows] = block @ vectors.

    `vectors` and `product` have SIMD_WIDTH columns, so each output row is accumulated in registers.
    """
    columns, start = block.columns, 0
    prefetch_stop = len(columns) - PREFETCH_ENTRIES - UNROLL if len(vectors) > MAX_CACHED_ROWS else 0
    for index, row in enumerate(block.rows):
        stop = start + block.sizes[index]
        total = splat_simd(0.0, vectors)
        while start + UNROLL <= stop:
            sum0 = sum1 = sum2 = sum3 = splat_simd(0.0, vectors)
            end = start + min(PARTIAL_SUM_ENTRIES, (stop - start) // UNROLL * UNROLL)
            for entry in range(start, end, UNROLL):
                if entry < prefetch_stop:
                    for offset in range(UNROLL):
                        prefetch(vectors, columns[entry + PREFETCH_ENTRIES + offset] * SIMD_WIDTH)
                sum0 = _add_product(sum0, block, entry, vectors)
                sum1 = _add_product(sum1, block, entry + 1, vectors)
                sum2 = _add_product(sum2, block, entry + 2, vectors)
                sum3 = _add_product(sum3, block, entry + 3, vectors)
            total, start = total + ((sum0 + sum1) + (sum2 + sum3)), end
        for entry in range(start, stop):
            total = _add_product(total, block, entry, vectors)
        store_simd(product, row * SIMD_WIDTH, total)
        start = stop


@helper
def _get_clamped_indices(start: int, last: int) -> tuple[int, int, int, int]:
    return start, min(start + 1, last), min(start + 2, last), min(start + 3, last)


@kernel
def project_vector_block(basis: Array, start: int, vectors: Array, coefficients: Array) -> None:
    """Set coefficients[s] = basis[s, start : start + count] @ vectors[s] for each slice s of the rows.

    The shapes are (slice_count, capacity, length) for `basis`, (slice_count, length, SIMD_WIDTH) for `vectors` and
    (slice_count, count, SIMD_WIDTH) for `coefficients`. BLAS is slow for matrices this narrow.
    """
    slice_count, capacity, length = basis.shape
    count = coefficients.shape[1]
    for part in range(slice_count):
        for group in range(start, start + count, UNROLL):
            indices = _get_clamped_indices(group, start + count - 1)
            sum0 = sum1 = sum2 = sum3 = splat_simd(0.0, vectors)
            for row in range(length):
                prefetch(basis, (part * capacity + group + UNROLL) * length + row * UNROLL)
                vector = load_simd(vectors, (part * length + row) * SIMD_WIDTH)
                sum0 = multiply_add(splat_simd(basis[part, indices[0], row], vectors), vector, sum0)
                sum1 = multiply_add(splat_simd(basis[part, indices[1], row], vectors), vector, sum1)
                sum2 = multiply_add(splat_simd(basis[part, indices[2], row], vectors), vector, sum2)
                sum3 = multiply_add(splat_simd(basis[part, indices[3], row], vectors), vector, sum3)
            offset = part * count - start
            store_simd(coefficients, (offset + indices[0]) * SIMD_WIDTH, sum0)
            store_simd(coefficients, (offset + indices[1]) * SIMD_WIDTH, sum1)
            store_simd(coefficients, (offset + indices[2]) * SIMD_WIDTH, sum2)
            store_simd(coefficients, (offset + indices[3]) * SIMD_WIDTH, sum3)


@kernel
def add_to_vector_block(basis: Array, start: int, factors: Array, vectors: Array) -> None:
    """Add basis[s, start : start + len(factors)].T @ factors to vectors[s] for each slice s of the rows.

    `basis` and `vectors` are as in `project_vector_block`. `factors` has SIMD_WIDTH columns, and is padded with zero
    rows to a multiple of UNROLL.
    """
    slice_count, capacity, length = basis.shape
    for part in range(slice_count - 1, -1, -1):  # The projection left the last slices in the CPU cache.
        for group in range(0, len(factors), UNROLL):
            indices = _get_clamped_indices(start + group, capacity - 1)
            factor0, factor1 = load_simd(factors, group * SIMD_WIDTH), load_simd(factors, (group + 1) * SIMD_WIDTH)
            factor2 = load_simd(factors, (group + 2) * SIMD_WIDTH)
            factor3 = load_simd(factors, (group + 3) * SIMD_WIDTH)
            for row in range(length):
                prefetch(basis, (part * capacity + start + group + UNROLL) * length + row * UNROLL)
                vector = load_simd(vectors, (part * length + row) * SIMD_WIDTH)
                vector = multiply_add(splat_simd(basis[part, indices[0], row], vectors), factor0, vector)
                vector = multiply_add(splat_simd(basis[part, indices[1], row], vectors), factor1, vector)
                vector = multiply_add(splat_simd(basis[part, indices[2], row], vectors), factor2, vector)
                vector = multiply_add(splat_simd(basis[part, indices[3], row], vectors), factor3, vector)
                store_simd(vectors, (part * length + row) * SIMD_WIDTH, vector)


@kernel
def add_known_rows(table: Array, ids: Array, line_starts: Array, documents: Array, sums: Array, counts: Array) -> None:
    """Add table[id] to sums[documents[i]], and 1 to counts[documents[i]], for each non-negative id of each line i.

    Line i has ids[line_starts[i] : line_starts[i + 1]].
    """
    width = table.shape[1]
    for line, document in enumerate(documents):
        total = sums[document]
        for token in range(line_starts[line], line_starts[line + 1]):
            prefetch_start = ids[min(token + PREFETCH_ROWS, len(ids) - 1)] * width
            for offset in range(0, width, SIMD_WIDTH):
                prefetch(table, prefetch_start + offset)
            if ids[token] >= 0:
                row = table[ids[token]]
                for column in range(width):
                    total[column] += row[column]
                counts[document] += 1

"""The CUDA kernels, which reduce the rows of a sparse matrix, and the division of rows into segments.

Rows are split into segments of at most `SEGMENT_NNZ` entries for load balancing. One kernel launch sums each segment,
and a second sums the segments of each row. The summation order is fixed and uses no atomics, so results are
deterministic. Run this module to print the source of all kernels, as specialized for 300 dimensions.
"""

import enum
import functools
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import csr
from ngram2vec.kernels import als
from ngram2vec.runtime import Array

SEGMENT_NNZ = 256  # A multiple of als.UNROLL.
THREADS_PER_BLOCK, WARP_SIZE = 128, 32
WORD_BYTES = 4  # A thread loads this many int8 elements at once.


class Reduction(enum.IntEnum):
    """The sum that `reduce_fixed_rows` computes over the entries j of a row, in the notation of `kernels.als`."""

    PRODUCT = 0  # t_j v_j
    RESIDUAL = 1  # ((a b_j + w_j) t_j - w_j (v_j . x)) v_j
    CURVATURE = 2  # w_j (v_j . x)^2
    SAMPLED_CURVATURE = 3  # the same, estimated for a long row from a strided sample


SUM_SOURCE = """
extern "C" __global__ void sum_segments(
    long long segment_count, const long long* starts, const int* targets,
    const int* columns, const VALUE* values, const REAL* vector_block, REAL* product)
{
    long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    long long segment = thread / WIDTH, lane = thread % WIDTH;
    if (segment >= segment_count) return;
    REAL sum = 0;
    for (long long entry = starts[segment]; entry < starts[segment + 1]; ++entry)
        sum += (REAL)values[entry] * vector_block[(long long)columns[entry] * WIDTH + lane];
    product[(long long)targets[segment] * WIDTH + lane] = sum;
}
"""

# LANES adjacent threads share a segment. Each keeps WORDS words of x and of the sum in registers, so that the group
# reads a row of `fixed` with coalesced loads. The loads of UNROLL entries are in flight together.
REDUCE_SOURCE = """
extern "C" __global__ void reduce_fixed_rows(
    long long segment_count, int reduction, const long long* starts, const int* segment_rows, const long long* indptr,
    const int* columns, const float* targets, int fixed_count, const char4* fixed, const float* scales,
    const float* row_weights, const float* column_weights, const float4* vectors, float4* sums)
{
    long long segment = ((long long)blockIdx.x * blockDim.x + threadIdx.x) / LANES;
    if (segment >= segment_count) return;
    int lane = threadIdx.x % LANES;
    unsigned group_mask = 0xffffffffu >> (WARP_SIZE - LANES) << (threadIdx.x % WARP_SIZE - lane);
    long long row = segment_rows[segment], start = starts[segment];
    int size = starts[segment + 1] - start, first = 0, stride = 1;
    columns += start, targets += start;
    if (reduction == SAMPLED_CURVATURE) {
        stride = max(1, min((int)(indptr[row + 1] - indptr[row]) / MIN_SAMPLE_SIZE, MAX_STRIDE));
        first = (stride - (int)(start - indptr[row]) / UNROLL % stride) % stride * UNROLL;
    }

    float4 x[WORDS] = {}, sum[WORDS] = {};
    float curvature = 0, row_weight = reduction == RESIDUAL ? row_weights[row] : 0;
    if (reduction != PRODUCT) {
        #pragma unroll
        for (int word = 0; word < WORDS; ++word) x[word] = vectors[(row * WORDS + word) * LANES + lane];
    }
    for (; first < size && columns[first] < fixed_count; first += UNROLL * stride) {
        char4 v[UNROLL][WORDS];
        float scale[UNROLL], target[UNROLL], background[UNROLL];
        #pragma unroll
        for (int k = 0; k < UNROLL; ++k) {
            int entry = min(first + k, size - 1);
            long long column = min(columns[entry], fixed_count - 1);
            scale[k] = first + k < size && columns[entry] < fixed_count ? scales[column] : 0;
            target[k] = targets[entry];
            background[k] = reduction == RESIDUAL ? row_weight * column_weights[column] : 0;
            #pragma unroll
            for (int word = 0; word < WORDS; ++word) v[k][word] = fixed[(column * WORDS + word) * LANES + lane];
        }
        #pragma unroll
        for (int k = 0; k < UNROLL; ++k) {
            float4 element[WORDS];
            float dot = 0, factor = target[k];
            #pragma unroll
            for (int word = 0; word < WORDS; ++word) {
                float4 e = element[word] = make_float4(v[k][word].x, v[k][word].y, v[k][word].z, v[k][word].w);
                dot += e.x * x[word].x + e.y * x[word].y + e.z * x[word].z + e.w * x[word].w;
            }
            if (reduction != PRODUCT) {
                #pragma unroll
                for (int offset = LANES / 2; offset; offset /= 2) dot += __shfl_xor_sync(group_mask, dot, offset);
                float weight = (__float_as_int(target[k]) & WEIGHT_MASK) * (float)WEIGHT_SCALE;
                float prediction = dot * scale[k];
                curvature += weight * prediction * prediction;
                factor = (background[k] + weight) * target[k] - weight * prediction;
            }
            factor *= scale[k];
            #pragma unroll
            for (int word = 0; word < WORDS; ++word) {
                sum[word].x += factor * element[word].x, sum[word].y += factor * element[word].y;
                sum[word].z += factor * element[word].z, sum[word].w += factor * element[word].w;
            }
        }
    }

    if (reduction == CURVATURE || reduction == SAMPLED_CURVATURE) {
        if (lane == 0) ((float*)sums)[segment] = curvature * stride;
        return;
    }
    #pragma unroll
    for (int word = 0; word < WORDS; ++word) sums[(segment * WORDS + word) * LANES + lane] = sum[word];
}
"""


class RowSegments(NamedTuple):
    """Input of `sum_segments`. Segment i sums the entries `starts[i]:starts[i + 1]` into row `targets[i]`."""

    starts: Any
    targets: Any
    columns: Any
    values: Any


def split_rows(rows: Array, sizes: Array) -> tuple[Array, RowSegments]:
    """Return the entry offsets of the segments of rows with `sizes` entries, and the pass that sums them into `rows`.

    An empty row has one empty segment.
    """
    indptr, segment_counts = csr.compute_offsets(sizes), np.maximum(-(-sizes // SEGMENT_NNZ), 1)
    segment_offsets = csr.compute_offsets(segment_counts)
    segment_ids = np.arange(segment_offsets[-1], dtype=np.int32)
    starts = np.repeat(indptr[:-1] - segment_offsets[:-1] * SEGMENT_NNZ, segment_counts)
    starts += segment_ids * np.int64(SEGMENT_NNZ)
    row_pass = RowSegments(segment_offsets, rows, segment_ids, np.ones(len(segment_ids), np.float32))
    return np.append(starts, indptr[-1]), row_pass


def count_lanes(dim: int) -> int:
    """Return the number of threads that share a row of `dim` int8 elements: a power of two, up to a warp."""
    return min(1 << ((dim - 1) // WORD_BYTES).bit_length(), WARP_SIZE)


def get_padded_dim(dim: int) -> int:
    """Return the row width that `reduce_fixed_rows` requires, in which every lane has the same number of words."""
    return dim + -dim % (WORD_BYTES * count_lanes(dim))


def sum_segments(xp: Any, segments: RowSegments, source: Any, target: Any) -> None:
    """Set each row of `target` in `segments.targets` to its segment's weighted sum of the rows of `source`."""
    width = source.shape[1]
    code = _specialize_sum_source(source.dtype.itemsize, segments.values.dtype.itemsize, width)
    _launch_kernel(xp, code, "sum_segments", len(segments.targets), width, *segments, source, target)


def reduce_fixed_rows(xp: Any, width: int, segment_count: int, reduction: Reduction, *arguments: Any) -> None:
    """Launch the kernel of this name for rows of `width` elements. `arguments` are its remaining parameters."""
    code, lanes = _specialize_reduce_source(width), count_lanes(width)
    _launch_kernel(xp, code, "reduce_fixed_rows", segment_count, lanes, np.int32(reduction), *arguments)


def _launch_kernel(xp: Any, code: str, name: str, segment_count: int, lanes: int, *arguments: Any) -> None:
    grid_size, kernel = -(-segment_count * lanes // THREADS_PER_BLOCK), _compile_kernel(xp.RawKernel, code, name)
    kernel((grid_size,), (THREADS_PER_BLOCK,), (np.int64(segment_count), *arguments))


@functools.cache
def _compile_kernel(compile_raw: Any, code: str, name: str) -> Any:
    return compile_raw(code, name)


def _specialize_sum_source(real_bytes: int, value_bytes: int, width: int) -> str:
    c_types = {4: "float", 8: "double"}
    return _format_macros(REAL=c_types[real_bytes], VALUE=c_types[value_bytes], WIDTH=width) + SUM_SOURCE


def _specialize_reduce_source(width: int) -> str:
    names = ("UNROLL", "MIN_SAMPLE_SIZE", "MAX_STRIDE", "WEIGHT_MASK", "WEIGHT_SCALE")
    macros = {name: getattr(als, name) for name in names} | {member.name: member.value for member in Reduction}
    lanes = count_lanes(width)
    return (
        _format_macros(WARP_SIZE=WARP_SIZE, LANES=lanes, WORDS=width // WORD_BYTES // lanes, **macros) + REDUCE_SOURCE
    )


def _format_macros(**macros: object) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


if __name__ == "__main__":
    print(_specialize_sum_source(4, 4, get_padded_dim(300)), _specialize_reduce_source(get_padded_dim(300)))

"""Machine operations that Numba does not provide. They run only in kernels; `lowering` emits their portable LLVM IR.

An index is a non-negative element offset into the flattened array, whatever the array's shape.
"""

from typing import Any, NoReturn

from ngram2vec.runtime import Array

SIMD_WIDTH = 16  # The number of float32 values in a cache line.

SimdVector = Any  # SIMD_WIDTH values in vector registers, with elementwise +, -, * and /.


def _raise_not_compiled() -> NoReturn:
    raise TypeError("a primitive can only be called from a compiled kernel")


def load_int64(data: Array, index: int) -> int:
    """Return the 8 bytes at `index` as a little-endian integer."""
    _raise_not_compiled()


def copy_16_bytes(target: Array, target_index: int, source: Array, source_index: int) -> None:
    _raise_not_compiled()


def match_range(data: Array, index: int, low: int, high: int) -> int:
    """Return a 64-bit mask in which bit i is set if low <= data[index + i] <= high."""
    _raise_not_compiled()


def find_lowest_bit(bits: int) -> int:
    """Return the index of the lowest set bit, or 64 if `bits` is 0."""
    _raise_not_compiled()


def get_bit_length(bits: int) -> int:
    """Return the index of the highest set bit plus 1, or 0 if `bits` is 0."""
    _raise_not_compiled()


def count_bits(bits: int) -> int:
    _raise_not_compiled()


def shift_right(bits: int, count: int) -> int:
    """Return the logical right shift of `bits`. Unlike `>>`, it does not extend the sign."""
    _raise_not_compiled()


def mix_bits(left: int, right: int) -> int:
    """Return the XOR of the high and low halves of the unsigned 128-bit product of `left` and `right`."""
    _raise_not_compiled()


def prefetch(array: Array, index: int) -> None:
    """Prefetch the cache line of array[index]. An out-of-bounds `index` is safe."""
    _raise_not_compiled()


def multiply_add(left: Any, right: Any, addend: Any) -> Any:
    """Return left * right + addend. Scalars are always fused; SIMD vectors are fused only where that is faster."""
    _raise_not_compiled()


def load_simd(array: Array, index: int) -> SimdVector:
    _raise_not_compiled()


def load_int8_simd(array: Array, index: int) -> SimdVector:
    """Load SIMD_WIDTH int8 values from `index`, and convert them to float32."""
    _raise_not_compiled()


def add_byte_products(total: SimdVector, array: Array, index: int, pairs: SimdVector) -> SimdVector:
    """Return the int32 vector total[i] + a[2i] * b[2i] + a[2i + 1] * b[2i + 1].

    a is the 2 * SIMD_WIDTH int8 values of `array` from `index`, and b is the int32 vector `pairs` viewed as int16.
    """
    _raise_not_compiled()


def store_simd(array: Array, index: int, vector: SimdVector) -> None:
    _raise_not_compiled()


def splat_simd(value: float, like: Array) -> SimdVector:
    """Broadcast `value` to a SIMD vector with the dtype of `like`."""
    _raise_not_compiled()


def sum_simd(vector: SimdVector) -> float:
    _raise_not_compiled()


def sqrt_simd(vector: SimdVector) -> SimdVector:
    _raise_not_compiled()


def compare_greater(vector: SimdVector, bound: SimdVector) -> int:
    """Return a mask in which bit i is set if vector[i] > bound[i]."""
    _raise_not_compiled()


def extract_element(vector: SimdVector, index: int) -> float:
    _raise_not_compiled()

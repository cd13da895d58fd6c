"""BLAS thread limits and cache-aligned arrays for dense linear algebra."""

import functools
import math
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
lazy from threadpoolctl import ThreadpoolController

from ngram2vec.runtime import Array, slabs

CACHE_LINE_BYTES = 64


def limit_blas_threads(thread_count: int) -> AbstractContextManager[Any]:
    """Limit BLAS to `thread_count` threads in a `with` block. Pass 1 around pool tasks to avoid oversubscription."""
    limit: AbstractContextManager[Any] = _get_controller().limit(limits=thread_count, user_api="blas")
    return limit


@functools.cache
def _get_controller() -> Any:
    return ThreadpoolController()


def allocate_aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return a zero array aligned to a cache line, so that loading a SIMD vector does not straddle two lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    slabs.release_pooled_slabs(size)
    buffer = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[offset : offset + size].view(dtype).reshape(shape)

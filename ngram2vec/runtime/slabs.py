"""Allocation of large anonymous memory mappings (slabs).

Slabs cause few page faults and, unlike heap memory, return to the OS as soon as their arrays are freed. The first
access to a new mapping is still slow, so freed slabs are pooled for reuse while a job runs.
"""

import contextlib
import mmap
import weakref
from collections import deque
from collections.abc import Iterator

import numpy as np

from ngram2vec.runtime import Array

SLAB_BYTES = 1 << 25
MAX_POOLED_SLABS, BUDGET_PER_POOLED_BYTE = 16, 16

_pools: list[deque[mmap.mmap]] = []  # One pool per running job. All jobs use the first pool.


@contextlib.contextmanager
def reuse_slabs(budget: int) -> Iterator[None]:
    """Pool freed slabs during the `with` block, up to `budget / BUDGET_PER_POOLED_BYTE` bytes."""
    _pools.append(deque(maxlen=min(budget // BUDGET_PER_POOLED_BYTE // SLAB_BYTES, MAX_POOLED_SLABS)))
    try:
        yield
    finally:
        _pools.pop()


def allocate_slab(size: int) -> Array:
    """Return an uninitialized uint8 array of `size` bytes."""
    mapping = _pop_pooled_slab() if size == SLAB_BYTES else None
    if mapping is None:
        mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError, AttributeError):  # Huge pages are only an optimization.
            mapping.madvise(mmap.MADV_HUGEPAGE)
    slab = np.frombuffer(mapping, np.uint8)
    if size == SLAB_BYTES:
        weakref.finalize(slab, _return_to_pool, mapping)
    return slab


def release_pooled_slabs(size: int) -> None:
    """Free up to `size` bytes of pooled slabs. Call this before allocating `size` bytes by other means."""
    for _ in range(size // SLAB_BYTES):
        _pop_pooled_slab()


def _pop_pooled_slab() -> mmap.mmap | None:
    try:
        return _pools[0].pop()
    except IndexError:
        return None


def _return_to_pool(mapping: mmap.mmap) -> None:
    for pool in _pools[:1]:
        pool.append(mapping)

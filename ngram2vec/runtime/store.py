"""Storage of intermediate arrays: in memory up to a capacity, then in a spill file."""

import math
import os
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, cast

import numpy as np
from numpy.typing import DTypeLike

from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.slabs import SLAB_BYTES, allocate_slab

MIN_SLAB_COUNT = 8  # Minimum slabs per store capacity, so that memory is released incrementally.
FIRST_SLAB_PUTS, MAX_DOUBLINGS = 4, 30
MAX_SMALL_SLAB_BYTES = 1 << 21
ALIGNMENT_BYTES = 64


class FileDescriptor:
    """A duplicate of a file's descriptor, closed when this object is garbage-collected."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        self.fileno = os.dup(file.fileno())
        weakref.finalize(self, os.close, self.fileno)


@dataclass(frozen=True, slots=True)
class FileArray:
    """A C-contiguous array in a file. It is read on demand and never mapped, because mapped pages count toward RSS."""

    file: FileDescriptor | str  # A path if other processes must read the array.
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> FileArray:
        start, stop, _ = rows.indices(len(self))
        row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        return FileArray(self.file, self.offset + start * row_bytes, self.dtype, (stop - start, *self.shape[1:]))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the array's data if `file` is a descriptor, which would be invalid in another process."""
        if isinstance(self.file, str):
            return FileArray, (self.file, self.offset, self.dtype, self.shape)
        return np.asarray, (load_array(self),)

    def read_into(self, target: Array) -> None:
        if isinstance(self.file, str):
            with open(self.file, "rb", buffering=0) as file:
                return replace(self, file=FileDescriptor(file, self.file)).read_into(target)
        remainder, offset = _view_bytes(target), self.offset
        while len(remainder):
            size = os.preadv(self.file.fileno, [remainder], offset)
            if not size:
                raise DataError(
                    f"{self.file.name}: unexpected end of file; it is truncated or was modified during reading"
                )
            remainder, offset = remainder[size:], offset + size


type StoredArray = Array | FileArray


def load_array(array: StoredArray) -> Array:
    return concatenate_arrays([array]) if isinstance(array, FileArray) else array


def concatenate_arrays(parts: Sequence[StoredArray], dtype: DTypeLike | None = None, padding: int = 0) -> Array:
    """Concatenate `parts` along axis 0 into a new array, followed by `padding` uninitialized rows."""
    dtype = dtype or np.result_type(*{part.dtype for part in parts})
    result = np.empty((sum(map(len, parts)) + padding, *parts[0].shape[1:]), dtype)
    if not any(isinstance(part, FileArray) for part in parts):
        np.concatenate(cast(list[Array], parts), out=result[: len(result) - padding], casting="unsafe")
        return result
    start = 0
    for part in parts:
        target = result[start : start + len(part)]
        if not isinstance(part, FileArray):
            target[...] = part
        elif part.dtype == result.dtype:
            part.read_into(target)
        else:  # The item size or byte order differs.
            part.read_into(unconverted := np.empty(part.shape, part.dtype))
            target[...] = unconverted
        start += len(part)
    return result


class Store:
    """Keeps up to `capacity` bytes of arrays in memory, and spills the remainder to an unlinked file in `directory`."""

    def __init__(self, capacity: int, directory: str) -> None:
        self._available_bytes = capacity
        self._max_slab_bytes = min(capacity // MIN_SLAB_COUNT, SLAB_BYTES)
        self._slab = np.empty(0, np.uint8)  # The unused remainder of the newest slab.
        self._slab_count = 0
        self._directory = directory
        self._file: FileDescriptor | None = None
        self._file_size = 0
        self._lock = threading.RLock()  # Reentrant, because garbage collection can call `release_bytes` at any time.

    def put(self, *arrays: Array) -> tuple[StoredArray, ...]:
        """Store and return C-contiguous copies of `arrays`."""
        sizes = [_align_size(array.nbytes) for array in arrays]
        buffer = self._allocate_buffer(sum(sizes))
        if buffer is None:
            return self._spill_arrays(arrays, sum(sizes))
        copies = []
        for array, size in zip(arrays, sizes, strict=True):
            copies.append(buffer[: array.nbytes].view(array.dtype).reshape(array.shape))
            copies[-1][...], buffer = array, buffer[size:]
        return tuple(copies)

    def cache_array(self, array: StoredArray) -> StoredArray:
        """Return `array` loaded into this store's memory if it is on disk and fits; otherwise return it unchanged."""
        size = _align_size(array.dtype.itemsize * math.prod(array.shape))
        if not isinstance(array, FileArray) or (buffer := self._allocate_buffer(size)) is None:
            return array
        array.read_into(copy := np.ndarray(array.shape, array.dtype, buffer))
        return copy

    def _allocate_buffer(self, size: int) -> Array | None:
        with self._lock:
            if size > len(self._slab):
                # Slab sizes grow geometrically from the request size. Large slabs have SLAB_BYTES, to allow pooling.
                slab_bytes = min(FIRST_SLAB_PUTS * size * 2**self._slab_count, self._max_slab_bytes)
                is_standard = size <= self._max_slab_bytes == SLAB_BYTES and slab_bytes > MAX_SMALL_SLAB_BYTES
                slab_bytes = SLAB_BYTES if is_standard else max(slab_bytes // size, 1) * size
                if slab_bytes > self._available_bytes:
                    return None
                self._slab = allocate_slab(slab_bytes)
                self._available_bytes -= slab_bytes
                self._slab_count = min(self._slab_count + 1, MAX_DOUBLINGS)
                weakref.finalize(self._slab, _release_slab, weakref.ref(self), slab_bytes)
            buffer, self._slab = self._slab[:size], self._slab[size:]
            return buffer

    def release_bytes(self, size: int) -> None:
        with self._lock:
            self._available_bytes += size

    def _spill_arrays(self, arrays: Sequence[Array], size: int) -> tuple[FileArray, ...]:
        with self._lock:
            if self._file is None:
                with tempfile.TemporaryFile(dir=self._directory) as file:
                    self._file = FileDescriptor(file, self._directory)
            offset = self._file_size
            self._file_size += size
            descriptor = self._file
        return _write_arrays(descriptor, offset, arrays)


class SharedStore(Store):
    """A store on a shared file system. Each `put` writes and closes a new file, so a task can safely be retried."""

    def __init__(self, directory: str) -> None:
        super().__init__(0, directory)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedStore, (self._directory,)

    def _spill_arrays(self, arrays: Sequence[Array], size: int) -> tuple[FileArray, ...]:
        path = os.path.join(self._directory, os.urandom(12).hex())
        with open(path, "xb") as file:
            return tuple(replace(array, file=path) for array in _write_arrays(FileDescriptor(file, path), 0, arrays))


def _write_arrays(file: FileDescriptor, offset: int, arrays: Sequence[Array]) -> tuple[FileArray, ...]:
    file_arrays = []
    for array in arrays:
        file_arrays.append(FileArray(file, offset, array.dtype, array.shape))
        remainder = _view_bytes(np.ascontiguousarray(array))
        while len(remainder):
            try:
                size = os.pwrite(file.fileno, remainder, offset)
            except OSError as error:
                raise OSError(
                    error.errno, f"{error.strerror}; specify a larger disk with --tmp_dir", file.name
                ) from None
            remainder, offset = remainder[size:], offset + size
    return tuple(file_arrays)


def _align_size(size: int) -> int:
    return -(-size // ALIGNMENT_BYTES) * ALIGNMENT_BYTES


def _release_slab(store_ref: weakref.ref[Store], size: int) -> None:
    """Return `size` bytes to the store. The weak reference avoids a cycle between the store and its newest slab."""
    if store := store_ref():
        store.release_bytes(size)


def _view_bytes(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data

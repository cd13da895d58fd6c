"""Streaming reader and writer of `.npz` archives."""

import contextlib
import functools
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np

from ngram2vec.formats import npy
from ngram2vec.runtime import Array, PathLike, inputs
from ngram2vec.runtime.errors import DataError, Error
from ngram2vec.runtime.store import FileArray, FileDescriptor, StoredArray, load_array

MAX_COMPRESSION_RATIO = 1100  # Deflate cannot exceed this ratio, so a member that declares more is corrupt.
LOCAL_HEADER, BYTE_DTYPE = struct.Struct("<26xHH"), np.dtype(np.uint8)
ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
)


def write_arrays(file: IO[bytes], arrays: dict[str, Iterable[Any]]) -> None:
    """Write `arrays`, each from `npy.encode_blocks`, without compression, which would dominate the run time."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, blocks in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                for block in blocks:
                    member.write(block)


def encode_array(value: Any) -> Iterator[Any]:
    array = np.asarray(value)
    return npy.encode_blocks(array.shape, array.dtype, [array])


class Checksum(NamedTuple):
    crc: int
    nbytes: int

    @classmethod
    def from_array(cls, array: Array) -> Checksum:
        return cls(zlib.crc32(array.data), array.nbytes)


class NpzMember:
    """A sequential reader of one array in an archive. `read` verifies the CRC-32 when it reaches the end."""

    def __init__(self, archive: zipfile.ZipFile, name: str, dtype_kinds: str) -> None:
        self._entry = entry = archive.getinfo(f"{name}.npy")
        self._file = archive.open(entry)
        self.shape, _, self.dtype = npy.read_header(self._file, entry.file_size, f"{archive.filename} ({name})")
        if self.dtype.kind not in dtype_kinds or entry.file_size > entry.compress_size * MAX_COMPRESSION_RATIO:
            raise ValueError(f"{name} has the wrong type or size")
        self._archive = archive
        self._deferred_count = 0

    def read(self, count: int = -1) -> Array:
        return np.frombuffer(self._file.read(count * self.dtype.itemsize if count >= 0 else -1), self.dtype)

    def read_deferred(self, count: int) -> StoredArray:
        """Return the next `count` elements, as a file-backed array that any thread can load if they are uncompressed.

        Loading such an array bypasses the CRC check of zipfile, so call `verify_crc` afterwards.
        """
        if self._entry.compress_type != zipfile.ZIP_STORED:
            return self.read(count)
        self._deferred_count += count
        return self._file_array[self._deferred_count - count : self._deferred_count]

    def verify_crc(self, checksums: Iterable[Checksum]) -> None:
        """Check the member's CRC-32, given the `checksums` of all results of `read_deferred` in order."""
        if self._deferred_count:
            header_size = self._file.tell()
            header = replace(
                self._file_array, offset=self._file_array.offset - header_size, dtype=BYTE_DTYPE, shape=(header_size,)
            )
            crc = zlib.crc32(load_array(header).data)
            for checksum in checksums:
                crc = zlib.crc32_combine(crc, checksum.crc, checksum.nbytes)
            if crc != self._entry.CRC:
                raise ValueError(f"{self._entry.filename} does not match its checksum")

    @functools.cached_property
    def _file_array(self) -> FileArray:
        assert self._archive.fp
        file, start = FileDescriptor(self._archive.fp, str(self._archive.filename)), self._entry.header_offset
        name_size, extra_size = LOCAL_HEADER.unpack(os.pread(file.fileno, LOCAL_HEADER.size, start))
        offset = start + LOCAL_HEADER.size + name_size + extra_size + self._file.tell()
        return FileArray(file, offset, self.dtype, self.shape)


@contextlib.contextmanager
def open_archive(path: PathLike) -> Iterator[zipfile.ZipFile]:
    """Open the archive at `path`, converting ARCHIVE_ERRORS raised in the `with` block to DataError."""
    with inputs.open_input(path) as file:
        if not file.seekable():
            raise DataError(f"{inputs.get_display_name(path)}: an npz must be a regular file, not a pipe or an archive")
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except Error:
            raise
        except ARCHIVE_ERRORS as error:
            raise _build_archive_error(path, error) from None
        except OSError as error:  # Without a filename, the cause is an invalid offset or codec in the archive.
            raise (error if error.filename else _build_archive_error(path, error)) from None


def _build_archive_error(path: PathLike, error: Exception) -> DataError:
    return DataError(f"{path}: not a valid npz file ({error}); regenerate it")

"""Streaming reader and writer of `.npy` files. A header is accepted only if it matches the file size."""

import io
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import check_committed
from ngram2vec.runtime.store import FileArray, FileDescriptor, StoredArray, load_array


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    is_fortran_order: bool
    dtype: np.dtype[Any]


def read_header(file: IO[bytes], size: int, name: PathLike) -> NpyHeader:
    try:
        is_version_1 = npy_format.read_magic(file) == (1, 0)
        read_fields = npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
        header = NpyHeader(*read_fields(file))
    except Exception as error:  # NumPy evaluates the header as a Python literal, which can raise many exception types.
        raise DataError(f"{name}: not a NumPy array file ({error})") from None
    data_bytes = math.prod(header.shape) * header.dtype.itemsize
    if header.dtype.hasobject or min(header.shape, default=0) < 0 or file.tell() + data_bytes != size:
        raise DataError(f"{name}: the data does not match the header's shape {header.shape}; the file is damaged")
    return header


def encode_blocks(shape: tuple[int, ...], dtype: Any, blocks: Iterable[Array]) -> Iterator[Any]:
    """Yield the header of an `.npy` file, and then the bytes of each of `blocks` in C order."""
    header = io.BytesIO()
    npy_format.write_array_header_1_0(header, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape})
    yield header.getvalue()
    for block in blocks:
        yield np.ascontiguousarray(block, dtype).reshape(-1).view(np.uint8).data


def open_array(path: PathLike, ndim: int) -> StoredArray:
    """Return a file-backed real array with `ndim` dimensions. A Fortran-order array is loaded into memory."""
    check_committed(path)
    with open(path, "rb") as file:
        shape, is_fortran, dtype = read_header(file, os.fstat(file.fileno()).st_size, path)
        if len(shape) != ndim or dtype.kind not in "fiu" or 0 in shape:
            raise DataError(f"{path}: expected a {ndim}-D numeric array, found shape {shape} and dtype {dtype}")
        stored = FileArray(FileDescriptor(file, str(path)), file.tell(), dtype, shape[::-1] if is_fortran else shape)
    return load_array(stored).T if is_fortran else stored


def split_rows(matrix: StoredArray) -> list[StoredArray]:
    if isinstance(matrix, FileArray):
        return [replace(matrix[row : row + 1], shape=matrix.shape[1:]) for row in range(len(matrix))]
    return list(matrix)

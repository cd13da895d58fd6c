"""Sizes of the pages of a Parquet column chunk, which pyarrow decodes whole but does not report.

A page starts with a `PageHeader` struct in Thrift's compact protocol.
"""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import pyarrow
from pyarrow import parquet
lazy from pyarrow import compute

from ngram2vec.runtime.resources import MB

UNCOMPRESSED_SIZE, COMPRESSED_SIZE, DICTIONARY_HEADER, VALUE_COUNT = 2, 3, 7, 1  # Thrift field ids
INTEGER_TYPES, BINARY_TYPE, STRUCT_TYPE = (4, 5, 6), 8, 12  # the only other type in a page header is bool
MAX_UNSCANNED_BYTES = 16 * MB  # in a smaller chunk, only the first header is read


class PageSizes(NamedTuple):
    dictionary_bytes: int
    dictionary_size: int  # the number of distinct values
    peak_bytes: int  # the memory needed to decode the chunk


def measure_pages(file: IO[bytes], chunk: Any) -> PageSizes:
    dictionary_bytes = dictionary_size = max_compressed = max_uncompressed = 0
    for header in _iter_headers(file, chunk):
        if DICTIONARY_HEADER in header:
            dictionary_bytes, dictionary_size = header[UNCOMPRESSED_SIZE], header[DICTIONARY_HEADER].get(VALUE_COUNT, 0)
        max_compressed = max(max_compressed, header[COMPRESSED_SIZE])
        max_uncompressed = max(max_uncompressed, header[UNCOMPRESSED_SIZE])
        if chunk.total_uncompressed_size <= MAX_UNSCANNED_BYTES:
            break
    # The decoder keeps a copy of the dictionary.
    return PageSizes(dictionary_bytes, dictionary_size, max_compressed + max_uncompressed + dictionary_bytes)


def measure_longest_value(file: IO[bytes], metadata: Any, group: int, column: int) -> int:
    """Return the size of the longest value in the dictionary of a top-level column, or 0 for a nested one."""
    reader = parquet.ParquetFile(file, metadata=metadata, read_dictionary=[column], buffer_size=MB, pre_buffer=False)
    values = next(reader.reader.iter_batches(1, [group], [column], use_threads=False)).column(0)
    if not pyarrow.types.is_dictionary(values.type):
        return 0
    return compute.max(compute.binary_length(values.dictionary)).as_py() or 0


def _iter_headers(file: IO[bytes], chunk: Any) -> Iterator[dict[int, Any]]:
    position = (chunk.has_dictionary_page and chunk.dictionary_page_offset) or chunk.data_page_offset
    end = position + chunk.total_compressed_size
    while position < end:
        file.seek(position)
        try:
            header = _read_struct(file)
        except IndexError, RecursionError:
            header = {}
        if not all(isinstance(header.get(key), int) for key in (COMPRESSED_SIZE, UNCOMPRESSED_SIZE)):
            raise pyarrow.ArrowInvalid(f"invalid page header at byte {position:,}")
        position = file.tell() + header[COMPRESSED_SIZE]
        yield header


def _read_struct(file: IO[bytes]) -> dict[int, Any]:
    """Return the integer and struct members of a struct, by field id."""
    members: dict[int, Any] = {}
    field_id = 0
    while tag := file.read(1)[0]:
        field_id, field_type = field_id + (tag >> 4) if tag >> 4 else _read_varint(file) >> 1, tag & 15
        if field_type in INTEGER_TYPES:
            members[field_id] = _read_varint(file) >> 1  # zigzag encoding; sizes are not negative
        elif field_type == STRUCT_TYPE:
            members[field_id] = _read_struct(file)
        elif field_type == BINARY_TYPE:
            file.seek(_read_varint(file), 1)
    return members


def _read_varint(file: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 35, 7):
        byte = file.read(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value

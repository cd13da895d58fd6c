"""Reader of `totals.vocab`: a vocabulary file of all words, in hash order. It is empty if the totals are unknown."""

import os
from collections.abc import Iterator

import numpy as np

from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import record
from ngram2vec.formats.lines import Lines
from ngram2vec.formats.scanner import scan_file
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import FileArray, FileDescriptor, StoredArray

FILE_NAME = "totals.vocab"
BLOCK_BYTES = 1 << 20


def open_blocks(prefix: str) -> list[StoredArray]:
    """Return the file as file-backed blocks, or [] if it is missing or its directory's record does not list it."""
    if not record.is_recorded_file(path := prefix + FILE_NAME):
        return []
    with open(path, "rb") as file:
        data = FileArray(FileDescriptor(file, path), 0, np.dtype(np.uint8), (os.fstat(file.fileno()).st_size,))
    return [data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES)]


def iter_totals(prefix: str, resources: Resources) -> Iterator[Vocab]:
    def parse_chunk(lines: Lines) -> Vocab:
        lines.check_field_counts(2, 2, "`token count`")
        return Vocab(lines.get_field(0), lines.parse_counts(lines.get_field(1)).astype(np.int64))

    return scan_file(prefix + FILE_NAME, parse_chunk, resources)

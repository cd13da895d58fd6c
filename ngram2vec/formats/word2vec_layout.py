"""Logic shared by the word2vec text and binary formats: layout detection, the header and label collection."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.vector_blocks import VectorBlock, compute_block_elements, create_vector_store
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

HEAD_BYTES = 1 << 20
SAMPLE_BYTES = 1 << 12  # Binary data of this length reliably contains non-text bytes.
HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*(?=[\r\n])")
ROW = re.compile(rb"(?:^|[\r\n])(?:\xef\xbb\xbf)?[ \t]*[^ \t\r\n]+((?:[ \t]+[^ \t\r\n]+)+)")


class Word2vecLayout(NamedTuple):
    row_count: int | None  # None if the file has no header.
    dim: int
    is_binary: bool
    is_sparse: bool


def detect_layout(head: bytes) -> tuple[Word2vecLayout, bytes]:
    """Return the layout, and `head` without the header's text. Its line endings are kept to preserve line numbers."""
    if header := HEADER.match(head):
        head = re.sub(rb"[^\r\n]", b"", header[0]) + head[header.end() :]
    row = ROW.search(head)
    fields = row[1].split() if row else []
    is_sparse = bool(fields and re.fullmatch(rb"\d+:[-+.\w]+", fields[0]))
    if not header:
        return Word2vecLayout(None, 0 if is_sparse else len(fields), False, is_sparse), head
    row_count, dim, sample = int(header[1]), int(header[2]), head[:SAMPLE_BYTES]
    has_numbers = len(fields) == dim and all(re.fullmatch(rb"[-+.\w]+", field) for field in fields)
    is_binary = b"\0" in sample or not (is_sparse or has_numbers or _is_plain_text(sample))
    return Word2vecLayout(row_count, dim, is_binary, is_sparse and not is_binary), head


def _is_plain_text(head: bytes) -> bool:
    return not re.search("[\0-\b\x0e-\x1f\ufffd]", head.decode(errors="replace").removesuffix("\ufffd"))


def format_header(vectors: Vectors) -> bytes:
    return f"{len(vectors)} {vectors.vector_size}\n".encode()


class LabelCollector:
    """Accumulates the labels of a vector file. For a duplicate label the first vector is kept, as in gensim."""

    def __init__(self, name: str, resources: Resources) -> None:
        self._name, self._resources = name, resources
        self.table = strings.StringTable()
        self.row_count = 0

    def add(self, spans: Spans) -> Array:
        """Add the labels in `spans`, and return a boolean mask of their first occurrences."""
        previous_count, ids = len(self.table), self.table.add(spans)
        self.row_count += len(ids)
        self._resources.check_memory(self.table.peak_bytes, f"the first {self.row_count:,} labels of {self._name}")
        return ids > np.maximum.accumulate(np.append(previous_count - 1, ids))[:-1]

    def build_vocab(self, layout: Word2vecLayout, end_location: str) -> Vocab:
        # GloVe appends an <unk> row that its header does not count.
        last_label = strings.select_spans(self.table.labels, slice(-1, None))
        ends_with_unknown = self.row_count > 0 and strings.decode_spans(last_label) == ["<unk>"]
        if layout.row_count not in (None, self.row_count, self.row_count - 1 if ends_with_unknown else None):
            raise DataError(
                f"{end_location}: the file ends after {self.row_count:,} rows, but its header says {layout.row_count:,}"
            )
        if not self.row_count:
            raise DataError(f"{self._name}: the file contains no vectors")
        if self.row_count > len(self.table):
            log.warning(
                f"{self._name}: {self.row_count - len(self.table):,} rows have a duplicate label and are ignored"
            )
        vocab = Vocab(self.table.labels, None, self._name)
        vocab.table = self.table
        return vocab


def collect_dense_vectors(
    batches: Iterable[tuple[Spans, Array]],
    labels: LabelCollector,
    layout: Word2vecLayout,
    get_end_location: Callable[[], str],
    resources: Resources,
) -> Vectors:
    """Build vectors from (labels, rows) `batches`. `get_end_location` returns the end of the file for errors."""
    store = create_vector_store(resources)
    blocks: list[VectorBlock] = []
    unique_rows = (rows[labels.add(spans)] for spans, rows in batches)
    for batch in batch_by_size(filter(len, unique_rows), lambda rows: rows.size, compute_block_elements(resources)):
        blocks.append(VectorBlock.from_array(blocks[-1].stop if blocks else 0, np.concatenate(batch), store))
    return Vectors(labels.build_vocab(layout, get_end_location()), blocks, resources)

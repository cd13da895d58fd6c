"""Reader and writer of word2vec text, with or without a header, and of its sparse `index:value` variant."""

import functools
import io
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from ngram2vec.core import csr, merge, strings
from ngram2vec.core.csr import CooEntries, StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vector_blocks import RowMatrix
from ngram2vec.core.vectors import Vectors, build_sparse_vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import line_writer, scanner
from ngram2vec.formats.lines import VECTORS, Lines
from ngram2vec.formats.word2vec_layout import LabelCollector, Word2vecLayout, collect_dense_vectors, format_header
from ngram2vec.kernels import formatting
from ngram2vec.kernels.numbers import MAX_NUMBER_BYTES
from ngram2vec.kernels.text import PADDING_BYTES, Spans
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array

MAX_INDEX = 2**31 - 2
INDEX_BYTES = len(f"{MAX_INDEX}:")
BYTES_PER_VALUE = 48  # Working memory for one value and its text.
VALUES_PER_TASK = 1 << 17  # A task of this size fits in the CPU cache.
MAX_UNUSED_COLUMNS = 1 << 16  # Empty columns are dropped if column_count > 4 * nnz + MAX_UNUSED_COLUMNS.


class Word2vecTextParser:
    def __init__(self, file: io.BufferedReader, layout: Word2vecLayout, name: str, resources: Resources) -> None:
        self._source, self._layout, self._resources = Source(name, lambda: file), layout, resources
        self._labels = LabelCollector(name, resources)
        self._line_count = 0

    def read(self) -> Vectors:
        if not self._layout.is_sparse:
            return collect_dense_vectors(
                self._scan_chunks(self._parse_dense), self._labels, self._layout, self._get_location, self._resources
            )
        runs = merge.build_runs(self._iter_sparse_entries(), self._resources)
        words = self._labels.build_vocab(self._layout, self._get_location())
        return build_sparse_vectors(
            _build_indexed_matrix(words, runs, self._layout.dim, self._resources), self._resources
        )

    def _scan_chunks[Result](self, parse: Callable[[Lines], Result]) -> Iterator[tuple[Spans, Result]]:
        chunks = scanner.scan_sources([self._source], VECTORS, lambda lines: (lines, parse(lines)), self._resources)
        for lines, result in chunks:
            self._line_count += lines.newline_count
            yield lines.get_field(0), result

    def _get_location(self) -> str:
        return f"{self._source.name}:{self._line_count}"

    def _parse_dense(self, lines: Lines) -> Array:
        dim = self._layout.dim
        lines.check_field_counts(dim + 1, dim + 1, f"a label and {dim} numbers")
        lines.check_last_number(values := _get_value_spans(lines))
        return lines.parse_numbers(values, np.float32).reshape(-1, dim)

    def _parse_sparse(self, lines: Lines) -> tuple[Array, Array, Array]:
        fields = _get_value_spans(lines)
        formatting.find_colons(fields, colons := np.empty_like(fields.starts))
        lines.check_spans(fields, colons < fields.ends, "expected `index:value`, found {}")
        # Some files use 1-based indices, so `dim` itself is a valid index.
        max_index = min(self._layout.dim or MAX_INDEX, MAX_INDEX)
        indices = lines.parse_ids(fields._replace(ends=colons), max_index + 1, "the header's contexts")
        lines.check_last_number(value_spans := fields._replace(starts=colons + 1))
        values = lines.parse_numbers(value_spans, np.float32)
        return np.repeat(np.arange(len(lines)), lines.field_counts - 1), indices, values

    def _iter_sparse_entries(self) -> Iterator[CooEntries]:
        for spans, (line_ids, indices, values) in self._scan_chunks(self._parse_sparse):
            first_row, is_kept = len(self._labels.table), self._labels.add(spans)
            rows, mask = (first_row + np.cumsum(is_kept) - 1).astype(np.int32), is_kept[line_ids] & (values != 0)
            yield CooEntries(rows[line_ids[mask]], indices[mask], values[mask])


def _get_value_spans(lines: Lines) -> Spans:
    is_value = np.ones(len(lines.tokens.starts), bool)
    is_value[lines.line_starts[:-1]] = False
    return strings.select_spans(lines.tokens, is_value)


def _build_indexed_matrix(
    words: Vocab, runs: list[StoredCsrBlock], column_count: int, resources: Resources
) -> LabelledMatrix:
    """Merge `runs` into a matrix with column indices as context labels, dropping empty columns if they dominate."""
    column_count = max([column_count, 1, *(int(load_array(run.columns).max()) + 1 for run in runs)])
    if column_count > 4 * sum(run.nnz for run in runs) + MAX_UNUSED_COLUMNS:
        indices = functools.reduce(np.union1d, (load_array(run.columns) for run in runs), np.empty(0, np.int32))
        runs = csr.transform_blocks(
            runs, lambda run: run._replace(columns=np.searchsorted(indices, run.columns).astype(np.int32)), resources
        )
    else:
        indices = np.arange(column_count, dtype=np.int32)
    contexts = Vocab(strings.pack_spans(line_writer.format_numbers(indices)))
    return LabelledMatrix(words, contexts, merge.merge_runs(runs, (len(words), len(contexts)), resources), "weights")


def write_text(outputs: Outputs, path: PathLike, vectors: Vectors, header: bool = True) -> None:
    lines = format_lines(vectors, vectors.vocab.spans, outputs.resources)
    outputs.write(path, itertools.chain([format_header(vectors)] if header else [], lines))


def format_lines(vectors: Vectors, labels: Spans, resources: Resources) -> Iterator[Array]:
    """Yield the text of `vectors` in blocks of lines. Sparse vectors are written as `index:value` fields."""

    def format_task(task: tuple[int, RowMatrix]) -> Array:
        start, rows = task
        row_labels = strings.select_spans(labels, slice(start, start + rows.shape[0]))
        if vectors.is_sparse:
            indptr, indices, values = rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data
        else:
            indptr, indices, values = np.arange(len(rows) + 1) * rows.shape[1], np.empty(0, np.int32), rows.ravel()
        size = (
            int((row_labels.ends - row_labels.starts + 1).sum())
            + len(values) * (MAX_NUMBER_BYTES + 1)
            + INDEX_BYTES * len(indices)
        )
        text = np.empty(size + PADDING_BYTES, np.uint8)
        return text[: formatting.format_rows(row_labels, indptr, vectors.is_sparse, indices, values, text)]

    def iter_tasks() -> Iterator[tuple[int, RowMatrix]]:
        for block in vectors.blocks:
            rows = block.load()
            task_count = rows.size // resources.get_task_size(BYTES_PER_VALUE, VALUES_PER_TASK) + 1
            task_rows = math.ceil(rows.shape[0] / task_count)
            yield from (
                (block.start + offset, rows[offset : offset + task_rows])
                for offset in range(0, rows.shape[0], task_rows)
            )

    return resources.threads.map(format_task, iter_tasks())

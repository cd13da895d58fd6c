"""Reader and writer of `word context [weight]` lines, and of the `count word context` lines of other tools."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr, strings
from ngram2vec.core.csr import CooEntries, StoredCsrBlock
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.formats import line_writer
from ngram2vec.formats.lines import TRUNCATED_LINE_MESSAGE, Lines
from ngram2vec.formats.scanner import scan_file
from ngram2vec.kernels.formatting import OutputColumn
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array, PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources

MAX_HANDWRITTEN_PAIRS = 100
BYTES_PER_ENTRY = 100  # Memory for the ids and for the value in binary and text form, excluding the labels.
BATCH_LINES = 1 << 16


class PairChunk(NamedTuple):
    """The pairs of one chunk. `weights` is None if no line has a weight, and otherwise defaults to 1 per line."""

    lines: Lines
    words: Spans
    contexts: Spans
    weights: Array | None
    is_weighted: Array | None

    def split_by_weighting(self, rows: Array, columns: Array) -> list[CooEntries]:
        """Return separate entries for the unweighted pairs and for the pairs with weight > 0."""
        if self.weights is None or self.is_weighted is None:
            return [CooEntries(rows, columns)]
        unweighted, weighted = ~self.is_weighted, self.is_weighted & (self.weights > 0)
        return [
            CooEntries(rows[unweighted], columns[unweighted]),
            CooEntries(rows[weighted], columns[weighted], self.weights[weighted]),
        ]

    def find_ids(self, words: Vocab, contexts: Vocab) -> tuple[Array, Array]:
        return self._find_label_ids(self.words, words, "word"), self._find_label_ids(self.contexts, contexts, "context")

    def _find_label_ids(self, spans: Spans, vocab: Vocab, role: str) -> Array:
        ids = vocab.table.find(spans)
        remedy = "build both vocabularies with pairs2vocab, and pass words before contexts"
        self.lines.check_spans(spans, ids >= 0, f"the {role} {{}} is not in {vocab.source}; {remedy}")
        return ids


def scan_pairs[Result](
    path: PathLike, process_chunk: Callable[[PairChunk], Result], resources: Resources, count_first: bool = False
) -> Iterator[Result]:
    def parse_chunk(lines: Lines) -> tuple[int, PairChunk | None, Result]:
        pairs = _parse_count_first_pairs(lines) if count_first else _parse_pairs(lines)
        ends_with_label = lines.is_unterminated and (count_first or lines.field_counts[-1] == 2)
        return len(lines), pairs if ends_with_label else None, process_chunk(pairs)

    pair_count = 0
    for line_count, unterminated, result in scan_file(path, parse_chunk, resources):
        pair_count += line_count
        if unterminated:
            _check_last_label(unterminated, pair_count)
        yield result
    if not pair_count:
        raise DataError(f"{inputs.get_display_name(path)}: the file contains no pairs")


def _parse_pairs(lines: Lines) -> PairChunk:
    lines.check_field_counts(2, 3, "`word context` or `word context weight`")
    words, contexts = lines.get_field(0), lines.get_field(1)
    if len(lines.tokens.starts) == 2 * len(lines):
        return PairChunk(lines, words, contexts, None, None)
    is_weighted, weights = lines.field_counts == 3, np.ones(len(lines))
    first, second, third = (lines.get_field(index, is_weighted) for index in range(3))
    has_same_separator = lines.has_tab_between(first, second) == lines.has_tab_between(second, third)
    lines.check_spans(
        first,
        has_same_separator,
        f"the line has a tab and a space; use one of them, and {NGRAM_SEPARATOR} within a label",
    )
    weights[is_weighted] = lines.parse_counts(third)
    if is_weighted[-1]:
        lines.check_last_number(third)
    return PairChunk(lines, words, contexts, weights, is_weighted)


def _parse_count_first_pairs(lines: Lines) -> PairChunk:
    lines.check_field_counts(3, 3, "`count word context`")
    return PairChunk(
        lines, lines.get_field(1), lines.get_field(2), lines.parse_counts(lines.get_field(0)), np.ones(len(lines), bool)
    )


def _check_last_label(chunk: PairChunk, pair_count: int) -> None:
    """Raise if the unterminated last label is probably truncated.

    That is assumed if it is a proper prefix of another label in `chunk`, or if it occurs only once in `chunk` and
    `pair_count` exceeds MAX_HANDWRITTEN_PAIRS.
    """
    *others, last = strings.decode_spans(chunk.words) + strings.decode_spans(chunk.contexts)
    is_prefix = any(label.startswith(last) and label != last for label in others)
    if is_prefix or (pair_count > MAX_HANDWRITTEN_PAIRS and last not in others):
        chunk.lines.raise_at_span(chunk.contexts, -1, TRUNCATED_LINE_MESSAGE)


def format_entries(entries: CooEntries, words: Spans, contexts: Spans, count_first: bool = False) -> Array:
    fields = [OutputColumn(words, entries.rows), OutputColumn(contexts, entries.columns)]
    if entries.values is not None:
        fields.insert(0 if count_first else 2, line_writer.build_column(line_writer.format_numbers(entries.values)))
    return line_writer.join_columns(*fields)


def write_triples(
    outputs: Outputs,
    path: PathLike,
    matrix: list[StoredCsrBlock],
    words: Spans,
    contexts: Spans,
    resources: Resources,
    count_first: bool = False,
) -> None:
    line_bytes = sum(int((spans.ends - spans.starts).max()) for spans in (words, contexts)) + BYTES_PER_ENTRY
    batch_size = resources.get_task_size(line_bytes, BATCH_LINES)

    def format_batch(entries: CooEntries) -> Array:
        return format_entries(entries, words, contexts, count_first)

    def iter_batches() -> Iterator[CooEntries]:
        for stored in matrix:
            rows, columns, values = csr.to_coo(stored.load())
            assert values is not None
            for start in range(0, len(rows), batch_size):
                yield CooEntries(*(array[start : start + batch_size] for array in (rows, columns, values)))

    outputs.write(path, resources.threads.map(format_batch, iter_batches()))

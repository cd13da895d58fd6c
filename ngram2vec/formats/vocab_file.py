"""Reader and writer of vocabulary files: one `token count` or one `token` per line."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.vocab import LabelSizes, Vocab, to_integers_if_exact
from ngram2vec.formats import file_types, line_writer
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.formats.lines import Lines
from ngram2vec.formats.scanner import scan_file
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array, PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources


def resolve_vocab(vocab: Vocab | PathLike, resources: Resources) -> Vocab:
    return vocab if isinstance(vocab, Vocab) else read_vocab(vocab, resources)


def resolve_vocabs(words: Vocab | PathLike, contexts: Vocab | PathLike, resources: Resources) -> tuple[Vocab, Vocab]:
    first = resolve_vocab(words, resources)
    return first, resolve_vocab(contexts, resources.reserve(first.nbytes, "the vocabularies"))


def read_vocab(path: PathLike, resources: Resources) -> Vocab:
    name = inputs.get_display_name(path)
    table = strings.StringTable()
    counts = []
    field_count = 0
    for lines in filter(len, scan_file(path, lambda lines: lines, resources)):
        field_count = field_count or min(int(lines.field_counts[0]), 2)
        lines.check_field_counts(
            field_count, field_count, "`token count`" if field_count == 2 else "only a token, as on the first line"
        )
        add_distinct_labels(table, lines, lines.get_field(0))
        resources.check_memory(table.peak_bytes, f"the first {len(table):,} labels of {name}")
        if field_count == 2:
            counts.append(lines.parse_counts(lines.get_field(1)))
    if not len(table):
        raise DataError(f"{name}: the vocabulary is empty")
    vocab = Vocab(table.labels, to_integers_if_exact(np.concatenate(counts)) if counts else None, name)
    vocab.table = table
    return vocab


def measure_vocab(path: PathLike, resources: Resources) -> LabelSizes:
    """Return the label sizes without loading the vocabulary. A pipe cannot be reread, so it counts as empty."""
    if not os.path.exists(path) or inputs.is_pipe(path):
        return LabelSizes()
    return sum(scan_file(path, lambda lines: LabelSizes.from_spans(lines.get_field(0)), resources), LabelSizes())


def add_distinct_labels(table: strings.StringTable, lines: Lines, spans: Spans) -> None:
    expected = np.arange(len(table), len(table) + len(spans.starts))
    lines.check_spans(spans, table.add(spans) == expected, "{} is listed twice; each label may have only one line")


def write_vocab(outputs: Outputs, path: PathLike, vocab: Vocab) -> None:
    outputs.write(path, format_vocab(vocab))


def format_vocab(vocab: Vocab) -> Iterator[Array]:
    for _, chunk in vocab.iter_chunks():
        fields = [chunk.spans] if chunk.counts is None else [chunk.spans, line_writer.format_numbers(chunk.counts)]
        yield line_writer.join_columns(*map(line_writer.build_column, fields))


class LabelFiles(NamedTuple):
    words: str
    contexts: str

    @classmethod
    def from_prefix(cls, prefix: PathLike) -> LabelFiles:
        return cls(f"{prefix}.words.vocab", f"{prefix}.contexts.vocab")

    def get_targets(self, sources: LabelFiles | None = None) -> list[OutputTarget]:
        """Return the targets, excluding a path that is the same file as its entry in `sources` and is not rewritten."""
        source_paths = sources or (None, None)
        written = [path for path, source in zip(self, source_paths, strict=True) if not _is_same_file(path, source)]
        return file_types.build_targets(file_types.LABELS, *written)

    def write(self, outputs: Outputs, words: Vocab, contexts: Vocab) -> None:
        write_labels(outputs, self.words, words)
        write_labels(outputs, self.contexts, contexts)


def write_labels(outputs: Outputs, path: PathLike, vocab: Vocab) -> None:
    """Write the labels of a matrix, unless `path` is the source of `vocab` and still has the same labels."""
    if not (_is_same_file(path, vocab.source) and read_vocab(path, outputs.resources).digest == vocab.digest):
        write_vocab(outputs, path, vocab)


def read_labels(path: PathLike, count: int, resources: Resources) -> Vocab:
    """Read the labels of a matrix axis, and raise DataError unless there are `count` of them."""
    if not os.path.exists(path):
        raise DataError(f"{path} is missing; copy the matrix's original vocabulary to that path")
    vocab = read_vocab(path, resources)
    if len(vocab) != count:
        raise DataError(f"{path} has {len(vocab):,} labels, but its matrix needs {count:,}; it is from another run")
    return vocab


def _is_same_file(left: PathLike, right: PathLike | None) -> bool:
    return right is not None and os.path.exists(left) and os.path.exists(right) and os.path.samefile(left, right)

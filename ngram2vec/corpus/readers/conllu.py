"""The CoNLL-U reader. Each sentence is a document, and its `# key = value` comments are its fields."""

import copy
import functools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ngram2vec.core import strings
from ngram2vec.corpus.readers import arrow
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.items import RecordSchema
from ngram2vec.corpus.readers.record_files import InvalidRecordError, ParseFunction, ParsingReader, RecordParser
from ngram2vec.kernels import numbers
from ngram2vec.kernels.text import CR, LF, TAB, Spans
from ngram2vec.runtime import Array

COLUMN_COUNT = 10
ID, FORM, LEMMA, HEAD, RELATION = 0, 1, 2, 6, 7
HASH, UNDERSCORE, DASH, DOT = b"#_-."
COMMENT = re.compile(rb"^#[ \t]*([^=\n]*?)[ \t]*=[ \t]*([^\r\n]*)", re.MULTILINE)
PERSISTENT_PREFIXES = "newdoc", "newpar", "meta::"  # a value applies until the next comment with the same key
INNER_SPACE = re.compile(r"[^\S\n]|\ufeff")
TEXT_FIELD = "form"
SAMPLE_BYTES = 1 << 17


@dataclass
class ConlluParser(RecordParser):
    schema: RecordSchema
    column: int
    include_trees: bool
    start: int = 0
    persistent_comments: dict[str, str] = field(default_factory=dict)

    def split_block(self, block: Array, size: int, is_last: bool) -> tuple[int, ParseFunction]:
        cr_offsets = np.flatnonzero(block[: size - 1] == CR)
        block[cr_offsets[block[cr_offsets + 1] != LF]] = LF
        text = block[:size].tobytes()
        ends = [text.rfind(blank) + len(blank) for blank in (b"\n\n", b"\n\r\n") if blank in text]
        end, inherited = size if is_last else max(ends, default=0), dict(self.persistent_comments)
        if any(key.startswith(PERSISTENT_PREFIXES) for key in self.schema.field_paths.values()):
            self.persistent_comments |= {
                key: value for _, key, value in _iter_comments(text[:end]) if key.startswith(PERSISTENT_PREFIXES)
            }
        return end, functools.partial(self._parse_block, inherited)

    def _parse_block(self, inherited: dict[str, str], block: Array) -> Any:
        data = strings.copy_with_padding(block)
        starts, bounds, sentences = _find_word_lines(data, len(block))

        def get_column(column: int) -> Spans:
            return Spans(data, bounds[:, column] + 1, bounds[:, column + 1].copy())

        _, first_words, lengths = np.unique(sentences, return_index=True, return_counts=True)
        tokens = [_extract_tokens(get_column(self.column), get_column(FORM))]
        if self.include_trees:
            _check_trees(get_column(ID), get_column(HEAD), np.repeat(first_words, lengths), np.repeat(lengths, lengths))
            tokens += [get_column(HEAD), _extract_tokens(get_column(RELATION), get_column(RELATION))]
        words = strings.join_elementwise(*(strings.add_suffix(column_spans, b" ") for column_spans in tokens))
        texts = Spans(words.data, words.starts[first_words], words.ends[first_words + lengths - 1] - 1)
        return arrow.build_table({**self._parse_fields(block, starts[first_words], inherited), TEXT_FIELD: texts})

    def _parse_fields(self, block: Array, starts: Array, inherited: dict[str, str]) -> dict[str, list[str]]:
        """Return the fields of each sentence, from the comments between the previous sentence and its first word."""
        values = {key: [""] * len(starts) for key in self.schema.field_paths.values()}
        comments = list(_iter_comments(block.tobytes())) if values else []
        for key in values:
            explicit = {
                int(np.searchsorted(starts, offset)): value
                for offset, comment_key, value in comments
                if comment_key == key
            }
            value = inherited.get(key, "")
            for sentence in range(len(starts)):
                values[key][sentence] = value = explicit.get(
                    sentence, value if key.startswith(PERSISTENT_PREFIXES) else ""
                )
        return values


class ConlluReader(ParsingReader):
    is_tokenized = True
    has_fixed_fields = False
    default_text_field = TEXT_FIELD
    _include_trees = False

    def to_tree_reader(self) -> ConlluReader:
        """Return a reader that emits each token followed by its HEAD and DEPREL columns."""
        reader = copy.copy(self)
        reader._include_trees = True
        return reader

    def create_parser(
        self, file_range: FileRange, head: bytes, is_complete: bool, requested: Collection[str]
    ) -> RecordParser:
        sample: dict[str, list[str]] = {TEXT_FIELD: []}
        for _, key, value in _iter_comments(head[:SAMPLE_BYTES]):
            sample.setdefault(key, []).append(value)
        schema = self.resolve_file_schema(file_range, sample, lambda paths: sample, requested)
        column = LEMMA if self.options.token == "lemma" else FORM
        return ConlluParser(schema, column, self._include_trees)


def _iter_comments(text: bytes) -> Iterator[tuple[int, str, str]]:
    for match in COMMENT.finditer(text):
        yield match.start(), match[1].decode(errors="replace"), match[2].decode(errors="replace").strip()


def _find_word_lines(data: Array, size: int) -> tuple[Array, Array, Array]:
    """Return, for each word, its line offset, the offsets of its cell delimiters, and its sentence index."""
    ends = np.flatnonzero(data[:size] == LF)
    starts = np.append(0, ends + 1)[:-1]
    ends -= np.where(data[ends - 1] == CR, 1, 0)
    tabs = np.flatnonzero(data[:size] == TAB)
    first_tabs = np.searchsorted(tabs, starts)
    cell_counts = np.searchsorted(tabs, ends) - first_tabs + 1
    is_blank = ends <= starts
    is_row = ~is_blank & (data[starts] != HASH)
    for line in np.flatnonzero(is_row & (cell_counts != COLUMN_COUNT)).tolist():
        if data[starts[line] : ends[line]].tobytes().strip():
            raise InvalidRecordError(
                int(starts[line]), f"expected {COLUMN_COUNT} cells separated by tabs, found {cell_counts[line]}"
            )
        is_blank[line], is_row[line] = True, False
    rows = np.flatnonzero(is_row)
    bounds = np.column_stack([starts[rows] - 1, tabs[first_tabs[rows, None] + np.arange(COLUMN_COUNT - 1)], ends[rows]])
    # The ids of multiword tokens and empty nodes contain a dash or a dot.
    marker_offsets = np.flatnonzero((data[:size] == DASH) | (data[:size] == DOT))
    is_word = np.searchsorted(marker_offsets, bounds[:, ID]) == np.searchsorted(marker_offsets, bounds[:, ID + 1])
    return starts[rows][is_word], bounds[is_word], np.cumsum(is_blank)[rows][is_word]


def _extract_tokens(cells: Spans, forms: Spans) -> Spans:
    """Return `cells` as tokens. An unspecified value (_) falls back to `forms`, and inner spaces become _."""
    is_unset = (cells.ends - cells.starts == 1) & (cells.data[cells.starts] == UNDERSCORE)
    tokens = Spans(
        cells.data, np.where(is_unset, forms.starts, cells.starts), np.where(is_unset, forms.ends, cells.ends)
    )
    if len(empty := np.flatnonzero(tokens.starts == tokens.ends)):
        raise InvalidRecordError(int(tokens.starts[empty[0]]), "empty cell; write _ for an unspecified value")
    text, count = INNER_SPACE.subn("_", strings.to_lines(tokens))
    return strings.encode_strings(text.split("\n")[:-1]) if count else tokens


def _check_trees(ids: Spans, heads: Spans, first_words: Array, lengths: Array) -> None:
    """Raise InvalidRecordError unless word ids count from 1 and every head is within its sentence.

    For each word, `first_words` is the index of its sentence's first word, and `lengths` is that sentence's length.
    """
    values = np.full((2, len(first_words)), np.nan)
    numbers.parse_numbers(ids, values[0])
    numbers.parse_numbers(heads, values[1])
    is_valid = values[0] == np.arange(len(first_words)) - first_words + 1
    is_valid &= np.isin(values[1], np.arange(lengths.max(initial=0) + 1)) & (values[1] <= lengths)
    if not is_valid.all():
        cause = "\0--feature dependency requires word ids that count from 1 and a valid head id for each word"
        raise InvalidRecordError(int(ids.starts[np.argmin(is_valid)]), cause)


READER = ConlluReader

"""Tokenization and validation of one chunk of text. Validation errors report the file and the line number."""

import bisect
import itertools
import re
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from ngram2vec.core import strings
from ngram2vec.kernels import numbers, splitting, text
from ngram2vec.kernels.splitting import PADDING_VALUE
from ngram2vec.kernels.text import LF, PADDING_BYTES, Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.chunks import Boundary, Segment, Source
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.store import concatenate_arrays

MAX_TOKEN_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 26  # This limit does not apply to corpora.
TRUNCATED_LINE_MESSAGE = "the last line has no line ending and may be truncated; if it is complete, add one"
MAX_FIELDS = (1 << 21) + 1  # A line outside a corpus may have one label and 2^21 values.
INVALID_BYTE_MESSAGE = "a NUL or a byte that is invalid in this encoding"
LONG_TOKEN_MESSAGE = f"a token is longer than the limit of {MAX_TOKEN_BYTES:,} bytes; separate words with spaces"
BOM, IDEOGRAPHIC_FULL_STOP = "\ufeff".encode(), "。".encode()
WHITESPACE = "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)


class ScanDialect(NamedTuple):
    boundary: Boundary
    is_corpus: bool  # If True, all Unicode whitespace separates tokens, and blank lines are kept.
    encoding_remedy: str
    is_tokenized: bool = True  # If False, the text is only validated and its separators normalized.


CORPUS = ScanDialect(
    Boundary(re.compile(b"|".join(re.escape(space.encode()) for space in WHITESPACE)), MAX_TOKEN_BYTES),
    True,
    "specify the file's encoding with \0--encoding, or use \0--errors replace",
)
# Split raw text where cleaning joins no tokens: at a space within a line, or after an ideographic full stop.
RAW_SPLIT_POINT = re.compile(
    rb"(?<=[^\s-]) (?=[A-Za-z0-9\xc3-\xe1\xe4-\xed])|" + IDEOGRAPHIC_FULL_STOP + rb"(?=[\xe3-\xe9])"
)
RAW = CORPUS._replace(boundary=Boundary(RAW_SPLIT_POINT, 1 << 16, CORPUS.boundary), is_tokenized=False)
LINE_END = Boundary(re.compile(b"[\r\n]"), max_search_bytes=1 << 22)
FIELDS = ScanDialect(Boundary(re.compile(b"[\r\n]"), MAX_LINE_BYTES), False, "save the file as UTF-8")
VECTORS = FIELDS._replace(encoding_remedy=CORPUS.encoding_remedy)


class Lines:
    """The tokens of one chunk. Line i consists of `tokens[line_starts[i] : line_starts[i + 1]]`.

    In a corpus, the last line continues in the next chunk. In other dialects, blank lines are omitted.
    """

    def __init__(self, segments: list[Segment], data: Array) -> None:
        self.segments, self._data = segments, data
        self._offsets = [0, *itertools.accumulate(segment.size for segment in segments)]
        self.size = self._offsets[-1]
        self.line_offset = 0  # Preceding lines in the first segment's file, set after all earlier chunks are scanned.

    @classmethod
    def from_segments(cls, segments: list[Segment], dialect: ScanDialect) -> Lines:
        parts = [part for segment in segments for part in segment.parts]
        lines = cls(segments, concatenate_arrays(parts, np.uint8, 2 * PADDING_BYTES))
        separator_count = lines._normalize_separators(dialect)
        if dialect.is_tokenized:
            lines._split_tokens(dialect, separator_count)
        elif (
            lines.text[-1] > text.SPACE and lines.text[-len(IDEOGRAPHIC_FULL_STOP) :].tobytes() != IDEOGRAPHIC_FULL_STOP
        ):
            lines._raise_at_offset(lines.size, LONG_TOKEN_MESSAGE)
        return lines

    @property
    def text(self) -> Array:
        """The bytes of the chunk, with separators normalized to space, tab and LF."""
        return self._data[: self.size]

    def get_document_ends(self) -> Array:
        """Return the end offset of each record or file that ends in this chunk."""
        ends = [
            segment.get_document_ends() + offset for segment, offset in zip(self.segments, self._offsets, strict=False)
        ]
        return np.concatenate(ends)

    def _normalize_separators(self, dialect: ScanDialect) -> int:
        """Validate the encoding, normalize separators to space, tab and LF, and return the separator count."""
        data, size = self._data, self.size
        data[size:] = PADDING_VALUE
        for segment, offset in zip(self.segments, self._offsets, strict=False):
            if segment.is_first and data[offset : offset + len(BOM)].tobytes() == BOM:
                data[offset : offset + len(BOM)] = text.SPACE
        invalid_offset = splitting.find_invalid_byte(data, size)
        separator_count, self.newline_count = splitting.normalize_separators(data, size, dialect.is_corpus)
        # A chunk without a final separator was split at a size limit, and that error is reported instead.
        ends_with_separator = data[size - 1] <= text.SPACE
        if 0 <= invalid_offset < size or (invalid_offset >= size and ends_with_separator):
            self._raise_at_offset(invalid_offset, f"{INVALID_BYTE_MESSAGE}; {dialect.encoding_remedy}")
        if not dialect.is_corpus and separator_count > MAX_FIELDS:
            self._check_field_limit()
        return separator_count

    def _split_tokens(self, dialect: ScanDialect, separator_count: int) -> None:
        tokens = strings.allocate_spans(self._data, separator_count + 1)
        line_starts = np.empty(self.newline_count + 2, np.int64)
        token_count, terminated_count, self.max_token_bytes = splitting.split_tokens(
            tokens, self.size, line_starts, dialect.is_corpus
        )
        self.tokens = strings.select_spans(tokens, slice(token_count))
        line_count = terminated_count + 1 if dialect.is_corpus else terminated_count
        self.line_starts = line_starts[: line_count + 1]
        if self.max_token_bytes > MAX_TOKEN_BYTES:
            long_token_ends = self.tokens.ends[self.tokens.ends - self.tokens.starts > MAX_TOKEN_BYTES]
            self._raise_at_offset(long_token_ends[0] if len(long_token_ends) else self.size, LONG_TOKEN_MESSAGE)
        if not dialect.is_corpus and self._data[self.size - 1] != LF:
            self._raise_at_offset(self.size, f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes")

    def _check_field_limit(self) -> None:
        """Enforce MAX_FIELDS before allocating spans, which take 8 times the memory of one-byte fields."""
        chunk = self._data[: self.size].data
        for long_line in re.finditer(rb"(?m)^[^\n]{%d}" % MAX_FIELDS, chunk):
            start = long_line.start()
            fields = re.compile(rb"[^ \t\n]+|(\n)").finditer(chunk, start)
            if not any(field[1] for field in itertools.islice(fields, MAX_FIELDS + 1)):
                self._raise_at_offset(start, f"the line has more than the limit of {MAX_FIELDS:,} fields")

    def __len__(self) -> int:
        return len(self.line_starts) - 1

    @property
    def is_unterminated(self) -> bool:
        """Whether the file ends immediately after the last token, which may therefore be truncated."""
        return self.segments[-1].is_unterminated and len(self) > 0 and self.tokens.ends[-1] == self.size - 1

    def check_last_number(self, spans: Spans) -> None:
        """Raise if the last of `spans`, which must be the last token, is unterminated and shorter than another."""
        if self.is_unterminated and len(spans.starts):
            lengths = spans.ends - spans.starts - np.where(self._data[spans.starts] == numbers.MINUS, 1, 0)
            if lengths[-1] < lengths.max():
                self.raise_at_span(spans, -1, TRUNCATED_LINE_MESSAGE)

    def has_tab_between(self, left: Spans, right: Spans) -> Array:
        tabs = np.flatnonzero(self._data[: self.size] == text.TAB)
        if not len(tabs):
            return np.zeros(len(left.ends), bool)
        return np.searchsorted(tabs, right.starts) > np.searchsorted(tabs, left.ends)

    @property
    def field_counts(self) -> Array:
        return np.diff(self.line_starts)

    def check_field_counts(self, min_count: int, max_count: int, expected: str) -> Array:
        counts = self.field_counts
        if len(counts) and not min_count <= counts.min() <= counts.max() <= max_count:
            line = int(np.argmax((counts < min_count) | (counts > max_count)))
            self.raise_at_span(self.tokens, self.line_starts[line], f"expected {expected}, found {counts[line]} fields")
        return counts

    def get_field(self, index: int, lines: Array | slice = slice(None)) -> Spans:
        """Return field `index` of the selected `lines`, all of which must have that field."""
        first_tokens = self.line_starts[:-1][lines]
        field = strings.allocate_spans(self._data, len(first_tokens))
        text.gather_spans(self.tokens, first_tokens, index, field)
        return field

    def parse_numbers(self, spans: Spans, dtype: DTypeLike = np.float64) -> Array:
        values = np.empty(len(spans.starts), dtype)
        if (invalid_index := numbers.parse_numbers(spans, values)) >= 0:
            self.raise_at_span(spans, invalid_index, "{} is not a finite number")
        return values

    def parse_counts(self, spans: Spans, max_value: float = 1e30) -> Array:
        values = self.parse_numbers(spans)
        self.check_spans(spans, values >= 0, "{} is negative; counts and weights must be non-negative")
        self.check_spans(spans, values <= max_value, f"{{}} exceeds the limit of {max_value:g}")
        return values

    def parse_ids(self, spans: Spans, id_count: int, source: str) -> Array:
        values = self.parse_numbers(spans)
        with np.errstate(invalid="ignore"):
            ids = values.astype(np.int32)
        cause = (
            f"{{}} is not an id of {source}, which has {id_count:,} entries; check that the files are from the same run"
        )
        self.check_spans(spans, (ids == values) & (ids.view(np.uint32) < id_count), cause)
        return ids

    def check_spans(self, spans: Spans, is_valid: Array, cause: str) -> None:
        if not is_valid.all():
            self.raise_at_span(spans, int(np.argmin(is_valid)), cause)

    def raise_at_span(self, spans: Spans, index: int, cause: str) -> NoReturn:
        """Raise LineError at the line of span `index`, substituting its text for the first `{}` in `cause`."""
        excerpt = self._data[spans.starts[index] : spans.ends[index]][:80].tobytes().decode(errors="replace")
        self._raise_at_offset(spans.starts[index], cause.replace("{}", repr(excerpt), 1))

    def _raise_at_offset(self, offset: int, cause: str) -> NoReturn:
        raise LineError(self, int(offset), cause)

    def locate_offset(self, offset: int) -> tuple[Source, int]:
        """Return the source of the byte at `offset` and the number of lines that precede it in that source."""
        index = min(bisect.bisect(self._offsets, offset), len(self.segments)) - 1
        start = self._offsets[index]
        is_entire_chunk = start == 0 and offset == self.size
        newlines = self.newline_count if is_entire_chunk else int(np.count_nonzero(self._data[start:offset] == LF))
        return self.segments[index].source, newlines + (0 if self.segments[index].is_first else self.line_offset)


def split_tokens(data: Array, size: int) -> tuple[Spans, Array]:
    """Return the token spans and line starts of the already validated `data[:size]`, overwriting its padding."""
    data[size:] = PADDING_VALUE
    data[size] = text.SPACE
    separator_count, newline_count = splitting.normalize_separators(data, size + 1, False)
    tokens, line_starts = strings.allocate_spans(data, separator_count + 1), np.empty(newline_count + 2, np.int64)
    token_count, _, _ = splitting.split_tokens(tokens, size + 1, line_starts, True)
    return strings.select_spans(tokens, slice(token_count)), line_starts


class LineError(DataError):
    """An error at a byte `offset` of a chunk, raised on a worker thread before the line number is known."""

    def __init__(self, lines: Lines, offset: int, cause: str) -> None:
        self.lines, self.offset, self.cause = lines, offset, cause

    @property
    def message(self) -> str:
        return self.format_message(0)

    def format_message(self, skipped_lines: int) -> str:
        source, line_index = self.lines.locate_offset(self.offset)
        return f"{source.name}:{skipped_lines + line_index + 1}: {self.cause}"

"""The reader of vertical files, as Corpus Workbench and Sketch Engine use: a token or a structural tag on each line."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.tagged import BLOCK_BYTES, DocumentBuilder, TaggedReader
from ngram2vec.kernels.text import LF, SPACE, TAB, Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

DOCUMENT_TAGS = {b"corpus", b"doc", b"document", b"file", b"text", b"article", b"post", b"speech", b"sp", b"u"}
LINE_TAGS = {b"s", b"sentence", b"p", b"paragraph", b"seg", b"head", b"l"}
TAG = re.compile(rb"<(/?)([\w:.-]*)")
FIRST_TAG = re.compile(rb"\s*(?:<(?:[?!][^\n]*|[^\n]*/)>\s*)*<([\w:.-]+)")
ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#x?[0-9a-fA-F]+);")
COLUMN_DECLARATION = re.compile(rb"#vrt positional-attributes: ([^\n]*?) *-->")
LESS_THAN, GREATER_THAN, SLASH, UNDERSCORE, LETTER_S = b"<>/_s"
SAMPLE_LINES, MIN_BLOCK_BYTES = 2000, 1 << 18  # the first block must contain the sample
MEMORY_PER_BYTE = 24  # several offsets for each line of a few bytes
STEM_CHARACTERS = 2  # a lemma usually starts like its form


class LineTable(NamedTuple):
    """The lines of a block, without outer spaces."""

    data: Array
    starts: Array
    ends: Array
    tabs: Array  # the offset of every tab, followed by the size of the block
    first_tabs: Array  # for each line, an index into `tabs`
    is_tag: Array

    @classmethod
    def from_block(cls, block: bytes) -> LineTable:
        data = strings.pad_bytes(block)
        _, starts, ends = strings.split_lines(data)
        last_bytes = data[ends - 1]
        if (data[starts] == SPACE).any() or ((last_bytes == SPACE) | (last_bytes == TAB)).any():
            block = b"".join(line.rstrip().lstrip(b" ") + b"\n" for line in block.splitlines())
            _, starts, ends = strings.split_lines(data := strings.pad_bytes(block))
        tabs = np.append(np.flatnonzero(data[: len(block)] == TAB), len(block))
        first_tabs = np.searchsorted(tabs, starts)
        is_tag = (data[starts] == LESS_THAN) & (data[ends - 1] == GREATER_THAN) & (ends - starts > len("<>"))
        return cls(data, starts, ends, tabs, first_tabs, is_tag & (tabs[first_tabs] > ends))

    def get_cells(self, lines: Array, column: int) -> Spans:
        """Return `column` of `lines`, or the first column where that cell is missing or unspecified."""
        first_tabs, line_ends = self.first_tabs[lines], self.ends[lines]
        forms = Spans(self.data, self.starts[lines], np.minimum(self.tabs[first_tabs], line_ends))
        if not column:
            return forms
        starts = np.minimum(self.tabs.take(first_tabs + column - 1, mode="clip") + 1, line_ends)
        ends = np.minimum(self.tabs.take(first_tabs + column, mode="clip"), line_ends)
        # TreeTagger writes <unknown>.
        is_unset = (starts == ends) | (self.data[starts] == LESS_THAN) | (self.data[starts] == UNDERSCORE)
        return Spans(self.data, np.where(is_unset, forms.starts, starts), np.where(is_unset, forms.ends, ends))


class VerticalReader(TaggedReader):
    is_tokenized = True
    _layout: tuple[set[bytes], int] | None = None  # the document tags and the token column, from the first file

    def parse_file(self, file_range: FileRange, builder: DocumentBuilder, resources: Resources) -> Iterator[int]:
        open_line = b""  # the tokens of a sentence that continues in the next block
        block_size = max(resources.get_task_size(MEMORY_PER_BYTE, BLOCK_BYTES), MIN_BLOCK_BYTES)

        def add_text(text: bytes) -> None:
            if decoded := text.strip().decode():
                builder.add_lines(ENTITY.sub(_unescape_entity, decoded) if "&" in decoded else decoded)

        def iter_tasks() -> Iterator[tuple[bytes, set[bytes], int]]:
            for block in self.iter_line_blocks(file_range, block_size):
                if not block.endswith(b"\n"):
                    raise DataError(f"{file_range.name} is not a vertical file: a line exceeds {BLOCK_BYTES:,} bytes")
                self._layout = self._layout or self._detect_layout(block, file_range.name)
                yield block, *self._layout

        for text, document_tags in resources.threads.map(lambda task: _parse_block(*task), iter_tasks()):
            start = 0
            for stop, tag in document_tags:
                add_text(open_line + text[start:stop])
                open_line, start = b"", stop
                _apply_tag(tag, builder)
            complete_lines, _, open_line = (open_line + text[start:]).rpartition(b"\n")
            add_text(complete_lines)
            yield len(open_line)
        add_text(open_line)

    def _detect_layout(self, head: bytes, location: str) -> tuple[set[bytes], int]:
        lines = [line.strip() for line in head.decode().split("\n", SAMPLE_LINES)[:SAMPLE_LINES]]
        rows = [line.split("\t") for line in lines if line and not line.startswith("<")]
        if 2 * sum(" " in row[0] for row in rows) > len(rows):
            cause = "expected one token per line, with tabs between its columns"
            raise DataError(f"{location} is not a vertical file: {cause}; convert it, or give \0--format")
        first_tag = FIRST_TAG.match(head)
        document_tags = DOCUMENT_TAGS | ({first_tag[1]} - LINE_TAGS if first_tag else set())
        column = 0
        if self.options.token == "lemma":
            declaration = COLUMN_DECLARATION.search(head)
            if declaration and b"lemma" in (names := declaration[1].split()):
                column = names.index(b"lemma")
            else:
                column = _detect_lemma_column(rows, location)
                self.warn_once("lemma", f"{location}: the columns have no names; column {column + 1} is the lemma")
        self.decisions["token_column"] = column + 1
        return document_tags, column


def _parse_block(block: bytes, document_tags: set[bytes], column: int) -> tuple[bytes, list[tuple[int, bytes]]]:
    """Return the tokens of `block` with a sentence per line, and each document tag with its offset in that text."""
    table = LineTable.from_block(block)
    is_break, boundaries = _classify_tags(table, document_tags)
    token_lines = np.flatnonzero(~table.is_tag & (table.ends > table.starts))
    tokens = strings.pack_spans(table.get_cells(token_lines, column), b" ")
    tokens.data[tokens.data == SPACE] = UNDERSCORE
    tokens.data[tokens.ends] = SPACE
    token_counts = np.searchsorted(token_lines, np.flatnonzero(is_break))  # before each end of a sentence
    tokens.data[tokens.ends[token_counts[token_counts > 0] - 1]] = LF
    prefix = b"\n" if 0 in token_counts[:1] else b""  # ends the sentence of the previous block
    offsets = np.append(0, tokens.ends + 1)
    tag_offsets = offsets[np.searchsorted(token_lines, [line for line, _ in boundaries])] + len(prefix)
    tags = [(offset, tag) for offset, (_, tag) in zip(tag_offsets.tolist(), boundaries, strict=True)]
    return prefix + tokens.data[: offsets[-1]].tobytes(), tags


def _classify_tags(table: LineTable, document_tags: set[bytes]) -> tuple[Array, list[tuple[int, bytes]]]:
    """Return whether each line ends a sentence, and the line index and text of each tag that delimits documents."""
    data, is_break = table.data, table.ends == table.starts
    lines = np.flatnonzero(table.is_tag & (data[table.ends - 2] != SLASH))  # without empty tags such as <g/>
    name_starts = table.starts[lines] + 1 + (data[table.starts[lines] + 1] == SLASH)
    is_sentence = (data[name_starts] == LETTER_S) & np.isin(data[name_starts + 1], (SPACE, GREATER_THAN))
    is_break[lines[is_sentence]] = True
    lines, boundaries, block = lines[~is_sentence], [], data.tobytes()
    for line, start, end in zip(lines.tolist(), table.starts[lines].tolist(), table.ends[lines].tolist(), strict=True):
        name = match[2] if (match := TAG.match(block, start)) else b""
        if name in document_tags:
            boundaries.append((line, block[start:end]))
        if name in document_tags or name in LINE_TAGS:
            is_break[line] = True
    return is_break, boundaries


def _apply_tag(tag: bytes, builder: DocumentBuilder) -> None:
    """Close any open tag of the same name, and open `tag` unless it is an end tag."""
    match = TAG.match(tag)
    assert match
    name = match[2].decode()
    while any(name == open_name for open_name, _ in builder.scopes):
        builder.close_scope()
    if not match[1]:
        attributes = ATTRIBUTE.findall(tag[match.end() :].decode())
        builder.open_scope(name, {key: ENTITY.sub(_unescape_entity, "".join(values)) for key, *values in attributes})


def _unescape_entity(match: re.Match[str]) -> str:
    return html.unescape(match[0])


def _detect_lemma_column(rows: list[list[str]], location: str) -> int:
    """Return the column with the fewest distinct values, among those that resemble the form."""
    scores = {}
    for column in range(1, max(map(len, rows), default=0)):
        pairs = [(row[0].casefold(), row[column].casefold()) for row in rows if len(row) > column]
        similar_count = sum(form[:STEM_CHARACTERS] == cell[:STEM_CHARACTERS] for form, cell in pairs)
        equal_count = sum(form == cell for form, cell in pairs)
        if 2 * similar_count > len(rows) and equal_count:
            scores[column] = len({cell for _, cell in pairs}), equal_count
    if not scores:
        declaration = "<!-- #vrt positional-attributes: word pos lemma -->"
        raise DataError(f"{location}: no column resembles lemmas; omit \0--token, or start the file with {declaration}")
    return min(scores, key=scores.__getitem__)


READER = VerticalReader

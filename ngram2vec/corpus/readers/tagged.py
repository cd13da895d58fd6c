"""The base of the XML, HTML and vertical readers, whose documents and fields are delimited by tags."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ngram2vec.corpus.readers import arrow
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.record_files import TableFileReader
from ngram2vec.formats.lines import CORPUS, INVALID_BYTE_MESSAGE
from ngram2vec.kernels.text import LF
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.inputs import NUL_ERROR_HANDLER
from ngram2vec.runtime.resources import Resources

TEXT_FIELD = "text"
BLOCK_BYTES = 1 << 20
MAX_DOCUMENT_CHARACTERS = 1 << 23  # more than any novel; a longer document is split, so that memory is bounded
PENDING_TEXT_COPIES = 16  # bytes per character of a line that has not ended


class DocumentBuilder:
    """Collects the lines of one file into documents, which have the fields of the tags that enclose them."""

    def __init__(self) -> None:
        self.scopes: list[tuple[str, dict[str, str]]] = []  # the name and fields of each open tag, outermost first
        self.documents: list[dict[str, str]] = []  # finished, and not yet taken by the reader
        self.skipped_tags: set[str] = set()  # the tags whose text was discarded
        self.has_text = self.has_split_document = False
        self._lines: list[str] = []
        self._size = 0

    def add_lines(self, text: str) -> None:
        if self._size > MAX_DOCUMENT_CHARACTERS:
            self.has_split_document = True
            self.end_document()
        self._lines.append(text)
        self._size, self.has_text = self._size + len(text), True

    def end_document(self) -> None:
        """Finish the current document, unless it is empty. A field that an inner tag overrides becomes `tag.field`."""
        if not self._lines:
            return
        fields: dict[str, str] = {}
        for name, values in reversed(self.scopes):
            fields |= {f"{name}.{key}" if key in fields else key: value for key, value in values.items()}
        self.documents.append(fields | {TEXT_FIELD: "\n".join(self._lines)})
        self._lines, self._size = [], 0

    def open_scope(self, name: str, fields: Mapping[str, str]) -> None:
        self.end_document()
        self.scopes.append((name, dict(fields)))

    def close_scope(self) -> None:
        self.end_document()
        self.scopes.pop()


class TaggedReader(TableFileReader, ABC):
    default_text_field = TEXT_FIELD

    @abstractmethod
    def parse_file(self, file_range: FileRange, builder: DocumentBuilder, resources: Resources) -> Iterator[int]:
        """Add the text of `file_range` to `builder`. After each block, yield the size of the unfinished line."""

    def get_text_column(self) -> str:
        return TEXT_FIELD

    def iter_line_blocks(self, file_range: FileRange, size: int) -> Iterator[bytes]:
        """Yield blocks of valid UTF-8 with LF line ends. A block ends with LF, unless its last line is very long."""
        line_count = 0
        with io.TextIOWrapper(self.open_text(file_range), "utf-8-sig", NUL_ERROR_HANDLER) as file:
            while text := file.read(size):
                text += (line_end := file.readline(BLOCK_BYTES))
                text += "" if text.endswith("\n") or len(line_end) == BLOCK_BYTES else "\n"
                if (offset := text.find("\0")) >= 0:
                    line_count += text.count("\n", 0, offset)
                    cause = f"{INVALID_BYTE_MESSAGE}; {CORPUS.encoding_remedy}"
                    raise DataError(f"{file_range.name}:{line_count + 1}: {cause}")
                block = text.encode()
                line_count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == LF))
                yield block

    def iter_tables(self, file_range: FileRange, resources: Resources) -> Iterator[Any]:
        builder = DocumentBuilder()
        for pending_size in self.parse_file(file_range, builder, resources):
            if pending_size > BLOCK_BYTES:
                purpose = f"a paragraph of over {pending_size:,} characters in {file_range.name}"
                resources.check_memory(PENDING_TEXT_COPIES * pending_size, purpose)
            if builder.documents:
                yield self._take_table(builder)
        builder.end_document()
        if builder.documents:
            yield self._take_table(builder)

        if builder.has_split_document:
            cause = f"a document exceeds {MAX_DOCUMENT_CHARACTERS:,} characters"
            self.warn_once("split", f"{file_range.name}: {cause}, so it is read as several, split between lines")
        if new_tags := sorted(builder.skipped_tags.difference(self.decisions.get("skipped_tags", ()))):
            self.decisions["skipped_tags"] = [*self.decisions.get("skipped_tags", ()), *new_tags]
            listing = ", ".join(f"<{name}>" for name in new_tags)
            self.warn_once(listing, f"{self.name}: the text in {listing} is not counted")

    def _take_table(self, builder: DocumentBuilder) -> Any:
        documents, builder.documents = builder.documents, []
        names = dict.fromkeys(name for document in documents for name in document)
        columns = {name: [document.get(name, "") for document in documents] for name in names}
        columns[self.get_text_column()] = columns.pop(TEXT_FIELD)
        return arrow.build_table(columns)

"""The CSV and TSV reader, for the dialects that spreadsheets, pandas and R write."""

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow
from pyarrow import csv

from ngram2vec.corpus.readers import arrow, cells, fields, headers
from ngram2vec.corpus.readers.cells import CellDecoder
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.headers import CsvHeader
from ngram2vec.corpus.readers.items import RecordSchema
from ngram2vec.corpus.readers.record_files import InvalidRecordError, ParseFunction, ParsingReader, RecordParser
from ngram2vec.formats.dialects import CsvRows
from ngram2vec.kernels.records import BACKSLASH, BARE_CR, NO_BYTE, QUOTE, CsvSyntax
from ngram2vec.kernels.text import LF, SPACE, TAB
from ngram2vec.runtime import Array
from ngram2vec.runtime.inputs import WarnFunction

TSV_NAME = re.compile(r"\.tsv(\.\w+)?\Z", re.IGNORECASE)
QUOTING_NAMES = {(QUOTE, NO_BYTE): "doubled", (QUOTE, BACKSLASH): "backslash", (NO_BYTE, NO_BYTE): "none"}


@dataclass
class DelimitedParser(RecordParser):
    start: int
    syntax: CsvSyntax
    header: CsvHeader
    is_tsv: bool
    warn: WarnFunction
    schema: RecordSchema = RecordSchema(None, {})  # noqa: RUF009
    decoder: CellDecoder | None = None

    def split_block(self, block: Array, size: int, is_last: bool) -> tuple[int, ParseFunction]:
        rows = CsvRows.from_buffer(block, size, self.syntax)
        is_invalid = not rows.size and (rows.has_stray_quote or (is_last and size > 0))
        if self.syntax.separator == TAB and self.syntax.quote != NO_BYTE and (is_invalid or self._merges_records(rows)):
            self.syntax = self.syntax._replace(quote=NO_BYTE, escape=NO_BYTE)  # TSV is usually unquoted
            return self.split_block(block, size, is_last)
        if is_invalid:
            raise InvalidRecordError(0, rows.error_message)
        column_count = len(self.header.column_names)
        for row in np.flatnonzero(rows.cell_counts != column_count).tolist():
            if rows.get_text(row).strip(b" \t\r\n,;"):
                remedy = "quote any cell that contains the separator or a newline"
                raise InvalidRecordError(
                    int(rows.starts[row]), f"expected {column_count} cells, found {rows.cell_counts[row]}; {remedy}"
                )
        self._erase_repeated_headers(rows)
        return rows.size, functools.partial(self._parse_block, self.syntax)

    def _merges_records(self, rows: CsvRows) -> bool:
        """Return whether each row of several lines consists of lines that would be valid records without quoting."""
        text = rows.data[: rows.size]
        if np.count_nonzero(text == self.syntax.row_end) == len(rows.ends):
            return False
        tab_count, line_end = len(self.header.column_names) - 1, bytes([self.syntax.row_end])
        line_counts = np.diff(np.searchsorted(np.flatnonzero(text == self.syntax.row_end), rows.ends), prepend=0)
        for row in np.flatnonzero(line_counts > 1).tolist():
            if any(line.count(b"\t") != tab_count for line in rows.get_text(row).split(line_end) if line.strip()):
                return False
        cause = "quotes enclose lines that are complete records"
        if self.is_tsv:
            self.warn("quotes", f"{cause}, so quotes are read as text; to read them as quoting, use the format csv")
        else:
            self.warn("quotes", f"{cause}, which are read as one cell; to read quotes as text, use the format tsv")
        return self.is_tsv

    def _erase_repeated_headers(self, rows: CsvRows) -> None:
        """Replace each copy of the header, as in concatenated files, with a blank row."""
        if len(self.header.column_names) == 1 or not self.header.text:
            return
        candidates = np.flatnonzero(rows.ends - rows.starts == len(self.header.text))
        for offset in (0, len(self.header.text) // 2):
            candidates = candidates[rows.data[rows.starts[candidates] + offset] == self.header.text[offset]]
        for row in candidates.tolist():
            if rows.get_text(row) == self.header.text:
                rows.data[rows.starts[row] : rows.ends[row] - 1] = SPACE
                self.warn("repeated header", "rows that repeat the header are skipped")

    def read_table(self, data: Array, syntax: CsvSyntax, columns: Sequence[str]) -> Any:
        """Return the `columns` of `data` as strings. Rows with another cell count must be blank, and are skipped."""
        parse_options = csv.ParseOptions(
            delimiter=chr(syntax.separator),
            quote_char=syntax.quote != NO_BYTE and chr(syntax.quote),
            escape_char=syntax.escape != NO_BYTE and chr(syntax.escape),
            newlines_in_values=True,
            invalid_row_handler=lambda row: "skip",
        )
        convert_options = csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(columns, pyarrow.string()),
            include_columns=list(columns),
            null_values=["NA"],
            # R quotes every string, so that an unquoted NA is a missing value.
            strings_can_be_null=syntax.quote != NO_BYTE and self.header.text.startswith(b'"'),
            quoted_strings_can_be_null=False,
        )
        read_options = csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=self.header.column_names
        )
        return csv.read_csv(
            pyarrow.BufferReader(data.data), read_options, parse_options, convert_options, arrow.MEMORY_POOL
        )

    def _parse_block(self, syntax: CsvSyntax, data: Array) -> Any:
        table, text_path = self.read_table(data, syntax, self.schema.paths), self.schema.text_path
        if text_path is None:
            return table
        texts = table.column(text_path)
        if self.decoder:
            texts = self.decoder.decode(texts)
        elif cells.has_line_escape(data):
            self.warn("escapes", r"some cells contain a backslash before n, which is not read as a line end")
        if BARE_CR in data:
            texts = cells.replace_text(texts, chr(BARE_CR), chr(LF))
        return table.set_column(table.schema.get_field_index(text_path), text_path, texts)


class DelimitedReader(ParsingReader):
    has_lists = False

    def create_parser(
        self, file_range: FileRange, head: bytes, is_complete: bool, requested: Collection[str]
    ) -> RecordParser | None:
        is_tsv, text_field = self.options.format == "tsv", self.options.text
        rows = headers.detect_rows(head, is_tsv or bool(TSV_NAME.search(file_range.path)), text_field)
        if len(rows.ends) < headers.MIN_ROWS and not (rows.has_stray_quote or is_complete):
            return None
        if not rows.size:
            raise InvalidRecordError(0, rows.error_message)

        def warn(topic: str, message: str) -> None:
            self.warn_once(topic, f"{file_range.name}: {message}")

        header = headers.detect_header(rows, text_field, is_required=self._is_metadata)
        parser = DelimitedParser(header.end, rows.syntax, header, is_tsv, warn)
        if header.notice:
            warn("header", header.notice)

        def read_sample(columns: Collection[str]) -> dict[str, list[str]]:
            data = rows.data[header.end : rows.ends[: fields.SAMPLE_RECORDS][-1]]
            if not len(data):
                return {name: [] for name in columns}
            return parser.read_table(data, rows.syntax, list(columns)).to_pydict()

        parser.schema = schema = self.resolve_file_schema(file_range, header.column_names, read_sample, requested)
        if schema.text_path and (decoder := cells.detect_decoder(read_sample([schema.text_path])[schema.text_path])):
            parser.decoder = decoder
            warn(decoder.notice, decoder.notice)
        if not self.decisions:
            self.decisions |= {
                "separator": None if rows.syntax.separator == headers.NO_SEPARATOR else chr(rows.syntax.separator),
                "quoting": QUOTING_NAMES[rows.syntax.quote, rows.syntax.escape],
                "header": bool(header.text),
            }
        return parser


READER = DelimitedReader

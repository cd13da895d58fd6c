"""The JSON reader: JSON Lines, an array of records, or a table in one object as pandas writes it."""

import contextlib
import itertools
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow
import pyarrow.json

from ngram2vec.core import strings
from ngram2vec.corpus.readers import arrow, fields, items, json_tables
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.items import RecordSchema
from ngram2vec.corpus.readers.json_tables import TableExtractor
from ngram2vec.corpus.readers.record_files import InvalidRecordError, ParseFunction, ParsingReader, RecordParser
from ngram2vec.kernels import records
from ngram2vec.kernels.text import LF
from ngram2vec.runtime import Array

WHITESPACE = re.compile(r"[ \t\r\n\ufeff]*")
FIRST_LINE = re.compile(rb"\s*([^\n]*)\n\s*(\S?)")
SEARCH_BYTES = 1 << 14
JSON_LINES_NAME = re.compile(r"\.(jsonl|ndjson)(\.\w+)*\Z", re.IGNORECASE)
ARROW_TYPES = {
    frozenset(value_types): arrow_type
    for value_types, arrow_type in [
        ((), pyarrow.string()),
        ((str,), pyarrow.string()),
        ((bool,), pyarrow.bool_()),
        ((int,), pyarrow.int64()),
        ((float,), pyarrow.float64()),
        ((int, float), pyarrow.float64()),
    ]
}


@dataclass
class JsonParser(RecordParser):
    start: int
    has_lines: bool  # whether the file is JSON Lines
    is_list_open: bool  # whether the closing ] of the top-level array is still expected
    schema: RecordSchema
    extract_records: TableExtractor | None  # set if a single object contains all records
    arrow_schema: Any  # the types of the requested paths, if they are uniform in the first records
    has_texts: bool  # whether the values are strings or token lists rather than records

    def split_block(self, block: Array, size: int, is_last: bool) -> tuple[int, ParseFunction]:
        if self.has_lines:
            return _find_last_line_end(block, size), self._parse_block
        end, bracket = records.separate_values(block, size)
        if bracket >= 0 and not self.is_list_open:
            raise InvalidRecordError(bracket, "unmatched ]")
        self.is_list_open &= bracket < 0
        if is_last and not end and self.is_list_open:
            list(iter_values(block[:size]))  # a syntax error takes precedence
            raise InvalidRecordError(size - 1, "the array is not closed; the file may be truncated")
        return (end or size) if is_last else end, self._parse_block

    def _parse_block(self, data: Array) -> Any:
        """Parse `data` with Arrow if it matches `arrow_schema`, and otherwise with `json`, which locates errors."""
        if self.arrow_schema is not None:
            read_options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
            parse_options = pyarrow.json.ParseOptions(self.arrow_schema, not self.has_lines, "ignore")
            with contextlib.suppress(pyarrow.ArrowException):
                table = pyarrow.json.read_json(
                    pyarrow.BufferReader(data.data), read_options, parse_options, arrow.MEMORY_POOL
                )
                # Arrow does not distinguish an absent text from a null one.
                if not (self.schema.is_text_required and arrow.has_nulls(table, self.schema.text_path)):
                    return table
        values = [value for _, value in iter_values(data)]
        if self.extract_records and values:
            values = list(self.extract_records(values[0]))
        if self.has_texts:
            values = [{fields.DEFAULT_TEXT_FIELD: value} for value in values]
        return arrow.build_table(items.extract_columns(values, self.schema))

    def locate_item(self, data: Array, index: int) -> int:
        offsets = (offset for offset, _ in iter_values(data))
        return _get_byte_offset(data, next(itertools.islice(offsets, 0 if self.extract_records else index, None), 0))


class JsonReader(ParsingReader):
    has_fixed_fields = False

    def create_parser(
        self, file_range: FileRange, head: bytes, is_complete: bool, requested: Collection[str]
    ) -> RecordParser | None:
        has_lines = _is_json_lines(head)
        is_list = not has_lines and head.lstrip().startswith(b"[")
        start = head.index(b"[") + 1 if is_list else 0
        data = strings.copy_with_padding(np.frombuffer(head, np.uint8))
        data[:start][data[:start] != LF] = ord(" ")
        end = _find_last_line_end(data, len(head)) if has_lines else records.separate_values(data, len(head))[0]
        if is_complete and not end:  # parse the incomplete value, so that its syntax error is reported
            end = len(head)
        parsed = list(itertools.islice(iter_values(data[:end]), fields.SAMPLE_RECORDS))
        if not parsed or (len(parsed) == 1 and not is_list and not is_complete):
            return None
        first_records, table = [value for _, value in parsed], None
        try:
            if len(parsed) == 1 and not is_list and not JSON_LINES_NAME.search(file_range.path):
                text_field = self.layout.text_field or self.options.text
                table = json_tables.detect_table(first_records[0], text_field, file_range.name)
            if table:
                first_records = list(itertools.islice(table.extract_records(first_records[0]), fields.SAMPLE_RECORDS))
            if has_texts := not fields.is_record(first_records[0]):
                first_records = [{fields.DEFAULT_TEXT_FIELD: value} for value in first_records]
            sample = items.collect_sample(first_records)
        except items.InvalidItemError as error:
            raise _build_record_error(data[:end], parsed[0 if table else error.index][0], error.cause) from None
        if table and table.notice:
            self.warn_once("layout", f"{file_range.name}: {table.notice}")
        self.decisions.setdefault("layout", table.name if table else "array" if is_list else "lines")
        schema = self.resolve_file_schema(file_range, sample, lambda paths: sample, requested)
        arrow_type = None if table else _infer_arrow_type(first_records, schema.paths)
        arrow_schema = None if arrow_type is None or has_texts else pyarrow.schema(arrow_type)
        return JsonParser(
            start, has_lines, is_list, schema, table.extract_records if table else None, arrow_schema, has_texts
        )


def _infer_arrow_type(values: list[Any], paths: Collection[str] | None) -> Any:
    """Return the Arrow type of `values`, restricted to `paths` unless it is None. Return None for mixed types."""
    value_types = {type(value) for value in values} - {type(None)}
    if value_types == {list}:
        item_type = _infer_arrow_type([item for value in values for item in value or ()], paths)
        return None if item_type is None else pyarrow.list_(item_type)
    if paths is None:
        return ARROW_TYPES.get(frozenset(value_types))
    if value_types != {dict}:
        return None
    objects, subpaths, members = [value for value in values if value], dict[str, list[str]](), {}
    keys = {key for value in objects for key in value}
    for path in paths:
        splits = [] if path in keys else [split for split in fields.iter_path_splits(path) if split[0] in keys]
        if splits:
            subpaths.setdefault(splits[0][0], []).append(splits[0][1])
        elif path in keys or "." not in path:
            members[path] = _infer_arrow_type([value.get(path) for value in objects], None)
        else:
            return None
    for key, rest in subpaths.items():
        members[key] = None if key in members else _infer_arrow_type([value.get(key) for value in objects], rest)
    return None if any(member is None for member in members.values()) else pyarrow.struct(members)


def iter_values(data: Array) -> Iterator[tuple[int, Any]]:
    """Yield `(character offset, value)` for each JSON value in `data`."""
    text, decoder, position = data.tobytes().decode(), json.JSONDecoder(), 0
    while (position := WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            error_offset = max(position, len(text[: error.pos].rstrip()) - 1)  # keeps the error on a truncated line
            raise _build_record_error(
                data, error_offset, f"the record is not JSON ({error.msg.removesuffix(' at')})"
            ) from None
        except RecursionError, ValueError:
            raise _build_record_error(
                data, position, "the value is nested too deeply, or a number is too long"
            ) from None
        yield position, value
        position = end


def _build_record_error(data: Array, character_offset: int, cause: str) -> InvalidRecordError:
    return InvalidRecordError(_get_byte_offset(data, character_offset), cause)


def _get_byte_offset(data: Array, character_offset: int) -> int:
    return len(data.tobytes().decode()[:character_offset].encode())


def _is_json_lines(head: bytes) -> bool:
    """Return whether the first line of `head` is a complete JSON value that another value follows."""
    match = FIRST_LINE.match(head)
    try:
        return bool(match and match[2] and match[2] != b"," and json.loads(match[1]) is not None)
    except ValueError, RecursionError:
        return False


def _find_last_line_end(block: Array, size: int) -> int:
    for stop in range(size, 0, -SEARCH_BYTES):
        start = max(stop - SEARCH_BYTES, 0)
        if (offset := block[start:stop].tobytes().rfind(b"\n")) >= 0:
            return start + offset + 1
    return 0


READER = JsonReader

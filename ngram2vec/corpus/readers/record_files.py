"""Base classes for files of records, which are split sequentially at record boundaries and parsed in parallel."""

import functools
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.corpus.documents import Categorical
from ngram2vec.corpus.options import ReadingOptions
from ngram2vec.corpus.readers import arrow, names
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.corpus.readers.file_fields import FileFields
from ngram2vec.corpus.readers.files import CorpusFiles, FileRange, FileReader
from ngram2vec.corpus.readers.items import InvalidItemError, RecordSchema
from ngram2vec.corpus.readers.records import RecordBatch, RecordReader, SampleFunction
from ngram2vec.formats.lines import BOM, CORPUS, INVALID_BYTE_MESSAGE
from ngram2vec.kernels import splitting
from ngram2vec.kernels.splitting import PADDING_VALUE
from ngram2vec.kernels.text import CR, LF, PADDING_BYTES
from ngram2vec.runtime import Array, compression, streams
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import InsufficientMemoryError, Resources

BLOCK_BYTES = 1 << 20
MEMORY_EXPANSION_FACTOR = 24  # working bytes per input byte when a block is parsed to Python objects
LONG_BLOCK_COPIES = 8
MAX_RECORD_BYTES = 1 << 28

type ParseFunction = Callable[[Array], Any]  # returns an Arrow table with the paths of the schema


class InvalidRecordError(Exception):
    """An error at byte `position` of a block. Its line number is known only after the preceding blocks are parsed."""

    def __init__(self, position: int, cause: str) -> None:
        self.position, self.cause = position, cause


class TablePart(NamedTuple):
    file_range: FileRange
    row_offset: int
    table: Any
    schema: RecordSchema


class RecordFileReader(FileReader, RecordReader, ABC):
    library_bytes = arrow.LIBRARY_BYTES

    def __init__(self, files: CorpusFiles, options: ReadingOptions) -> None:
        FileReader.__init__(self, files, options)
        RecordReader.__init__(self)
        self._file_fields = FileFields.from_files(files)
        # Files that --where excludes by their path are not opened. A record can override `file` and `folder`.
        path_fields = set(self._file_fields.path_fields) - {names.FILE, names.FOLDER}
        conditions = [condition for condition in options.parse_conditions() if condition.field in path_fields]
        self.files = self._file_fields.filter_files(self, conditions)
        self.conditions = [condition for condition in self.conditions if condition not in conditions]

    def iter_parts(
        self, file_range: FileRange, requested: Collection[str], resources: Resources
    ) -> Iterator[TablePart]:
        """Yield the tables of `file_range`. A subclass implements this, unless it overrides `iter_batches`."""
        raise NotImplementedError

    def iter_batches(self, requested: Collection[str], resources: Resources) -> Iterator[RecordBatch]:
        def convert_part(part: TablePart) -> RecordBatch:
            try:
                return self.convert_table(part.table, part.schema, part.file_range)
            except InvalidItemError as error:
                location = f"{part.file_range.name}: row {part.row_offset + error.index + 1:,}"
                raise DataError(f"{location}: {error.cause}") from None

        parts = (part for file_range in self.files.ranges for part in self.iter_parts(file_range, requested, resources))
        return resources.threads.map(convert_part, parts)

    def split_partitions(self, count: int) -> list[Reader]:
        self.read_first_records()  # resolves `layout` for all of them
        partitions = super().split_partitions(count)
        for partition in partitions:
            assert isinstance(partition, RecordReader)
            partition.is_partition = len(partitions) > 1
        return partitions

    def get_field_names(self) -> list[str]:
        return list(dict.fromkeys([*FileReader.get_field_names(self), *RecordReader.get_field_names(self)]))

    def describe_records(self) -> dict[str, Any]:
        description = super().describe_records()
        return description and description | {
            "fields": self._file_fields.describe(self)["fields"] | description["fields"]
        }

    def resolve_file_schema(
        self, file_range: FileRange, available: Collection[str], read_sample: SampleFunction, requested: Collection[str]
    ) -> RecordSchema:
        return self.resolve_schema(file_range.name, available, read_sample, requested, self._file_fields.path_fields)

    def convert_table(self, table: Any, schema: RecordSchema, file_range: FileRange) -> RecordBatch:
        batch = RecordBatch.from_table(table, schema)
        codes = np.zeros(batch.record_count, np.int32)
        path_values = {name: Categorical([file_range.fields.get(name, "")], codes) for name in schema.path_fields}
        return batch._replace(fields=batch.fields | path_values)


class TableFileReader(RecordFileReader, ABC):
    """The base of formats that parse a file sequentially into Arrow tables with all of their columns."""

    has_fixed_fields = False

    @abstractmethod
    def iter_tables(self, file_range: FileRange, resources: Resources) -> Iterator[Any]:
        """Yield the records of `file_range` as Arrow tables of about `BLOCK_BYTES`, with one row per document."""

    def iter_parts(
        self, file_range: FileRange, requested: Collection[str], resources: Resources
    ) -> Iterator[TablePart]:
        row_offset = 0
        for table in self.iter_tables(file_range, resources):
            available = list(arrow.iter_paths(table.schema))
            read_sample = functools.partial(arrow.collect_sample, table)
            schema = self.resolve_file_schema(file_range, available, read_sample, requested)
            yield TablePart(file_range, row_offset, table, schema)
            row_offset += len(table)


class RecordParser(ABC):
    """The parser of one file. Every block that it receives is followed by `PADDING_BYTES` of padding."""

    start: int  # the byte offset of the first record
    schema: RecordSchema

    def locate_item(self, data: Array, index: int) -> int:
        """Return the byte offset in `data` of the record that became row `index` of its table."""
        return 0

    @abstractmethod
    def split_block(self, block: Array, size: int, is_last: bool) -> tuple[int, ParseFunction]:
        """Return the size of the complete records in `block`, or 0, and their parse function.

        If `is_last`, the block ends with a line feed.
        """


class RecordBlock(NamedTuple):
    file_range: FileRange
    header_line_count: int | None  # the lines that precede the first block of a file; None for later blocks
    data: Array
    parser: RecordParser
    parse: ParseFunction


class ParsingReader(RecordFileReader, ABC):
    @abstractmethod
    def create_parser(
        self, file_range: FileRange, head: bytes, is_complete: bool, requested: Collection[str]
    ) -> RecordParser | None:
        """Return the parser of a file that starts with `head`, or None if `head` is too short to determine it.

        If `is_complete`, `head` is the entire file and ends with a line feed.
        """

    def iter_batches(self, requested: Collection[str], resources: Resources) -> Iterator[RecordBatch]:
        blocks = (
            block for file_range in self.files.ranges for block in self._iter_blocks(file_range, requested, resources)
        )
        line_offset = 0
        for block, line_count, result in resources.threads.map(self._parse_block, blocks):
            line_offset = line_offset if block.header_line_count is None else block.header_line_count
            if isinstance(result, InvalidRecordError):
                raise _to_data_error(result, block.file_range, block.data, line_offset)
            line_offset += line_count
            yield result

    def _parse_block(self, block: RecordBlock) -> tuple[RecordBlock, int, RecordBatch | InvalidRecordError]:
        try:
            _check_utf8(block.data, is_truncated=False)
            try:
                batch = self.convert_table(block.parse(block.data), block.parser.schema, block.file_range)
            except InvalidItemError as error:
                raise InvalidRecordError(block.parser.locate_item(block.data, error.index), error.cause) from None
            return block, _count_line_ends(block.data), batch
        except InvalidRecordError as error:
            return block, 0, error

    def _iter_blocks(
        self, file_range: FileRange, requested: Collection[str], resources: Resources
    ) -> Iterator[RecordBlock]:
        with self.open_text(file_range, compression.get_decoder_thread_count(resources)) as file:
            head, parser = self._read_head(file_range, file, requested, resources)
            if parser is None:
                return
            header_lines: int | None = _count_line_ends(np.frombuffer(head, np.uint8, parser.start))
            rest = streams.prepend_bytes(head[parser.start :], file, file_range.name)
            for data, parse in _split_blocks(rest, parser, resources):
                yield RecordBlock(file_range, header_lines, data, parser, parse)
                header_lines = None

    def _read_head(
        self, file_range: FileRange, file: io.BufferedReader, requested: Collection[str], resources: Resources
    ) -> tuple[bytes, RecordParser | None]:
        head = file.read(BLOCK_BYTES).removeprefix(BOM)
        while True:
            is_complete = not file.peek(1)
            if is_complete and not head.strip():
                return head, None
            head += b"\n" if is_complete and not head.endswith(b"\n") else b""
            try:
                _check_utf8(np.frombuffer(head, np.uint8), is_truncated=not is_complete)
                if (parser := self.create_parser(file_range, head, is_complete, requested)) or is_complete:
                    return head, parser
                _check_record_size(len(head), file, resources)
            except InvalidRecordError as error:
                raise _to_data_error(error, file_range, np.frombuffer(head, np.uint8), 0) from None
            head += file.read(len(head))


def _split_blocks(
    file: io.BufferedReader, parser: RecordParser, resources: Resources
) -> Iterator[tuple[Array, ParseFunction]]:
    """Yield blocks of complete records with their parse functions.

    An error is deferred to a parse function, so that errors are reported in file order and with line numbers.
    """
    min_read_size, rest = resources.get_task_size(MEMORY_EXPANSION_FACTOR, BLOCK_BYTES), np.empty(0, np.uint8)
    while True:
        read_size = max(min_read_size, len(rest))
        block = np.empty(len(rest) + read_size + 1 + PADDING_BYTES, np.uint8)
        block[: len(rest)] = rest
        size = len(rest) + file.readinto(block[len(rest) : len(rest) + read_size].data)
        if (is_last := not file.peek(1)) and size and block[size - 1] != LF:
            block[size], size = LF, size + 1
        block[size:] = PADDING_VALUE
        try:
            end, parse = parser.split_block(block, size, is_last)
            if not end:
                _check_record_size(size, file, resources)
        except InvalidRecordError as error:
            yield block[:size], _defer_error(error)
            return
        if end:
            yield block[:end], parse
        rest = block[end:size]
        if is_last and not len(rest):
            return


def _defer_error(error: InvalidRecordError) -> ParseFunction:
    def raise_error(data: Array) -> Any:
        raise error

    return raise_error


def _check_record_size(record_bytes: int, file: io.BufferedReader, resources: Resources) -> None:
    if record_bytes > MAX_RECORD_BYTES:
        cause = f"the record is longer than the limit of {MAX_RECORD_BYTES:,} bytes; it may contain an unclosed quote"
        raise InvalidRecordError(0, cause)
    if record_bytes <= 2 * BLOCK_BYTES:
        return
    purpose = f"a record of over {record_bytes:,} bytes"
    try:
        resources.check_memory(2 * LONG_BLOCK_COPIES * record_bytes, purpose)
    except InsufficientMemoryError:
        # The record may extend to the end of the file, and the estimate must be sufficient even then.
        while record_bytes < MAX_RECORD_BYTES and (block := file.read(BLOCK_BYTES)):
            record_bytes += len(block)
        resources.check_memory(2 * LONG_BLOCK_COPIES * record_bytes, purpose)
        raise


def _check_utf8(data: Array, is_truncated: bool) -> None:
    invalid_offset = splitting.find_invalid_byte(strings.copy_with_padding(data), len(data))
    max_character_bytes = 4
    if invalid_offset >= 0 and not (is_truncated and invalid_offset >= len(data) - max_character_bytes):
        raise InvalidRecordError(invalid_offset, f"{INVALID_BYTE_MESSAGE}; {CORPUS.encoding_remedy}")


def _count_line_ends(data: Array) -> int:
    return int(np.count_nonzero(data == LF) or np.count_nonzero(data == CR))


def _to_data_error(error: InvalidRecordError, file_range: FileRange, data: Array, line_offset: int) -> DataError:
    return DataError(f"{file_range.name}:{line_offset + _count_line_ends(data[: error.position]) + 1}: {error.cause}")

"""The Parquet reader. Only the requested columns are read, in batches whose decoded size fits the budget."""

import contextlib
import functools
import shutil
import tempfile
from collections.abc import Collection, Iterator
from typing import IO, Any, NamedTuple

import pyarrow
from pyarrow import parquet

from ngram2vec.corpus.readers import arrow, fields, parquet_pages
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.items import RecordSchema
from ngram2vec.corpus.readers.record_files import BLOCK_BYTES, MEMORY_EXPANSION_FACTOR, RecordFileReader, TablePart
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import MB, Resources

MAX_BATCH_ROWS = 1 << 13
MAX_BATCH_BYTES = 16 * MB  # bounds a batch in which every row has the longest value of the dictionary
RESERVED_PAGE_BYTES = arrow.LIBRARY_BYTES
MAX_PROBED_DICTIONARY_BYTES = 8 * MB


class ParquetSource(NamedTuple):
    name: str
    file: IO[bytes]
    reader: Any
    columns: dict[str, list[int]]  # for each top-level column, the indices of its leaf columns

    @classmethod
    def from_file(cls, name: str, file: IO[bytes]) -> ParquetSource:
        reader = parquet.ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False).reader
        columns: dict[str, list[int]] = {}
        for index, path in enumerate(reader.column_paths):
            columns.setdefault(path[0], []).append(index)
        return cls(name, file, reader, columns)

    def iter_tables(self, paths: Collection[str], resources: Resources) -> Iterator[Any]:
        """Yield the top-level columns that contain `paths`."""
        keys = (key for path in paths for key in fields.list_path_keys(path))
        indices = sorted({index for key in keys for index in self.columns.get(key, ())})
        for group in range(self.reader.num_row_groups):
            if self.reader.metadata.row_group(group).num_rows:
                batch_size = self._choose_batch_size(group, indices, resources)
                for batch in self.reader.iter_batches(batch_size, [group], indices, use_threads=False):
                    yield pyarrow.Table.from_batches([batch])

    def read_sample(self, resources: Resources, paths: Collection[str]) -> fields.Sample:
        table = next(self.iter_tables(paths, resources), None)
        return {path: [] for path in paths} if table is None else arrow.collect_sample(table, paths)

    def _choose_batch_size(self, group: int, indices: list[int], resources: Resources) -> int:
        """Return the rows per batch. Raise InsufficientMemoryError if the largest pages do not fit in the budget."""
        metadata = self.reader.metadata.row_group(group)
        mean_row_bytes = max_row_bytes = page_bytes = 1
        for index in indices:
            chunk = metadata.column(index)
            pages = parquet_pages.measure_pages(self.file, chunk)
            page_bytes += pages.peak_bytes
            mean_bytes = max_bytes = chunk.total_uncompressed_size // metadata.num_rows
            # The size of dictionary-encoded values says nothing about their decoded size.
            if pages.dictionary_size and chunk.physical_type == "BYTE_ARRAY":
                values_per_row = -(-chunk.num_values // metadata.num_rows)
                mean_bytes = max_bytes = max(
                    mean_bytes, pages.dictionary_bytes // pages.dictionary_size * values_per_row
                )
                has_repeats = 2 * pages.dictionary_size < chunk.num_values == metadata.num_rows
                may_overflow = pages.dictionary_bytes * min(chunk.num_values, MAX_BATCH_ROWS) > MAX_BATCH_BYTES
                if has_repeats and may_overflow and pages.dictionary_bytes <= MAX_PROBED_DICTIONARY_BYTES:
                    max_bytes = max(
                        max_bytes, parquet_pages.measure_longest_value(self.file, self.reader.metadata, group, index)
                    )
            mean_row_bytes, max_row_bytes = mean_row_bytes + mean_bytes, max_row_bytes + max_bytes
        if page_bytes > RESERVED_PAGE_BYTES:
            purpose = f"the pages of {self.name}, which would be smaller if it were written with smaller row groups"
            resources.check_memory(page_bytes - RESERVED_PAGE_BYTES, purpose)
        target_bytes = resources.get_task_size(MEMORY_EXPANSION_FACTOR, BLOCK_BYTES)
        return min(target_bytes // mean_row_bytes, MAX_BATCH_BYTES // max_row_bytes, MAX_BATCH_ROWS - 1) + 1


class ParquetReader(RecordFileReader):
    library_bytes = arrow.LIBRARY_BYTES + RESERVED_PAGE_BYTES

    def iter_parts(
        self, file_range: FileRange, requested: Collection[str], resources: Resources
    ) -> Iterator[TablePart]:
        with self._open_source(file_range, resources) as source:
            schema, row_offset = self._resolve_source_schema(file_range, source, requested, resources), 0
            for table in source.iter_tables(schema.paths, resources):
                yield TablePart(file_range, row_offset, table, schema)
                row_offset += len(table)

    def read_first_records(self) -> None:
        """Resolve the layout without decoding the text, whose pages may be large."""
        for file_range in self.files.ranges[:1]:
            with self._open_source(file_range, resources := Resources(1)) as source:
                self._resolve_source_schema(file_range, source, self.add_condition_fields(()), resources)

    def _resolve_source_schema(
        self, file_range: FileRange, source: ParquetSource, requested: Collection[str], resources: Resources
    ) -> RecordSchema:
        schema = source.reader.schema_arrow
        self.has_lists = any(map(pyarrow.types.is_nested, schema.types))
        read_sample = functools.partial(source.read_sample, resources)
        return self.resolve_file_schema(file_range, list(arrow.iter_paths(schema)), read_sample, requested)

    @contextlib.contextmanager
    def _open_source(self, file_range: FileRange, resources: Resources) -> Iterator[ParquetSource]:
        try:
            with self._open_seekable(file_range, resources) as file:
                yield ParquetSource.from_file(file_range.name, file)
        except (pyarrow.ArrowException, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise DataError(f"{file_range.name} is not Parquet, or is truncated or corrupt ({error})") from None

    @contextlib.contextmanager
    def _open_seekable(self, file_range: FileRange, resources: Resources) -> Iterator[IO[bytes]]:
        """Open `file_range`, copying a pipe or compressed file first, because the Parquet footer is at the end."""
        with self.files.open(file_range) as file:
            if file.seekable():
                yield file
                return
            with tempfile.TemporaryFile(dir=resources.tmp_dir) as copy:
                shutil.copyfileobj(file, copy)
                yield copy


READER = ParquetReader

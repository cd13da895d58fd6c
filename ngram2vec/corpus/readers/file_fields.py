"""Fields that have one value per file: those of its path, and those that --metadata joins to them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ngram2vec.corpus import field_types
from ngram2vec.corpus.conditions import Condition
from ngram2vec.corpus.documents import Categorical
from ngram2vec.corpus.readers import fields
from ngram2vec.corpus.readers.files import CorpusFiles, FileReader
from ngram2vec.corpus.readers.filters import DocumentFilter
from ngram2vec.runtime.errors import DataError
lazy from ngram2vec.corpus.readers.metadata import JoinCoverage, MetadataJoin, MetadataTable


@dataclass(frozen=True)
class FileFields:
    path_fields: list[str]  # a file outside a hive partition has an empty value for its key
    join: MetadataJoin | None = None

    @classmethod
    def from_files(cls, files: CorpusFiles) -> FileFields:
        return cls(list(dict.fromkeys(name for file_range in files.ranges for name in file_range.fields)))

    @classmethod
    def attach(cls, reader: FileReader) -> FileFields:
        """Return the fields of the files of `reader`, loading the table of --metadata into `reader.metadata`."""
        file_fields = cls.from_files(reader.files)
        if not (reader.options.metadata and file_fields.path_fields):
            return file_fields
        reader.metadata = table = MetadataTable.from_path(reader.options.metadata)
        reader.library_bytes += table.library_bytes + table.nbytes
        return replace(file_fields, join=MetadataJoin(table, file_fields.path_fields, reader.options.join))

    @property
    def metadata_fields(self) -> Collection[str]:
        return self.join.field_names if self.join else ()

    def get_values(self, reader: FileReader, requested: Collection[str]) -> dict[str, Categorical]:
        """Return the `requested` fields, with one value for each file of `reader`."""
        ranges = reader.files.ranges

        def get_path_field(key: str) -> Categorical:
            return Categorical.from_values(file_range.fields.get(key, "") for file_range in ranges)

        available = [*self.path_fields, *self.metadata_fields]
        try:
            keys = {name: fields.find_field(name, available, reader.name) if ranges else name for name in requested}
        except DataError as error:
            raise DataError(f"{error.message}, and \0--name_fields or \0--metadata can define more") from None
        columns = {name: key for name, key in keys.items() if key in self.metadata_fields}
        values = {name: get_path_field(key) for name, key in keys.items() if name not in columns}
        if self.join and columns:
            coverage, join_keys = JoinCoverage(), {key: get_path_field(key) for key in self.join.key_fields}
            values |= self.join.select_fields(join_keys, columns, coverage)
            reader.warn_each(self.join.check_coverage(coverage))
        return values

    def filter_files(self, reader: FileReader, conditions: Sequence[Condition]) -> CorpusFiles:
        """Return the files of `reader` that satisfy all `conditions`."""
        if not conditions:
            return reader.files
        ranges, document_filter = reader.files.ranges, DocumentFilter(conditions, self._get_metadata_types())
        values = self.get_values(reader, [condition.field for condition in conditions])
        is_selected = document_filter.select(values, len(ranges))
        reader.warn_each(document_filter.finish(reader.name))
        return replace(reader.files, ranges=[ranges[index] for index in is_selected.nonzero()[0]])

    def describe(self, reader: FileReader) -> dict[str, Any]:
        """Return the entries of `Reader.describe_records`."""
        types = {
            name: field_types.infer_type(name, column.categories[: fields.SAMPLE_RECORDS])
            for name, column in self.get_values(reader, self.path_fields).items()
        }
        names = {name: field_type.name for name, field_type in (types | self._get_metadata_types()).items()}
        return {"fields": names} | (self.join.describe() if self.join else {})

    def _get_metadata_types(self) -> dict[str, field_types.FieldType]:
        return {name: self.join.table.types[name] for name in self.join.field_names} if self.join else {}

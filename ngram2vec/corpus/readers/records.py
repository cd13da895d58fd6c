"""The base class of record readers. Each record is a document whose text is in one field.

A format parses its input into Arrow tables. Field paths, --where, --metadata and the memory budget are applied here.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.corpus import field_types
from ngram2vec.corpus.documents import Categorical, Documents, FieldEncoder
from ngram2vec.corpus.field_types import FieldType
from ngram2vec.corpus.readers import fields, items, names
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.corpus.readers.filters import DocumentFilter
from ngram2vec.corpus.readers.items import RecordSchema
from ngram2vec.corpus.readers.metadata import JoinCoverage, MetadataJoin, MetadataTable
from ngram2vec.kernels.text import CR, LF, PADDING_BYTES, Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.corpus.readers import arrow

MAX_METADATA_LENGTH = 200  # mean characters; a field with longer values is a second text

type SampleFunction = Callable[[Collection[str]], fields.Sample]


class RecordBatch(NamedTuple):
    """Consecutive records, with their fields as text. A missing value is the empty string."""

    texts: Spans  # contiguous, each followed by a line feed
    fields: dict[str, Categorical]
    null_count: int = 0  # the records that have no text

    @classmethod
    def from_spans(cls, texts: Spans, fields: dict[str, Categorical], null_count: int = 0) -> RecordBatch:
        return cls(strings.pack_spans(texts, b"\n"), fields, null_count)

    @classmethod
    def from_table(cls, table: Any, schema: RecordSchema) -> RecordBatch:
        if schema.text_path is None:
            texts, null_count = strings.from_bytes([b""] * len(table)), 0
        else:
            texts, null_count = arrow.extract_texts(table, schema)
        values = {name: arrow.extract_field(table, path) for name, path in schema.field_paths.items()}
        return cls.from_spans(texts, values, null_count)

    @property
    def text(self) -> Array:
        return self.texts.data[:-PADDING_BYTES]

    @property
    def record_count(self) -> int:
        return len(self.texts.starts)

    def count_lines(self) -> Array:
        is_end = self.text == LF
        is_end[:-1] |= (self.text[:-1] == CR) & ~is_end[1:]
        return np.diff(np.searchsorted(np.flatnonzero(is_end), self.texts.ends, side="right"), prepend=0)


@dataclass
class RecordLayout:
    """What is decided from the first records, once for all files, passes and partitions."""

    is_resolved: bool = False
    text_field: str | None = None
    has_line_lists: bool = False
    available: dict[str, None] = field(default_factory=dict)  # the field paths of the first file
    types: dict[str, FieldType] = field(default_factory=dict)  # of the fields that were requested or described
    long_fields: set[str] = field(default_factory=set)
    join: MetadataJoin | None = None


class RecordReader(Reader, ABC):
    has_fixed_fields = True  # whether all fields are declared, as in a header; otherwise any record can add one
    has_lists = True  # whether a value can be a list
    default_text_field: str | None = None
    is_partition = False  # a partition may have no selected document, or lack a field
    _samples_all_fields = False
    _is_metadata = False  # whether all fields are read, and no text

    def __init__(self) -> None:
        self.layout = RecordLayout()
        self.conditions = self.options.parse_conditions()
        self.decisions: dict[str, Any] = {}  # format-specific entries of `describe_records`
        self.notices = {}  # created now, so that copies of the reader share it
        self.metadata = MetadataTable.from_path(self.options.metadata) if self.options.metadata else None
        if self.metadata:
            self.library_bytes = max(self.library_bytes, self.metadata.library_bytes) + self.metadata.nbytes

    @abstractmethod
    def iter_batches(self, requested: Collection[str], resources: Resources) -> Iterator[RecordBatch]:
        """Yield all records with the `requested` fields, without applying --metadata and --where."""

    def iter_sources(self, resources: Resources) -> Iterator[Source]:
        for batch in self._iter_selected_batches((), resources):
            yield Source.from_blocks(self.name, [batch.text], batch.texts.ends + 1)

    def read_documents(self, fields: Collection[str], resources: Resources) -> Documents:
        encoder, counts = FieldEncoder(fields), [np.empty(0, np.int64)]
        for batch in self._iter_selected_batches(fields, resources):
            encoder.add(batch.fields)
            counts.append(batch.count_lines())
            if fields:
                resources.check_memory(encoder.peak_bytes, f"the values of the fields {', '.join(fields):.200}")
        line_counts = np.concatenate(counts)
        return Documents(None if (line_counts == 1).all() else np.cumsum(line_counts) - line_counts, encoder.finish())

    def read_columns(self, resources: Resources) -> dict[str, Categorical]:
        """Return every field of every record, for a table that has no text."""
        self._is_metadata = self._samples_all_fields = True
        batches = [batch.fields for batch in self.iter_batches((), resources) if batch.record_count]
        return {name: Categorical.concatenate([batch[name] for batch in batches]) for name in next(iter(batches), ())}

    def get_field_names(self) -> list[str]:
        self.sample_fields()
        layout = self.layout
        excluded = {"", layout.text_field, *layout.long_fields}
        return [name for name in layout.available if name not in excluded] + list(
            layout.join.field_names if layout.join else ()
        )

    def describe_records(self) -> dict[str, Any]:
        if not self.is_one_shot:
            self.sample_fields()
        layout = self.layout
        if not layout.is_resolved:
            return {}
        types = {name: value.name for name, value in layout.types.items() if name != layout.text_field}
        description = {"text_field": layout.text_field, "fields": types} | self.decisions
        return description | (layout.join.describe() if layout.join else {})

    def sample_fields(self) -> None:
        """Resolve `layout` for all fields, by reading the first records."""
        if not self._samples_all_fields:
            self._samples_all_fields = True
            self.read_first_records()

    def read_first_records(self) -> None:
        next(self.iter_batches(self.add_condition_fields(()), Resources(1)), None)

    def resolve_schema(
        self,
        location: str,
        available: Collection[str],
        read_sample: SampleFunction,
        requested: Collection[str],
        path_fields: Collection[str],
    ) -> RecordSchema:
        """Return the schema of one file that has the `available` paths, and update `layout`.

        `read_sample` returns the first values of the given paths. A record field named `file` or `folder` overrides
        the path field; any other path field overrides the record field.
        """
        layout, available = self.layout, dict.fromkeys(available)
        if not layout.is_resolved:
            self._resolve_layout(location, available, read_sample, path_fields)
        if self._is_metadata:
            requested = layout.available
        join = layout.join
        if join and any(map(self._find_metadata_column, requested)):
            requested = [name for name in requested if not self._find_metadata_column(name)] + join.key_fields
        paths = {
            name: self._find_path(name, available, location, path_fields)
            for name in requested
            if name not in path_fields or (name in (names.FILE, names.FOLDER) and name in available)
        }
        described = available.keys() & layout.available.keys() - {layout.text_field} if self._samples_all_fields else ()
        typed_paths = {name: name for name in available if name in described}
        if untyped := {
            name: path for name, path in (typed_paths | paths).items() if name not in layout.types and path in available
        }:
            self._infer_types(untyped, read_sample(list(dict.fromkeys(untyped.values()))))
        text_path = layout.text_field and self._find_path(layout.text_field, available, location, ())
        replace_invalid = self.options.errors == "replace"
        from_path = [name for name in requested if name not in paths]
        return RecordSchema(text_path, paths, replace_invalid, layout.has_line_lists, not self.options.text, from_path)

    def _resolve_layout(
        self, location: str, available: dict[str, None], read_sample: SampleFunction, path_fields: Collection[str]
    ) -> None:
        layout = self.layout
        layout.available = available
        if self.metadata:
            layout.join = MetadataJoin(self.metadata, dict.fromkeys([*path_fields, *available]), self.options.join)
            layout.types |= {name: self.metadata.types[name] for name in layout.join.field_names}
        if not self._is_metadata and (available or self.options.text):
            defaults = fields.match_field(fields.DEFAULT_TEXT_FIELD, available)
            text_field = self.options.text or self.default_text_field or next(iter(defaults), None)
            if text_field is None:
                text_field = fields.detect_text_field(read_sample(available), location)
                log.info(f"{location}: the text is the field {text_field!r}")
            layout.text_field = path = self._find_path(text_field, available, location, ())
            if path in available and self.has_lists:
                leaves = list(fields.iter_leaves(filter(fields.is_list, read_sample([path])[path])))
                # Most sentences contain whitespace, whereas few tokens do.
                layout.has_line_lists = 2 * sum(bool(items.SPACE.search(str(leaf))) for leaf in leaves) > len(leaves)
        layout.is_resolved = True

    def _infer_types(self, paths: Mapping[str, str], sample: fields.Sample) -> None:
        for name, path in paths.items():
            values = [fields.to_text(value) if fields.is_list(value) else value for value in sample[path]]
            self.layout.types[name] = field_types.infer_type(name, values)
            if sum(len(fields.to_text(value)) for value in values) > MAX_METADATA_LENGTH * len(values):
                self.layout.long_fields.add(name)

    def _find_path(self, name: str, available: Collection[str], location: str, path_fields: Collection[str]) -> str:
        """Return the path that `name` refers to. Unless fields are fixed, it may first occur in a later record."""
        if fields.match_field(name, available):
            return fields.find_field(name, available, location)
        if self.has_fixed_fields:
            metadata_fields = self.layout.join.field_names if self.layout.join else ()
            fields.find_field(name, [*available, *filter(name.__ne__, path_fields), *metadata_fields], location)
        if not self.layout.is_resolved:
            log.info(f"{location}: the first records have no field {name!r}")
        return name

    def _find_metadata_column(self, name: str) -> str | None:
        return next(iter(fields.match_field(name, self.layout.join.field_names)), None) if self.layout.join else None

    def add_condition_fields(self, fields: Collection[str]) -> list[str]:
        return list(dict.fromkeys([*fields, *(condition.field for condition in self.conditions)]))

    def iter_joined_batches(self, requested: Collection[str], resources: Resources) -> Iterator[RecordBatch]:
        """Yield all records with the `requested` fields, which may be columns of --metadata."""
        find_column, coverage = functools.cache(self._find_metadata_column), JoinCoverage()
        for batch in self.iter_batches(requested, resources):
            columns = {name: column for name in requested if (column := find_column(name))}
            if columns and self.layout.join:
                batch = batch._replace(
                    fields=batch.fields | self.layout.join.select_fields(batch.fields, columns, coverage)
                )
            yield batch
        if self.layout.join and not self.is_partition:
            self.warn_each(self.layout.join.check_coverage(coverage))

    def _iter_selected_batches(self, requested: Collection[str], resources: Resources) -> Iterator[RecordBatch]:
        """Yield the batches with empty text for records that --where excludes, so that document indices are stable."""
        layout, null_count, requested = self.layout, 0, self.add_condition_fields(requested)
        document_filter, nonempty_fields = DocumentFilter(self.conditions, layout.types), set()
        for batch in self.iter_joined_batches(requested, resources):
            null_count += batch.null_count
            nonempty_fields |= {name for name, column in batch.fields.items() if any(column.categories)}
            is_selected = document_filter.select(batch.fields, batch.record_count)
            if is_selected.all():
                yield batch
            else:
                ends = np.where(is_selected, batch.texts.ends, batch.texts.starts)
                yield RecordBatch.from_spans(batch.texts._replace(ends=ends), batch.fields)
        self.document_count, record_count = document_filter.selected_count, document_filter.document_count
        if self.is_partition:
            return
        text_field = str(layout.text_field)
        for name in [*requested, *([text_field] if null_count == record_count else [])]:
            is_known = name in nonempty_fields or name in layout.types or name in (names.FILE, names.FOLDER)
            if record_count and not (self.has_fixed_fields or is_known or self._find_metadata_column(name)):
                fields.find_field(name, layout.available, self.name)
        if null_count:
            cause = f"{null_count:,} of {record_count:,} records have no {text_field!r}"
            self.warn_once("missing text", f"{self.name}: {cause}, and are read as empty documents")
        self.warn_each(document_filter.finish(self.name))

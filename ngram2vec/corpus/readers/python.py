"""The reader of in-memory corpora: strings, token lists, dicts or data frames.

Each item or row is one document, even if it contains newlines.
"""

import contextlib
import copy
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ngram2vec.core import strings
from ngram2vec.corpus.documents import Categorical
from ngram2vec.corpus.options import ReadingOptions
from ngram2vec.corpus.readers import fields, items
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.corpus.readers.files import COPY_MEMORY_FRACTION
from ngram2vec.corpus.readers.items import RecordSchema
from ngram2vec.corpus.readers.records import RecordBatch, RecordReader
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array
lazy from ngram2vec.corpus.readers import arrow, frames

BATCH_BYTES = 1 << 19
INITIAL_BATCH_SIZE, MAX_BATCH_SIZE = 4, 1 << 13  # items per batch
FILE_OPTIONS = "format", "document", "token", "name_fields"


class PythonReader(RecordReader):
    name = "the corpus"
    is_one_shot = True  # the corpus may be a generator

    def __init__(self, corpus: Any, options: ReadingOptions) -> None:
        self._corpus, self.options = corpus, options
        self._stored_batches: list[tuple[tuple[StoredArray, ...], dict[str, Categorical], int]] | None = None
        self._is_frame = self.has_fixed_fields = hasattr(corpus, "columns")
        super().__init__()

    @classmethod
    def from_object(cls, corpus: object, options: ReadingOptions) -> PythonReader:
        if isinstance(corpus, (Mapping, bytes)) or not (isinstance(corpus, Iterable) or hasattr(corpus, "columns")):
            remedy = "give a path, a data frame, or strings, lists of tokens or dicts"
            raise UsageError(f"a {type(corpus).__name__} is not a valid corpus; {remedy}")
        if unsupported := [name for name in FILE_OPTIONS if getattr(options, name) != getattr(ReadingOptions, name)]:
            raise UsageError(f"\0--{unsupported[0]} applies only to a corpus in files")
        return cls(corpus, options)

    def iter_batches(self, requested: Collection[str], resources: Resources) -> Iterator[RecordBatch]:
        if self._stored_batches is None:
            return self._read_frame(requested) if self._is_frame else self._read_items(requested)
        return (
            RecordBatch(Spans(*map(load_array, texts)), values, null_count)
            for texts, values, null_count in self._stored_batches
        )

    def make_rereadable(self, fields: Collection[str], resources: Resources) -> Reader:
        store, reader = resources.create_local_store(COPY_MEMORY_FRACTION), copy.copy(self)
        reader._stored_batches = [
            (store.put(*batch.texts), batch.fields, batch.null_count)
            for batch in self.iter_batches(self.add_condition_fields(fields), resources)
        ]
        reader._corpus, reader.is_one_shot, reader.is_tokenized = None, False, self.is_tokenized
        return reader

    def iter_content(self) -> Iterator[Any]:
        for batch in self.iter_batches((), Resources(1)):
            values = {name: [texts[code] for code in codes.tolist()] for name, (texts, codes) in batch.fields.items()}
            yield from (batch.text, batch.texts.ends, json.dumps(values).encode())

    def get_field_names(self) -> list[str]:
        if self._stored_batches is not None:
            stored, join = [name for _, values, _ in self._stored_batches[:1] for name in values], self.layout.join
            return [*stored, *(join.field_names if join and set(join.key_fields) <= set(stored) else ())]
        return super().get_field_names()

    def read_first_records(self) -> None:
        if self._is_frame and self._stored_batches is None:
            super().read_first_records()
        elif self._stored_batches is None:
            first_items, rest = self._read_sample()
            if isinstance(self._corpus, Iterator):
                self._corpus = itertools.chain(first_items, rest)
            self._resolve_item_schema(first_items, ())

    def _read_sample(self) -> tuple[list[Any], Iterator[Any]]:
        rest = iter(self._corpus)
        return [_copy_item(item) for item in itertools.islice(rest, fields.SAMPLE_RECORDS)], rest

    def _resolve_item_schema(self, first_items: list[Any], requested: Collection[str]) -> RecordSchema:
        with self._locate_errors(0):
            sample = items.collect_sample(first_items)
        self.has_fixed_fields = not sample
        return self.resolve_schema(self.name, sample, lambda paths: sample, requested, ())

    def _read_items(self, requested: Collection[str]) -> Iterator[RecordBatch]:
        first_items, rest = self._read_sample()
        if not first_items:
            return
        schema = self._resolve_item_schema(first_items, requested)
        self.is_tokenized = schema.text_path is None and not isinstance(first_items[0], str)
        rest, batch_size, item_offset = itertools.chain(first_items, map(_copy_item, rest)), INITIAL_BATCH_SIZE, 0
        while batch_items := list(itertools.islice(rest, batch_size)):
            with self._locate_errors(item_offset):
                if schema.text_path is None:  # texts have no fields, so they do not need pyarrow
                    batch = RecordBatch.from_spans(strings.from_bytes(items.encode_texts(batch_items, schema)), {})
                else:
                    batch = RecordBatch.from_table(
                        arrow.build_table(items.extract_columns(batch_items, schema)), schema
                    )
            yield batch
            item_offset, batch_size = item_offset + len(batch_items), _adapt_batch_size(batch_size, batch)

    def _read_frame(self, requested: Collection[str]) -> Iterator[RecordBatch]:
        """Read a pandas, Polars or Arrow table. A named pandas index is included as a field."""
        frame = self._corpus
        if any(getattr(getattr(frame, "index", None), "names", ())):
            frame = frame.reset_index(allow_duplicates=True)
        with self._locate_errors(0):
            sample = frames.collect_sample(frame)
        schema = self.resolve_schema(self.name, sample, lambda paths: sample, requested, ())
        row_offset, batch_size = 0, fields.SAMPLE_RECORDS
        while row_offset < len(frame):
            with self._locate_errors(row_offset):
                batch = RecordBatch.from_table(frames.read_rows(frame, row_offset, batch_size, schema), schema)
            yield batch
            row_offset, batch_size = row_offset + batch_size, _adapt_batch_size(batch_size, batch)

    @contextlib.contextmanager
    def _locate_errors(self, item_offset: int) -> Iterator[None]:
        try:
            yield
        except items.InvalidItemError as error:
            raise DataError(f"{self.name}:{item_offset + error.index + 1}: {error.cause}") from None


def _adapt_batch_size(batch_size: int, batch: RecordBatch) -> int:
    return min(batch_size * BATCH_BYTES // len(batch.text) + 1, 2 * batch_size, MAX_BATCH_SIZE)


def _copy_item(item: Any) -> Any:
    """Return a copy of `item`: a generator may reuse a list or dict, or invalidate an iterator when it advances."""
    if isinstance(item, (list, dict)):
        return item.copy()
    return list(item) if isinstance(item, Iterator) else item

"""The table of --metadata, whose columns become fields of the documents that have the same key."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ngram2vec.corpus.documents import Categorical
from ngram2vec.corpus.field_types import FieldType
from ngram2vec.corpus.options import ReadingOptions
from ngram2vec.corpus.readers import fields, names
from ngram2vec.corpus.readers.files import CorpusFiles, create_file_reader
from ngram2vec.runtime import inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

TABLE_FORMATS = "tsv", "jsonl", "json", "parquet"  # a file with any other suffix is read as CSV
VALUE_BYTES, ROW_BYTES = 64, 200  # the overhead of a Python string, and of an entry in the key index


@dataclass(frozen=True)
class MetadataTable:
    name: str
    columns: dict[str, Categorical]
    types: dict[str, FieldType]
    library_bytes: int

    @classmethod
    def from_path(cls, path: str) -> MetadataTable:
        suffix_format = names.get_suffix_format(path)
        options = ReadingOptions(format=suffix_format if suffix_format in TABLE_FORMATS else "csv")
        reader = create_file_reader(CorpusFiles.from_path(path), options)
        columns = reader.read_columns(Resources(1))
        if not columns:
            raise DataError(f"{inputs.get_display_name(path)}: the table of \0--metadata has no rows")
        return cls(reader.name, columns, reader.layout.types, reader.library_bytes)

    @property
    def row_count(self) -> int:
        return len(next(iter(self.columns.values())).codes)

    @property
    def nbytes(self) -> int:
        return ROW_BYTES * self.row_count + sum(
            codes.nbytes + sum(len(value) + VALUE_BYTES for value in values) for values, codes in self.columns.values()
        )

    def compute_digest(self) -> str:
        digest = hashlib.sha256()
        for name, (values, codes) in self.columns.items():
            digest.update(json.dumps([name, values]).encode() + codes.tobytes())
        return digest.hexdigest()


@dataclass
class JoinCoverage:
    """Whether the documents of one pass had rows in the table."""

    has_match: bool = False
    unmatched_key: tuple[str, ...] | None = None  # of the first document without a row


class MetadataJoin:
    """A left join of documents with a `MetadataTable`. A field of the corpus hides a column of the same name."""

    def __init__(self, table: MetadataTable, corpus_fields: Collection[str], join: str | None) -> None:
        self.table = table
        folded_fields = {name.strip().casefold() for name in corpus_fields}
        shared = [name for name in table.columns if name.strip().casefold() in folded_fields]
        if not join and len(shared) != 1:
            remedy = "name the key with \0--join" if shared else "rename its key column, or give \0--name_fields"
            listing = f"its columns are {fields.format_names(table.columns)}, and the corpus has the fields"
            cause = f"{table.name} shares {len(shared)} columns with the corpus, not 1"
            raise DataError(f"{cause}; {remedy}; {listing} {fields.format_names(corpus_fields)}")
        keys = [key.strip() for key in join.split(",")] if join else shared
        self.key_fields = [fields.find_field(key, corpus_fields, "the corpus") for key in keys]
        self.field_names = dict.fromkeys(name for name in table.columns if name not in shared)
        self._rows: dict[tuple[str, ...], int] = {}
        key_columns = [table.columns[fields.find_field(key, table.columns, table.name)] for key in keys]
        for row, key in enumerate(_list_keys(key_columns)):
            first_row = self._rows.setdefault(key, row) if any(key) else row
            if first_row != row and any(codes[row] != codes[first_row] for _, codes in table.columns.values()):
                cause = f"rows {first_row + 1:,} and {row + 1:,} differ but have the same {self._format_key(key)}"
                raise DataError(f"{table.name}: {cause}; remove one, or name a unique key with \0--join")

    def describe(self) -> dict[str, object]:
        return {"metadata": {"file": self.table.name, "join": self.key_fields}}

    def select_fields(
        self, keys: Mapping[str, Categorical], requested: Mapping[str, str], coverage: JoinCoverage
    ) -> dict[str, Categorical]:
        """Return the columns in `requested`, which maps field names to columns, for documents with `keys`."""
        document_keys = _list_keys([keys[name] for name in self.key_fields])
        rows = np.array([self._rows.get(key, -1) for key in document_keys], np.int64)
        coverage.has_match |= bool((rows >= 0).any())
        if coverage.unmatched_key is None and (rows < 0).any():
            coverage.unmatched_key = document_keys[int(rows.argmin())]
        selected = {}
        for name, column in requested.items():
            values, codes = self.table.columns[column]
            used_codes, inverse = np.unique(np.where(rows < 0, -1, codes[rows]), return_inverse=True)
            selected[name] = Categorical([values[code] if code >= 0 else "" for code in used_codes.tolist()], inverse)
        return selected

    def check_coverage(self, coverage: JoinCoverage) -> list[str]:
        """Raise DataError if no document of the pass had a row. Return a warning if only some had one."""
        if coverage.unmatched_key is None:
            return []
        cause = f"{self.table.name} has no row for the {self._format_key(coverage.unmatched_key)}"
        if not coverage.has_match:
            example = self._format_key(next(iter(self._rows), ()))
            raise DataError(f"{cause}, or for any other document; its first row has the {example}")
        return [f"{cause}; documents without a row have empty metadata fields"]

    def _format_key(self, key: tuple[str, ...]) -> str:
        return f"{', '.join(self.key_fields)} {', '.join(repr(value[:80]) for value in key)}"


def _list_keys(columns: list[Categorical]) -> list[tuple[str, ...]]:
    return list(zip(*([values[code].strip() for code in codes.tolist()] for values, codes in columns), strict=True))

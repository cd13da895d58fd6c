"""The mapping from the lines of a corpus to its documents, and the labels and fields of those documents."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.formats import line_writer
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError

NUMBER_SIGN = b"#"
INVALID_LABEL_CHARACTERS = re.compile(r"[\s\0]+")


class Categorical(NamedTuple):
    categories: list[str]
    codes: Array  # for each document, an index into `categories`

    @classmethod
    def from_values(cls, values: Iterable[str]) -> Categorical:
        indices: dict[str, int] = {}
        codes = np.array([indices.setdefault(value, len(indices)) for value in values], np.int32)
        return cls(list(indices), codes)

    @classmethod
    def concatenate(cls, parts: Sequence[Categorical]) -> Categorical:
        """Concatenate `parts`, giving equal categories one code."""
        categories, indices = cls.from_values(category for part in parts for category in part.categories)
        offsets = itertools.accumulate((len(part.categories) for part in parts), initial=0)
        codes = [indices[offset + part.codes] for offset, part in zip(offsets, parts, strict=False)]
        return cls(categories, np.concatenate(codes))


class CategoricalField(NamedTuple):
    values: Spans  # the distinct values
    codes: Array  # an index into `values` for each document, or for each run of documents


@dataclass(frozen=True, eq=False)
class Documents:
    """Document boundaries and fields. Line and document indices start at 0 and span the whole corpus."""

    first_lines: Array | None = None  # the first line of each document; None if every line is a document
    fields: dict[str, CategoricalField] = field(default_factory=dict)  # only the requested fields
    run_starts: Array | None = None  # the first document of each run with equal fields, such as a file's lines

    def find_by_line(self, lines: Array) -> Array:
        """Return the document index of each line index in `lines`."""
        return lines if self.first_lines is None else np.searchsorted(self.first_lines, lines, side="right") - 1

    def get_codes(self, name: str, documents: Array) -> Array:
        """Return, for each of `documents`, an index into the distinct values of the field `name`."""
        runs = documents if self.run_starts is None else np.searchsorted(self.run_starts, documents, side="right") - 1
        return self.fields[name].codes[runs]

    def get_labels(self, documents: Array, name: str | None = None) -> Spans:
        """Return the values of the field `name` with whitespace replaced by _, or `#1`, `#2`, ... if it is None."""
        if name is None:
            return strings.add_prefix(NUMBER_SIGN, line_writer.format_numbers(documents.astype(np.int64) + 1))
        used_codes, inverse = np.unique(self.get_codes(name, documents), return_inverse=True)
        values = strings.decode_multiline_spans(strings.select_spans(self.fields[name].values, used_codes))
        labels = [INVALID_LABEL_CHARACTERS.sub("_", value.strip()) for value in values]
        if "" in labels:
            number = documents[np.argmax(inverse == labels.index(""))] + 1
            raise DataError(f"document {number:,} has no {name}; \0--id requires a field that every document has")
        return strings.select_spans(strings.encode_strings(labels), inverse)

    @property
    def nbytes(self) -> int:
        arrays = [
            self.first_lines,
            *(array for column in self.fields.values() for array in (*column.values, column.codes)),
        ]
        return sum(array.nbytes for array in arrays if array is not None)


class FieldEncoder:
    """Dictionary-encodes field values, so that each distinct value is stored once."""

    def __init__(self, names: Iterable[str]) -> None:
        self._tables = {name: strings.StringTable() for name in names}
        self._codes = {name: [np.empty(0, np.int32)] for name in self._tables}
        self._code_bytes = 0

    def add(self, fields: Mapping[str, Categorical]) -> None:
        for name, table in self._tables.items():
            categories, codes = fields[name]
            self._codes[name].append(table.add(strings.encode_strings(categories))[codes])
            self._code_bytes += self._codes[name][-1].nbytes

    @property
    def peak_bytes(self) -> int:
        """The memory needed when the tables next grow, or when `finish` concatenates the codes."""
        return 2 * self._code_bytes + sum(table.peak_bytes for table in self._tables.values())

    def finish(self) -> dict[str, CategoricalField]:
        return {
            name: CategoricalField(table.labels, np.concatenate(self._codes[name]))
            for name, table in self._tables.items()
        }

"""An index of the non-empty documents of one or more corpora: their lines, content hashes and fields.

Here a document is a record, a file of a directory of plain text, or a line of a single text file.
"""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ngram2vec.core import strings
from ngram2vec.corpus import fingerprints
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.documents import Categorical, Documents
from ngram2vec.corpus.readers import names as path_fields
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.formats import scanner
from ngram2vec.formats.lines import RAW
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.corpus.readers.python import PythonReader

DOCUMENT_UNIT = "document"
CANDIDATE_BYTES = 16  # per document and candidate field


@dataclass(frozen=True)
class DocumentIndex:
    """Every array but `line_documents` has one entry per document."""

    line_documents: Array  # -1 for a line without tokens, and for one extra entry at the end
    reader_indices: Array
    is_file: Array
    token_counts: Array
    hashes: Array
    fields: dict[str, Categorical]  # the requested fields, including the one that `unit` names
    candidates: dict[str, Array]  # the codes of each other field that could be the unit

    def expand_to_lines(self, values: Array) -> Array:
        """Return the entry of `values` for each line's document, or -1."""
        return np.append(values, -1).astype(np.int32)[self.line_documents]


def list_fields_to_copy(reader: Reader, unit: str | None) -> list[str]:
    """Return the fields that a copy of a one-shot `reader` must keep for `unit`. A copied pipe keeps all of them."""
    if unit not in (None, DOCUMENT_UNIT):
        return [unit]
    return reader.get_field_names() if isinstance(reader, PythonReader) else []


def index_documents(
    corpus: Corpus, readers: Sequence[Reader], fields: Sequence[str], unit: str | None, resources: Resources
) -> DocumentIndex:
    """Index `corpus`, which is the concatenation of `readers`. If `unit` is None, also read the candidate fields."""
    line_lengths, line_sums = fingerprints.scan_lines(corpus, resources)
    lines = np.flatnonzero(line_lengths)
    if not len(lines):
        raise DataError(f"{corpus.name}: the corpus is empty")
    if unit and (unit != DOCUMENT_UNIT or any(unit in reader.get_field_names() for reader in readers)):
        fields = list(dict.fromkeys([*fields, unit]))
    bounds = [0, *itertools.accumulate(_count_lines(reader, resources) for reader in readers[:-1]), len(line_lengths)]
    first_parts, tables = [], []
    for reader, (start, stop) in zip(readers, itertools.pairwise(bounds), strict=True):
        candidates = [] if unit else [name for name in _list_candidates(reader) if name not in fields]
        resources.check_memory(
            CANDIDATE_BYTES * len(candidates) * len(lines), f"{len(candidates)} fields of {reader.name}"
        )
        reader_lines = lines[slice(*np.searchsorted(lines, (start, stop)))]
        first_indices, table = _read_fields(reader, reader_lines - start, fields, candidates, resources)
        first_parts.append(reader_lines[first_indices])
        tables.append(table)

    first_lines, document_counts = np.concatenate(first_parts), list(map(len, first_parts))
    line_documents = np.full(len(line_lengths) + 1, -1, np.int32)
    line_documents[lines] = np.searchsorted(first_lines, lines, side="right") - 1
    token_counts = np.add.reduceat(line_lengths, first_lines)
    reader_indices = np.repeat(np.arange(len(readers)), document_counts)
    columns = {
        name: Categorical.concatenate(
            [
                table.get(name, Categorical([""], np.zeros(count, np.int32)))
                for table, count in zip(tables, document_counts, strict=True)
            ]
        )
        for name in dict.fromkeys(itertools.chain(*tables))
    }
    return DocumentIndex(
        line_documents,
        reader_indices,
        np.array([reader.unit_field is not None for reader in readers])[reader_indices],
        token_counts,
        fingerprints.hash_documents(line_sums, first_lines, token_counts),
        {name: columns.pop(name) for name in fields},
        {name: _encode_candidate(name, column, reader_indices) for name, column in columns.items()},
    )


def _count_lines(reader: Reader, resources: Resources) -> int:
    return sum(scanner.scan_sources(reader.iter_sources(resources), RAW, lambda lines: lines.newline_count, resources))


def _list_candidates(reader: Reader) -> list[str]:
    names = [name for name in reader.get_field_names() if name != reader.unit_field]
    if len(reader.paths) > 1 and path_fields.FOLDER not in names:
        names.append(path_fields.FOLDER)
    return names


def _read_documents(
    reader: Reader, required: Sequence[str], candidates: Sequence[str], resources: Resources
) -> Documents:
    """Read the `required` fields and those `candidates` that every file of `reader` has."""
    try:
        return reader.read_documents([*required, *candidates], resources)
    except DataError:
        if not candidates:
            raise
    documents = reader.read_documents(required, resources)  # raises again if the candidates were not the cause
    for name in candidates:
        with contextlib.suppress(DataError):
            documents.fields.update(reader.read_documents([name], resources).fields)
    return documents


def _read_fields(
    reader: Reader, lines: Array, fields: Sequence[str], candidates: Sequence[str], resources: Resources
) -> tuple[Array, dict[str, Categorical]]:
    """Return the indices of the `lines` that start a document, and the field values of those documents."""
    required = list(dict.fromkeys(filter(None, [*fields, reader.unit_field])))
    documents = _read_documents(reader, required, candidates, resources)
    document_indices = documents.find_by_line(lines)
    keys = documents.get_codes(reader.unit_field, document_indices) if reader.unit_field else document_indices
    first_indices = np.flatnonzero(np.diff(keys, prepend=-1))
    document_indices, table = document_indices[first_indices], {}
    for name in [*fields, *(name for name in candidates if name in documents.fields)]:
        used_codes, codes = np.unique(documents.get_codes(name, document_indices), return_inverse=True)
        if name not in fields and len(used_codes) == len(document_indices):
            continue  # a field that is unique per document defines no clusters
        texts = [
            text.strip()
            for text in strings.decode_multiline_spans(strings.select_spans(documents.fields[name].values, used_codes))
        ]
        if name in fields and "" in texts:
            number = document_indices[np.argmax(codes == texts.index(""))] + 1
            remedy = f"add the value, or exclude such documents with \0--where '{name}!='"
            raise DataError(f"{reader.name}: document {number:,} has no {name}; {remedy}")
        table[name] = Categorical(texts, codes.astype(np.int32))
    return first_indices, table


def _encode_candidate(name: str, column: Categorical, reader_indices: Array) -> Array:
    """Return codes in which each missing value is distinct, as are equal paths in different corpora."""
    codes = column.codes.astype(np.int64)
    if "" in column.categories:
        codes = np.where(codes == column.categories.index(""), len(column.categories) + np.arange(len(codes)), codes)
    if name in (path_fields.FILE, path_fields.FOLDER):
        codes = codes * (reader_indices[-1] + 1) + reader_indices
    return np.unique(codes, return_inverse=True)[1].astype(np.int32)

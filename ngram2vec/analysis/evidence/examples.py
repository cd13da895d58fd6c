"""The table of `ngram2vec examples`: passages that contain a query, with their documents and fields."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ngram2vec.analysis import patterns, query_cleaning
from ngram2vec.analysis.evidence import concordance, matches
from ngram2vec.analysis.evidence.options import MAX_WINDOW, ExampleOptions
from ngram2vec.core import strings
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.documents import Documents
from ngram2vec.corpus.readers.files import FileReader
from ngram2vec.pipeline.preprocessing import PreparedCorpus, preprocess_corpus
from ngram2vec.pipeline.workspace import Workspace
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

RESERVED_COLUMNS = "document", "line"
KWIC_COLUMNS = "left", "match", "right"
KWIC_RANGES = [0, 1, 2, 1, 2, 3]  # From a row of ranges: the passage, its part from the match on, and the match.
SORT_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")  # A kana or Han character, or a word.
ROW_BYTES, TOKEN_BYTES = 1500, 24


def find_examples(corpus: Corpus, word: str, options: ExampleOptions, resources: Resources) -> list[dict[str, Any]]:
    if corpus.options.joins_phrases:
        raise UsageError("examples does not join phrases; give the phrase as the query, with spaces between its words")
    queries = [query for query in (word, options.near) if query is not None]
    labels = [
        label for query in queries for label in query_cleaning.normalize_queries([query], corpus, allow_patterns=True)
    ]
    if any(len(label.split()) > MAX_WINDOW for label in labels):
        raise UsageError(f"a phrase may have at most {MAX_WINDOW} words")
    corpus, fields = select_fields(corpus, options.fields, resources)
    prepared = preprocess_corpus(corpus, Workspace(None, resources.copy_without_cluster(), is_quiet=True), fields)
    corpus, resources = prepared.corpus, prepared.resources

    phrases = patterns.list_alternatives(labels, corpus, resources)
    ranges, total = matches.sample_passage_ranges(corpus, phrases, options, resources)
    description = f" within {options.win} tokens of ".join(map(repr, labels))
    if not total:
        if not corpus.measure_size(resources).token_count:
            raise DataError(f"{corpus.name}: the corpus is empty")
        remedy = "" if corpus.options.clean else "; for raw text, give \0--clean"
        raise DataError(f"{corpus.name} does not have {description}{remedy}")
    log.info(f"occurrences of {description}: {total:,}")
    columns = read_columns(prepared, ranges[np.lexsort((ranges[:, 1], ranges[:, 0]))], fields, options, resources)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if side := options.sort:
        rows.sort(key=lambda row: SORT_TOKEN.findall(row[side].casefold())[:: -1 if side == "left" else 1])
    return rows


def select_fields(corpus: Corpus, field_list: str | None, resources: Resources) -> tuple[Corpus, list[str]]:
    """Return `corpus`, copied if it is a pipe, and the fields of the comma-separated `field_list`, or else all."""
    if isinstance(corpus.reader, FileReader):  # A pipe must be copied before its field names can be read.
        corpus = corpus.make_rereadable(resources)
    field_names = corpus.reader.get_field_names() if field_list is None else field_list.split(",")
    return corpus, list(dict.fromkeys(name.strip() for name in field_names if name.strip()))


def read_columns(
    prepared: PreparedCorpus, ranges: Array, fields: list[str], options: ExampleOptions, resources: Resources
) -> dict[str, list[Any]]:
    """Return the columns of the table, with a row for each of the `ranges` that `matches` returns."""
    corpus, ranges = prepared.corpus, ranges[:, KWIC_RANGES if options.kwic else [0, 1]]
    row_bytes = ranges.shape[1] // 2 * (ROW_BYTES + TOKEN_BYTES * 2 * options.width)
    resources.check_memory(len(ranges) * row_bytes, f"{len(ranges):,} passages")
    lines, passages = zip(*concordance.read_passages(corpus, ranges.reshape(-1, 2), resources), strict=True)
    documents = corpus.read_documents(fields, resources)[1]
    prepared.check_unchanged()
    text_columns = _split_passages(passages) if options.kwic else {"passage": list(passages)}
    first_lines = np.array(lines[:: ranges.shape[1] // 2])
    return _build_source_columns(first_lines, documents, fields, corpus.options.id, text_columns) | text_columns


def _split_passages(texts: Sequence[str]) -> dict[str, list[str]]:
    """Return `KWIC_COLUMNS` from the texts of `KWIC_RANGES`."""
    rows = [
        (passage.removesuffix(tail).rstrip(), match, tail.removeprefix(match).lstrip())
        for passage, tail, match in itertools.batched(texts, 3, strict=True)
    ]
    return dict(zip(KWIC_COLUMNS, map(list, zip(*rows, strict=True)), strict=True))


def _build_source_columns(
    lines: Array, documents: Documents, fields: list[str], id_field: str | None, text_columns: Collection[str]
) -> dict[str, list[Any]]:
    document_indices = documents.find_by_line(lines)
    columns: dict[str, list[Any]] = {"document": strings.decode_spans(documents.get_labels(document_indices, id_field))}
    for name in fields:
        values = strings.select_spans(documents.fields[name].values, documents.get_codes(name, document_indices))
        columns[f"{name}_" if name in (*RESERVED_COLUMNS, *text_columns) else name] = [
            text.strip() for text in strings.decode_multiline_spans(values)
        ]
    starts = documents.first_lines if documents.run_starts is None else documents.run_starts
    if starts is not None and len(starts) > 1:
        columns["line"] = (lines - starts[np.searchsorted(starts, lines, "right") - 1] + 1).tolist()
    return columns

"""A prepared corpus with its groups and sampling units, and the conversion of estimates to table rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.analysis import patterns, query_cleaning
from ngram2vec.analysis.change import groups
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.contrasts.options import ContrastOptions
from ngram2vec.analysis.query_corpus import prepare_query_corpus
from ngram2vec.core.lookup import WILDCARD
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.document_index import list_fields_to_copy
from ngram2vec.pipeline.preprocessing import PreparedCorpus
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

type Row = dict[str, Any]

CELL_BYTES = 80  # One table cell, as an array element and as a dict entry.


class GroupedCorpus(NamedTuple):
    prepared: PreparedCorpus
    unit_groups: UnitGroups
    line_unit_groups: Array


def group_corpus(
    corpus: Corpus,
    labels: Sequence[str],
    options: ContrastOptions,
    resources: Resources,
    model_phrases: Collection[str] = (),
) -> GroupedCorpus:
    fields = [*filter(None, [options.by]), *list_fields_to_copy(corpus.reader, options.unit)]
    return assign_groups(prepare_query_corpus(corpus, labels, resources, fields, model_phrases), options)


def assign_groups(prepared: PreparedCorpus, options: ContrastOptions) -> GroupedCorpus:
    corpus, resources = prepared.corpus, prepared.resources
    unit_groups, line_unit_groups = groups.assign_unit_groups(
        corpus, [corpus.reader], [corpus.name], options.to_change_options(), resources
    )
    resources = resources.account_allocated(line_unit_groups.nbytes + 2 * unit_groups.units.nbytes)
    return GroupedCorpus(replace(prepared, resources=resources), unit_groups, line_unit_groups)


def find_query_matches(labels: Sequence[str], vocab: Vocab) -> list[Array]:
    """Return the ids of the words that each label denotes, and report those labels that denote none."""
    tokens = [query_cleaning.join_phrase(label) if WILDCARD in label else label for label in labels]
    expansions = [patterns.expand_in_vocab([token], vocab) for token in tokens]
    ids = query_cleaning.find_query_ids(vocab, [word for words in expansions for word in words], 1)
    return [part[part >= 0] for part in np.split(ids, np.cumsum(list(map(len, expansions)))[:-1])]


def build_rows(columns: Mapping[str, Array], resources: Resources) -> list[Row]:
    """Return a dict for each index of the equally long `columns`. NaN becomes None."""
    row_count = len(next(iter(columns.values())))
    resources.check_memory(CELL_BYTES * row_count * len(columns), f"a table of {row_count:,} rows")
    cells = [
        np.where(np.isnan(values), np.array(None), values) if values.dtype.kind == "f" else values
        for values in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*(values.tolist() for values in cells), strict=True)]


def flatten_by_group(
    columns: Mapping[str, Array], words: Sequence[str] | None, names: Sequence[str]
) -> dict[str, Array]:
    """Flatten `columns` of shape (words, groups), after a `word` column, if there are `words`, and a `group` column."""
    labels = {} if words is None else {"word": np.repeat(np.array(words, object), len(names))}
    labels["group"] = np.tile(np.array(names, object), 1 if words is None else len(words))
    return labels | {name: values.ravel() for name, values in columns.items()}

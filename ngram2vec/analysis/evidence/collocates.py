"""The table of `ngram2vec collocates`, from a corpus or from unweighted counts."""

import itertools
import os
from collections.abc import Collection
from typing import Any

import numpy as np

from ngram2vec.analysis import patterns, query_cleaning
from ngram2vec.analysis.evidence import association
from ngram2vec.analysis.evidence.association import ContingencyTable
from ngram2vec.analysis.evidence.options import CollocateOptions
from ngram2vec.analysis.query_corpus import prepare_query_corpus
from ngram2vec.core import merge
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.lookup import WILDCARD
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.corpus.options import CorpusOptions
from ngram2vec.counting.options import VocabOptions
from ngram2vec.counting.vocabulary import build_vocab
from ngram2vec.formats import counts_file, file_types
from ngram2vec.pipeline import memory, steps
from ngram2vec.runtime import Array, PathLike, inputs
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.analysis.change.groups import sort_groups
lazy from ngram2vec.corpus.document_index import DOCUMENT_UNIT, index_documents

type Rows = list[dict[str, Any]]

ROW_BYTES = 800  # One table row, as a dict.
COUNTS_OPTIONS = "min_count", "sort", "top"


def find_in_corpus(corpus: Corpus, words: list[str], options: CollocateOptions, resources: Resources) -> Rows:
    labels = query_cleaning.normalize_queries(words, corpus, allow_patterns=True)
    prepared = prepare_query_corpus(corpus, labels, resources, [options.by] if options.by else [])
    corpus, resources = prepared.corpus, prepared.resources
    vocab = build_vocab(corpus, VocabOptions(min_count=options.min_count), resources)
    ids = _get_query_ids(vocab, labels, options.min_count)
    extractor = ContextExtractor.from_corpus(corpus, vocab, Contexts(win=options.win), resources)
    resources = resources.reserve(extractor.nbytes + merge.ROW_BYTES * len(vocab), "the vocabulary")
    names, line_groups = _assign_groups(corpus, options.by, options.step, resources) if options.by else ([], None)
    resources = resources.account_allocated(0 if line_groups is None else line_groups.nbytes)
    tables = association.tabulate_corpus(extractor, ids[ids >= 0], line_groups, resources)
    prepared.check_unchanged()
    return _build_rows(ids, tables, names, options, resources)


def _assign_groups(corpus: Corpus, field: str, step: float | None, resources: Resources) -> tuple[list[str], Array]:
    """Return the group names and each line's group. Nothing is tested, so a group may have any number of documents."""
    index = index_documents(corpus, [corpus.reader], [field], DOCUMENT_UNIT, resources)
    names, document_groups = sort_groups(index.fields[field], field, step)
    return names, np.maximum(index.expand_to_lines(document_groups), 0)


def _get_query_ids(vocab: Vocab, labels: list[str], min_count: int | None) -> Array:
    """Return the ids of `labels`, with patterns expanded, and -1 for a label that `vocab` lacks."""
    tokens = [query_cleaning.join_phrase(label) if WILDCARD in label else label for label in labels]
    ids = query_cleaning.find_query_ids(vocab, patterns.expand_in_vocab(tokens, vocab), min_count)
    return np.array(list(dict.fromkeys(ids.tolist())), ids.dtype)  # A phrase may also match a pattern.


def find_counts_path(path: PathLike) -> str | None:
    """Return the counts file at `path` or in the model directory `path`, or None if `path` is a corpus."""
    if os.path.isdir(path):
        counts = steps.get_counts_files(os.path.join(path, "")).counts
        return counts if os.path.exists(counts) else None
    if counts_file.is_binary(path):
        return os.fspath(path)
    if inputs.is_pipe(path):
        return None
    with inputs.open_input(path) as file:
        return os.fspath(path) if file_types.TEXT_COUNTS.matches(file.read(file_types.HEAD_BYTES)) else None


def check_counts_options(option_names: Collection[str]) -> None:
    if invalid := [name for name in option_names if name not in COUNTS_OPTIONS]:
        is_corpus_option = invalid[0] in CollocateOptions.get_options() | CorpusOptions.get_options()
        cause = "applies to a corpus, but the source is counts" if is_corpus_option else "is unknown"
        raise UsageError(f"\0--{invalid[0]}|{invalid[0]} {cause}")


def find_in_counts_file(
    path: str,
    words_vocab: PathLike | None,
    contexts_vocab: PathLike | None,
    words: list[str],
    options: CollocateOptions,
    resources: Resources,
) -> Rows:
    words_vocab = words_vocab or counts_file.find_vocab_path(path, "words.vocab", "\0--words_vocab")
    contexts_vocab = contexts_vocab or counts_file.find_vocab_path(path, "contexts.vocab", "\0--contexts_vocab")
    with memory.estimate_matrix_job(words_vocab, contexts_vocab, resources):
        counts = counts_file.read_counts(words_vocab, contexts_vocab, path, resources)
    cleaner = query_cleaning.QueryCleaner.from_path(path)
    if cleaner:  # A label is used as typed, since 2.x had labels such as l'usine that cleaning now splits.
        forms = zip(words, cleaner.clean_patterns(words), strict=True)
        words = [word if word in counts.words else form for word, form in forms]
    return find_in_counts(counts, path, words, options, resources)


def find_in_counts(
    counts: LabelledMatrix, name: str, words: list[str], options: CollocateOptions, resources: Resources
) -> Rows:
    if counts.holds != "counts" or counts.is_weighted:
        remedy = "give the corpus, or the counts of corpus2counts without --weight and --sub"
        raise DataError(f"{name} holds weights, but the association measures need raw counts; {remedy}")
    ids = _get_query_ids(counts.words, words, None)
    resources = resources.account_allocated(counts.nbytes)
    return _build_rows(ids, [association.tabulate_counts(counts, resources)], [], options, resources)


def _build_rows(
    ids: Array, tables: list[ContingencyTable], group_names: list[str], options: CollocateOptions, resources: Resources
) -> Rows:
    rows: Rows = []
    for word_id, (group, table) in itertools.product(ids[ids >= 0].tolist(), enumerate(tables)):
        labels = {"word": table.words[word_id]} | ({"group": group_names[group]} if group_names else {})
        rows += [labels | row for row in association.rank_collocates(word_id, table, options)]
        resources.check_memory(ROW_BYTES * len(rows), f"a table of over {len(rows):,} collocates")
    return rows

"""The steps of `ngram2vec explore`: select the words, and compute each table from one cleaned copy of the corpus."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

import ngram2vec
from ngram2vec.analysis.change.pretrained import PretrainedModel
from ngram2vec.analysis.contrasts.grouped_corpus import assign_groups
from ngram2vec.analysis.evidence.examples import select_fields
from ngram2vec.analysis.explorer import evidence, groups, neighbours
from ngram2vec.analysis.explorer.options import CORPUS_OPTIONS, ExplorerOptions
from ngram2vec.analysis.explorer.page import Explorer, encode_table
from ngram2vec.analysis.explorer.tables import LabelIndex, Table
from ngram2vec.analysis.query_corpus import prepare_query_corpus
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.corpus.document_index import list_fields_to_copy
from ngram2vec.counting.options import VocabOptions
from ngram2vec.counting.vocabulary import build_vocab
from ngram2vec.formats import vocab_file
from ngram2vec.pipeline.preprocessing import PreparedCorpus
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

# The page shows only these settings of the model, because others may hold local paths.
MODEL_SETTINGS = "win", "min_count", "sub", "cds", "measure", "eig", "spelling", "numbers", "where"
LABEL_BYTES = 200  # One word of the page as a string, a dict entry and JSON.


def build_page(
    model: PretrainedModel, source: CorpusLike | None, settings: dict[str, Any], resources: Resources
) -> Explorer:
    options, corpus_settings = ExplorerOptions.from_mapping(settings), ExplorerOptions.exclude_fields(settings)
    vectors, resources = model.vectors, resources.copy_without_cluster().account_allocated(model.vectors.nbytes)
    if source is None:
        Corpus.of([], **corpus_settings)  # Reject unknown names.
        if names := [*options.list_changed(CORPUS_OPTIONS), *corpus_settings]:
            raise UsageError(f"\0--{names[0]}|{names[0]} requires a corpus")
        labels, words = _select_words(vectors, None, options.max_words, resources)
        corpus_tables: Iterator[tuple[str, Table]] = iter(())
    else:
        prepared, fields = _prepare_corpus(model, source, corpus_settings, options, resources)
        vocab = build_vocab(prepared.corpus, VocabOptions(min_count=1), prepared.resources)
        labels, words = _select_words(vectors, vocab, options.max_words, resources)
        corpus_tables = _iter_corpus_tables(model, prepared, vocab, fields, labels, options)
        resources = prepared.resources.account_allocated(vocab.nbytes)

    # The corpus comes first, since its options can fail. A table is compressed before the next one is computed.
    elements = {name: encode_table(name, table) for name, table in corpus_tables}
    resources = resources.account_allocated(sum(map(len, elements.values())))
    tables = neighbours.build_model_tables(vectors, labels, resources)
    tables["words"] = words | {"labels": list(labels.ids)}
    tables["model"] = {
        "version": ngram2vec.__version__,
        "word_count": len(vectors),
        "replicate_count": len(vectors.replicates),
        "steps": vectors.origin.settings.get("steps", []),
        "settings": {name: value for name, value in vectors.origin.settings.items() if name in MODEL_SETTINGS},
    }
    elements |= {name: encode_table(name, table) for name, table in tables.items()}
    return Explorer(options.title, list(elements.values()), len(labels.words), "passages" in elements)


def _prepare_corpus(
    model: PretrainedModel, source: CorpusLike, settings: dict[str, Any], options: ExplorerOptions, resources: Resources
) -> tuple[PreparedCorpus, list[str]]:
    """Return the corpus with the model's cleaning and phrases, and the fields of its passages."""
    corpus, fields = select_fields(model.open_corpus(source, **settings), options.fields, resources)
    group_fields = [options.by, *list_fields_to_copy(corpus.reader, options.unit)] if options.by else []
    copied_fields = list(dict.fromkeys(fields + group_fields))
    return prepare_query_corpus(corpus, [], resources, copied_fields, dict.fromkeys(model.phrases)), fields


def _select_words(
    vectors: Vectors, corpus_vocab: Vocab | None, max_words: int, resources: Resources
) -> tuple[LabelIndex, Table]:
    """Return the most frequent words and their counts: in the corpus if there is one, or else in the training text."""
    model_vocab = None if vectors.origin.vocab is None else vocab_file.resolve_vocab(vectors.origin.vocab, resources)
    counts, table = _get_counts(vectors.vocab, model_vocab), {}
    rates = np.nan_to_num(counts / np.nansum(counts, initial=1))
    keys = [-rates]
    if corpus_vocab is not None:
        assert corpus_vocab.coverage
        # The corpus is read as single tokens, so an n-gram has no count there, and keeps its rate in the training text.
        is_ngram, table["token_count"] = vectors.vocab.orders > 1, corpus_vocab.coverage.token_count
        counts = np.where(is_ngram, np.nan, np.nan_to_num(_get_counts(vectors.vocab, corpus_vocab)))
        if not np.nansum(counts):
            raise DataError("no word of the model occurs in the corpus; check its language, or add \0--clean")
        keys.append(-np.where(is_ngram, rates, counts / table["token_count"]))
    ids = np.lexsort(keys)
    ids = ids[vectors.norms[ids] > 0]
    if len(ids) > max_words:
        log.warning(f"the page has the {max_words:,} most frequent of {len(ids):,} words; --max_words sets that limit")
    ids = ids[:max_words]
    resources.check_memory(LABEL_BYTES * len(ids), f"{len(ids):,} words")
    return LabelIndex(list(vectors.vocab.take(ids))), table | {"count": counts[ids]}


def _get_counts(words: Vocab, vocab: Vocab | None) -> Array:
    """Return the count in `vocab` of each of `words`, or NaN."""
    if vocab is None or vocab.counts is None:
        return np.full(len(words), np.nan)
    return np.append(vocab.counts.astype(np.float64), np.nan)[vocab.table.find(words.spans)]


def _iter_corpus_tables(
    model: PretrainedModel,
    prepared: PreparedCorpus,
    vocab: Vocab,
    fields: list[str],
    labels: LabelIndex,
    options: ExplorerOptions,
) -> Iterator[tuple[str, Table]]:
    corpus, resources = prepared.corpus, prepared.resources.account_allocated(vocab.nbytes)
    grouped = assign_groups(prepared, options.to_keyword_options()) if options.by else None
    if options.passages:
        yield "passages", evidence.build_passage_table(prepared, vocab, labels, options.passages, fields, resources)
    if grouped:
        group_resources = grouped.prepared.resources.account_allocated(vocab.nbytes)
        yield from groups.build_frequency_tables(grouped, vocab, labels, options, group_resources).items()
        yield "change", groups.build_change_table(grouped, model, labels, options, group_resources)
    yield "collocates", evidence.build_collocate_table(corpus, vocab, labels, resources)
    prepared.check_unchanged()
    name = os.path.basename(os.path.abspath(corpus.reader.path)) if corpus.reader.paths and corpus.reader.path else ""
    yield "corpus", {"name": name, "where": corpus.options.where}

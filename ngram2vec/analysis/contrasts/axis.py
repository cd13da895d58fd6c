"""The tables of `ngram2vec axis`: scores of words, of documents, of groups, and of words' contexts in each group."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ngram2vec.analysis import query_cleaning
from ngram2vec.analysis.contrasts import grouped_corpus
from ngram2vec.analysis.contrasts.grouped_corpus import GroupedCorpus, Row
from ngram2vec.analysis.contrasts.mean_scores import MOMENT_COUNT, estimate_mean_scores
from ngram2vec.analysis.contrasts.options import AxisOptions
from ngram2vec.analysis.contrasts.semantic_axis import SemanticAxis, find_model_matches
from ngram2vec.analysis.contrasts.statistics import ContrastTest
from ngram2vec.analysis.occurrences import MAX_BATCH_SIZE, ContextSpace, extract_windows
from ngram2vec.analysis.query_corpus import prepare_query_corpus
from ngram2vec.analysis.text_vectors import sum_word_vectors
from ngram2vec.core import strings
from ngram2vec.core.intervals import compute_interval
from ngram2vec.core.vectors import Vectors
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.document_index import DOCUMENT_UNIT, index_documents
from ngram2vec.corpus.extractor import TokenChunk
from ngram2vec.counting.options import VocabOptions
from ngram2vec.counting.vocabulary import build_vocab
from ngram2vec.kernels.windows import LINE_END
from ngram2vec.pipeline.config import PipelineConfig
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

SCORE_BYTES = 32  # One score, with the copies that its interval needs.
UNIT_BYTES = 128  # Per word and unit group: its sum and count, their moments, and a sparse copy of one.


class AxisModel(NamedTuple):
    axis: SemanticAxis
    vectors: Vectors
    phrases: Collection[str]  # The phrases that the model joins, with spaces between their words.


def score_words(model: AxisModel, words: Sequence[str] | None, options: AxisOptions, resources: Resources) -> list[Row]:
    scores = _score_replicates(model, resources)
    if words is None:
        return _rank_scores({"word": np.array(list(model.vectors), object)}, scores, options, resources)
    matches = find_model_matches(words, model.vectors, "words")
    means = [scores[ids].mean(axis=0) if len(ids) else np.full(scores.shape[1], np.nan) for ids in matches]
    return _rank_scores({"word": np.array(words, object)}, np.array(means), options, resources)


def score_documents(model: AxisModel, corpus: Corpus, options: AxisOptions, resources: Resources) -> list[Row]:
    scores = _score_replicates(model, resources)
    scores = np.where(np.isnan(scores) & ~np.isnan(scores).all(axis=0), scores[:, :1], scores)
    prepared = prepare_query_corpus(corpus, [], resources.account_allocated(scores.nbytes), (), model.phrases)
    corpus, resources = prepared.corpus, prepared.resources
    index = index_documents(corpus, [corpus.reader], [], DOCUMENT_UNIT, resources)
    line_documents, document_count = np.maximum.accumulate(index.line_documents.clip(0)), len(index.hashes)
    size = SCORE_BYTES * document_count * scores.shape[1]
    resources = resources.reserve(size, f"the scores of {document_count:,} documents")
    sums, counts = sum_word_vectors(
        corpus, model.vectors.vocab, scores, line_documents.astype(np.int64).take, document_count, resources
    )
    id_field = corpus.options.id or corpus.reader.unit_field
    documents = corpus.read_documents(list(filter(None, [id_field])), resources)[1]
    prepared.check_unchanged()
    first_lines = np.unique(index.line_documents, return_index=True)[1][1:]
    labels = np.array(strings.decode_spans(documents.get_labels(documents.find_by_line(first_lines), id_field)), object)
    means = sums / np.where(counts > 0, counts, np.nan)[:, None]
    return _rank_scores({"document": labels, "count": counts}, means, options, resources)


def _score_replicates(model: AxisModel, resources: Resources) -> Array:
    vectors = model.vectors
    if not vectors.replicates:
        log.info("low and high are empty, because the model has no replicates; train it with --bootstrap")
    replicate_bytes = 4 * len(vectors) * vectors.vector_size if vectors.replicates else 0
    size = SCORE_BYTES * len(vectors) * (1 + len(vectors.replicates)) + replicate_bytes
    resources.check_memory(size, f"the scores of {len(vectors):,} words")
    return model.axis.score_words(vectors, vectors.replicates)


def _rank_scores(labels: dict[str, Array], scores: Array, options: AxisOptions, resources: Resources) -> list[Row]:
    """Return rows by descending score, which is column 0 of `scores`. The other columns are its replicates."""
    order = np.argsort(-scores[:, 0], kind="stable")
    if options.top and len(known := order[~np.isnan(scores[order, 0])]) > 2 * options.top:
        order = np.append(known[: options.top], known[-options.top :])
    scores = scores[order].astype(np.float64)
    low, high = np.clip(compute_interval(scores[:, 0], scores[:, 1:].T), -1, 1)
    columns = {name: values[order] for name, values in labels.items()}
    return grouped_corpus.build_rows(columns | {"score": scores[:, 0], "low": low, "high": high}, resources)


def score_groups(
    model: AxisModel, corpus: Corpus, words: Sequence[str] | None, options: AxisOptions, resources: Resources
) -> list[Row]:
    labels = query_cleaning.normalize_queries(words or [], corpus, allow_patterns=True)
    grouped = grouped_corpus.group_corpus(corpus, labels, options, resources, model.phrases)
    resources, row_count = grouped.prepared.resources, max(len(labels), 1)
    test = ContrastTest.from_groups(grouped.unit_groups, options, resources)
    size = row_count * (UNIT_BYTES * len(grouped.unit_groups.groups) + MOMENT_COUNT * test.row_bytes)
    resources = resources.account_allocated(test.nbytes).reserve(size, f"the scores of {row_count:,} words by unit")
    if words is None:
        sums, counts = sum_token_scores(model, grouped, resources)
    else:
        sums, counts = sum_occurrence_scores(model, grouped, labels, options.win, resources)
    grouped.prepared.check_unchanged()
    columns = estimate_mean_scores(sums, counts, test, resources)
    if not columns["count"].any():
        raise DataError(f"the model has none of the words to score in {corpus.name}; for raw text, give \0--clean")
    tokens = None if words is None else list(map(query_cleaning.join_phrase, labels))
    columns = grouped_corpus.flatten_by_group(columns, tokens, grouped.unit_groups.names)
    return grouped_corpus.build_rows(columns, resources)


def sum_token_scores(model: AxisModel, grouped: GroupedCorpus, resources: Resources) -> tuple[Array, Array]:
    """Return one row with the sum of the scores of each unit group's known tokens, and one with their number."""
    keys, key_count = grouped.line_unit_groups, len(grouped.unit_groups.groups)
    scores = model.axis.score_words(model.vectors)
    sums, counts = sum_word_vectors(
        grouped.prepared.corpus, model.vectors.vocab, scores, np.asarray, len(keys), resources
    )
    return np.bincount(keys, sums[:, 0], key_count)[None], np.bincount(keys, counts, key_count).astype(np.int64)[None]


def sum_occurrence_scores(
    model: AxisModel, grouped: GroupedCorpus, labels: Sequence[str], window: int, resources: Resources
) -> tuple[Array, Array]:
    """Return, by label and unit group, the sum of the cosines of occurrence vectors with the axis, and their number."""
    corpus, direction = grouped.prepared.corpus, model.axis.compute_direction(model.vectors)
    vocab = build_vocab(corpus, VocabOptions(min_count=1), resources)
    matches = grouped_corpus.find_query_matches(labels, vocab)
    ids, rows = np.concatenate(matches), np.repeat(np.arange(len(labels)), list(map(len, matches)))
    membership = csr_array((np.ones(len(ids), bool), (ids, rows)), shape=(len(vocab), len(labels)))
    # Only queries and words with a vector need a row of the context space.
    is_kept = model.vectors.vocab.table.find(vocab.spans) >= 0
    is_kept[ids] = True
    membership, contexts = membership[is_kept], PipelineConfig.from_options(win=window)[Contexts]
    space = ContextSpace.from_vectors(model.vectors, vocab.take(is_kept), contexts, resources)
    resources = resources.account_allocated(space.nbytes + vocab.nbytes)
    is_query = np.append(np.diff(membership.indptr) > 0, [False] * -LINE_END)  # Negative ids index the padding.
    batch_size = resources.get_task_size(8 * (space.vectors.shape[1] + window), MAX_BATCH_SIZE)

    def score_chunk(chunk: TokenChunk) -> tuple[tuple[Array, Array], Array]:
        offsets = np.flatnonzero(is_query.take(chunk.tokens))
        scores = np.empty(len(offsets))
        for batch in (slice(start, start + batch_size) for start in range(0, len(offsets), batch_size)):
            vectors = space.compute_vectors(extract_windows(chunk, offsets[batch], window))
            scores[batch] = np.where(vectors.any(axis=1), np.einsum("ij,j->i", vectors, direction), np.nan)
        offsets, scores = offsets[~np.isnan(scores)], scores[~np.isnan(scores)]
        occurrences, query_rows = membership[chunk.tokens[offsets]].nonzero()
        unit_group_ids = chunk.expand_line_values(grouped.line_unit_groups)[offsets[occurrences]]
        return (query_rows, unit_group_ids), scores[occurrences]

    shape = len(labels), len(grouped.unit_groups.groups)
    sums, counts = np.zeros(shape), np.zeros(shape, np.int64)
    for indices, scores in resources.threads.map(score_chunk, space.iter_chunks(corpus, resources)):
        np.add.at(sums, indices, scores)
        np.add.at(counts, indices, 1)
    return sums, counts

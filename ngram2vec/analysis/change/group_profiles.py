"""Profiles of a word in each group: the neighbours of its mean context vector, and its distinctive contexts."""

from typing import NamedTuple

import numpy as np

from ngram2vec.analysis.change import sampling
from ngram2vec.analysis.change.comparison import PermutationTest
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.search import SearchQueries, find_top_k
from ngram2vec.core.vector_blocks import VectorBlock, compute_norms, normalize_rows
from ngram2vec.kernels.change import OCCURRENCE_EXPONENT, OccurrenceWindows
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.resources import Resources

MIN_NEIGHBOUR_COUNT = 5  # Counted within the group, so that a word of a later period is no neighbour in an earlier one.
MAX_STOP_WORDS = 40  # The most frequent words are close to every mean. At most 1% of the vocabulary is excluded.
QUERY_BATCH_SIZE = 1 << 10
NO_WORD = -1


class GroupProfiles(NamedTuple):
    """Word ids, indexed by word, group and rank. The field names are the prefixes of table columns."""

    neighbours: Array
    contexts: Array


def compute_group_profiles(
    word_ids: Array, test: PermutationTest, unit_groups: UnitGroups, resources: Resources
) -> GroupProfiles:
    top_k, group_count, vectors = test.options.neighbours, len(unit_groups.names), test.space.vectors
    width = vectors.shape[1]
    resources = resources.reserve(
        len(word_ids) * group_count * (4 * width + 8 * top_k), f"the neighbours of {len(word_ids):,} words"
    )
    means = np.zeros((len(word_ids), group_count, width), np.float32)
    profiles = GroupProfiles(*np.full((2, len(word_ids), group_count, top_k), NO_WORD, np.int32))
    rows, word_mask = dict(zip(word_ids.tolist(), range(len(word_ids)), strict=True)), test.build_word_mask(word_ids)

    is_content_word = np.arange(len(vectors)) >= min(MAX_STOP_WORDS, len(vectors) // 100)

    def profile_partition(blocks: list[StoredCsrBlock]) -> None:
        ids, windows = sampling.sort_occurrences(blocks, word_mask, len(unit_groups.units))
        for index, word_id in enumerate(ids.tolist()):
            contexts, weights = _compute_context_distributions(windows, index, test.space.weights, unit_groups)
            context_vectors = vectors.take(contexts, axis=0).astype(np.float64)
            means[rows[word_id]] = weights @ context_vectors
            is_eligible = is_content_word[contexts] & (contexts != word_id)
            ranking = _rank_distinctive_contexts(weights * is_eligible, context_vectors, top_k)
            profiles.contexts[rows[word_id], :, : ranking.shape[1]] = np.append(contexts, NO_WORD)[ranking]

    with limit_blas_threads(1):
        list(resources.threads.map(profile_partition, test.partition_words(word_ids, resources)))
    vector_blocks = [VectorBlock(0, compute_norms(vectors), vectors, width)]
    for group in range(group_count):
        is_candidate = is_content_word & (test.occurrences.counts[:, group] >= MIN_NEIGHBOUR_COUNT)
        for start in range(0, len(word_ids), QUERY_BATCH_SIZE):
            batch = slice(start, start + QUERY_BATCH_SIZE)
            unit_means = normalize_rows(means[batch, group])
            queries = SearchQueries(unit_means, np.arange(len(unit_means))[:, None], word_ids[batch, None])
            ((_, nearest),) = find_top_k(vector_blocks, queries, top_k, is_candidate, resources)
            profiles.neighbours[batch, group] = np.where(unit_means.any(axis=1, keepdims=True), nearest, NO_WORD)
    return profiles


def _compute_context_distributions(
    windows: OccurrenceWindows, word_index: int, offset_weights: Array, unit_groups: UnitGroups
) -> tuple[Array, Array]:
    """Return the context ids of one word of `windows`, and each group's distribution over them."""
    order = windows.order[windows.starts[word_index] : windows.starts[word_index + 1]]
    unit_group_ids, entries = windows.unit_groups[order], windows.windows[order]
    _, inverse, occurrence_counts = np.unique(unit_group_ids, return_inverse=True, return_counts=True)
    context_ids = np.maximum(entries.ravel(), 0, dtype=np.intp)
    is_context = np.zeros(context_ids.max() + 1, bool)
    is_context[context_ids] = True
    contexts, column_indices = np.flatnonzero(is_context), np.empty(len(is_context), np.intp)
    column_indices[contexts] = np.arange(len(contexts))
    columns = column_indices[context_ids]
    flat_indices = np.repeat(unit_groups.groups[unit_group_ids], entries.shape[1]) * len(contexts) + columns
    entry_weights = (entries >= 0) * offset_weights * occurrence_counts[inverse, None] ** (OCCURRENCE_EXPONENT - 1)
    group_count = len(unit_groups.names)
    weights = np.bincount(flat_indices, entry_weights.ravel(), group_count * len(contexts)).reshape(group_count, -1)
    return contexts, weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)


def _rank_distinctive_contexts(weights: Array, vectors: Array, top_k: int) -> Array:
    """Rank each group's overrepresented contexts by their contribution to its distance from the mean of the groups."""
    has_occurrences = weights.any(axis=1)
    deviations = weights - weights.sum(axis=0) / max(has_occurrences.sum(), 1)
    contributions = np.maximum(deviations, 0) * ((deviations @ vectors) @ vectors.T)
    # Sort only the contexts that are among the first `top_k` of some group.
    last_rank = -min(top_k, weights.shape[1])
    is_top = contributions >= np.partition(contributions, last_rank, axis=1)[:, last_rank, None]
    candidates = np.flatnonzero((is_top & (contributions > 0)).any(axis=0))
    order = candidates[np.argsort(-contributions[:, candidates], axis=1, kind="stable")[:, :top_k]]
    return np.where(np.take_along_axis(contributions, order, 1) > 0, order, NO_WORD)

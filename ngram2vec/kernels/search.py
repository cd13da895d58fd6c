"""Top-k selection for nearest-neighbour and analogy queries."""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import (
    SIMD_WIDTH,
    compare_greater,
    extract_element,
    find_lowest_bit,
    load_simd,
    splat_simd,
)
from ngram2vec.runtime import Array

TILE_SIZE = 256  # Candidates are scored in tiles, so that their similarities to all queries stay in the CPU cache.
MUL_EPSILON = 0.01


class TopKHeaps(NamedTuple):
    """The k highest scores of each query and their ids, as min-heaps of shape (query_count, k).

    Of two equal scores, the one with the higher id ranks lower.
    """

    scores: Array
    ids: Array


@helper
def _is_worse(score: float, candidate: int, other_score: float, other: int) -> bool:
    return (score < other_score) | ((score == other_score) & (candidate > other))


@helper
def _push_candidate(heaps: TopKHeaps, query: int, score: float, candidate: int, excluded: Array) -> None:
    """Replace the heap root of `query` with `candidate` if `score` is higher and it is not in excluded[query]."""
    scores, ids = heaps.scores[query], heaps.ids[query]
    if not score > scores[0]:
        return
    for other in excluded[query]:
        if other == candidate:
            return
    parent, child = 0, 1
    while child < len(scores):
        if child + 1 < len(scores) and _is_worse(scores[child + 1], ids[child + 1], scores[child], ids[child]):
            child += 1
        if not _is_worse(scores[child], ids[child], score, candidate):
            break
        scores[parent], ids[parent] = scores[child], ids[child]
        parent, child = child, 2 * child + 1
    scores[parent], ids[parent] = score, candidate


@kernel
def update_top_k(
    similarities: Array, candidates: Array, terms: Array, is_multiplicative: bool, excluded: Array, heaps: TopKHeaps
) -> None:
    """Score every candidate for every query, and push those that are not in excluded[query] onto `heaps`.

    `similarities` has a row for each query word and a column for each id in `candidates`, which is padded with negative
    ids to a multiple of SIMD_WIDTH. terms[query] holds one row index, whose similarity is the score, or three (a, a*,
    b) for an analogy:

        3CosAdd: a* + b - a
        3CosMul: a* * b / (a + MUL_EPSILON), if `is_multiplicative`
    """
    width = similarities.shape[1]
    epsilon = splat_simd(MUL_EPSILON, similarities)
    for tile in range(0, width, TILE_SIZE):
        for query in range(len(terms)):
            first = terms[query, 0] * width
            second = terms[query, terms.shape[1] // 2] * width
            third = terms[query, terms.shape[1] - 1] * width
            threshold = splat_simd(heaps.scores[query, 0], similarities)
            for base in range(tile, min(tile + TILE_SIZE, width), SIMD_WIDTH):
                scores = load_simd(similarities, first + base)
                if terms.shape[1] == 3:
                    a_star, b = load_simd(similarities, second + base), load_simd(similarities, third + base)
                    scores = a_star * b / (scores + epsilon) if is_multiplicative else a_star + b - scores
                mask = compare_greater(scores, threshold)
                while mask:
                    bit = find_lowest_bit(mask)
                    mask &= mask - 1
                    if candidates[base + bit] >= 0:
                        _push_candidate(heaps, query, extract_element(scores, bit), candidates[base + bit], excluded)
                    threshold = splat_simd(heaps.scores[query, 0], similarities)

"""The spelling prior, which updates each word's vector from its morphological pairs in proportion to its noise.

The update has two terms per pair: the other word's vector, and the mean offset of the pair's rule, such as that from
`walk` to `walked` (Soricut and Och 2015). docs/vectors.md has the formulas.
"""

from typing import NamedTuple

import numpy as np

from ngram2vec.core import affixes, centring, csr, quantization
from ngram2vec.core.morphology import MAX_RULES, Morphology, WeightedPairs, compute_attenuations, estimate_morphology
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors, build_dense_vectors
from ngram2vec.kernels import quantized
from ngram2vec.kernels.quantized import QuantizedMatrix
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import allocate_aligned_zeros
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

PAIRED_WORD_COEFFICIENT, OFFSET_COEFFICIENT = 1.9, 3.1
PRIOR_WEIGHT = 0.25  # added to the sum of a word's pair weights, to damp the update from weak pairs
BYTES_PER_WORD = 500  # peak memory for sorting the splits and pairs of one word
MAX_WORDS = 500_000  # only this many of the most frequent words are updated
MIN_WORDS = 20  # the minimum for estimating the cosine distribution of random pairs
OFFSET_PAIRS_PER_TASK = 1 << 13
MIN_LOGGED_COEFFICIENT = 0.1  # the log counts the words whose paired-word coefficients sum to at least this


class UpdateTerms(NamedTuple):
    """Term i adds `coefficients[i]` times quantized row `source_rows[i]` to word `word_ids[i]`; sorted by word."""

    source_rows: Array
    coefficients: Array
    word_ids: Array


def estimate_min_bytes(label_count: int, dim: int) -> int:
    rule_count = min(2 * MAX_RULES, label_count)
    return quantization.estimate_quantized_bytes(label_count + 3 * rule_count, dim) + BYTES_PER_WORD * min(
        label_count, MAX_WORDS
    )


def apply_spelling(vectors: Vectors, frequencies: Array, strength: float) -> Vectors:
    """Apply the prior to centred unit `vectors`. Return the same object if spelling does not predict them."""
    word_ids = np.flatnonzero(affixes.is_word(vectors.vocab.spans) & (vectors.norms > 0))
    word_ids = word_ids[np.argsort(-frequencies[word_ids], kind="stable")][:MAX_WORDS].astype(np.int32)
    if len(word_ids) < MIN_WORDS:
        return vectors
    label_count, dim = len(vectors), vectors.vector_size
    resources = vectors.resources.account_allocated(vectors.nbytes)
    resources = resources.reserve(estimate_min_bytes(label_count, dim), f"spelling for {label_count:,} words")
    matrix = quantization.allocate_quantized(
        label_count + min(2 * MAX_RULES, label_count * affixes.MAX_PAIRS_PER_WORD), dim
    )
    resources.threads.run(lambda block: quantization.store_rows(matrix, block.start, block.load()), vectors.blocks)
    morphology = estimate_morphology(vectors.vocab, word_ids, frequencies, matrix, resources)
    if not morphology.groups:
        log.info("spelling: not applied, since it does not predict these vectors")
        return vectors
    terms = _build_update_terms(morphology, matrix, strength, resources)
    is_word_term = terms.source_rows < label_count
    coefficient_sums = np.bincount(terms.word_ids[is_word_term], terms.coefficients[is_word_term])
    updated_count = np.count_nonzero(coefficient_sums >= MIN_LOGGED_COEFFICIENT)
    log.info(f"spelling: applied; {updated_count:,} of {label_count:,} words updated from morphological pairs")

    def compute_rows(start: int, stop: int) -> Array:
        updates = allocate_aligned_zeros((stop - start, matrix.values.shape[1]), np.float32)
        selected = slice(*np.searchsorted(terms.word_ids, (start, stop)))
        row_indices = terms.word_ids[selected] - np.int32(start)
        quantized.add_scaled_rows(
            matrix, terms.source_rows[selected], terms.coefficients[selected], row_indices, updates
        )
        return normalize_rows(updates[:, :dim] + vectors.get_row_range(start, stop))

    updated = build_dense_vectors(vectors.vocab, dim, compute_rows, resources)
    updated.resources = vectors.resources
    return centring.centre_vectors(updated, frequencies)


def _build_update_terms(
    morphology: Morphology, matrix: QuantizedMatrix, strength: float, resources: Resources
) -> UpdateTerms:
    """Build two terms for each word of each pair, and store the rules' offsets in `matrix` after the words."""
    first_offset_row, parts = len(morphology.reliabilities), []
    for group in morphology.groups:
        firsts, seconds, rules = group.pairs
        offset_rows = rules + first_offset_row
        parts += [(firsts, seconds, offset_rows, group.weights), (seconds, firsts, offset_rows, -group.weights)]
        first_offset_row += _store_offsets(group, morphology.reliabilities, matrix, first_offset_row, resources)
    word_ids, paired_ids, offset_rows, signed_weights = map(np.concatenate, zip(*parts, strict=True))
    signed_fractions = signed_weights / (np.bincount(word_ids, np.abs(signed_weights))[word_ids] + PRIOR_WEIGHT)
    noise_variances = 1 - morphology.reliabilities[word_ids]
    coefficients = strength * np.append(
        PAIRED_WORD_COEFFICIENT * noise_variances * np.abs(signed_fractions),
        OFFSET_COEFFICIENT * np.sqrt(noise_variances) * signed_fractions,
    )
    word_ids = np.append(word_ids, word_ids)
    _, _, (order,) = csr.group_by_key(word_ids, np.arange(len(word_ids), dtype=np.int32))
    source_rows = np.append(paired_ids, offset_rows)
    return UpdateTerms(source_rows[order], coefficients[order].astype(np.float32), word_ids[order])


def _store_offsets(
    group: WeightedPairs, reliabilities: Array, matrix: QuantizedMatrix, first_row: int, resources: Resources
) -> int:
    """Store each rule's offset in `matrix`, from `first_row`, and return the number of rules.

    An offset is the weighted mean of first word minus second word, shrunk by one pair with no difference.
    """
    firsts, seconds, rules = group.pairs
    attenuations = compute_attenuations(group.pairs, reliabilities)
    weights, pair_counts = group.weights * attenuations, np.bincount(rules, group.gates * attenuations)
    coefficients = weights * (pair_counts / (pair_counts + 1) / np.bincount(rules, weights))[rules]
    _, rule_sizes, (order,) = csr.group_by_key(rules, np.arange(len(rules), dtype=np.int32))
    rule_starts = csr.compute_offsets(rule_sizes)

    def store_rule_range(rule_range: tuple[int, int]) -> None:
        start, stop = rule_range
        selected = order[rule_starts[start] : rule_starts[stop]]
        factors, row_indices = coefficients[selected].astype(np.float32), rules[selected] - np.int32(start)
        offsets = allocate_aligned_zeros((stop - start, matrix.values.shape[1]), np.float32)
        quantized.add_scaled_rows(matrix, firsts[selected], factors, row_indices, offsets)
        quantized.add_scaled_rows(matrix, seconds[selected], -factors, row_indices, offsets)
        quantization.store_rows(matrix, first_row + start, offsets)

    resources.threads.run(store_rule_range, csr.partition_by_size(rule_sizes, OFFSET_PAIRS_PER_TASK))
    return len(rule_sizes)

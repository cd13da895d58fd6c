"""Weights for pairs of words that share a stem, estimated from the vectors alone, so that no language is assumed.

Every weight is a continuous function of the vectors and frequencies. A threshold would make a word's vector jump
between bootstrap replicates. docs/vectors.md has the formulas.
"""

from typing import NamedTuple

import numpy as np

from ngram2vec.core import affixes
from ngram2vec.core.affixes import AffixPairs
from ngram2vec.core.vocab import Vocab
from ngram2vec.kernels import quantized
from ngram2vec.kernels.quantized import QuantizedMatrix
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

RULE_FRACTION = 0.5  # the weight of the rule's cosine in a pair's similarity; its own cosine has the rest
RULE_PRIOR_PAIRS = 1.0  # pseudo-count of noise-free pairs with cosine 0 in every rule
GATE_WIDTH = 4.0  # a pair's gate rises from 0 to 1 over this many standard deviations of the cosines of random pairs
MIN_WEIGHT = 1e-4  # subtracted from every weight, so that negligible pairs can be dropped without a discontinuity
NULL_FACTOR, MIN_EVIDENCE = 3.0, 2.0  # evidence counts above NULL_FACTOR * (that of shuffled vectors) + MIN_EVIDENCE
AFFIX_POSITION_POWER = 3  # suffixes and prefixes are weighted by their relative evidence to this power
MAX_RULES = 1 << 14  # for suffixes, and again for prefixes
# The candidates for k in `frequency / (frequency + k)`, as logarithms of multiples of the median frequency.
LOG_SCALE_GRID = np.linspace(-4, 4, 17)
DEFAULT_LOG_SCALE, LOG_SCALE_PRIOR_WIDTH = 0.5, 2.0
# In estimating k, a pair has weight `(f / (f + ANCHOR_FREQUENCY))**4`; f is its larger frequency over the median.
ANCHOR_FREQUENCY = 8
SCALE_INFLATION = 1.5  # rare paired words share documents, which raises their cosines and biases k downwards
MIN_NULL_DEVIATION = 1e-6  # avoids division by zero if all vectors are equal
SHUFFLE_SEED = 2017
PAIRS_PER_TASK = 1 << 15


class CandidatePairs(NamedTuple):
    """Pairs of vocabulary indices, with cosines relative to the mean cosine of random pairs."""

    pairs: AffixPairs
    cosines: Array
    null_cosines: Array  # of the same pairs after the vectors are shuffled among the words


class WeightedPairs(NamedTuple):
    """The suffix or prefix pairs that have a positive weight."""

    pairs: AffixPairs
    weights: Array
    gates: Array  # from 0 to 1: how far the pair's own cosine exceeds that of random pairs
    evidence: float  # the sum of the weights, in excess of what shuffled vectors give


class Morphology(NamedTuple):
    """The estimated morphology of a vocabulary. `groups` is empty if spelling does not predict the vectors."""

    groups: list[WeightedPairs]
    reliabilities: Array  # for each label, the fraction of its vector's variance that is not sampling noise


def estimate_morphology(
    vocab: Vocab, word_ids: Array, frequencies: Array, matrix: QuantizedMatrix, resources: Resources
) -> Morphology:
    """Weigh the suffix and prefix pairs among `word_ids`, which are sorted by descending frequency.

    `matrix` contains the centred unit vectors of `vocab`.
    """
    shuffled_ids = np.random.default_rng(SHUFFLE_SEED).permutation(word_ids)
    random_cosines = _compute_cosines(matrix, shuffled_ids, np.roll(shuffled_ids, 1), resources)
    null_mean, null_deviation = random_cosines.mean(), max(float(random_cosines.std()), MIN_NULL_DEVIATION)

    def find_pairs(are_prefixes: bool) -> AffixPairs:
        pairs = affixes.find_affix_pairs(vocab.take(word_ids).spans, are_prefixes)
        return _renumber_rules(pairs.take(np.bincount(pairs.rules)[pairs.rules] > 1))

    def build_candidates(pairs: AffixPairs) -> CandidatePairs:
        firsts, seconds, rules = pairs
        cosines, null_cosines = (
            _compute_cosines(matrix, ids[firsts], ids[seconds], resources) - null_mean
            for ids in (word_ids, shuffled_ids)
        )
        return CandidatePairs(AffixPairs(word_ids[firsts], word_ids[seconds], rules), cosines, null_cosines)

    candidates = list(map(build_candidates, resources.threads.run(find_pairs, (False, True))))
    relative_frequencies = (frequencies / np.median(frequencies[word_ids])).astype(np.float32)
    scale = SCALE_INFLATION * _estimate_noise_scale(candidates, relative_frequencies, null_deviation, resources)
    reliabilities = relative_frequencies / (relative_frequencies + np.float32(scale))
    groups = resources.threads.run(lambda group: _weigh_candidates(group, reliabilities, null_deviation), candidates)
    max_evidence = max(group.evidence for group in groups)
    return Morphology(
        [
            group._replace(weights=group.weights * (group.evidence / max_evidence) ** AFFIX_POSITION_POWER)
            for group in groups
            if group.evidence > 0
        ],
        reliabilities,
    )


def compute_attenuations(pairs: AffixPairs, reliabilities: Array) -> Array:
    """Return the factor by which sampling noise shrinks the cosine of each pair."""
    return np.sqrt(reliabilities[pairs.firsts] * reliabilities[pairs.seconds])


def _compute_cosines(matrix: QuantizedMatrix, left_ids: Array, right_ids: Array, resources: Resources) -> Array:
    cosines = np.empty(len(left_ids), np.float32)
    resources.threads.run(
        lambda part: quantized.compute_pair_dots(matrix, left_ids[part], right_ids[part], cosines[part]),
        (slice(start, start + PAIRS_PER_TASK) for start in range(0, len(cosines), PAIRS_PER_TASK)),
    )
    return cosines


def _renumber_rules(pairs: AffixPairs) -> AffixPairs:
    new_ids = np.cumsum(np.bincount(pairs.rules) > 0, dtype=np.int32) - 1
    return pairs._replace(rules=new_ids[pairs.rules])


def _estimate_noise_scale(
    candidates: list[CandidatePairs], frequencies: Array, null_deviation: float, resources: Resources
) -> float:
    """Return the posterior geometric mean of k, the frequency at which half of a vector's variance is noise.

    The model is `cosine = (the rule's cosine) * attenuation + error`, fitted by weighted least squares for each k of
    the grid. `frequencies` and k are in units of the median frequency, so the scale of the counts has no effect.
    """
    samples = []
    for pairs, cosines, _ in candidates:
        anchors = np.maximum(frequencies[pairs.firsts], frequencies[pairs.seconds])
        samples.append((pairs, cosines, (anchors / (anchors + ANCHOR_FREQUENCY)) ** 4))

    def compute_explained_squares(log_scale: float) -> float:
        reliabilities, total = frequencies / (frequencies + np.float32(np.exp(log_scale))), 0.0
        for pairs, cosines, weights in samples:
            attenuations = compute_attenuations(pairs, reliabilities)
            products = np.bincount(pairs.rules, weights * attenuations * cosines)
            squares = np.bincount(pairs.rules, weights * attenuations**2)
            total += np.sum(products**2 / np.maximum(squares, np.finfo(float).tiny))
        return total

    explained = np.array(resources.threads.run(compute_explained_squares, LOG_SCALE_GRID))
    log_posterior = explained / (2 * null_deviation**2)
    log_posterior -= ((LOG_SCALE_GRID - DEFAULT_LOG_SCALE) / LOG_SCALE_PRIOR_WIDTH) ** 2 / 2
    fine_grid = np.linspace(LOG_SCALE_GRID[0], LOG_SCALE_GRID[-1], 801)
    interpolant = np.polynomial.Chebyshev.fit(LOG_SCALE_GRID, log_posterior, len(LOG_SCALE_GRID) // 2)(fine_grid)
    return float(np.exp(np.average(fine_grid, weights=np.exp(interpolant - interpolant.max()))))


def _weigh_candidates(candidates: CandidatePairs, reliabilities: Array, null_deviation: float) -> WeightedPairs:
    pairs = candidates.pairs
    attenuations = compute_attenuations(pairs, reliabilities)
    weights, gates = _compute_weights(pairs.rules, candidates.cosines, attenuations, null_deviation)
    null_weights, _ = _compute_weights(pairs.rules, candidates.null_cosines, attenuations, null_deviation)
    evidence = max(float(weights.sum() - NULL_FACTOR * null_weights.sum() - MIN_EVIDENCE), 0)
    rule_weights = np.bincount(pairs.rules, weights)
    cutoff = np.sort(rule_weights)[-MAX_RULES - 1] if len(rule_weights) > MAX_RULES else 0
    is_kept = (weights > 0) & (rule_weights[pairs.rules] > cutoff)
    weights = weights[is_kept] * (evidence / max(weights.sum(), MIN_EVIDENCE))
    return WeightedPairs(_renumber_rules(pairs.take(is_kept)), weights, gates[is_kept], evidence)


def _compute_weights(rules: Array, cosines: Array, attenuations: Array, null_deviation: float) -> tuple[Array, Array]:
    """Return each pair's weight and gate.

    A rule's cosine is the regression of its other pairs' cosines on their attenuations, so it is the cosine that
    noise-free vectors would have, and well-attested pairs dominate it.
    """
    products, squares = attenuations * cosines, attenuations**2
    rule_cosines = np.bincount(rules, products)[rules] - products
    rule_cosines /= np.bincount(rules, squares)[rules] - squares + RULE_PRIOR_PAIRS
    similarities = RULE_FRACTION * np.clip(rule_cosines, 0, 1) + (1 - RULE_FRACTION) * cosines
    ramps = np.clip(cosines / (GATE_WIDTH * null_deviation), 0, 1)
    gates = ramps**2 * (3 - 2 * ramps)  # smoothstep
    return np.maximum(similarities**2 * gates - MIN_WEIGHT, 0), gates

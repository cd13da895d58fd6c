"""Synthetic speeches without a group effect, for the tests of `keywords` and `axis`."""

import numpy as np
from helpers import make_labels

from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.change.permutations import sample_permutations
from ngram2vec.runtime.resources import Resources


def generate_speeches(seed, country_count=40, word_count=150, group_count=2):
    """Return three bursty speeches of unequal length per country. Each country has its own word frequencies."""
    generator, words = np.random.default_rng(seed), np.array(list(make_labels(word_count)))
    records = []
    for country in range(country_count):
        weights = generator.gamma(1, size=word_count) / np.arange(10, word_count + 10)
        for length in generator.integers(100, 600, 3):
            bursts = weights * generator.gamma(3, size=word_count)
            text = " ".join(generator.choice(words, length, p=bursts / bursts.sum()))
            records.append({"country": f"C{country}", "group": f"g{country % group_count}", "text": text})
    return records


def list_assignments(groups, permutation_count):
    """Return the observed `groups` of independent documents, followed by the permutations of seed 0."""
    unit_groups = UnitGroups(list(map(str, set(groups))), np.array(groups), np.arange(len(groups)))
    table = sample_permutations(unit_groups, permutation_count, 0, Resources())
    return [table.labels[table.starts + index] for index in range(permutation_count + 1)]

"""Random assignments of sampling units to groups, for the permutation test."""

import math
from collections import Counter

import numpy as np

from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.kernels.change import PermutationTable
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

# With more unpaired units than both limits allow, the permutations are cyclic shifts of one random order.
MAX_SHUFFLED_UNITS, UNITS_PER_SHIFT = 1 << 15, 4


def sample_permutations(
    unit_groups: UnitGroups, permutation_count: int, seed: int, resources: Resources
) -> PermutationTable:
    """Return the observed group labels, followed by `permutation_count` random permutations of them.

    Unpaired units exchange labels with each other. A paired unit permutes the labels of its own unit groups.
    """
    generator, count, units = np.random.default_rng(seed), permutation_count + 1, unit_groups.units
    unpaired, paired = _split_by_pairing(unit_groups)
    is_shifted = len(unpaired) > max(MAX_SHUFFLED_UNITS, UNITS_PER_SHIFT * count)
    shifted, shuffled = (generator.permutation(unpaired), unpaired[:0]) if is_shifted else (unpaired[:0], unpaired)
    tabulated = np.append(shuffled, paired)
    resources.check_memory(
        2 * count * len(tabulated), f"{permutation_count:,} permutations of {len(tabulated):,} units"
    )

    groups = unit_groups.groups.astype(np.uint8)
    table = np.repeat(groups[tabulated, None], count, axis=1)
    sizes = np.bincount(units[paired])[units[paired]]
    for size in np.unique(sizes):
        rows = len(shuffled) + np.flatnonzero(sizes == size)
        unit_labels = table[rows, 1:].reshape(-1, size, permutation_count)
        table[rows, 1:] = generator.permuted(unit_labels, axis=1).reshape(-1, permutation_count)
    generator.permuted(table[: len(shuffled), 1:], axis=0, out=table[: len(shuffled), 1:])

    starts = np.full(len(groups), -1)
    starts[tabulated] = count * np.arange(len(tabulated))
    starts[shifted] = table.size + np.arange(len(shifted))
    labels = np.concatenate([table.ravel(), groups[shifted], groups[shifted[:count]]])
    return PermutationTable(labels, starts, units, len(unit_groups.names))


def compute_min_p(unit_groups: UnitGroups) -> float:
    """Return the lower bound of a p-value: the fraction of assignments that equal the observed one up to group names.

    The statistic is symmetric in the groups. Two groups can be exchanged if they have equally many unpaired units and
    the same paired units.
    """
    unpaired, paired = _split_by_pairing(unit_groups)
    group_count = len(unit_groups.names)
    paired_units, paired_groups = unit_groups.units[paired], unit_groups.groups[paired]
    unpaired_counts = np.bincount(unit_groups.groups[unpaired], minlength=group_count)
    repeat_counts = np.unique(paired_units * group_count + paired_groups, return_counts=True)[1]
    log_assignments = math.lgamma(len(unpaired) + 1) - _sum_log_factorials(unpaired_counts)
    log_assignments += _sum_log_factorials(np.bincount(paired_units)) - _sum_log_factorials(repeat_counts)
    classes = Counter(
        (unpaired_counts[group], paired_units[paired_groups == group].tobytes()) for group in range(group_count)
    )
    return math.exp(_sum_log_factorials(np.array(list(classes.values()))) - log_assignments)


def _split_by_pairing(unit_groups: UnitGroups) -> tuple[Array, Array]:
    """Return the indices of the included unit groups that are unpaired, and of those that are paired."""
    is_included, is_paired = unit_groups.groups >= 0, unit_groups.is_paired
    return np.flatnonzero(is_included & ~is_paired), np.flatnonzero(is_included & is_paired)


def _sum_log_factorials(numbers: Array) -> float:
    return sum(math.lgamma(number + 1) for number in numbers[numbers > 1].tolist())

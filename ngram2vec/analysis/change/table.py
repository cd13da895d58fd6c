"""The table of `ngram2vec change`: the selection and order of its words, and its columns."""

import collections
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ngram2vec.analysis.change import inference
from ngram2vec.analysis.change.comparison import GroupContrast, PermutationTest
from ngram2vec.analysis.change.group_profiles import compute_group_profiles
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.change.options import MIN_CONTRAST_COUNT
from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

type Row = dict[str, Any]
type Comparison = tuple[str, Array, UnitGroups]  # A group name, whether each word is tested, and the two sides.

LAYOUT_TOKEN = re.compile(r"[a-z]|[\W_]*\d[\W\d_]*")
CELL_BYTES = 120  # One table cell, as a dict entry and as formatted text.


def build_candidate_mask(vocab: Vocab, min_count: int, is_cleaned: bool) -> Array:
    """Return whether each word may be tested. Numbers and single letters of cleaned text reflect the page layout."""
    assert vocab.counts is not None
    is_candidate = vocab.counts >= 2 * min_count
    if is_cleaned:
        words = vocab.take(is_candidate)
        is_candidate[is_candidate.copy()] = [not LAYOUT_TOKEN.fullmatch(word) for word in words]
    return is_candidate


def select_testable_words(is_candidate: Array, counts: Array, min_count: int) -> Array:
    """Return the ids of the candidates that occur at least `min_count` times in each of two groups."""
    second_largest_counts = np.where(is_candidate, np.sort(counts, axis=1)[:, -2], 0)
    if not len(word_ids := np.flatnonzero(second_largest_counts >= min_count)):
        raise DataError(f"no word reaches \0--min_count {min_count} in two groups; lower it")
    return word_ids


def build_rows(
    word_ids: Array, are_requested: bool, test: PermutationTest, unit_groups: UnitGroups, resources: Resources
) -> list[Row]:
    """Test `word_ids` and return their rows, most significant first. A cell that cannot be estimated is None."""
    options, vocab = test.options, test.space.vocab
    columns = dict(zip(inference.COLUMNS, test.estimate_change(word_ids, unit_groups, resources).T, strict=True))
    columns["q"] = inference.compute_q_values(columns["p"])
    order = inference.rank_by_significance(columns)[: options.top]
    word_ids, columns = word_ids[order], {name: values[order] for name, values in columns.items()}
    extrapolated = columns.pop(inference.EXTRAPOLATED_COLUMN)
    counts = test.occurrences.counts[word_ids]
    columns |= {f"count_{name}": counts[:, group] for group, name in enumerate(unit_groups.names)}
    has_reference = len(unit_groups.names) > 2 and options.reference is not None
    if has_reference:
        comparisons = _compare_with_reference(counts, unit_groups, unit_groups.names.index(str(options.reference)))
        columns |= _estimate_comparisons(word_ids, comparisons, test, resources)
    elif len(unit_groups.names) > 2 and (are_requested or options.top):
        compare_groups = _compare_steps if unit_groups.is_ordered else _compare_with_rest
        columns |= _estimate_comparisons(word_ids, compare_groups(counts, unit_groups), test, resources)
    resources = resources.reserve(CELL_BYTES * len(word_ids) * len(columns), f"a table of {len(word_ids):,} words")

    cells: dict[str, list[Any]] = {"word": list(vocab.take(word_ids))}
    cells |= {
        name: [None if math.isnan(value) else value for value in values.tolist()] for name, values in columns.items()
    }
    if has_reference:
        cells["reference"] = [options.reference] * len(word_ids)
    if options.neighbours:
        labels = list(vocab)
        for prefix, ids in compute_group_profiles(word_ids, test, unit_groups, resources)._asdict().items():
            for group, name in enumerate(unit_groups.names):
                group_ids = ids[:, group].tolist()
                cells[f"{prefix}_{name}"] = [[labels[index] for index in row if index >= 0] for row in group_ids]
    cells[inference.EXTRAPOLATED_COLUMN] = [None if math.isnan(flag) else bool(flag) for flag in extrapolated.tolist()]
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def _compare_with_rest(counts: Array, unit_groups: UnitGroups) -> Iterator[Comparison]:
    """Compare each group with all others pooled, where both have `MIN_CONTRAST_COUNT` occurrences."""
    has_min_count = np.minimum(counts, counts.sum(axis=1, keepdims=True) - counts) >= MIN_CONTRAST_COUNT
    for group, name in enumerate(unit_groups.names):
        yield name, has_min_count[:, group], unit_groups.pool_other_groups(group)


def _compare_with_reference(counts: Array, unit_groups: UnitGroups, reference: int) -> Iterator[Comparison]:
    """Compare each group with `reference`, where both have `MIN_CONTRAST_COUNT` occurrences."""
    has_min_count = np.minimum(counts, counts[:, [reference]]) >= MIN_CONTRAST_COUNT
    for group, name in enumerate(unit_groups.names):
        if group != reference:
            yield name, has_min_count[:, group], unit_groups.select_groups(reference, group)


def _compare_steps(counts: Array, unit_groups: UnitGroups) -> Iterator[Comparison]:
    """Compare each group with the last earlier group that has `MIN_CONTRAST_COUNT` occurrences of the word."""
    has_min_count = counts >= MIN_CONTRAST_COUNT
    previous_groups = np.where(has_min_count[:, 0], 0, -1)
    for group, name in enumerate(unit_groups.names[1:], 1):
        references = np.where(has_min_count[:, group], previous_groups, -1)
        for reference in np.union1d(references[references >= 0], group - 1).tolist():
            yield name, references == reference, unit_groups.select_groups(reference, group)
        previous_groups[has_min_count[:, group]] = group


def _estimate_comparisons(
    word_ids: Array, comparisons: Iterator[Comparison], test: PermutationTest, resources: Resources
) -> dict[str, Array]:
    """Return the columns `change_G`, `low_G` and `high_G` for each group G of `comparisons`."""
    estimates: dict[str, Array] = {}
    targets = collections.deque[tuple[str, Array]]()

    def iter_contrasts() -> Iterator[GroupContrast]:
        for name, is_tested, unit_groups in comparisons:
            estimates.setdefault(name, np.full((len(word_ids), len(inference.COLUMNS)), np.nan))
            if is_tested.any():
                targets.append((name, is_tested))
                yield GroupContrast(word_ids[is_tested], unit_groups)

    for rows in test.iter_estimates(iter_contrasts(), resources):
        name, is_tested = targets.popleft()
        estimates[name][is_tested] = rows
    return {
        f"{column}_{name}": rows[:, inference.COLUMNS.index(column)]
        for name, rows in estimates.items()
        for column in inference.EFFECT_COLUMNS
    }

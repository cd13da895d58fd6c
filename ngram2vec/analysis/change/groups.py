"""Assignment of each line to a sampling unit and a group. A unit group is the text of one unit within one group."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ngram2vec.analysis.change.options import MAX_GROUPS, ChangeOptions
from ngram2vec.corpus import units
from ngram2vec.corpus.conditions import DATE, NUMBER
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.document_index import Categorical, index_documents
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

# With fewer units per group, even the most extreme assignment has p > 0.05.
MIN_UNITS, MIN_PAIRED_UNITS = 4, 6
YEAR_DIGITS = 4
PERIOD = re.compile(r"\d{4}(?!\d)")  # A name that starts with a year, such as 1990s, 2020-Q1 or a date.


class UnitGroups(NamedTuple):
    """The group index and the unit index of each unit group, sorted by unit."""

    names: list[str]  # The names of the groups.
    groups: Array  # -1 marks a unit group that is excluded from the test.
    units: Array
    is_ordered: bool = False  # Whether the order of `names` is meaningful.
    # The name and the values of each control. A unit group is then split into one for each combination of values.
    controls: tuple[tuple[str, Categorical], ...] = ()

    @property
    def is_paired(self) -> Array:
        """Whether each unit group's unit also has text in another group."""
        is_included = self.groups >= 0
        return is_included & (np.bincount(self.units, is_included)[self.units] > 1)

    @property
    def sizes(self) -> Array:
        groups = np.unique([self.units, self.groups], axis=1)[1] if self.controls else self.groups
        return np.bincount(groups[groups >= 0], minlength=len(self.names))

    def format_summary(self) -> str:
        sizes = ", ".join(f"{name} ({size:,})" for name, size in zip(self.names, self.sizes.tolist(), strict=True))
        return f"{len(np.unique(self.units[self.groups >= 0])):,} units in the groups {sizes}"

    def select_groups(self, *groups: int) -> UnitGroups:
        """Return a copy with only `groups`, renumbered in that order. Excluded unit groups stay excluded."""
        new_indices = np.full(len(self.names) + 1, -1, np.int32)  # The last entry maps -1 to itself.
        new_indices[list(groups)] = np.arange(len(groups))
        return self._replace(names=[self.names[group] for group in groups], groups=new_indices[self.groups])

    def pool_other_groups(self, group: int) -> UnitGroups:
        """Return a copy with two groups: all groups except `group`, and `group`."""
        groups = np.where(self.groups < 0, -1, self.groups == group).astype(np.int32)
        return UnitGroups(["rest", self.names[group]], groups, self.units, controls=self.controls)


def assign_unit_groups(
    corpus: Corpus,
    readers: Sequence[Reader],
    names: Sequence[str],
    options: ChangeOptions,
    resources: Resources,
    control_names: Sequence[str] = (),
) -> tuple[UnitGroups, Array]:
    """Return the unit groups of `corpus`, which concatenates `readers`, and the unit group index of each line."""
    index = index_documents(corpus, readers, [*filter(None, [options.by]), *control_names], options.unit, resources)
    strata = index.fields[options.by] if options.by else Categorical(list(names), index.reader_indices)
    group_names, groups = sort_groups(strata, options.by, options.step) if options.by else strata
    is_ordered = has_natural_order(group_names) or bool(options.groups)
    documents = UnitGroups(group_names, groups, np.arange(len(groups)), is_ordered)
    if options.groups:
        documents = documents.select_groups(*_find_groups(options.groups, group_names))
    _check_group_sizes(documents, options)

    design = units.Design(documents.groups, strata.codes, MIN_UNITS)
    unit_ids, notice = units.select_units(corpus, index, options.unit, resources, design)
    keys = unit_ids.astype(np.int64) * len(group_names) + groups
    _, first_documents, document_unit_groups = np.unique(keys, return_index=True, return_inverse=True)
    unit_indices = np.unique(unit_ids[first_documents], return_inverse=True)[1]
    unit_groups = documents._replace(groups=documents.groups[first_documents].astype(np.int32), units=unit_indices)
    _check_group_sizes(unit_groups, options)
    log.info(notice)
    if control_names:
        fields = {name: index.fields[name] for name in control_names}
        unit_groups, document_unit_groups = split_by_controls(unit_groups, document_unit_groups, fields)
    log.info(unit_groups.format_summary())
    return unit_groups, np.maximum(index.expand_to_lines(document_unit_groups), 0)


def has_natural_order(names: Sequence[str]) -> bool:
    """Return whether each of `names` is a number or a period."""
    return all(NUMBER.fullmatch(name) or PERIOD.match(name) for name in names)


def split_by_controls(
    unit_groups: UnitGroups, document_unit_groups: Array, fields: dict[str, Categorical]
) -> tuple[UnitGroups, Array]:
    """Split the unit groups so that each has one value of each of `fields`. Also return that of each document."""
    indices = document_unit_groups
    for field in fields.values():
        keys = indices.astype(np.int64) * len(field.categories) + field.codes
        _, first_documents, indices = np.unique(keys, return_index=True, return_inverse=True)
    parents = document_unit_groups[first_documents]
    controls = tuple((name, field._replace(codes=field.codes[first_documents])) for name, field in fields.items())
    groups, unit_indices = unit_groups.groups[parents], unit_groups.units[parents]
    return unit_groups._replace(groups=groups, units=unit_indices, controls=controls), indices


def sort_groups(values: Categorical, field: str, step: float | None) -> Categorical:
    """Bin `values` by `step` and sort them. Numbers compare as numbers: 1990 equals 1990.0, and 9 precedes 10."""
    texts = [text[:YEAR_DIGITS] if step and DATE.match(text) else text for text in values.categories]
    if non_numeric := next((text for text in texts if not NUMBER.fullmatch(text)), None):
        if step:
            raise DataError(
                f"\0--step requires numbers or dates such as 1990-12-31, but one {field} is {non_numeric!r:.40}"
            )
        names = sorted(texts)
    else:
        numbers = list(map(Decimal, texts))
        if step:
            numbers = [math.floor(number / Decimal(str(step))) * Decimal(str(step)) for number in numbers]
        texts = [_format_decimal(number) for number in numbers]
        names = [_format_decimal(number) for number in sorted(set(numbers))]
    indices = {name: index for index, name in enumerate(names)}
    return Categorical(names, np.array([indices[text] for text in texts], np.int64)[values.codes])


def _find_groups(group_list: str, names: list[str]) -> list[int]:
    return list(dict.fromkeys(find_group(name.strip(), names) for name in group_list.split(",")))


def find_group(name: str, names: list[str]) -> int:
    if name not in names:
        raise DataError(f"there is no group {name!r}; the groups are {', '.join(names):.200}")
    return names.index(name)


def _format_decimal(number: Decimal) -> str:
    return f"{number.normalize() + 0:f}"


def _check_group_sizes(unit_groups: UnitGroups, options: ChangeOptions) -> None:
    names = unit_groups.names
    if len(names) < 2:
        raise DataError(f"{options.by} yields only one group, and a test needs two")
    if len(names) > MAX_GROUPS:
        cause = f"{options.by} has {len(names):,} values, above the limit of {MAX_GROUPS} groups"
        raise DataError(f"{cause}; bin numbers with \0--step, or select groups with \0--groups")
    sizes = unit_groups.sizes
    min_units = MIN_PAIRED_UNITS if unit_groups.is_paired.any() else MIN_UNITS
    if sizes.min() < min_units:
        cause = f"a test needs {min_units} units with text in each group, and {names[sizes.argmin()]!r} has"
        remedy = "increase \0--step, exclude it with \0--groups" if options.by else "split it into more files or lines"
        raise DataError(f"{cause} {sizes.min()}; {remedy}, or choose another \0--unit")

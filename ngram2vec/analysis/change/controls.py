"""The design matrix of `change --control`: a trend for each numeric field, and categories for each other field."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy import scipy.sparse

from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.corpus.conditions import DATE, NUMBER
from ngram2vec.corpus.document_index import Categorical
from ngram2vec.kernels.regression import SparseDesign
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log

# A trend is a linear spline. A straight line would attribute the curvature of a trend to the groups.
MAX_KNOTS, ROWS_PER_KNOT = 16, 20
MAX_CONTROL_COLUMNS = 512  # The cost of a word is quadratic in the columns. The absorbed control has none.
MIN_VARIANCE_FRACTION = 1e-6  # A contrast of groups that keeps less of its variance is collinear with the controls.


class Control(NamedTuple):
    """The columns of one field: unit group s has values[s, i] in the column columns[s, i]."""

    name: str
    columns: Array
    values: Array
    column_count: int
    numbers: Array | None = None  # The value of each unit group, if the field is a trend.

    @classmethod
    def from_codes(cls, name: str, codes: Array) -> Control:
        used_codes, columns = np.unique(codes, return_inverse=True)
        return cls(name, columns[:, None], np.ones((len(codes), 1)), len(used_codes))

    @classmethod
    def from_field(cls, name: str, field: Categorical, is_included: Array) -> Control:
        """Encode `field`. Only the unit groups in `is_included` determine its type, categories and knots."""
        codes = np.where(is_included, field.codes, field.codes[is_included][0])
        used_codes, indices = np.unique(codes, return_inverse=True)
        category_numbers = np.array([_parse_number(field.categories[code]) for code in used_codes.tolist()])
        if not np.isfinite(category_numbers).all() or np.ptp(category_numbers) == 0:
            return cls.from_codes(name, codes)
        numbers, knots = category_numbers[indices], np.unique(category_numbers)
        if len(knots) > (knot_count := min(max(int(is_included.sum()) // ROWS_PER_KNOT, 2), MAX_KNOTS)):
            knots = np.unique(np.quantile(numbers[is_included], np.linspace(0, 1, knot_count)))
        left = np.minimum(np.searchsorted(knots, numbers, side="right") - 1, len(knots) - 2)
        fractions = (numbers - knots[left]) / np.diff(knots)[left]
        return cls(name, np.stack([left, left + 1], 1), np.stack([1 - fractions, fractions], 1), len(knots), numbers)

    def format_summary(self) -> str:
        if self.numbers is None:
            return f"{self.name} as {self.column_count:,} categories"
        return f"{self.name} as a trend with {self.column_count} knots"


def _parse_number(text: str) -> float:
    """Return a number as it is, a date as a fractional year, and NaN for any other text."""
    if NUMBER.fullmatch(text):
        return float(text)
    if not DATE.match(text):
        return np.nan
    year, month, day = (int(part) if part.isdecimal() else 1 for part in (text[:4], text[5:7], text[8:10]))
    return year + (month - 1) / 12 + (day - 1) / 372


def _encode_controls(unit_groups: UnitGroups) -> list[Control]:
    return [Control.from_field(name, field, unit_groups.groups >= 0) for name, field in unit_groups.controls]


def build_design(unit_groups: UnitGroups) -> SparseDesign:
    return _combine_controls(_encode_controls(unit_groups), unit_groups)


def _combine_controls(controls: Sequence[Control], unit_groups: UnitGroups) -> SparseDesign:
    """Absorb the control with the most categories, and concatenate the columns of the others and of the groups."""
    groups = np.maximum(unit_groups.groups, 0)
    intercept = Control.from_codes("", np.zeros_like(groups))
    categoricals = [control for control in [*controls, intercept] if control.numbers is None]
    absorbed = max(categoricals, key=lambda control: control.column_count)
    parts = [control for control in controls if control is not absorbed]
    if (control_count := sum(part.column_count for part in parts)) > MAX_CONTROL_COLUMNS:
        largest = max(parts, key=lambda part: part.column_count)
        cause = f"the controls other than the largest need {control_count:,} columns, above {MAX_CONTROL_COLUMNS}"
        raise DataError(f"{cause}; omit \0--control {largest.name}, or merge its categories")
    parts.append(Control("", groups[:, None], np.ones((len(groups), 1)), len(unit_groups.names)))
    offsets = np.cumsum([0, *(part.column_count for part in parts)])
    columns = np.hstack([part.columns + offset for part, offset in zip(parts, offsets, strict=False)], dtype=np.int32)
    values = np.hstack([part.values for part in parts], dtype=np.float32)
    return SparseDesign(columns, values, absorbed.columns[:, 0].astype(np.int32), control_count, int(offsets[-1]))


def check_controls(unit_groups: UnitGroups) -> None:
    """Log how each control enters. Raise DataError if one of them, or their combination, determines the groups."""
    controls = _encode_controls(unit_groups)
    for subset in [[control] for control in controls] + [controls[:stop] for stop in range(2, len(controls) + 1)]:
        if _separates_groups(subset[-1], unit_groups) or _is_collinear(subset, unit_groups):
            flags = " together with ".join(f"\0--control {control.name}" for control in subset)
            cause = f"{flags} is collinear with the groups, so their effects cannot be separated"
            raise DataError(f"{cause}; omit it, or compare groups that share values of {subset[-1].name}")
    log.info(f"controls: {', '.join(control.format_summary() for control in controls)}")


def _separates_groups(control: Control, unit_groups: UnitGroups) -> bool:
    """Return whether the groups are disjoint ranges of a trend, so that only the form of the spline identifies them."""
    if control.numbers is None:
        return False
    is_included = unit_groups.groups >= 0
    numbers, groups = control.numbers[is_included], unit_groups.groups[is_included]
    order = np.lexsort((groups, numbers))
    is_boundary = np.diff(groups[order]) != 0
    return bool(is_boundary.sum() < len(unit_groups.names) and np.diff(numbers[order])[is_boundary].all())


def _is_collinear(controls: Sequence[Control], unit_groups: UnitGroups) -> bool:
    """Return whether `controls` fit some contrast of the groups exactly."""
    design, rows = _combine_controls(controls, unit_groups), np.flatnonzero(unit_groups.groups >= 0)
    starts = np.arange(len(rows) + 1) * design.columns.shape[1]
    matrix = scipy.sparse.csr_array(
        (design.values[rows].ravel().astype(float), design.columns[rows].ravel(), starts),
        (len(rows), design.column_count),
    )
    levels = design.levels[rows]
    level_basis = scipy.sparse.csr_array((np.bincount(levels)[levels] ** -0.5, (levels, np.arange(len(rows)))))
    level_sums, split = level_basis @ matrix, design.control_count
    gram = (matrix.T @ matrix - level_sums.T @ level_sums).toarray()
    variances, directions = np.linalg.eigh(gram[:split, :split])
    is_kept = variances > np.finfo(np.float32).eps
    fitted = (directions[:, is_kept] / np.sqrt(variances[is_kept])).T @ gram[:split, split:]
    scales = np.bincount(unit_groups.groups[rows]) ** -0.5
    fractions = np.linalg.eigvalsh((gram[split:, split:] - fitted.T @ fitted) * np.outer(scales, scales))
    return bool(fractions[1] < MIN_VARIANCE_FRACTION)  # The first is 0, since the indicators sum to the intercept.

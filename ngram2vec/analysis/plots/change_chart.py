"""Plots of the table of `change`: steps between ordered groups, each group against others, or the overall change."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ngram2vec.analysis.change.options import MIN_CONTRAST_COUNT
from ngram2vec.analysis.plots.figures import COLOURS, PLAIN_TEXT, create_figure, find_fonts, format_label, style_axes
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError

Row = Mapping[str, Any]

MAX_PANELS, MAX_PANEL_COLUMNS, MAX_BARS, MAX_TICKS = 12, 3, 30, 10
STEP_CAPTION = f"Each line compares the groups at its ends, and skips any with under {MIN_CONTRAST_COUNT} occurrences"
REST_CAPTION = "Each point compares one group with all the others"
CHANGE_AXIS_LABEL = "change, with its 95% interval"


def plot_change(rows: Sequence[Row]) -> Any:
    """Plot the change of the first words of a table, with 95% intervals.

    If the rows have a change per group, each of the first 12 words gets a panel. Otherwise the overall change of the
    first 30 words is plotted.

    Parameters
    ----------
    rows : sequence of dict
        The result of `measure_change`. Rows without an estimate are skipped.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    DataError
        If no row has an estimate.
    Error
        If matplotlib, or a font for a label, is not installed.

    Examples
    --------
    >>> rows = ngram2vec.measure_change("speeches.csv", by="year", step=10, words=["ship", "king"])
    >>> len(ngram2vec.plot_change(rows).axes)
    2
    """
    rows = [row for row in rows if row["change"] is not None]
    if not rows:
        raise DataError("no word has an estimate to plot; a word must occur in several units of two groups")
    groups = [name.removeprefix("count_") for name in rows[0] if name.startswith("count_")]
    style = {
        "fontfamily": find_fonts(map(format_label, [*groups, *(row["word"] for row in rows[:MAX_BARS])])),
        **PLAIN_TEXT,
    }
    if not any(f"change_{group}" in rows[0] for group in groups):
        return _plot_bars(rows[:MAX_BARS], style)
    return _plot_panels(rows[:MAX_PANELS], groups, style)


def _get_effects(rows: Sequence[Row], suffixes: list[str]) -> Array:
    """Return change, low and high as an array of shape (3, rows, suffixes), with NaN for a missing value."""
    names = "change", "low", "high"
    return np.array([[[row.get(name + suffix) for suffix in suffixes] for row in rows] for name in names], float)


def _plot_panels(rows: Sequence[Row], groups: list[str], style: dict[str, Any]) -> Any:
    """Draw one panel per word. A table of steps has no reference, and lacks a change for its first group."""
    reference = rows[0].get("reference")
    has_steps = reference is None and f"change_{groups[0]}" not in rows[0]
    column_count = min(len(rows), MAX_PANEL_COLUMNS if has_steps or len(groups) <= MAX_TICKS else 1)
    row_count = -(-len(rows) // column_count)
    panel_width = 3.4 if has_steps else max(3.4, 0.2 * len(groups))  # Every unordered group needs a label.
    figure = create_figure(1.5 + panel_width * column_count, 1 + 2.1 * row_count, layout="constrained")
    grid = figure.subplots(row_count, column_count, sharey=True, squeeze=False).ravel()
    ticks = range(0, len(groups), -(-len(groups) // MAX_TICKS) if has_steps else 1)
    margin = 0.2 if has_steps else 0.5
    effects = _get_effects(rows, [f"_{group}" for group in (groups[1:] if has_steps else groups)])
    for axes, row, (change, low, high) in zip(grid, rows, effects.swapaxes(0, 1), strict=False):
        axes.axhline(0, color="black", linewidth=0.6)
        present = np.flatnonzero([row[f"count_{group}"] >= MIN_CONTRAST_COUNT for group in groups])
        positions, indices = present.astype(float), present
        if has_steps:
            starts, ends = present[:-1], present[1:]
            positions, indices = (starts + ends) / 2, ends - 1
            axes.hlines(change[indices], starts, ends, color=COLOURS[0], linewidth=1.2)
        axes.vlines(positions, low[indices], high[indices], color=COLOURS[0], linewidth=5, alpha=0.3)
        axes.plot(positions, change[indices], "o", color=COLOURS[0], markersize=4)
        if reference is not None:
            axes.plot(groups.index(reference), 0, "o", color=COLOURS[0], markersize=5, markerfacecolor="white")
        axes.set_title(format_label(row["word"]), fontsize=11, **style)
        labels = [format_label(groups[tick]) for tick in ticks]
        axes.set_xticks(ticks, labels, fontsize=8, rotation=45, ha="right", rotation_mode="anchor", **style)
        axes.set_xlim(-margin, len(groups) - 1 + margin)
        style_axes(axes)
    for axes in grid[len(rows) :]:
        axes.remove()
    figure.supylabel(CHANGE_AXIS_LABEL, fontsize=10)
    caption = REST_CAPTION if reference is None else f"Each point compares one group with {format_label(reference)}"
    figure.supxlabel(STEP_CAPTION if has_steps else caption, fontsize=10, **style)
    return figure


def _plot_bars(rows: Sequence[Row], style: dict[str, Any]) -> Any:
    figure = create_figure(7, 1.2 + 0.25 * len(rows), layout="constrained")
    axes, positions = figure.add_subplot(xlabel=CHANGE_AXIS_LABEL), np.arange(len(rows))
    change, low, high = _get_effects(rows, [""])[:, :, 0]
    axes.axvline(0, color="black", linewidth=0.6)
    axes.hlines(positions, low, high, color=COLOURS[0], linewidth=5, alpha=0.3)
    axes.plot(change, positions, "o", color=COLOURS[0], markersize=4)
    axes.set_yticks(positions, [format_label(row["word"]) for row in rows], **style)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    style_axes(axes)
    return figure

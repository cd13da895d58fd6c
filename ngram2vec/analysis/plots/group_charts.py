"""Plots of the tables of `keywords` and `axis`: estimates with intervals, by word, document, group or period."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ngram2vec.analysis.change.groups import has_natural_order
from ngram2vec.analysis.change.options import FALSE_DISCOVERY_RATE
from ngram2vec.analysis.plots.figures import COLOURS, PLAIN_TEXT, create_figure, find_fonts, format_label, style_axes
from ngram2vec.corpus.conditions import NUMBER
from ngram2vec.runtime.errors import DataError

type Row = Mapping[str, Any]

MAX_PANELS, MAX_PANEL_COLUMNS, MAX_KEYWORDS, MAX_ITEMS, MAX_TICKS = 12, 3, 10, 30, 10
SCORE_COLUMNS = "score", "low", "high"


def plot_keywords(rows: Sequence[Row]) -> Any:
    """Plot a table of `find_keywords`, with 95% intervals.

    A table of requested words has a panel of frequencies by group for each of its first 12 words. Otherwise each of the
    first 12 groups with keywords has a panel with the log ratios of up to 10 of them.

    Parameters
    ----------
    rows : sequence of dict
        The result of `find_keywords`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    DataError
        If no words were requested and no group has a keyword.
    Error
        If matplotlib, or a font for a label, is not installed.

    Examples
    --------
    >>> rows = ngram2vec.find_keywords("speeches.csv", by="year", step=10, words=["ship", "king"])
    >>> len(ngram2vec.plot_keywords(rows).axes)
    2
    """
    if rows and "per_million_low" in rows[0]:
        columns = "per_million", "per_million_low", "per_million_high"
        return _plot_panels(_split_rows(rows, "word"), "group", columns, "occurrences per million tokens", 0)
    keywords = [row for row in rows if row["q"] <= FALSE_DISCOVERY_RATE and row["log_ratio"] > 0]
    if not keywords:
        raise DataError(f"there is nothing to plot, because no group has a keyword with q <= {FALSE_DISCOVERY_RATE}")
    panels = {group: part[:MAX_KEYWORDS] for group, part in _split_rows(keywords, "group").items()}
    return _plot_panels(panels, "word", ("log_ratio", "low", "high"), "log₂ ratio to the other groups", 0)


def plot_axis(rows: Sequence[Row], positive: str = "positive", negative: str = "negative") -> Any:
    """Plot a table of `score_axis`, with 95% intervals where it has them.

    Groups are plotted in their order, with a panel for each of the first 12 words if there are words. Of more than 30
    words or documents, the 15 highest and the 15 lowest are plotted.

    Parameters
    ----------
    rows : sequence of dict
        The result of `score_axis`.
    positive, negative : str, optional
        The names of the poles, for the caption.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    DataError
        If no row has a score.
    Error
        If matplotlib, or a font for a label, is not installed.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
    >>> rows = ngram2vec.score_axis(vectors, positive="ship", negative="king")
    >>> len(ngram2vec.plot_axis(rows, "ship", "king").axes)
    1
    """
    if not (scored := [row for row in rows if row["score"] is not None]):
        raise DataError("no row has a score to plot")
    caption = f"score from {format_label(negative)} to {format_label(positive)}"
    if "group" in rows[0]:
        panels = _split_rows(rows, "word") if "word" in rows[0] else {"": list(rows)}
        return _plot_panels(panels, "group", SCORE_COLUMNS, caption, None)
    if len(scored) > MAX_ITEMS:
        scored = scored[: MAX_ITEMS // 2] + scored[-MAX_ITEMS // 2 :]
    return _plot_panels({"": scored}, "word" if "word" in rows[0] else "document", SCORE_COLUMNS, caption, None)


def _split_rows(rows: Sequence[Row], column: str) -> dict[str, list[Row]]:
    titles = list(dict.fromkeys(row[column] for row in rows))[:MAX_PANELS]
    return {title: [row for row in rows if row[column] == title] for title in titles}


def _plot_panels(
    panels: dict[str, list[Row]], key: str, columns: tuple[str, str, str], caption: str, baseline: float | None
) -> Any:
    """Draw the estimate and bounds in `columns` against `key`: periods from left to right, and others top to bottom."""
    labels = [row[key] for rows in panels.values() for row in rows]
    is_series = key == "group" and has_natural_order(labels)
    style = {"fontfamily": find_fonts([caption, *map(format_label, [*labels, *panels])]), **PLAIN_TEXT}
    column_count = min(len(panels), 2 if len(panels) == 4 else MAX_PANEL_COLUMNS)
    row_count, item_count = -(-len(panels) // column_count), max(map(len, panels.values()))
    label_width = 0 if is_series else 0.07 * max(len(format_label(label)) for label in labels)
    width = max((3.2 + label_width) * column_count, 7)
    height = max(2.3 * row_count + 0.4, 4.4) if is_series else (0.8 + 0.22 * item_count) * row_count + 0.7
    figure = create_figure(width, height, layout="constrained")
    grid = figure.subplots(row_count, column_count, squeeze=False).ravel()
    for axes, (title, rows) in zip(grid, panels.items(), strict=False):
        values = np.array([[row[name] for row in rows] for name in columns], float)
        draw_panel = _draw_series if is_series else _draw_items
        draw_panel(axes, [format_label(row[key]) for row in rows], values, baseline, style)
        axes.set_title(format_label(title), fontsize=11, **style)
        style_axes(axes)
    for axes in grid[len(panels) :]:
        axes.remove()
    has_intervals = any(row[columns[1]] is not None for rows in panels.values() for row in rows)
    set_caption = figure.supylabel if is_series else figure.supxlabel
    set_caption(caption + (", with 95% intervals" if has_intervals else ""), fontsize=10, **style)
    return figure


def _draw_series(axes: Any, labels: list[str], values: Any, baseline: float | None, style: dict[str, Any]) -> None:
    is_numeric = all(map(NUMBER.fullmatch, labels))
    positions = np.array(labels, float) if is_numeric else np.arange(len(labels))
    order = np.argsort(positions)
    positions, (estimates, low, high) = positions[order], values[:, order]
    axes.vlines(positions, low, high, color=COLOURS[0], linewidth=min(5, 120 / len(labels)), alpha=0.3)
    axes.plot(positions, estimates, "o-", color=COLOURS[0], markersize=min(4, 150 / len(labels)), linewidth=1)
    stride = math.ceil(len(labels) / MAX_TICKS)
    ticks = [labels[index] for index in order[::stride]]
    axes.set_xticks(positions[::stride], ticks, fontsize=8, rotation=45, ha="right", rotation_mode="anchor", **style)
    axes.set_ylim(bottom=baseline)


def _draw_items(axes: Any, labels: list[str], values: Any, baseline: float | None, style: dict[str, Any]) -> None:
    """Draw one row per label. An infinite bound is an arrowhead at the edge of the panel."""
    positions = np.arange(len(labels))
    finite = np.append(values[np.isfinite(values)], [] if baseline is None else [baseline])
    start, stop = (finite.min(), finite.max()) if len(finite) else (0, 0)
    margin = 0.06 * (stop - start) or 1
    estimates, low, high = np.clip(values, start - margin, stop + margin)
    if start <= 0 <= stop:
        axes.axvline(0, color="black", linewidth=0.6)
    axes.hlines(positions, low, high, color=COLOURS[0], linewidth=5, alpha=0.3)
    axes.plot(estimates, positions, "o", color=COLOURS[0], markersize=4)
    for bounds, edges, marker in ((values[1], low, "<"), (values[2], high, ">")):
        is_open = np.isinf(bounds)
        axes.plot(
            edges[is_open], positions[is_open], marker, color=COLOURS[0], markersize=6, clip_on=False, in_layout=False
        )
    axes.set_yticks(positions, labels, fontsize=9, **style)
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlim=(start - margin, stop + margin), ylim=(len(labels) - 0.4, -0.6))

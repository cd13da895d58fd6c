"""Charts of the spectrum of an SVD and of the results of a sweep."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from ngram2vec.analysis.plots.figures import COLOURS, PLAIN_TEXT, create_figure, find_fonts, format_label, style_axes
from ngram2vec.formats import sweep_table
from ngram2vec.formats.sweep_table import SweepTable
from ngram2vec.runtime import Array, PathLike


def plot_spectrum(values: Array) -> Any:
    """Plot singular values on a logarithmic scale.

    Parameters
    ----------
    values : numpy.ndarray
        Singular values in descending order, such as `Factors.s`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    Error
        If matplotlib is not installed.

    Examples
    --------
    >>> ngram2vec.plot_spectrum(np.array([3.0, 2.0, 1.0])).axes[0].get_ylabel()
    'singular value'
    """
    figure = create_figure(7, 4.2, layout="constrained")
    axes = figure.add_subplot(xlabel="dimension", ylabel="singular value", yscale="log")
    axes.plot(np.arange(1, len(values) + 1), values, ".-", color=COLOURS[0], markersize=4, linewidth=1)
    for set_formatter in (axes.yaxis.set_major_formatter, axes.yaxis.set_minor_formatter):
        set_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "12357" or values[0] < 3 * values[-1] else "")
    style_axes(axes)
    return figure


def plot_sweep(table: SweepTable | PathLike | Iterable[dict[str, Any]]) -> Any:
    """Plot each score of a sweep against each setting that varies, with a point per run and a line through the maxima.

    Parameters
    ----------
    table : iterable of dict, or str or path-like
        The rows of `sweep_settings`, or the path of their `sweep.tsv`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    DataError
        If `table` is not the result of a sweep.
    Error
        If matplotlib is not installed.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("pairs.txt").write_text("ship boat 9\\nking queen 8\\nship king 1\\n")
    >>> rows = ngram2vec.sweep_settings("corpus.txt", "runs", ["pairs.txt"], method="svd", dim=[4, 8])
    >>> ngram2vec.plot_sweep(rows).axes[0].get_xlabel()
    'dim'
    """
    if isinstance(table, (str, os.PathLike)):
        table = sweep_table.read_table(table)
    elif not isinstance(table, SweepTable):
        table = sweep_table.build_table(table, "the rows")
    varied = {name: values for name, values in table.settings.items() if len(set(values)) > 1}
    varied = varied or dict(list(table.settings.items())[:1])
    fonts = find_fonts(map(format_label, table.scores))
    figure = create_figure(1 + 2.3 * len(varied), 0.6 + 2 * len(table.scores), layout="constrained")
    grid = figure.subplots(len(table.scores), len(varied), sharex="col", sharey="row", squeeze=False)
    for row, (score, results) in zip(grid, table.scores.items(), strict=True):
        row[0].set_ylabel(format_label(score), fontfamily=fonts, fontsize=9, **PLAIN_TEXT)
        for axes, (name, values) in zip(row, varied.items(), strict=True):
            levels = list(dict.fromkeys(values))
            positions = np.array([levels.index(value) for value in values])
            jitter = np.linspace(-0.15, 0.15, len(positions))
            axes.scatter(positions + jitter, results, s=9, color=COLOURS[0], alpha=0.5, linewidths=0)
            axes.plot([np.fmax.reduce(results[positions == level]) for level in range(len(levels))], color=COLOURS[1])
            axes.set_xticks(range(len(levels)), map(format_label, levels), **PLAIN_TEXT)
            axes.set_xlabel(name if axes in grid[-1] else "")
            axes.set_xlim(-0.4, len(levels) - 0.6)
            style_axes(axes)
    figure.suptitle("Each dot is one setting; the line joins the best", fontsize=10)
    return figure

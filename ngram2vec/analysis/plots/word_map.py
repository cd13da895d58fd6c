"""A two-dimensional map of words and their neighbours, with non-overlapping labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngram2vec.analysis import queries
from ngram2vec.analysis.options import MAX_LABELS, MapOptions
from ngram2vec.analysis.plots.figures import COLOURS, PLAIN_TEXT, create_figure, find_fonts, format_label
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import to_string_list


def plot_map(vectors: Vectors, words: str | Sequence[str], neighbours: int = MapOptions.neighbours) -> Any:
    """Plot words and their nearest neighbours on their first two principal components.

    Parameters
    ----------
    vectors : Vectors
        Dense or sparse vectors.
    words : str or sequence of str
        Words, phrases, or sums such as "king - man + woman". Each gets its own colour.
    neighbours : int, default 10
        The number of neighbours of each of `words`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    UsageError
        If the map would have no label, or more than 400.
    DataError
        If a word is not in the vocabulary.
    Error
        If matplotlib, or a font for a label, is not installed.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [1, 0.2], [0, 1]])
    >>> [text.get_text() for text in ngram2vec.plot_map(vectors, ["ship"], neighbours=1).axes[0].texts]
    ['ship', 'boat']
    """
    neighbours = MapOptions(neighbours=neighbours).neighbours
    terms = [queries.parse_query(word, vectors) for word in to_string_list(words)]
    groups = {label: group for group, (added, subtracted) in enumerate(terms) for label in added + subtracted}
    query_labels = set(groups)
    for group, (added, subtracted) in enumerate(terms if neighbours else []):
        for label, _ in vectors.most_similar(added, subtracted, neighbours):
            groups.setdefault(label, group)
    if not 0 < len(groups) <= MAX_LABELS:
        raise UsageError(f"a map takes from 1 to {MAX_LABELS} labels, not {len(groups)}")
    points = _project_to_plane(normalize_rows(vectors.get_rows(vectors.get_indices(groups))))
    names = [format_label(label) for label in groups]
    style = {"fontfamily": find_fonts(names), "ha": "center", "va": "center", **PLAIN_TEXT}
    scale = max(1, (sum(len(name) + 2 for name in names) / 700) ** 0.5)
    while True:
        figure = create_figure(9 * scale, 6 * scale)
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        axes.margins(0.12)
        colours = [COLOURS[group % len(COLOURS)] for group in groups.values()]
        axes.scatter(*points.T, c=colours, s=[42 if label in query_labels else 12 for label in groups], linewidths=0)
        texts = [
            axes.text(*point, name, color=colour, fontsize=13 if label in query_labels else 10, **style)
            for label, name, point, colour in zip(groups, names, points, colours, strict=True)
        ]
        if _position_labels(axes, texts, points):
            return figure
        scale *= 1.3


def _project_to_plane(rows: Any) -> Array:
    cosines = rows @ rows.T
    centring = np.eye(rows.shape[0]) - 1 / rows.shape[0]
    values, directions = np.linalg.eigh(centring @ (cosines @ centring))
    points = (directions * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :2]
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))


def _position_labels(axes: Any, texts: list[Any], points: Array) -> bool:
    """Move each label to the nearest position that overlaps no point or label. Return False if there is none."""
    axes.autoscale_view()
    axes.set_autoscale_on(False)
    anchors, figure_size = axes.transData.transform(points), axes.figure.bbox.size
    occupied = np.hstack([anchors - 4, anchors + 4])
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    for text, anchor in zip(texts, anchors, strict=True):
        half_size = text.get_window_extent().size / 2 + 1.5
        for gap in range(5, int(figure_size.max()), 6):
            centres = anchor + directions / np.abs(directions).max(axis=1, keepdims=True) * (half_size + gap)
            boxes = np.hstack([centres - half_size, centres + half_size])
            overlaps: Any = (boxes[:, None, :2] < occupied[:, 2:]) & (boxes[:, None, 2:] > occupied[:, :2])
            is_inside = (boxes[:, :2] > 0).all(axis=1) & (boxes[:, 2:] < figure_size).all(axis=1)
            if len(free := np.flatnonzero(is_inside & ~overlaps.all(axis=2).any(axis=1))):
                break
        else:
            return False
        box, to_data = boxes[free[0]], axes.transData.inverted().transform
        text.set_position(to_data(centres[free[0]]))
        occupied = np.vstack([occupied, box])
        if gap > 10:
            leader = to_data([anchor, anchor.clip(box[:2], box[2:])])
            axes.plot(*leader.T, color=text.get_color(), linewidth=0.5, alpha=0.5, zorder=0)
    return True

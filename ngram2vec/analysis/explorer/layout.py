"""The positions of words on the map: t-SNE (van der Maaten and Hinton 2008) of their nearest-neighbour graph.

The repulsion between all pairs is a convolution on a grid, as in Linderman et al. (2019), so an iteration takes linear
time. A point is a complex number.
"""

import numpy as np
from scipy import fft
from scipy.sparse import csr_array

from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import limit_blas_threads

# The repulsion of each iteration, relative to t-SNE's. A weak one forms clusters, and a strong one spreads out labels.
REPULSION_SCHEDULE = np.concatenate([np.full(80, 1 / 8), np.geomspace(1 / 8, 2, 270)])
MOMENTUM, MAX_STEP, INITIAL_SCALE = 0.8, 3, 1e-2
CELL_SIZE, MIN_GRID_SIZE, MAX_GRID_SIZE = 0.3, 32, 384
HALF_WEIGHT_RANK = 3  # The neighbour of this rank attracts half as strongly as the nearest.
MIN_WORDS_PER_NEIGHBOUR = 10  # The points of a denser graph collapse.
EDGE_BYTES = 160  # One neighbour of one word, in both directions and with the temporaries of an iteration.
GRID_BYTES = 64 * (2 * MAX_GRID_SIZE) ** 2


def compute_layout(unit_vectors: Array, neighbour_ids: Array) -> Array:
    """Return an (x, y) in the unit square for each row. `neighbour_ids` is nearest first, and negative for none."""
    count = len(unit_vectors)
    sources, ranks = np.nonzero(neighbour_ids[:, : max(count // MIN_WORDS_PER_NEIGHBOUR, 2)] >= 0)
    graph = csr_array((1 / (HALF_WEIGHT_RANK + ranks), (sources, neighbour_ids[sources, ranks])), shape=(count, count))
    edges = (graph + graph.T).tocoo()
    sources, targets = (ids.astype(np.intp) for ids in edges.coords)
    affinities = (edges.data / edges.data.sum()).astype(np.float32)

    points, velocities = _initialize_points(unit_vectors), np.zeros(count, np.complex64)
    for repulsion in REPULSION_SCHEDULE if len(sources) else ():
        offsets = points.take(targets) - points.take(sources)
        weights = affinities / (1 + offsets.real**2 + offsets.imag**2)
        x, y = (np.bincount(sources, weights * part, count) for part in (offsets.real, offsets.imag))
        steps = MOMENTUM * velocities + count * (x + 1j * y + repulsion * _compute_repulsion(points)) / 2
        velocities = steps / np.maximum(np.abs(steps) / MAX_STEP, 1)
        points += velocities
    return _scale_to_square(points)[0].T.astype(np.float32)


def _initialize_points(unit_vectors: Array) -> Array:
    """Return the first two principal components, with noise that separates equal vectors."""
    mean = unit_vectors.mean(axis=0)
    with limit_blas_threads(1):
        directions = np.linalg.eigh(unit_vectors.T @ unit_vectors / len(unit_vectors) - np.outer(mean, mean))[1]
        components = unit_vectors @ directions[:, -2:] - mean @ directions[:, -2:]
    points = components[:, -1] + 1j * components[:, 0]
    noise = np.random.default_rng(0).normal(0, INITIAL_SCALE, (len(points), 2)) @ [1, 1j]
    return (INITIAL_SCALE * (points / (points.std() or 1) + noise)).astype(np.complex64)


def _scale_to_square(points: Array) -> tuple[Array, float]:
    """Return the coordinates, of shape (2, n), centred in the unit square, and the length that its side represents."""
    coordinates = np.stack([points.real, points.imag])
    low, high = coordinates.min(axis=1, keepdims=True), coordinates.max(axis=1, keepdims=True)
    extent = float((high - low).max()) or 1
    return ((coordinates - (low + high) / 2) / extent + 0.5).clip(0, 1), extent


def _compute_repulsion(points: Array) -> Array:
    """Return `Σ_j k_ij² (y_i - y_j) / Σ_ij k_ij` with `k = 1 / (1 + d²)`. The numerator is `-∇ Σ_j k_ij / 2`."""
    coordinates, extent = _scale_to_square(points)
    size = fft.next_fast_len(int(np.clip(extent / CELL_SIZE, MIN_GRID_SIZE, MAX_GRID_SIZE)), real=True)
    spacing = extent / (size - 4)  # The margin gives every used node a central difference.
    (x, y), cells = np.modf(coordinates * (size - 4) + 1)
    nodes = (cells[0] * size + cells[1]).astype(np.intp) + np.array([0, 1, size, size + 1])[:, None]
    weights = np.stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y])
    density = np.bincount(nodes.ravel(), weights.ravel(), size * size).astype(np.float32).reshape(size, size)

    squares = np.square(fft.fftfreq(2 * size, 1 / (2 * size * spacing))).astype(np.float32)
    kernel = 1 / (1 + squares[:, None] + squares)
    potential = fft.irfft2(fft.rfft2(density, kernel.shape) * fft.rfft2(kernel))[:size, :size]
    # Subtract each point's interaction with itself, which depends on its position within the cell.
    self_kernel = kernel[np.subtract.outer([0, 0, 1, 1], [0, 0, 1, 1]), np.subtract.outer([0, 1, 0, 1], [0, 1, 0, 1])]
    total = (potential * density).sum(dtype=np.float64) - (self_kernel @ weights * weights).sum(dtype=np.float64)
    gradient_x, gradient_y = np.gradient(potential, spacing)
    return ((gradient_x + 1j * gradient_y).take(nodes) * weights).sum(axis=0) / (-2 * total)

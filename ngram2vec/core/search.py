"""Batched top-k search over vector blocks, for nearest neighbours and analogies."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core.vector_blocks import RowMatrix, VectorBlock, compute_reciprocals
from ngram2vec.jit.primitives import SIMD_WIDTH
from ngram2vec.kernels.search import TopKHeaps, update_top_k
from ngram2vec.runtime import Array
from ngram2vec.runtime.backend import Backend
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.resources import Resources

TASK_SIMILARITIES = 1 << 20
SIMILARITY_BYTES = 16  # per similarity, including the intermediate dot product
DEVICE_SIMILARITIES, DEVICE_TILE_SIZE = 1 << 26, 128


class SearchQueries(NamedTuple):
    """A batch of queries, each with one row of `term_indices` and one of `excluded_ids`.

    `term_indices` indexes the unit `vectors`: one column for nearest neighbours, or three for analogies.
    """

    vectors: RowMatrix
    term_indices: Array
    excluded_ids: Array


def find_top_k(
    blocks: Sequence[VectorBlock],
    batch: SearchQueries,
    k: int,
    mask: Array | None,
    resources: Resources,
) -> list[TopKHeaps]:
    """Return the top `k` candidates of each query: [by cosine], or for analogies [by 3CosAdd, by 3CosMul].

    `mask`, if given, selects the candidates. Dense analogies are scored on `(cosine + 1) / 2`. Only dense
    products are computed on the device of `resources`.
    """
    queries, terms, excluded_ids = batch.vectors, *(np.ascontiguousarray(ids, np.int64) for ids in batch[1:])
    is_dense, is_analogy = isinstance(queries, np.ndarray), terms.shape[1] > 1
    cosmul_flags = [False, True] if is_analogy else [False]
    max_candidates = resources.get_task_size(SIMILARITY_BYTES, TASK_SIMILARITIES) // queries.shape[0]
    step = max(1, max_candidates // SIMD_WIDTH) * SIMD_WIDTH
    multiply_queries = _make_dense_product(queries, resources.backend) if is_dense else _make_sparse_product(queries)

    def search_partition(partition: Sequence[VectorBlock]) -> list[TopKHeaps]:
        heaps = [
            TopKHeaps(np.full((len(terms), k), -np.inf, np.float32), np.full((len(terms), k), -1)) for _ in cosmul_flags
        ]
        for block in partition:
            rows = block.load()
            for first in range(0, len(block.norms), step):
                norms = block.norms[first : first + step]
                ids = np.arange(len(norms)) + block.start + first
                candidates = np.full(-(-len(ids) // SIMD_WIDTH) * SIMD_WIDTH, -1)
                candidates[: len(ids)] = np.where(norms > 0 if mask is None else (norms > 0) & mask[ids], ids, -1)
                similarities = np.zeros((queries.shape[0], len(candidates)), np.float32)
                np.multiply(
                    multiply_queries(rows[first : first + step]),
                    compute_reciprocals(norms),
                    out=similarities[:, : len(ids)],
                )
                if is_dense and is_analogy:
                    similarities += 1
                    similarities *= 0.5
                for use_cosmul, heap in zip(cosmul_flags, heaps, strict=True):
                    update_top_k(similarities, candidates, terms, use_cosmul, excluded_ids, heap)
        return heaps

    size = -(-len(blocks) // resources.jobs)
    with limit_blas_threads(1), resources.backend.translate_errors():
        partition_heaps = resources.threads.run(
            search_partition, [blocks[first : first + size] for first in range(0, len(blocks), size)]
        )
    return [_merge_top_k(heaps, k) for heaps in zip(*partition_heaps, strict=True)]


class DeviceIndex:
    """Unit vectors in the memory of a GPU, which computes the cosines and selects the nearest neighbours."""

    def __init__(self, blocks: Sequence[VectorBlock], resources: Resources) -> None:
        self._blocks, self._backend = blocks, resources.backend
        self._is_nonzero = np.concatenate([block.norms > 0 for block in blocks])

    @functools.cached_property
    def _vectors(self) -> Any:
        """The unit vectors, padded to whole tiles. The first search uploads them."""
        backend, count, dim = self._backend, len(self._is_nonzero), self._blocks[0].dim
        size = np.dtype(np.float32).itemsize * count * dim
        backend.check_dense_memory(size, f"a search of {count:,} vectors", is_reserved=True)

        def upload_block(block: VectorBlock) -> None:
            reciprocals = backend.xp.asarray(compute_reciprocals(block.norms)[:, None])
            vectors[block.start : block.stop] = backend.xp.asarray(block.load()) * reciprocals

        with backend.translate_errors():
            vectors = backend.allocate_zeros((count + -count % DEVICE_TILE_SIZE, dim), np.float32)
            backend.resources.threads.run(upload_block, self._blocks)
        return vectors

    def find_nearest(self, queries: Array, excluded_ids: Array, k: int, mask: Array | None) -> TopKHeaps:
        """Return what `find_top_k` does for the unit vectors `queries`."""
        xp, to_host = self._backend.xp, self._backend.to_host
        penalties = np.full(len(self._vectors), -np.inf, np.float32)
        penalties[np.flatnonzero(self._is_nonzero if mask is None else self._is_nonzero & mask)] = 0

        def search_batch(batch: slice) -> tuple[Array, Array]:
            scores = xp.asarray(queries[batch]) @ self._vectors.T
            scores += device_penalties
            is_excluded = excluded_ids[batch] >= 0
            scores[xp.asarray(np.nonzero(is_excluded)[0]), xp.asarray(excluded_ids[batch][is_excluded])] = -np.inf
            # The top k scores lie in the k tiles with the highest maxima. Stable sorts give ties to the lower id.
            tiles, rows = scores.reshape(len(scores), -1, DEVICE_TILE_SIZE), xp.arange(len(scores))[:, None]
            best_tiles = xp.sort(xp.argsort(-tiles.max(axis=2), axis=1, kind="stable")[:, :k], axis=1)
            candidates = tiles[rows, best_tiles].reshape(len(scores), -1)
            order = xp.argsort(-candidates, axis=1, kind="stable")[:, :k]
            ids = best_tiles[rows, order // DEVICE_TILE_SIZE] * DEVICE_TILE_SIZE + order % DEVICE_TILE_SIZE
            return to_host(candidates[rows, order]), to_host(ids)

        step = max(1, DEVICE_SIMILARITIES // len(self._vectors))
        with self._backend.translate_errors():
            device_penalties = xp.asarray(penalties)
            results = [search_batch(slice(first, first + step)) for first in range(0, len(queries), step)]
        scores, ids = map(np.concatenate, zip(*results, strict=True))
        return TopKHeaps(scores, np.where(scores > -np.inf, ids, -1))


def _make_dense_product(queries: Array, backend: Backend) -> Callable[[RowMatrix], Array]:
    device_queries = backend.xp.asarray(queries)
    return lambda rows: backend.to_host(device_queries @ backend.xp.asarray(rows).T)


def _make_sparse_product(queries: RowMatrix) -> Callable[[RowMatrix], Array]:
    transposed = queries.T.tocsr()
    return lambda rows: (rows @ transposed).toarray().T


def _merge_top_k(partition_heaps: Sequence[TopKHeaps], k: int) -> TopKHeaps:
    scores, ids = (np.hstack(arrays) for arrays in zip(*partition_heaps, strict=True))
    order = np.lexsort((ids, -scores), axis=1)[:, :k]
    return TopKHeaps(np.take_along_axis(scores, order, 1), np.take_along_axis(ids, order, 1))

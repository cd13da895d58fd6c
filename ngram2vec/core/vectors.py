"""Dense and sparse word vectors, with the interface of gensim's KeyedVectors."""

import bisect
import contextlib
import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy.sparse import vstack

from ngram2vec.core import csr, lookup, strings
from ngram2vec.core.intervals import compute_interval
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.origin import UNKNOWN_ORIGIN, Origin
from ngram2vec.core.search import DeviceIndex, SearchQueries, find_top_k
from ngram2vec.core.vector_blocks import (
    RowMatrix,
    VectorBlock,
    compute_block_elements,
    compute_norms,
    compute_signed_sums,
    create_vector_store,
    normalize_rows,
)
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError, validate_integer
from ngram2vec.runtime.options import to_string_list
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array
lazy from ngram2vec.core.oov import infer_oov_vectors

type ScoredLabels = list[tuple[str, float]]
type QueryTerms = str | Array | Iterable[str | Array]
type WordQuery = tuple[list[str], list[str]]  # the labels to add, and those to subtract

MAX_QUERY_BATCH_SIZE = 1 << 10
NEIGHBOUR_BYTES = 300  # per neighbour, as Python objects and as formatted text
QUERY_ELEMENT_BYTES = 16  # working memory per element of a query vector


class Vectors:
    """A mapping from labels to dense or sparse vectors, with the interface of gensim's KeyedVectors.

    It supports `len`, iteration over the labels, `in` and ``vectors[word]``. A label whose vector is zero is treated
    as absent, and is never returned as a neighbour. `embed`, `load_vectors`, `Factors.vectors` and `Vectors.of` return
    instances.

    Parameters
    ----------
    vocab : Vocab
        The labels.
    blocks : list of VectorBlock
        The vectors, in the order of `vocab`, in memory or in spill files.
    resources : Resources
        The thread count and memory budget for queries. Its device is ignored; see `with_device`.
    matrix : LabelledMatrix, optional
        For sparse vectors, the weight matrix, which has the context labels.

    Attributes
    ----------
    index_to_key : list of str
        The labels.
    key_to_index : dict
        The index of each label.
    vectors : ndarray or scipy.sparse.csr_array of shape (len(self), vector_size)
        All vectors. The first access loads them into memory, regardless of the memory budget.
    vector_size : int
        The number of dimensions.
    is_sparse : bool
        Whether the vectors are the rows of a sparse matrix such as PPMI.
    replicates : sequence of Vectors
        The bootstrap replicates; empty unless the vectors were computed with `bootstrap`.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
    >>> len(vectors), vectors.vector_size, "ship" in vectors
    (3, 2, True)
    >>> vectors["boat"].tolist()
    [3.0, 4.0]
    """

    def __init__(
        self, vocab: Vocab, blocks: list[VectorBlock], resources: Resources, matrix: LabelledMatrix | None = None
    ) -> None:
        self.vocab, self.blocks = vocab, blocks
        self.resources = resources.copy_without_cluster().with_device("cpu")  # Queries must work without a GPU.
        self._device_index: DeviceIndex | None = None
        self.matrix = matrix
        self._origin = UNKNOWN_ORIGIN
        self._variants: dict[bool, lookup.VariantIndex] = {}  # keyed by keep_case
        self.norms = np.concatenate([block.norms for block in blocks])
        if not np.isfinite(self.norms).all():
            raise DataError(f"the vector of {vocab[int(np.argmin(np.isfinite(self.norms)))]!r} is not finite")

    @staticmethod
    def of(words: Iterable[str], rows: Any, resources: Resources | None = None) -> Vectors:
        """Create dense vectors from labels and an array. Labels whose row is zero are omitted.

        Parameters
        ----------
        words : iterable of str
            The labels.
        rows : array_like of shape (len(words), dim)
            The vectors, which are copied as float32.
        resources : Resources, optional
            The thread count, memory budget and temporary directory.

        Returns
        -------
        Vectors

        Raises
        ------
        DataError
            If the shape of `rows` does not match `words`; if a label is empty, duplicated or contains whitespace; if a
            value is not finite; or if all rows are zero.

        Examples
        --------
        >>> ngram2vec.Vectors.of(["ship", "boat", "pad"], [[1, 0], [3, 4], [0, 0]]).index_to_key
        ['ship', 'boat']
        """
        vocab, array = Vocab.from_words(words), np.array(rows, np.float32)
        if array.ndim != 2 or len(array) != len(vocab) or not array.size:
            raise DataError(f"expected a row for each of {len(vocab):,} labels, got shape {array.shape}")
        vectors = build_dense_vectors(
            vocab, array.shape[1], lambda start, stop: array[start:stop], resources or Resources()
        )
        return remove_zero_vectors(vectors)

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, without cached properties. Unpickled vectors are searched on the CPU."""
        state = {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}
        return state | {"_device_index": None}

    def __len__(self) -> int:
        return len(self.vocab)

    def __iter__(self) -> Iterator[str]:
        return iter(self.vocab)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self.get_indices([word])[0] >= 0)

    def __getitem__(self, word: str | Sequence[str]) -> RowMatrix:
        """Return the vector of one label, or a matrix with a row for each of several labels.

        Parameters
        ----------
        word : str or sequence of str
            The exact label or labels.

        Returns
        -------
        ndarray or scipy.sparse.csr_array
            One-dimensional if `word` is a string and the vectors are dense, and otherwise two-dimensional.

        Raises
        ------
        KeyError
            If a label is unknown.

        Examples
        --------
        >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
        >>> vectors["ship"].shape, vectors[["ship", "king"]].shape
        ((2,), (2, 2))
        """
        rows = self.get_rows([self.key_to_index[key] for key in to_string_list(word)])
        return rows[0] if isinstance(word, str) and not self.is_sparse else rows

    def __repr__(self) -> str:
        return f"<Vectors: {self.describe()}>"

    def describe(self) -> str:
        return f"{len(self):,} {'sparse vectors' if self.is_sparse else 'vectors'} of {self.vector_size:,} dimensions"

    def with_origin(self, origin: Origin) -> Vectors:
        """Return a shallow copy that belongs to the model which `origin` describes."""
        vectors = copy.copy(self)
        vectors._origin, vectors._device_index = origin, self._device_index
        return vectors

    def with_device(self, device: str) -> Vectors:
        """Return a shallow copy whose nearest neighbours are searched on `device`.

        Parameters
        ----------
        device : {"cpu", "cuda"}
            `"cuda"` requires CuPy, and keeps dense vectors in GPU memory. Sparse vectors are searched on the CPU.

        Returns
        -------
        Vectors

        Raises
        ------
        Error
            If CuPy or a usable GPU is missing. The first search raises it if the vectors do not fit in GPU memory.

        Examples
        --------
        >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
        >>> vectors.with_device("cpu").most_similar("ship", topn=1)[0][0]
        'boat'
        """
        vectors, resources = copy.copy(self), self.resources.with_device(device)
        vectors._device_index = (
            None if resources.device == "cpu" or self.is_sparse else DeviceIndex(self.blocks, resources)
        )
        return vectors

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def clean(self) -> Callable[[Sequence[str]], list[str]] | None:
        return self._origin.clean

    @property
    def replicates(self) -> Sequence[Vectors]:
        return self._origin.replicates

    @property
    def is_sparse(self) -> bool:
        return self.matrix is not None

    @property
    def vector_size(self) -> int:
        return self.blocks[0].dim

    @property
    def nbytes(self) -> int:
        """The estimated size in memory, excluding spilled blocks."""
        resident = sum(block.stored.nbytes for block in self.blocks if isinstance(block.stored, np.ndarray))
        return (self.matrix or self.vocab).nbytes + resident + 2 * self.norms.nbytes

    @functools.cached_property
    def index_to_key(self) -> list[str]:
        return list(self.vocab)

    @functools.cached_property
    def key_to_index(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.index_to_key)}

    @functools.cached_property
    def vectors(self) -> RowMatrix:
        """All vectors as one in-memory array."""
        return self.matrix.matrix if self.matrix else self.get_rows(np.arange(len(self)))

    def get_indices(self, words: Iterable[str]) -> Array:
        """Return the index of each of `words`, or -1 if it is absent or its vector is zero."""
        ids = self.vocab.get_indices(words)
        return np.where(self.norms[ids] > 0, ids, -1)

    def resolve_indices(self, words: Sequence[str]) -> Array:
        """Like `get_indices`, but fall back to a label that differs in case or phrase separator."""
        ids = self.get_indices(words)
        if len(missing := np.flatnonzero(ids < 0)):
            ids[missing] = [
                found[0] if found else -1 for found in self.find_spellings([words[index] for index in missing.tolist()])
            ]
        return ids

    def find_spellings(self, words: Sequence[str], keep_case: bool = False) -> list[list[int]]:
        """Return `lookup.find_spellings` of `words`. Unless `keep_case`, retry unmatched words after `self.clean`."""
        if keep_case not in self._variants:
            self._variants[keep_case] = lookup.build_variant_index(self.vocab, self.norms > 0, keep_case)
        found = lookup.find_spellings(words, self.get_indices, self._variants[keep_case], keep_case)
        if self.clean and not keep_case and (missing := [index for index, ids in enumerate(found) if not ids]):
            cleaned = self.clean([words[index].replace(NGRAM_SEPARATOR, " ") for index in missing])
            for index, ids in zip(
                missing, lookup.find_spellings(cleaned, self.get_indices, self._variants[False], False), strict=True
            ):
                found[index] = ids
        return found

    def count_row_nnz(self) -> Array:
        """Return the number of stored elements of each vector."""
        if self.matrix:
            return csr.count_row_nnz(self.matrix.blocks, len(self))
        return np.broadcast_to(self.vector_size, len(self))

    def compute_query_batch_size(self, topn: int) -> int:
        """Return how many queries with `topn` neighbours each fit in the memory budget."""
        query_bytes = NEIGHBOUR_BYTES * min(topn, len(self)) + QUERY_ELEMENT_BYTES * int(self.count_row_nnz().max())
        return self.resources.account_allocated(self.nbytes).get_block_size(query_bytes, MAX_QUERY_BATCH_SIZE)

    def get_rows(self, ids: Array | Sequence[int]) -> RowMatrix:
        ids = np.asarray(ids, np.int64)
        if len(unknown := ids[(ids < 0) | (ids >= len(self))]):
            raise KeyError(f"index {unknown[0]} is out of range for {len(self):,} vectors")
        order = np.argsort(ids)
        sorted_ids = ids[order]
        parts, offset = [], 0
        while offset < len(ids):
            block = self.blocks[bisect.bisect(self.blocks, sorted_ids[offset], key=lambda block: block.start) - 1]
            stop = int(np.searchsorted(sorted_ids, block.stop))
            parts.append(block.load()[sorted_ids[offset:stop] - block.start])
            offset = stop
        parts = parts or [self.blocks[0].load()[:0]]
        if not self.is_sparse:
            return np.concatenate(parts)[np.argsort(order)]
        return vstack(parts, format="csr")[np.argsort(order)]

    def get_row_range(self, start: int, stop: int) -> Array:
        """Return a C-contiguous copy of the dense rows `start:stop`."""
        first = bisect.bisect(self.blocks, start, key=lambda block: block.start) - 1
        blocks = itertools.takewhile(lambda block: block.start < stop, self.blocks[first:])
        parts = [block.load()[max(start - block.start, 0) : stop - block.start] for block in blocks]
        return np.concatenate(parts, out=np.empty((sum(map(len, parts)), self.vector_size), np.float32))

    def infer(self, word: str) -> Array:
        """Return the vector of a word, inferring it from character n-grams if the word is out of vocabulary.

        Parameters
        ----------
        word : str
            The word. A label that differs only in case or phrase separator counts as a match.

        Returns
        -------
        ndarray of shape (vector_size,)
            The stored vector, or an inferred one whose norm is the median norm of the stored vectors.

        Raises
        ------
        KeyError
            If `word` is out of vocabulary and shares no character n-gram with a known word, or if it contains a digit
            or one of ``#@/:.,``.
        UsageError
            If the vectors are sparse.

        Examples
        --------
        >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
        >>> vectors.most_similar(vectors.infer("ships"), topn=1)[0][0]
        'ship'
        """
        return self.infer_each([word])[0]

    def infer_each(self, words: Sequence[str]) -> Array:
        """Apply `infer` to several words, in about the time that one takes.

        Parameters
        ----------
        words : sequence of str
            The words.

        Returns
        -------
        ndarray of shape (len(words), vector_size)

        Raises
        ------
        KeyError
            If no vector can be inferred for one of `words`.
        UsageError
            If the vectors are sparse.

        Examples
        --------
        >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
        >>> vectors.infer_each(["ships", "boats", "king"]).shape
        (3, 2)
        """
        if self.is_sparse:
            raise UsageError("out-of-vocabulary inference requires dense vectors, but these are sparse")
        ids = self.resolve_indices(words)
        rows, oov_indices = self.get_rows(np.maximum(ids, 0)), np.flatnonzero(ids < 0)
        if len(oov_indices):
            oov_words = [words[index] for index in oov_indices.tolist()]
            forms = self.clean(oov_words) if self.clean else oov_words
            resources = self.resources.account_allocated(self.nbytes)
            rows[oov_indices] = infer_oov_vectors(
                [form.replace(" ", "_") for form in forms], self.vocab, self.blocks, resources
            )
            rows[oov_indices] *= np.median(self.norms)
            if not (has_vector := rows[oov_indices].any(axis=1)).all():
                raise KeyError(oov_words[int(np.argmin(has_vector))])
        return rows

    def similarity(self, first: str, second: str) -> float:
        """Return the cosine similarity of two labels.

        Parameters
        ----------
        first, second : str
            The exact labels.

        Returns
        -------
        float

        Raises
        ------
        KeyError
            If a label is unknown.

        Examples
        --------
        >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
        >>> round(vectors.similarity("ship", "boat"), 3)
        0.6
        """
        rows = normalize_rows(self.get_rows(self._get_known_indices([first, second])))
        return float((rows[:1] * rows[1:]).sum())

    def interval(self, figure: Callable[[Vectors], Any]) -> tuple[Any, Any, Any]:
        """Return a statistic of the vectors with its 95% bootstrap interval.

        Parameters
        ----------
        figure : callable
            A function that maps `Vectors` to a number or an array. It is called on these vectors and on each of
            `replicates`. Replicates for which it raises KeyError, because they lack a word, are skipped.

        Returns
        -------
        estimate, low, high : float or ndarray
            ``figure(self)`` and its bounds, which are NaN if fewer than two replicates have the statistic.

        Raises
        ------
        UsageError
            If there are no replicates.

        Examples
        --------
        >>> vectors = ngram2vec.embed("corpus.txt", dim=8, bootstrap=3)
        >>> estimate, low, high = vectors.interval(lambda sample: sample.similarity("ship", "boat"))
        >>> bool(low <= estimate <= high)
        True
        """
        if not self.replicates:
            raise UsageError("these vectors have no replicates; compute them with \0--bootstrap")
        estimate = np.asarray(figure(self), np.float64)
        samples = np.full((len(self.replicates), *estimate.shape), np.nan)
        for index, replicate in enumerate(self.replicates):
            with contextlib.suppress(KeyError):
                samples[index] = figure(replicate)
        low, high = compute_interval(estimate, samples)
        return estimate[()], low[()], high[()]

    def most_similar(
        self, positive: QueryTerms = (), negative: QueryTerms = (), topn: int = 10, ngram: int = 0
    ) -> ScoredLabels:
        """Return the labels with the highest cosine to ``sum(positive) - sum(negative)``.

        Parameters
        ----------
        positive, negative : str, ndarray, or iterable of these
            The terms to add and to subtract. A label contributes its unit vector, and is excluded from the result. An
            array, which requires dense vectors, is used without normalization.
        topn : int, default 10
            The maximum number of results.
        ngram : int, default 0
            If positive, return only labels with this number of tokens.

        Returns
        -------
        list of (str, float)
            The labels and their cosines, in descending order of cosine.

        Raises
        ------
        KeyError
            If a label is unknown.
        UsageError
            If there are no terms, if a term is neither a label nor an array of shape (vector_size,), or if `topn` or
            `ngram` is out of range.

        Examples
        --------
        >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
        >>> [(word, round(cosine, 3)) for word, cosine in vectors.most_similar("boat")]
        [('king', 0.8), ('ship', 0.6)]
        """
        positive_terms, negative_terms = _to_term_list(positive), _to_term_list(negative)
        if not positive_terms + negative_terms:
            raise UsageError("most_similar requires at least one term in positive or negative")
        if all(isinstance(term, str) for term in positive_terms + negative_terms):
            return self.find_most_similar([(positive_terms, negative_terms)], topn, ngram)[0]
        query = sum(map(self._get_term_vector, positive_terms)) - sum(map(self._get_term_vector, negative_terms))
        excluded_ids = self._get_known_indices(
            [term for term in positive_terms + negative_terms if isinstance(term, str)]
        )
        return self.find_neighbours(np.array([query], np.float32), np.array([[-1, *excluded_ids]]), topn, ngram)[0]

    def _get_term_vector(self, term: Any) -> Array:
        vector = (
            normalize_rows(self.get_rows(self._get_known_indices([term])))[0]
            if isinstance(term, str)
            else np.asarray(term)
        )
        if self.is_sparse or vector.shape != (self.vector_size,) or vector.dtype.kind not in "fiu":
            raise UsageError(
                f"a query term must be a label or, for dense vectors, an array of {self.vector_size} numbers"
            )
        return vector.astype(np.float32)

    def find_most_similar(self, queries: Sequence[WordQuery], topn: int, ngram: int = 0) -> list[ScoredLabels]:
        """Return the result of `most_similar` for each of `queries`, in one search."""
        return self.find_neighbours(*self.build_query_vectors(queries), topn, ngram) if queries else []

    def build_query_vectors(self, queries: Sequence[WordQuery]) -> tuple[RowMatrix, Array]:
        """Return a vector for each of `queries`, and a row with the ids of its words, padded with -1."""
        ids = self._get_known_indices([word for positive, negative in queries for word in positive + negative])
        sizes = np.array([len(positive + negative) for positive, negative in queries])
        signs = np.array(
            [sign for positive, negative in queries for sign in [1] * len(positive) + [-1] * len(negative)], np.float32
        )
        excluded_ids = np.full((len(queries), sizes.max()), -1)
        excluded_ids[np.arange(sizes.max()) < sizes[:, None]] = ids
        return compute_signed_sums(normalize_rows(self.get_rows(ids)), signs, sizes), excluded_ids

    def find_neighbours(self, queries: RowMatrix, excluded_ids: Array, topn: int, ngram: int = 0) -> list[ScoredLabels]:
        """Return the `topn` nearest labels to each row of `queries`, excluding that row of `excluded_ids`."""
        topn = validate_integer("topn", topn, 1)
        is_allowed = self.vocab.orders == ngram if validate_integer("ngram", ngram, 0) else None
        unit_queries, k = normalize_rows(queries), min(topn, len(self))
        if self._device_index is None:
            batch = SearchQueries(unit_queries, np.arange(len(excluded_ids))[:, None], excluded_ids)
            resources = self.resources.account_allocated(self.nbytes)
            ((scores, ids),) = find_top_k(self.blocks, batch, k, is_allowed, resources)
        else:
            scores, ids = self._device_index.find_nearest(unit_queries, excluded_ids, k, is_allowed)
        ids[compute_norms(queries) == 0] = -1
        return [
            list(zip(self.vocab.take(row[row >= 0]), cosines[row >= 0].tolist(), strict=True))
            for row, cosines in zip(ids, scores, strict=True)
        ]

    def strongest_contexts(self, word: str, topn: int = 10) -> ScoredLabels:
        """Return the contexts with the largest weights in the sparse vector of a label.

        Parameters
        ----------
        word : str
            The exact label.
        topn : int, default 10
            The maximum number of results.

        Returns
        -------
        list of (str, float)
            The contexts and their weights, in descending order of weight.

        Raises
        ------
        KeyError
            If `word` is unknown.
        UsageError
            If the vectors are dense.

        Examples
        --------
        >>> weights = ngram2vec.LabelledMatrix.from_scipy([[1, 3]], ["ship"], ["old", "sea"], holds="weights")
        >>> ngram2vec.save_ppmi(weights, "weights")
        >>> ngram2vec.load_vectors("weights").strongest_contexts("ship")
        [('sea', 3.0), ('old', 1.0)]
        """
        if self.matrix is None:
            raise UsageError("context labels require sparse vectors such as PPMI, but these are dense")
        row = self.get_rows(self._get_known_indices([word]))
        return [
            (self.matrix.contexts[row.indices[entry]], float(row.data[entry]))
            for entry in np.argsort(-row.data, kind="stable")[: validate_integer("topn", topn, 0)]
        ]

    def _get_known_indices(self, words: list[str]) -> Array:
        ids = self.get_indices(words)
        if (ids < 0).any():
            raise KeyError(words[int(np.argmin(ids))])
        return ids


def _to_term_list(terms: QueryTerms) -> list[Any]:
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind in "fiu"
    return [terms] if is_vector or not isinstance(terms, Iterable) or isinstance(terms, str) else list(terms)


def build_dense_vectors(vocab: Vocab, dim: int, get_rows: Callable[[int, int], Array], resources: Resources) -> Vectors:
    """Build vectors block by block from `get_rows(start, stop)`, which is called from several threads."""
    remaining = resources.reserve(vocab.nbytes, f"{len(vocab):,} labels")
    step, store = max(1, compute_block_elements(remaining) // dim), create_vector_store(remaining)

    def build_block(start: int) -> VectorBlock:
        with np.errstate(over="ignore"):
            return VectorBlock.from_array(
                start, get_rows(start, min(start + step, len(vocab))).astype(np.float32, copy=False), store
            )

    return Vectors(vocab, remaining.threads.run(build_block, range(0, len(vocab), step)), resources)


def build_sparse_vectors(weights: LabelledMatrix, resources: Resources) -> Vectors:
    if not weights.blocks:
        raise DataError("no positive PMI remains, so every vector is empty")
    starts = [0, *(int(load_array(block.rows[:1])[0]) for block in weights.blocks[1:]), len(weights.words)]

    def build_block(index: int) -> VectorBlock:
        block = VectorBlock(
            starts[index], np.empty(starts[index + 1] - starts[index]), weights.blocks[index], weights.shape[1]
        )
        return block._replace(norms=compute_norms(block.load()))

    return Vectors(weights.words, resources.threads.run(build_block, range(len(weights.blocks))), resources, weights)


def add_context_vectors(words: Vectors, contexts: Vectors, resources: Resources) -> Vectors:
    """Return `words + contexts`, matched by label. Labels that occur only in `contexts` come last."""
    if words.is_sparse or words.vector_size != contexts.vector_size:
        raise UsageError("\0--w+c requires dense word and context vectors of the same dimension")
    table = strings.StringTable.from_spans(words.vocab.spans)
    merged_ids = table.add(contexts.vocab.spans)
    context_ids = np.full(len(table), -1)
    context_ids[merged_ids] = np.arange(len(merged_ids))

    def compute_rows(start: int, stop: int) -> Array:
        total = np.zeros((stop - start, words.vector_size), np.float32)
        word_ids = np.arange(start, min(stop, len(words)))
        total[: len(word_ids)] = words.get_rows(word_ids)
        ids = context_ids[start:stop]
        total[ids >= 0] += contexts.get_rows(ids[ids >= 0])
        return total

    return build_dense_vectors(
        Vocab(table.labels),
        words.vector_size,
        compute_rows,
        resources.account_allocated(words.vocab.nbytes + contexts.vocab.nbytes),
    )


def remove_zero_vectors(vectors: Vectors) -> Vectors:
    """Return `vectors` without the labels whose vector is all zeros; the same object if there are none."""
    is_kept = vectors.norms > 0
    if is_kept.all():
        return vectors
    if not is_kept.any():
        raise DataError(f"all {len(vectors):,} vectors are zero")
    vocab, new_ids = vectors.vocab.take(np.flatnonzero(is_kept)), np.cumsum(is_kept) - is_kept
    resources = vectors.resources.account_allocated(vectors.nbytes)
    if matrix := vectors.matrix:

        def renumber_rows(block: CsrBlock) -> CsrBlock:
            is_row_kept = is_kept[block.rows]
            return csr.from_csr(csr.to_csr(block, matrix.shape[1])[is_row_kept], new_ids[block.rows[is_row_kept]])

        kept_blocks = csr.transform_blocks(matrix.blocks, renumber_rows, resources)
        return build_sparse_vectors(replace(matrix, words=vocab, blocks=kept_blocks), vectors.resources)
    store = create_vector_store(resources)

    def filter_block(block: VectorBlock) -> VectorBlock:
        start = int(new_ids[block.start])
        return (
            block._replace(start=start)
            if block.norms.all()
            else VectorBlock.from_array(start, block.load()[block.norms > 0], store)
        )

    return Vectors(vocab, [filter_block(block) for block in vectors.blocks if block.norms.any()], vectors.resources)

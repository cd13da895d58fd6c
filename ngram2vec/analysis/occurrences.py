"""Occurrence vectors, at any dimension and from any dense word vectors.

The vector of an occurrence is the L2-normalized sum of the context vectors in its window, weighted by distance, as in
à la carte embedding (Khodak et al. 2018). `ContextSpace` holds the terms of that sum, and `kernels.occurrences`
computes it, both for `iter_occurrences` and within the kernel of `change`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.context_tables import build_context_tables, compute_keep_probabilities
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.documents import Documents
from ngram2vec.corpus.extractor import COLUMN_BYTES, ContextExtractor, TokenChunk
from ngram2vec.corpus.extractors import get_extractor_class
from ngram2vec.kernels.occurrences import copy_window_ids, write_occurrence_vectors
from ngram2vec.kernels.tiled_rows import compute_padded_width
from ngram2vec.kernels.windows import LINE_END
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import allocate_aligned_zeros, limit_blas_threads
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

KEEP_PROBABILITY_EXPONENT = 0.25  # With an exponent of 1, the rarest context would dominate an occurrence vector.
MIN_VARIANCE_FRACTION = 1e-6  # Whitening drops a principal direction with less of the largest variance.
WHITENING_COPIES = 4  # The peak memory of whitening, in copies of the context vectors.
COVARIANCE_BYTES = 40  # One entry of a covariance matrix, with the workspace of its eigendecomposition.
MAX_BATCH_SIZE = 1 << 14
OCCURRENCE_BYTES = 64  # The indices of one occurrence in a batch, excluding its window and its vector.


class OccurrenceBatch(NamedTuple):
    """Consecutive occurrences in corpus order. `Model.iter_occurrences` documents the fields."""

    documents: Array
    positions: Array
    vectors: Array
    words: Array


class ContextSpace(NamedTuple):
    """A context vector for each entry of `vocab`, and a weight for each offset of a window."""

    vocab: Vocab
    vectors: Array  # The first `dim` columns hold the vectors, and the rest is zero padding to a whole tile.
    dim: int
    weights: Array
    window_options: Contexts  # Only `win` and `weight` are set, so that no token is sampled or removed.

    @classmethod
    def from_vectors(
        cls,
        vectors: Vectors,
        vocab: Vocab,
        options: Contexts,
        resources: Resources,
        *,
        extra_words: Sequence[str] = (),
        spare_columns: int = 0,
        whiten: bool = False,
        max_dim: int | None = None,
    ) -> ContextSpace:
        """Match dense `vectors` to `vocab` by label, and scale each to the norm `keep_probability ** 0.25`.

        The keep probabilities follow from `vocab.counts` and `options.sub`. An entry without a vector gets zeros.
        `extra_words` are appended to `vocab` unless it has them, so that their occurrences can be found. The padding
        has at least `spare_columns` columns. Vectors of more than `max_dim` dimensions are projected onto their leading
        principal directions. Without that and `whiten`, the space has the coordinates of `vectors`.
        """
        if not get_extractor_class(options).has_windows:
            raise UsageError(f"occurrence vectors require a window, and \0--feature {options.feature} has none")
        vocab = vocab.take(vocab.orders == 1) if options.order > 1 else vocab
        norms = np.ones(len(vocab))
        if options.sub:
            norms = compute_keep_probabilities(vocab, options.sub) ** KEEP_PROBABILITY_EXPONENT
        extra_words = [word for word in dict.fromkeys(extra_words) if word not in vocab]
        dim, row_count = min(vectors.vector_size, max_dim or vectors.vector_size), len(vocab) + len(extra_words)
        width = compute_padded_width(dim + spare_columns)
        table_bytes = 4 * width * row_count * (WHITENING_COPIES if whiten else 1)
        resources = resources.reserve(table_bytes, f"the vectors of {row_count:,} contexts")

        table = allocate_aligned_zeros((row_count, width), np.float32)
        rows, vocab_ids = table[: len(vocab), :dim], vocab.table.find(vectors.vocab.spans)
        with limit_blas_threads(1):
            basis = None
            if dim < vectors.vector_size:
                assert vocab.counts is not None
                resources.check_memory(COVARIANCE_BYTES * vectors.vector_size**2, "the covariance of the vectors")
                basis = _find_principal_directions(vectors, vocab_ids, vocab.counts * norms, dim)
            for ids, unit_vectors in _iter_unit_vectors(vectors, vocab_ids):
                rows[ids] = unit_vectors if basis is None else unit_vectors @ basis
        norms[~rows.any(axis=1)] = 0
        if whiten:
            assert vocab.counts is not None
            _whiten_rows(rows, vocab.counts * norms / (vocab.counts @ norms))
        rows *= norms[:, None]

        window_options = Contexts(win=options.win, weight=options.weight)
        weights = build_context_tables(window_options, vocab, resources)[0].weights[0, 0] / options.weight_scale
        if options.dynamic_win:  # Multiply by the probability that the sampled window reaches each offset.
            weights *= 1 - (np.abs(np.arange(-options.window, options.window + 1)) - 1) / options.window
        if extra_words:
            vocab = Vocab(strings.concatenate_spans([vocab.spans, strings.encode_strings(extra_words)]))
        return cls(vocab, table, dim, np.delete(weights, options.window).astype(np.float32), window_options)

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + self.vocab.nbytes + COLUMN_BYTES * len(self.vocab)

    def iter_chunks(self, corpus: Corpus, resources: Resources) -> Iterator[TokenChunk]:
        """Yield `corpus` as ids of `vocab`, in chunks that overlap by the window."""
        return ContextExtractor.from_corpus(corpus, self.vocab, self.window_options, resources).iter_chunks(resources)

    def compute_vectors(self, windows: Array) -> Array:
        """Return the occurrence vector of each of `windows`, which may be narrower than `weights`."""
        margin = (len(self.weights) - windows.shape[1]) // 2
        padded = allocate_aligned_zeros((len(windows), self.vectors.shape[1]), np.float32)
        write_occurrence_vectors(windows, self.weights[margin : len(self.weights) - margin], self.vectors, padded)
        return np.ascontiguousarray(padded[:, : self.dim])


def extract_windows(chunk: TokenChunk, offsets: Array, radius: int) -> Array:
    """Return the ids of the `radius` tokens on each side of `chunk.tokens[offsets]`, negative where there is none."""
    windows = np.empty((len(offsets), 2 * radius), np.int32)
    copy_window_ids(chunk.ngram_ids, offsets + chunk.start, windows)
    return windows


def iter_occurrences(
    corpus: Corpus, words: Sequence[str], space: ContextSpace, resources: Resources
) -> Iterator[OccurrenceBatch]:
    """Yield all occurrences of `words`, which are labels of `space.vocab`, in batches that fit in the budget."""
    corpus, documents = corpus.read_documents((), resources)
    resources = resources.account_allocated(space.nbytes + documents.nbytes)
    word_indices = np.full(len(space.vocab) - LINE_END, -1, np.int32)  # Negative ids index the padding at the end.
    word_indices[space.vocab.get_indices(words)] = np.arange(len(words))
    labels, is_found = np.array(words, object), np.zeros(len(words), bool)

    def iter_tasks() -> Iterator[tuple[TokenChunk, int, Array]]:
        locator = _TokenLocator(documents)
        for chunk in space.iter_chunks(corpus, resources):
            indices = word_indices.take(chunk.tokens)
            offsets = np.flatnonzero(indices >= 0)
            is_found[indices[offsets]] = True
            columns = np.stack([offsets, indices[offsets], *locator.locate_tokens(chunk, offsets)])
            radius = chunk.max_line_length if space.window_options.win == "line" else space.window_options.window
            item_bytes = OCCURRENCE_BYTES + 8 * radius + 8 * space.vectors.shape[1]
            batch_size = resources.get_task_size(item_bytes, MAX_BATCH_SIZE)
            for start in range(0, len(offsets), batch_size):
                yield chunk, radius, columns[:, start : start + batch_size].copy()

    def compute_batch(task: tuple[TokenChunk, int, Array]) -> OccurrenceBatch:
        chunk, radius, (offsets, indices, document_indices, positions) = task
        vectors = space.compute_vectors(extract_windows(chunk, offsets, radius))
        return OccurrenceBatch(document_indices, positions, vectors, labels[indices])

    yield from resources.threads.map(compute_batch, iter_tasks())
    for word in labels[~is_found]:
        log.warning(f"{word!r} does not occur in {corpus.name}")


class _TokenLocator:
    """Maps tokens to their documents and their positions there. It must be given every chunk, in corpus order."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._open_document, self._open_token_count = 0, 0  # The last document so far, and its tokens so far.

    def locate_tokens(self, chunk: TokenChunk, offsets: Array) -> tuple[Array, Array]:
        """Return the document index and the position in that document of each of `chunk.tokens[offsets]`."""
        line_ends = np.flatnonzero(chunk.tokens == LINE_END)
        line_documents = self._documents.find_by_line(chunk.first_line + np.arange(len(line_ends) + 1))
        # Token indices count from the start of the chunk, and exclude line ends.
        line_starts = np.append(0, line_ends - np.arange(len(line_ends)))
        document_starts = line_starts[np.searchsorted(line_documents, line_documents)]
        document_starts[line_documents == self._open_document] -= self._open_token_count
        self._open_document = line_documents[-1]
        self._open_token_count = len(chunk.tokens) - len(line_ends) - document_starts[-1]
        lines = np.searchsorted(line_ends, offsets)
        return line_documents[lines], offsets - lines - document_starts[lines]


def _iter_unit_vectors(vectors: Vectors, vocab_ids: Array) -> Iterator[tuple[Array, Array]]:
    """Yield, block by block, the nonnegative `vocab_ids` and their L2-normalized `vectors`."""
    for block in vectors.blocks:
        ids = vocab_ids[block.start : block.stop]
        yield ids[ids >= 0], normalize_rows(block.load()[ids >= 0])


def _find_principal_directions(vectors: Vectors, vocab_ids: Array, weights: Array, count: int) -> Array:
    """Return, as columns, the `count` directions in which the unit `vectors` vary most under `weights`."""
    weights = (weights / weights[vocab_ids[vocab_ids >= 0]].sum()).astype(np.float32)
    mean, moments = np.zeros(vectors.vector_size), np.zeros((vectors.vector_size, vectors.vector_size))
    for ids, unit_vectors in _iter_unit_vectors(vectors, vocab_ids):
        mean += weights[ids] @ unit_vectors
        moments += (unit_vectors.T * weights[ids]) @ unit_vectors
    return np.linalg.eigh(moments - np.outer(mean, mean))[1][:, -count:].astype(np.float32)


def _whiten_rows(rows: Array, frequencies: Array) -> None:
    """Centre and whiten `rows` in place under the distribution `frequencies`, and L2-normalize them."""
    weights = frequencies.astype(np.float32)
    with limit_blas_threads(1):
        centred = rows - weights @ rows
        variances, directions = np.linalg.eigh(((centred * weights[:, None]).T @ centred).astype(np.float64))
        is_kept = variances > MIN_VARIANCE_FRACTION * max(variances[-1], MIN_VARIANCE_FRACTION)
        scales = np.where(is_kept, np.maximum(variances, np.finfo(float).tiny) ** -0.5, 0)
        rows[:] = normalize_rows(centred @ (directions * scales).astype(np.float32))

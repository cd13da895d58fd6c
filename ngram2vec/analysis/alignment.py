"""Alignment of two vector spaces, and the cosine distance between the two vectors of each word."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr, merge
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.origin import Origin
from ngram2vec.core.vector_blocks import RowMatrix, normalize_rows
from ngram2vec.core.vectors import Vectors, build_dense_vectors, build_sparse_vectors
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.corpus.options import ReadingOptions
from ngram2vec.formats import vocab_file
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.options import to_string_list
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

DEFAULT_MIN_COUNT = 50  # The occurrences that a ranked word needs in each corpus.
MIN_BIN_WORDS, MAX_BINS, MIN_IQR = 100, 50, 1e-4
COMPARED_STEPS = "clean", "svd", "refined", "sgns", "glove"
# These settings are expected to differ between two corpora.
CORPUS_SPECIFIC_SETTINGS = {"steps", "digest", "names", "joined", "updates", *ReadingOptions.get_options()} - {"token"}
MAX_BLOCK_ENTRIES = 1 << 21
ENTRY_BYTES = 48  # A value and its index, with the copies that gathering, sorting and normalizing make.
ROTATION_BYTES = 72  # Per pair of dimensions, in float64: the cross product, U, Vᵀ and LAPACK's workspace.


class WordChange(NamedTuple):
    word: str
    change: float | None  # 1 - cosine, or None if either space lacks the word.
    absent_from: str | None = None  # "base", "other" or "both"


@dataclass(frozen=True)
class Alignment:
    """The result of `align_spaces`: two spaces in common coordinates.

    Attributes
    ----------
    base, other : Vectors
        The aligned spaces.
    shared : numpy.ndarray
        The ids in `base` of the words that have a nonzero vector in both spaces.
    distances : numpy.ndarray
        The cosine distance, `1 - cosine`, between the two vectors of each shared word.

    Examples
    --------
    >>> base = ngram2vec.Vectors.of(["a", "b", "c"], [[1, 0], [0, 1], [1, 1]])
    >>> other = ngram2vec.Vectors.of(["a", "b"], [[0, 1], [-1, 0]])
    >>> ngram2vec.align_spaces(base, other).compute_changes(["c"])
    [WordChange(word='c', change=None, absent_from='other')]
    """

    base: Vectors
    other: Vectors
    shared: Array
    distances: Array

    def ranking(self, min_count: float | None = None, frequencies: Sequence[Vocab] = ()) -> list[WordChange]:
        """Rank the shared words by their distance, standardized among words of similar frequency.

        Parameters
        ----------
        min_count : float, optional
            Rank only the words that occur this often in both corpora. The default is 50 if the frequencies are known.
        frequencies : sequence of Vocab, optional
            The vocabularies of the two corpora; by default those that the spaces record. Without any, the words are
            ranked by distance alone.

        Returns
        -------
        list of WordChange
            Named tuples `(word, change, absent_from)`, most changed first.

        Raises
        ------
        UsageError
            If `min_count` is given and the frequencies are unknown.
        DataError
            If a vocabulary has no counts.
        """
        words, distances = self.base.vocab.take(self.shared), self.distances
        frequencies = frequencies or self._load_corpus_vocabs()
        if frequencies:
            counts = np.array([get_word_counts(vocab, words) for vocab in frequencies], float)
            threshold = DEFAULT_MIN_COUNT if min_count is None else min_count
            kept = np.flatnonzero(counts.min(axis=0) >= threshold)
            log.info(
                f"ranking {len(kept):,} words with {threshold:g} occurrences in each corpus, adjusted for frequency"
            )
            if not len(kept):
                log.warning(f"no shared word occurs {threshold:g} times in both corpora; lower --min_count")
            order = kept[np.argsort(-_standardize_by_frequency(distances[kept], counts[:, kept]), kind="stable")]
        elif min_count:
            # The command finds the vocabularies first, so only Python callers get here.
            raise UsageError("min_count needs the corpus vocabulary of each space; pass them as frequencies")
        else:
            log.warning("no frequencies are known, so noisy rare words rank first; give the vocabulary of each corpus")
            order = np.argsort(-distances, kind="stable")
        return [WordChange(*pair) for pair in zip(words.take(order), distances[order].tolist(), strict=True)]

    def _load_corpus_vocabs(self) -> list[Vocab]:
        vocabs = [space.origin.vocab for space in (self.base, self.other) if space.origin.vocab is not None]
        return [vocab_file.resolve_vocab(vocab, self.base.resources) for vocab in vocabs] if len(vocabs) == 2 else []

    def compute_changes(self, targets: str | Iterable[str]) -> list[WordChange]:
        """Compute the distance of each of `targets`, whatever its frequency.

        Parameters
        ----------
        targets : str or iterable of str
            Words, or n-grams with spaces between their tokens.

        Returns
        -------
        list of WordChange
            Named tuples `(word, change, absent_from)`, most changed first. Words that a space lacks come last, with
            `change` None and `absent_from` "base", "other" or "both".
        """
        targets = list(dict.fromkeys(target.replace(" ", NGRAM_SEPARATOR) for target in to_string_list(targets)))
        base_ids, other_ids = self.base.resolve_indices(targets), self.other.resolve_indices(targets)
        is_shared = (base_ids >= 0) & (other_ids >= 0)
        distances = iter(_compute_distances(self.base, self.other, base_ids[is_shared], other_ids[is_shared]).tolist())
        changes = []
        for word, base_id, other_id in zip(targets, base_ids, other_ids, strict=True):
            if min(base_id, other_id) >= 0:
                changes.append(WordChange(word, next(distances)))
            else:
                absent_from = "both" if base_id == other_id else "base" if base_id < 0 else "other"
                changes.append(WordChange(word, None, absent_from))
        return sorted(changes, key=lambda change: 1 if change.change is None else -change.change)


def _standardize_by_frequency(distances: Array, counts: Array) -> Array:
    """Return `(distance - median) / IQR`, both taken among words of similar variance `1 / n_base + 1 / n_other`."""
    if not len(distances):
        return distances
    log_variances = np.log((1 / np.maximum(counts, 1)).sum(axis=0))
    bins = np.array_split(
        np.argsort(log_variances, kind="stable"), np.clip(len(log_variances) // MIN_BIN_WORDS, 1, MAX_BINS)
    )
    centres = [np.median(log_variances[indices]) for indices in bins]
    quartiles = np.array([np.quantile(distances[indices], (0.25, 0.5, 0.75)) for indices in bins])
    low, median, high = (np.interp(log_variances, centres, column) for column in quartiles.T)
    return (distances - median) / np.maximum(high - low, MIN_IQR)


def _warn_about_different_settings(base: Origin, other: Origin) -> None:
    if not (base.settings and other.settings):
        return
    settings = [
        {**origin.settings, **{flag: flag in origin.settings["steps"] for flag in COMPARED_STEPS}}
        for origin in (base, other)
    ]
    differences = [
        f"{name} {settings[0][name]} and {settings[1][name]}"
        for name in settings[0]
        if name in settings[1] and name not in CORPUS_SPECIFIC_SETTINGS and settings[0][name] != settings[1][name]
    ]
    if differences:
        log.warning(f"the spaces were made with different settings, which shows as change: {', '.join(differences)}")


def get_word_counts(vocab: Vocab, words: Vocab) -> Array:
    if vocab.counts is None:
        raise DataError(f"{vocab.source} has no counts; create it with corpus2vocab")
    ids = vocab.table.find(words.spans)
    return np.where(ids >= 0, vocab.counts[ids], 0)


def align_spaces(base: Vectors, other: Vectors) -> Alignment:
    """Put two vector spaces into common coordinates.

    A dense `other` is rotated onto `base` by orthogonal Procrustes over the unit vectors of their shared words. Sparse
    spaces are both restricted to their shared contexts.

    Parameters
    ----------
    base, other : Vectors
        Two dense spaces of the same dimension, or two sparse spaces.

    Returns
    -------
    Alignment

    Raises
    ------
    UsageError
        If one space is dense and the other sparse.
    DataError
        If the dimensions differ, or if the spaces have no word or no context in common.

    Examples
    --------
    >>> base = ngram2vec.Vectors.of(["a", "b", "c"], [[1, 0], [0, 1], [1, 1]])
    >>> other = ngram2vec.Vectors.of(["a", "b", "c"], [[0, 1], [-1, 0], [-1, 1]])
    >>> ngram2vec.align_spaces(base, other).distances.round(4)
    array([0., 0., 0.])
    """
    if base.is_sparse != other.is_sparse:
        raise UsageError("one space is sparse and the other dense; both must be of the same type")
    resources, origins = base.resources.account_allocated(base.nbytes + other.nbytes), (base.origin, other.origin)
    if base.matrix and other.matrix:
        base, other = _restrict_to_shared_contexts(base.matrix, other.matrix, resources)
    elif base.vector_size != other.vector_size:
        raise DataError(
            f"the spaces have {base.vector_size} and {other.vector_size} dimensions; truncate one with svd2text --dim"
        )
    other_ids = other.vocab.table.find(base.vocab.spans)
    base_ids = np.flatnonzero((other_ids >= 0) & (base.norms > 0) & (other.norms[other_ids] > 0))
    if not len(base_ids):
        raise DataError("the two spaces have no word in common")
    pairs = base_ids, other_ids[base_ids]
    if not base.is_sparse:
        other = _rotate_onto_base(base, other, *pairs)
    base, other = base.with_origin(origins[0]), other.with_origin(origins[1])
    _warn_about_different_settings(*origins)
    return Alignment(base, other, base_ids, _compute_distances(base, other, *pairs))


def _compute_distances(base: Vectors, other: Vectors, base_ids: Array, other_ids: Array) -> Array:
    cosines = [
        (base_rows * other_rows).sum(axis=1)
        for base_rows, other_rows in _iter_normalized_pairs(base, other, base_ids, other_ids)
    ]
    return np.clip(1 - np.concatenate([np.empty(0), *cosines]), 0, 2)


def _rotate_onto_base(base: Vectors, other: Vectors, base_ids: Array, other_ids: Array) -> Vectors:
    available = base.resources.account_allocated(base.nbytes + other.nbytes)
    available.check_memory(ROTATION_BYTES * base.vector_size**2, f"a rotation of {base.vector_size:,} dimensions")
    if len(base_ids) <= 2 * base.vector_size:
        sizes = f"{len(base_ids):,} shared words in {base.vector_size} dimensions"
        log.warning(f"with {sizes} the rotation absorbs much of any change")
    u, _, vt = np.linalg.svd(
        sum(
            other_rows.T @ base_rows
            for base_rows, other_rows in _iter_normalized_pairs(base, other, base_ids, other_ids)
        )
    )
    rotation = (u @ vt).astype(np.float32)

    def rotate_rows(start: int, stop: int) -> Array:
        return other.get_rows(np.arange(start, stop)) @ rotation

    return build_dense_vectors(other.vocab, other.vector_size, rotate_rows, other.resources)


def _iter_normalized_pairs(
    base: Vectors, other: Vectors, base_ids: Array, other_ids: Array
) -> Iterator[tuple[RowMatrix, RowMatrix]]:
    sizes = base.count_row_nnz()[base_ids] + other.count_row_nnz()[other_ids]
    block_size = base.resources.account_allocated(base.nbytes + other.nbytes).get_block_size(
        ENTRY_BYTES, MAX_BLOCK_ENTRIES
    )
    for start, stop in csr.partition_by_size(sizes, block_size):
        batch = slice(start, stop)
        base_rows, other_rows = base.get_rows(base_ids[batch]), other.get_rows(other_ids[batch])
        yield normalize_rows(base_rows.astype(np.float64)), normalize_rows(other_rows.astype(np.float64))


def _restrict_to_shared_contexts(
    base: LabelledMatrix, other: LabelledMatrix, resources: Resources
) -> tuple[Vectors, Vectors]:
    shared = base.contexts.take(np.flatnonzero(other.contexts.table.find(base.contexts.spans) >= 0))
    if not len(shared):
        raise DataError("the two spaces have no context in common")
    first = _restrict_contexts(base, shared, resources)
    return first, _restrict_contexts(other, shared, resources.account_allocated(first.nbytes))


def _restrict_contexts(matrix: LabelledMatrix, contexts: Vocab, resources: Resources) -> Vectors:
    new_columns = contexts.table.find(matrix.contexts.spans)

    def restrict_block(block: CsrBlock) -> CsrBlock:
        rows, columns = np.repeat(block.rows, block.sizes), new_columns[block.columns]
        is_kept = columns >= 0
        return csr.from_coo([csr.CooEntries(rows[is_kept], columns[is_kept], block.values[is_kept])])

    runs = csr.transform_blocks(matrix.blocks, restrict_block, resources)
    merged = merge.merge_runs(runs, (len(matrix.words), len(contexts)), resources)
    return build_sparse_vectors(replace(matrix, contexts=contexts, blocks=merged), resources)

"""A labelled truncated SVD, and its conversion to word vectors."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ngram2vec.core.options import FactorOptions, SpellingOptions
from ngram2vec.core.vectors import Vectors, add_context_vectors, build_dense_vectors, remove_zero_vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError, validate_integer
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, concatenate_arrays
lazy from ngram2vec.core import centring
lazy from ngram2vec.core.procrustes import build_rotated_vectors
lazy from ngram2vec.core.spelling import apply_spelling


@dataclass(frozen=True, repr=False)
class Factors:
    """A truncated SVD with labels: the word-context matrix is approximately ``ut.T @ diag(s) @ vt``.

    `factorize`, `refine` and `load_svd` return instances.

    Attributes
    ----------
    words : Vocab
        The row labels of the matrix.
    contexts : Vocab or None
        The column labels of the matrix, or None if only the word factors were loaded.
    ut : ndarray of shape (dim, len(words))
        The left singular vectors. Each access loads them into memory, regardless of the memory budget.
    s : ndarray of shape (dim,)
        The singular values, in descending order.
    vt : ndarray of shape (dim, len(contexts))
        The right singular vectors, loaded like `ut`.
    left_vectors, right_vectors : list of arrays
        The rows of `ut` and `vt`, in memory or in spill files. `right_vectors` is empty if `contexts` is None.
    residual : float or None
        The largest residual of the singular triplets, or None if the factors were loaded or refined.
    settings : dict
        The provenance record: the options of every stage that produced the factors.
    is_refined : bool
        Whether the weighted fit of `refine` was applied.
    rotation : ndarray of shape (dim, vector_size) or None
        For an updated model, the orthogonal matrix that `vectors` applies to keep the model's coordinates.

    Examples
    --------
    >>> counts = ngram2vec.LabelledMatrix.from_scipy([[4, 1, 0], [0, 3, 1], [1, 0, 5]], "abc", "xyz")
    >>> factors = ngram2vec.factorize(ngram2vec.ppmi(counts), dim=2)
    >>> factors.ut.shape, factors.s.shape, factors.vt.shape
    ((2, 3), (2,), (2, 3))
    """

    words: Vocab
    contexts: Vocab | None
    left_vectors: list[StoredArray]
    s: Array
    right_vectors: list[StoredArray]
    residual: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    is_refined: bool = False
    source: str | None = None  # the prefix of the files that it was read from, for messages
    rotation: Array | None = None

    def __repr__(self) -> str:
        return f"<Factors of {len(self.words):,} words in {len(self.s)} dimensions>"

    def describe(self) -> str:
        return f"{len(self.s)} dimensions" + ("" if self.residual is None else f", residual {self.residual:.1e}")

    @property
    def nbytes(self) -> int:
        """The resident memory that it occupies."""
        arrays = [array for array in self.left_vectors + self.right_vectors if isinstance(array, np.ndarray)]
        return sum(item.nbytes for item in (*arrays, self.words, self.contexts) if item is not None)

    @property
    def ut(self) -> Array:
        return concatenate_arrays(self.left_vectors).reshape(len(self.s), -1)

    @property
    def vt(self) -> Array:
        return concatenate_arrays(self.right_vectors).reshape(len(self.s), -1)

    def vectors(
        self,
        eig: float = FactorOptions.eig,
        add_contexts: bool = False,
        dim: int | None = None,
        resources: Resources | None = None,
        *,
        spelling: float = SpellingOptions.spelling,
    ) -> Vectors:
        """Return the word vectors ``U @ diag(s) ** eig``.

        If the factors are refined or `spelling` is positive, the vectors are centred and L2-normalized. Words whose
        vector is zero are omitted. `rotation` is applied unless `dim` truncates the factors.

        Parameters
        ----------
        eig : float, default 0.5
            The exponent of the singular values, from -4 to 4.
        add_contexts : bool, default False
            Add the context vectors ``V @ diag(s) ** eig``, matched by label. Labels that occur only as contexts
            are appended.
        dim : int, optional
            Use only the first `dim` dimensions. By default all are used.
        resources : Resources, optional
            The thread count, memory budget and temporary directory.
        spelling : float, default 0
            The strength of the spelling prior, from 0 (disabled) to 3. The standard strength is 1.

        Returns
        -------
        Vectors
            Dense vectors.

        Raises
        ------
        UsageError
            If an argument is out of range, or `dim` exceeds ``len(s)``.
        DataError
            If `add_contexts` is true and `contexts` is None, if a vector is not finite, or if all are zero.

        Examples
        --------
        >>> counts = ngram2vec.count_corpus("corpus.txt", ngram2vec.build_vocab("corpus.txt"))
        >>> factors = ngram2vec.factorize(ngram2vec.ppmi(counts), dim=8)
        >>> factors.vectors(eig=0, dim=4)["ship"].shape
        (4,)
        """
        options = SpellingOptions(eig=eig, add_contexts=add_contexts, spelling=spelling)
        resources = resources or Resources()
        vectors = self._build_scaled_vectors(options.eig, add_contexts, dim, resources)
        if self.is_refined or options.spelling:
            frequencies = centring.get_frequencies(self.words, len(vectors))
            vectors = centring.centre_vectors(vectors, frequencies)
            if options.spelling:
                vectors = apply_spelling(vectors, frequencies, options.spelling)
        return remove_zero_vectors(vectors)

    def _build_scaled_vectors(self, eig: float, add_contexts: bool, dim: int | None, resources: Resources) -> Vectors:
        dim = None if dim is None else validate_integer("dim", dim, 1)
        if dim is not None and dim > len(self.s):
            raise UsageError(f"\0--dim {dim} exceeds the {len(self.s)} dimensions of the SVD")
        singular_values = self.s[:dim]
        rotation = self.rotation if len(singular_values) == len(self.s) else None
        scales = np.power(
            singular_values, eig, out=np.full(len(singular_values), 1.0 if eig == 0 else 0.0), where=singular_values > 0
        )

        def build_axis_vectors(vocab: Vocab, vectors: list[StoredArray]) -> Vectors:
            def compute_rows(start: int, stop: int) -> Array:
                slices = [vector[start:stop] for vector in vectors[:dim]]
                block = concatenate_arrays(slices, np.float32).reshape(len(scales), -1)
                with np.errstate(all="ignore"):  # build_dense_vectors rejects non-finite values
                    block *= scales[:, None].astype(np.float32)
                return block.T

            if rotation is not None:
                return build_rotated_vectors(vocab, compute_rows, rotation, resources)

            return build_dense_vectors(vocab, len(scales), compute_rows, resources)

        if not add_contexts:
            return build_axis_vectors(self.words, self.left_vectors)
        if self.contexts is None:
            raise DataError("cannot add context vectors: the factors were loaded without their contexts")
        return add_context_vectors(
            build_axis_vectors(self.words, self.left_vectors),
            build_axis_vectors(self.contexts, self.right_vectors),
            resources,
        )


def flip_signs(left: Array, right: Array) -> tuple[Array, Array]:
    """Negate both singular vectors unless the entry of `left` with the largest magnitude is positive.

    `0 - x` is used because `-x` would turn 0.0 into -0.0.
    """
    return (left, right) if left[np.abs(left).argmax()] > 0 else (0 - left, 0 - right)

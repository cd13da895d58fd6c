"""A sparse word-context matrix with row and column labels."""

import copy
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
lazy from scipy.sparse import csr_array

from ngram2vec.core import csr
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.vocab import Vocab
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array

type ContentType = Literal["counts", "ratios", "weights"]
WEIGHTED_COUNTS = "weighted counts"


@dataclass(frozen=True, repr=False)
class LabelledMatrix:
    """A sparse word-context matrix with row and column labels.

    The counting and weighting functions, `load_counts`, `load_ppmi` and `from_scipy` return instances.

    Attributes
    ----------
    words, contexts : Vocab
        The row labels and the column labels.
    matrix : scipy.sparse.csr_array
        The values. The first access loads them into memory, regardless of the memory budget.
    holds : {"counts", "ratios", "weights"}
        The type of the values: co-occurrence counts, ratios ``exp(PMI)``, or final weights such as PPMI.
    is_weighted : bool
        Whether the counts are sums of weights.
    is_symmetric : bool
        Whether the counts are known to equal their transpose exactly, with the same labels on both axes. The
        counting functions and `load_counts` set it.
    shape : tuple of int
        ``(len(words), len(contexts))``.
    nnz : int
        The number of stored entries.
    blocks : list
        The CSR row blocks, in memory or in spill files: in row order, with sorted columns and no duplicates.
    settings : dict
        The provenance record: the options of every stage that produced the matrix.
    source : str
        The path that the matrix was loaded from, for error messages.

    Examples
    --------
    >>> counts = ngram2vec.count_corpus(["a b a"], ngram2vec.build_vocab(["a b a"], min_count=1))
    >>> counts.holds, counts.shape
    ('counts', (2, 2))
    >>> int(counts.matrix[counts.words.index("a"), counts.contexts.index("b")])
    2
    """

    words: Vocab
    contexts: Vocab
    blocks: list[StoredCsrBlock]
    holds: ContentType = "counts"
    settings: dict[str, Any] = field(default_factory=dict)
    source: str = ""
    # These describe `blocks`. They are not constructor arguments, so `dataclasses.replace` resets them.
    is_symmetric: bool = field(default=False, init=False, compare=False)
    _marginals: tuple[Array, Array] | None = field(default=None, init=False, compare=False)
    # For the counts of a model, those of the words outside its vocabulary; see `counting.rare_pairs`.
    rare_pairs: list[StoredCsrBlock] = field(default_factory=list, init=False, compare=False)

    @classmethod
    def from_scipy(
        cls, matrix: Any, words: Iterable[str], contexts: Iterable[str], holds: ContentType = "counts"
    ) -> LabelledMatrix:
        """Create a labelled matrix from a copy of a sparse or dense matrix.

        Parameters
        ----------
        matrix : sparse array or array_like of shape (len(words), len(contexts))
            Any input that `scipy.sparse.csr_array` accepts. Duplicate entries are summed, and zeros are dropped.
        words, contexts : iterable of str
            The row labels and the column labels.
        holds : {"counts", "ratios", "weights"}, default "counts"
            The type of the values.

        Returns
        -------
        LabelledMatrix
            The matrix, with float64 values.

        Raises
        ------
        DataError
            If the shape does not match the labels; if a label is empty, duplicated or contains whitespace; or if a
            value is not finite, or is negative while `holds` is not "weights".

        Examples
        --------
        >>> ngram2vec.LabelledMatrix.from_scipy([[2, 0], [1, 3]], ["cat", "dog"], ["purrs", "eats"])
        <LabelledMatrix of 2 words by 2 contexts, 3 counts>
        """
        rows = csr_array(matrix, dtype=np.float64, copy=True)
        row_labels, column_labels = Vocab.from_words(words), Vocab.from_words(contexts)
        if rows.shape != (shape := (len(row_labels), len(column_labels))):
            raise DataError(f"matrix has shape {rows.shape}, but words and contexts have lengths {shape}")
        if not np.isfinite(rows.data).all() or (holds != "weights" and (rows.data < 0).any()):
            raise DataError(f"the matrix of {holds} has a value that is negative or not finite")
        rows.sum_duplicates()
        rows.eliminate_zeros()
        combined = StoredCsrBlock(*csr.from_csr(rows, np.arange(rows.shape[0])))
        settings = {"external": True} if holds == "counts" else {}
        return cls(row_labels, column_labels, list(csr.split_block(combined, csr.TASK_NNZ)), holds, settings)

    def __getstate__(self) -> dict[str, Any]:
        """Omit `rare_pairs`, which no cluster worker needs."""
        return vars(self) | {"rare_pairs": []}

    def __repr__(self) -> str:
        return f"<LabelledMatrix of {self.describe()}>"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.words), len(self.contexts)

    @property
    def nnz(self) -> int:
        return sum(block.nnz for block in self.blocks)

    @property
    def nbytes(self) -> int:
        """The size in memory, excluding spilled blocks."""
        return self.words.nbytes + self.contexts.nbytes + csr.count_resident_bytes(self.blocks + self.rare_pairs)

    def describe(self) -> str:
        content = WEIGHTED_COUNTS if self.holds == "counts" and self.is_weighted else self.holds
        return f"{self.shape[0]:,} words by {self.shape[1]:,} contexts, {self.nnz:,} {content}"

    @functools.cached_property
    def is_weighted(self) -> bool:
        """Whether the counts are sums of weights: true if `settings` records it or any value is not an integer."""
        values = (load_array(block.values) for block in self.blocks if block.dtype.kind == "f")
        return bool(self.settings.get("weighted")) or any((part != np.floor(part)).any() for part in values)

    @functools.cached_property
    def matrix(self) -> csr_array:
        """The entire matrix as an in-memory SciPy CSR array."""
        empty_block = StoredCsrBlock(*(np.empty(0, dtype) for dtype in (np.int32, np.int64, np.int32, np.float32)))
        combined = csr.concatenate_blocks(self.blocks or [empty_block])
        sizes = csr.count_row_nnz(self.blocks, self.shape[0])
        return csr.to_csr(combined._replace(sizes=sizes), self.shape[1])

    def get_marginals(self, resources: Resources) -> tuple[Array, Array]:
        """Return the read-only float64 row sums and column sums. They are computed once, and cached."""
        marginals = self._marginals
        if marginals is None:
            marginals = csr.compute_marginals(self.blocks, self.shape, None, resources, self.is_symmetric)
            for marginal in marginals:
                marginal.flags.writeable = False
            object.__setattr__(self, "_marginals", marginals)
        return marginals

    def mark_symmetric(self) -> LabelledMatrix:
        """Set `is_symmetric` without checking the labels or the values, and return `self`."""
        object.__setattr__(self, "is_symmetric", True)
        return self

    def detect_symmetry(self, resources: Resources) -> LabelledMatrix:
        """Set `is_symmetric` if the labels and the values are symmetric, and return `self`."""
        has_equal_labels = self.shape[0] == self.shape[1] and self.words.digest == self.contexts.digest
        return self.mark_symmetric() if has_equal_labels and csr.has_symmetric_values(self.blocks, resources) else self

    def with_settings(self, settings: dict[str, Any]) -> LabelledMatrix:
        """Return a shallow copy with other `settings`, which keeps `is_symmetric` and the cached marginals."""
        result = copy.copy(self)
        vars(result).pop("is_weighted", None)
        object.__setattr__(result, "settings", settings)
        return result

    def check_shift(self, neg: float) -> None:
        if not 0 < neg < np.inf:
            raise UsageError(f"\0--neg must be positive and finite, not {neg}")
        if self.holds != "ratios" and neg != 1:
            content = self.settings.get("measure", self.holds)
            raise UsageError(f"\0--neg shifts PMI, but this matrix holds {content}; omit the option")

    def to_weights(self, neg: float = 1, resources: Resources | None = None) -> LabelledMatrix:
        """Return `max(ln(ratio / neg), 0)` (shifted PPMI) if the matrix holds ratios, and otherwise `self`."""
        self.check_shift(neg)
        if self.holds != "ratios":
            return self
        blocks = csr.transform_blocks(
            self.blocks, functools.partial(_compute_shifted_ppmi, neg), resources or Resources()
        )
        return replace(self, blocks=blocks, holds="weights", settings={**self.settings, "neg": float(neg)})

    def compute_block_weights(self, block: CsrBlock, neg: float) -> CsrBlock:
        """Apply the transformation of `to_weights` to one loaded `block`."""
        return _compute_shifted_ppmi(neg, block) if self.holds == "ratios" else block


def _compute_shifted_ppmi(neg: float, ratios: CsrBlock) -> CsrBlock:
    with np.errstate(divide="ignore"):
        values = np.log(ratios.values / float(neg))
    return csr.select_positive(ratios._replace(values=values))


def build_no_pmi_error(neg: float) -> DataError:
    remedy = "lower \0--neg" if neg > 1 else "no word and context co-occur more often than by chance"
    return DataError(f"no positive PMI remains; {remedy}")

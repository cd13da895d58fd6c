"""The vocabulary: a sequence of labels whose indices are their ids, with optional counts."""

import functools
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, overload

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.coverage import Coverage
from ngram2vec.kernels import text
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.store import StoredArray

NGRAM_SEPARATOR = "@$"  # between the tokens of an n-gram
LABEL_BYTES = 64  # per label: its span and count, and its key and slots in the hash table
CHUNK_BYTES = 1 << 21
LINE_OVERHEAD_BYTES = 24  # per label in a chunk, excluding its text


@dataclass(frozen=True)
class LabelSizes:
    """Size statistics of a set of labels, for memory estimates that do not load the labels."""

    label_count: int = 0
    text_bytes: int = 0
    max_label_bytes: int = 0

    @classmethod
    def from_spans(cls, spans: Spans) -> LabelSizes:
        sizes = spans.ends - spans.starts
        return cls(len(sizes), int(sizes.sum()), int(sizes.max(initial=0)))

    def __add__(self, other: LabelSizes) -> LabelSizes:
        return LabelSizes(
            self.label_count + other.label_count,
            self.text_bytes + other.text_bytes,
            max(self.max_label_bytes, other.max_label_bytes),
        )

    def estimate_substring_count(self, length: int) -> int:
        """Return an upper bound on the substrings of `length` bytes, reached if all labels have the maximum size."""
        return -(-self.text_bytes * max(self.max_label_bytes - length + 1, 0) // max(self.max_label_bytes, 1))


class Vocab:
    """A read-only sequence of distinct labels (words or n-grams), with optional counts.

    It supports `len`, iteration, `in`, indexing and slicing like a list of strings, and `index` takes constant time.
    `build_vocab` and `load_vocab` return instances.

    Parameters
    ----------
    spans : Spans
        The labels as UTF-8 byte ranges. They are decoded only on access.
    counts : ndarray, optional
        The number of occurrences of each label.
    source : str, default "the vocabulary"
        The path that the vocabulary was loaded from, for error messages.

    Attributes
    ----------
    counts : ndarray or None
        The number of occurrences of each label, if it is known.

    Examples
    --------
    >>> vocab = ngram2vec.build_vocab(["the cat saw the dog"], min_count=1)
    >>> list(vocab), vocab.counts.tolist()
    (['the', 'cat', 'dog', 'saw'], [2, 1, 1, 1])
    """

    def __init__(self, spans: Spans, counts: Array | None = None, source: str = "the vocabulary") -> None:
        self.spans = spans
        self.counts = counts
        self.source = source
        self.coverage: Coverage | None = None  # set only if the vocabulary was counted in this process
        self.totals: list[StoredArray] = []  # the text of `totals.vocab`, if this is the vocabulary of a model

    @classmethod
    def from_words(cls, words: Iterable[str]) -> Vocab:
        """Create a vocabulary without counts. Raise DataError if a label is empty, duplicated or has whitespace."""
        words = list(words)
        for word in words:
            if not word or not frozenset(word).isdisjoint(" \t\r\n\0"):
                raise DataError(f"label {word!r} is empty or contains whitespace; join tokens with {NGRAM_SEPARATOR}")
        vocab = cls(strings.encode_strings(words))
        if len(vocab.table) < len(vocab):
            raise DataError(f"duplicate label {vocab[vocab.find_first_duplicate()]!r}")
        return vocab

    @classmethod
    def from_counts(cls, spans: Spans, counts: Array, max_size: int | None = None) -> tuple[Vocab, Array]:
        """Return the vocabulary of the `max_size` most frequent `spans` with a nonzero count, and their new ids.

        The id of an omitted label is -1.
        """
        nonzero = np.flatnonzero(counts)
        order = nonzero[strings.argsort_by_count(strings.select_spans(spans, nonzero), counts[nonzero])][:max_size]
        ids = np.full(len(counts), -1, np.int32)
        ids[order] = np.arange(len(order))
        return cls(strings.pack_spans(strings.select_spans(spans, order)), counts[order]), ids

    @classmethod
    def from_repeated_counts(cls, spans: Spans, counts: Array, scale: int = 1) -> tuple[Vocab, Array]:
        """Like `from_counts`, but sum the `counts` of duplicate `spans` and divide the sums by `scale`."""
        table = strings.StringTable(len(counts), LabelSizes.from_spans(spans).text_bytes)
        distinct_ids = table.add(spans)
        vocab, ids = cls.from_counts(table.labels, to_integers_if_exact(np.bincount(distinct_ids, counts) / scale))
        return vocab, ids[distinct_ids]

    def __len__(self) -> int:
        return len(self.spans.starts)

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> list[str]: ...

    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return strings.decode_spans(strings.select_spans(self.spans, np.arange(*index.indices(len(self)))))
        return self.spans.data[self.spans.starts[index] : self.spans.ends[index]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return iter(strings.decode_spans(self.spans))

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self.get_indices([word])[0] >= 0)

    def __repr__(self) -> str:
        return f"<Vocab of {len(self):,} labels>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "table"} | {"totals": []}

    def describe(self) -> str:
        entries = f"{len(self):,} entries" + ("" if self.counts is None else f" for {self.counts.sum():,} occurrences")
        return f"{entries}, keeping {self.coverage.describe(self.token_count)}" if self.coverage else entries

    @property
    def token_count(self) -> float:
        """The sum of the unigram counts."""
        return 0 if self.counts is None else self.counts[self.orders == 1].sum()

    def index(self, word: str) -> int:
        """Return the index of a label.

        Parameters
        ----------
        word : str
            The exact label. The tokens of an n-gram are joined with ``@$``.

        Returns
        -------
        int
            The index i for which ``vocab[i] == word``.

        Raises
        ------
        KeyError
            If `word` is not in the vocabulary.

        Examples
        --------
        >>> ngram2vec.build_vocab(["the cat saw the dog"], min_count=1).index("dog")
        2
        """
        if (index := int(self.get_indices([word])[0])) < 0:
            raise KeyError(word)
        return index

    def get_indices(self, words: Iterable[str]) -> Array:
        """Return the index of each of `words`, or -1 if it is absent."""
        return self.table.find(strings.encode_strings(words))

    def take(self, ids: Array | slice) -> Vocab:
        return Vocab(strings.select_spans(self.spans, ids), None if self.counts is None else self.counts[ids])

    def iter_chunks(self) -> Iterator[tuple[int, Vocab]]:
        """Yield (start index, slice) for consecutive slices of about CHUNK_BYTES."""
        ends = np.cumsum(self.spans.ends - self.spans.starts + LINE_OVERHEAD_BYTES)
        boundaries = np.searchsorted(ends, np.arange(0, ends[-1] if len(ends) else 0, CHUNK_BYTES)).tolist()
        for start, stop in pairwise(sorted({*boundaries, len(self)})):
            yield start, self.take(slice(start, stop))

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 hex digest of the labels, each terminated by a line feed. Counts are not included."""
        digest = hashlib.sha256()
        for _, chunk in self.iter_chunks():
            digest.update(strings.pack_spans(chunk.spans, b"\n").data[: -text.PADDING_BYTES].data)
        return digest.hexdigest()

    def find_first_duplicate(self) -> int:
        return int(np.argmax(self.table.find(self.spans) != np.arange(len(self))))

    @functools.cached_property
    def table(self) -> strings.StringTable:
        return strings.StringTable.from_spans(self.spans)

    @functools.cached_property
    def orders(self) -> Array:
        """The n-gram order (token count) of each label."""
        orders = np.empty(len(self), np.int32)
        separator = strings.pad_bytes(NGRAM_SEPARATOR.encode())
        text.split_at_separator(self.spans, separator, orders, False, strings.allocate_spans(self.spans.data, 0))
        return orders

    def split_tokens(self) -> Spans:
        """Return the tokens of all labels in order, including duplicates."""
        tokens = strings.allocate_spans(self.spans.data, int(self.orders.sum()))
        text.split_at_separator(self.spans, strings.pad_bytes(NGRAM_SEPARATOR.encode()), self.orders, True, tokens)
        return tokens

    @property
    def label_sizes(self) -> LabelSizes:
        return LabelSizes.from_spans(self.spans)

    @property
    def nbytes(self) -> int:
        """The estimated size in memory, including the hash table even if it is not built yet."""
        return 2 * int(self.spans.ends.sum() - self.spans.starts.sum()) + LABEL_BYTES * len(self)


def to_integers_if_exact(counts: Array) -> Array:
    return counts.astype(np.int64) if (counts < 2**63).all() and (counts == np.floor(counts)).all() else counts

"""The metadata of the model that a set of vectors belongs to. Derived vectors inherit it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ngram2vec.core.vocab import Vocab


class Origin(NamedTuple):
    settings: dict[str, Any]  # the options of the pipeline steps, if they are recorded
    vocab: Vocab | str | None = None  # the corpus vocabulary, or its path
    clean: Callable[[Sequence[str]], list[str]] | None = None  # applies the corpus's cleaning to queries
    replicates: Sequence[Any] = ()  # of Vectors


UNKNOWN_ORIGIN = Origin({})

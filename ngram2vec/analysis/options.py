"""The options of queries, evaluation and word maps."""

from dataclasses import dataclass

from ngram2vec.core import options
from ngram2vec.runtime.options import Options, define_option

MAX_LABELS = 400


@dataclass(frozen=True, kw_only=True)
class QueryOptions(Options):
    return_num: int = define_option(50, "Number of neighbours", "N", low=1)
    ngram: int = define_option(0, "Return only n-grams of this order; 0 for all", "N")
    contexts: bool = define_option(
        False, "For sparse vectors, show a word's strongest contexts and their weights instead"
    )
    guess: bool = define_option(False, "Infer the vector of an unknown word from its spelling")


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(Options):
    keep_case: bool = define_option(False, "Match test words exactly, instead of lower-casing them")
    columns: str | None = define_option(
        None, "The columns to read, by heading or by 1-based number, if they are ambiguous", "LIST"
    )


@dataclass(frozen=True, kw_only=True)
class AnalogyOptions(Options):
    all_known: bool = define_option(False, "Count only analogies whose answer is known too, as gensim does")
    device: str = options.make_device_option()


@dataclass(frozen=True, kw_only=True)
class MapOptions(Options):
    neighbours: int = define_option(10, "Number of neighbours of each word on a map", "N", high=MAX_LABELS)

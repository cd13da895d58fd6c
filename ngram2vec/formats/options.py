"""Options for reading vectors in any format."""

from dataclasses import dataclass

from ngram2vec.core import options
from ngram2vec.core.options import FactorOptions, TextOptions


@dataclass(frozen=True, kw_only=True)
class VectorOptions(TextOptions, FactorOptions):
    neg: float = options.make_neg_option()

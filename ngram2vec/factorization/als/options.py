"""Options of the weighted fit."""

from dataclasses import dataclass

from ngram2vec.runtime.options import Options, define_option


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    sweeps: int = define_option(2, "Passes of the weighted fit over contexts and words", "N", low=1, high=100)

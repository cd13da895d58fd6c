"""Options that select the association measure and its parameters."""

from dataclasses import dataclass

from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import Options, define_option
from ngram2vec.runtime.report import log

# The content type of each measure's matrix. `measures.SCALING_BUILDERS` has the same keys.
MEASURES = {
    "ppmi": "ratios",
    "npmi": "weights",
    "dirichlet": "ratios",
    "cca": "weights",
    "simple-ll": "weights",
    "log-simple-ll": "weights",
}


@dataclass(frozen=True, kw_only=True)
class MeasureOptions(Options):
    cds: float = define_option(1.0, "Context distribution smoothing: exponent of the context counts", "P", high=2)
    measure: str = define_option("ppmi", ", ".join(MEASURES), "NAME", choices=MEASURES)
    smoothing: float = define_option(1e-4, "Pseudocount that the dirichlet measure adds to each count", "X")

    def check_shiftable(self, neg: float) -> None:
        if neg != 1 and MEASURES[self.measure] != "ratios":
            raise UsageError(f"\0--neg shifts PMI, and does not apply to \0--measure {self.measure}")

    def warn_if_unused(self) -> None:
        if self.measure != "dirichlet" and self.smoothing != MeasureOptions.smoothing:
            log.warning("--smoothing has no effect without --measure dirichlet")

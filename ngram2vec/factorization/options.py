"""Options of the truncated SVD."""

from dataclasses import dataclass

from ngram2vec.core import options
from ngram2vec.runtime.options import Options, define_option

SOLVERS = "lanczos", "sparsesvd"


@dataclass(frozen=True, kw_only=True)
class SvdOptions(Options):
    dim: int = options.make_dim_option()
    neg: float = options.make_neg_option()
    solver: str = define_option("lanczos", "lanczos, or sparsesvd after `make sparsesvd`", "NAME", choices=SOLVERS)
    tol: float = define_option(1e-3, "Maximum relative residual of any dimension", "X", low=1e-10, high=0.1)

    @property
    def is_solver_configured(self) -> bool:
        return (self.solver, self.tol) != (SvdOptions.solver, SvdOptions.tol)

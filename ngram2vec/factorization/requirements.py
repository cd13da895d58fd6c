"""Checks that run before an SVD starts: optional libraries, the GPU and the memory budget."""

from types import ModuleType

from ngram2vec.core import merge
from ngram2vec.factorization import lanczos
from ngram2vec.factorization.options import SvdOptions
from ngram2vec.runtime.errors import UsageError, import_extra
from ngram2vec.runtime.resources import Resources

# sparsesvd stores copies of the matrix, its own basis and the factors, all in float64.
SPARSESVD_ENTRY_BYTES = 60
SPARSESVD_SHORT_BYTES, SPARSESVD_LONG_BYTES = 64, 24  # per dimension and per index of the shorter or longer axis


def check_dependencies(options: SvdOptions, resources: Resources) -> None:
    if options.solver == "sparsesvd":
        if resources.backend.is_distributed or resources.device != "cpu":
            raise UsageError("\0--solver sparsesvd runs on the local CPU only; omit \0--device and \0--scheduler")
        import_sparsesvd()


def import_sparsesvd() -> ModuleType:
    remedy = "run `make sparsesvd` in a clone of ngram2vec, or use \0--solver lanczos"
    return import_extra("sparsesvd", "\0--solver sparsesvd", remedy)


def estimate_min_bytes(options: SvdOptions, shape: tuple[int, int], nnz: int, uses_host_memory: bool = True) -> int:
    """Return the minimum host memory of the solver, excluding the matrix."""
    short, long = _bound_compact_shape(shape, nnz)
    count = min(options.dim, short)
    if not uses_host_memory:  # the basis is on the GPU, and the projected eigenproblem on the host
        capacity = min(short, lanczos.compute_preferred_capacity(count))
        size = lanczos.estimate_workspace_bytes(short, long, 0) + lanczos.EIGENPROBLEM_BYTES * capacity**2
    else:
        size = lanczos.estimate_min_bytes((short, long), count)
    if options.solver == "sparsesvd":
        size += SPARSESVD_ENTRY_BYTES * nnz + count * (SPARSESVD_SHORT_BYTES * short + SPARSESVD_LONG_BYTES * long)
    return size + (merge.ROW_BYTES + merge.COLUMN_BYTES) * max(shape)


def reserve_memory(
    options: SvdOptions, shape: tuple[int, int], nnz: int, extra_bytes: int, resources: Resources
) -> Resources:
    """Reserve the solver's minimum memory plus `extra_bytes`, and return the resources that remain for the matrix."""
    purpose = f"an SVD of {shape[0]:,} by {shape[1]:,} in {options.dim} dimensions"
    short, long = _bound_compact_shape(shape, nnz)
    dense_bytes = lanczos.estimate_min_bytes((short, long), min(options.dim, short))
    resources.backend.check_dense_memory(dense_bytes, purpose, is_reserved=True)
    return resources.reserve(
        estimate_min_bytes(options, shape, nnz, resources.backend.uses_host_memory) + extra_bytes, purpose
    )


def _bound_compact_shape(shape: tuple[int, int], nnz: int) -> tuple[int, int]:
    """Return upper bounds on the shorter and the longer axis after empty rows and columns are removed."""
    return min(*shape, nnz), min(max(shape), nnz)

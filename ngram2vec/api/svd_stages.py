"""The factorization stages: the truncated SVD of a weighted matrix, and its fit by weighted least squares."""

import functools

from ngram2vec.core.factors import Factors
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.factorization import requirements, svd
from ngram2vec.factorization.als.options import FitOptions
from ngram2vec.factorization.options import SvdOptions
from ngram2vec.formats import counts_file, csr_file, npy, ppmi_file, svd_files
from ngram2vec.formats.ppmi_file import PpmiFiles
from ngram2vec.formats.svd_files import SvdFiles
from ngram2vec.pipeline import memory
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.factorization.als import refinement


def factorize(
    matrix: LabelledMatrix | PathLike,
    *,
    dim: int = SvdOptions.dim,
    neg: float = SvdOptions.neg,
    solver: str = SvdOptions.solver,
    tol: float = SvdOptions.tol,
    device: str | None = None,
    resources: Resources | None = None,
) -> Factors:
    """Compute the truncated SVD of a weighted matrix, like `ppmi2svd`.

    Parameters
    ----------
    matrix : LabelledMatrix or path
        The result of `weigh` or `ppmi`, or the prefix of its files.
    dim : int, default 300
        The number of singular values.
    neg : float, default 1
        For a matrix of ratios, the shift: `ln(neg)` is subtracted from each PMI.
    solver : {"lanczos", "sparsesvd"}, default "lanczos"
        The SVD solver. `"sparsesvd"` must be built with `make sparsesvd`.
    tol : float, default 1e-3
        Maximum relative residual of any singular triplet.
    device : {"cpu", "cuda"}, optional
        Overrides the device of `resources`. `"cuda"` requires CuPy.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Factors
        The singular values, in descending order, and their vectors.

    Raises
    ------
    DataError
        If no positive PMI remains after the shift.
    BudgetError
        If the memory budget is too small for `dim` dimensions.
    Error
        If the solver does not reach `tol`.

    Examples
    --------
    >>> counts = ngram2vec.count_corpus("corpus.txt", ngram2vec.build_vocab("corpus.txt"))
    >>> factors = ngram2vec.factorize(ngram2vec.ppmi(counts), dim=8)
    >>> factors.ut.shape, factors.s.shape
    ((8, 320), (8,))
    """
    options = SvdOptions(dim=dim, neg=neg, solver=solver, tol=tol)
    resources = (resources or Resources()).with_device(device)
    requirements.check_dependencies(options, resources)
    if isinstance(matrix, LabelledMatrix):
        return svd.compute_svd(matrix, options, resources)
    files, uses_host_memory = PpmiFiles.from_path(matrix), resources.backend.uses_host_memory

    def estimate_solver_bytes(word_count: int, context_count: int) -> int:
        return requirements.estimate_min_bytes(
            options, (word_count, context_count), csr_file.read_metadata(files.matrix).nnz, uses_host_memory
        )

    with memory.estimate_matrix_job(*files.labels, resources, estimate_solver_bytes):
        reserve = functools.partial(requirements.reserve_memory, options)
        return svd.compute_svd(ppmi_file.read_ppmi(matrix, resources, reserve=reserve), options, resources)


def refine(
    counts: LabelledMatrix | PathLike,
    matrix: LabelledMatrix | PathLike,
    factors: Factors | PathLike | None = None,
    *,
    dim: int | None = None,
    neg: float | None = None,
    sweeps: int = FitOptions.sweeps,
    device: str | None = None,
    resources: Resources | None = None,
) -> Factors:
    """Factorize a matrix by alternating least squares that weights each entry by its count, like `refine_svd`.

    Parameters
    ----------
    counts : LabelledMatrix or path
        The co-occurrence counts.
    matrix : LabelledMatrix or path
        The weighted matrix computed from `counts`.
    factors : Factors or path, optional
        An SVD of `matrix`, which initializes the fit. Without it, the fit computes its own start, which is faster.
    dim : int, default 300
        The number of dimensions. Only without `factors`.
    neg : float, default 1
        The PMI shift is ln `neg`. Only without `factors`.
    sweeps : int, default 2
        The number of iterations. Each updates the context vectors and then the word vectors.
    device : {"cpu", "cuda"}, optional
        Overrides the device of `resources`. `"cuda"` requires CuPy.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Factors
        The SVD of the fitted matrix, with the labels of `matrix`.

    Raises
    ------
    UsageError
        If `dim` or `neg` is given with `factors`.
    DataError
        If `matrix` was not computed from `counts`, or `factors` from `matrix`.
    BudgetError
        If the memory budget is too small for the fit.

    Examples
    --------
    >>> counts = ngram2vec.count_corpus("corpus.txt", ngram2vec.build_vocab("corpus.txt"))
    >>> matrix = ngram2vec.weigh(counts)
    >>> ngram2vec.refine(counts, matrix, dim=8).ut.shape
    (8, 320)
    """
    options, resources = FitOptions(sweeps=sweeps), (resources or Resources()).with_device(device)
    start_options = {name: value for name, value in (("dim", dim), ("neg", neg)) if value is not None}
    if factors is not None and start_options:
        raise UsageError(f"\0--{next(iter(start_options))} is determined by the SVD; omit one of them")
    start = SvdOptions.from_mapping(start_options) if factors is None else factors
    if isinstance(start, SvdOptions | Factors):
        dim = start.dim if isinstance(start, SvdOptions) else len(start.s)
    else:
        dim = len(npy.open_array(SvdFiles.from_path(start).s, 1))
    words, contexts = (
        (matrix.words, matrix.contexts) if isinstance(matrix, LabelledMatrix) else PpmiFiles.from_path(matrix).labels
    )
    with memory.estimate_matrix_job(
        words, contexts, resources, lambda *shape: refinement.estimate_min_bytes(shape, dim)
    ):
        if not isinstance(start, SvdOptions | Factors):
            start = svd_files.read_svd(start, True, resources)
        matrices = _load_fit_inputs(counts, matrix, dim, resources)
        # Popping leaves the fit with the only references, so that it can free matrices that were read from files.
        return refinement.refine_factors(matrices.pop(0), matrices.pop(), start, options, resources)


def _load_fit_inputs(
    counts: LabelledMatrix | PathLike, matrix: LabelledMatrix | PathLike, dim: int, resources: Resources
) -> list[LabelledMatrix]:
    """Load those of the matrices that are paths, leaving memory for a fit in `dim` dimensions."""
    resources = resources.copy_without_cluster()
    shape = (
        matrix.shape
        if isinstance(matrix, LabelledMatrix)
        else csr_file.read_metadata(PpmiFiles.from_path(matrix).matrix).shape
    )
    resources = refinement.reserve_memory(shape, dim, 0, resources)
    if not isinstance(matrix, LabelledMatrix):
        matrix = ppmi_file.read_ppmi(matrix, resources)
    if not isinstance(counts, LabelledMatrix):
        counts = counts_file.read_counts(
            matrix.words, matrix.contexts, counts, resources.account_allocated(matrix.nbytes)
        )
    return [counts, matrix]

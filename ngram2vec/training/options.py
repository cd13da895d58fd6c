"""Options of the SGNS and GloVe trainers. A default of None is resolved from the size of the data."""

from dataclasses import dataclass
from typing import ClassVar

from ngram2vec.core import options
from ngram2vec.runtime.options import Options, define_option

MAX_ITERS = 100_000
MAX_RATE, MIN_POSITIVE = 1000, 1e-9
MAX_NEGATIVES = 100


def _define_iters_option(default: int | None) -> int | None:
    return define_option(
        default, "Number of epochs; the SGNS default is higher on small data", "N", low=1, high=MAX_ITERS
    )


def _define_rate_option(default: float) -> float:
    return define_option(default, "Initial learning rate", "X", low=MIN_POSITIVE, high=MAX_RATE)


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(Options):
    dim: int = options.make_dim_option()
    iters: int | None = _define_iters_option(None)
    rate: float = _define_rate_option(0.025)
    seed: int = options.make_seed_option()


@dataclass(frozen=True, kw_only=True)
class SgnsOptions(TrainingOptions):
    """Hyperparameters of skip-gram with negative sampling. All are keyword-only.

    Parameters
    ----------
    dim : int, default 300
        Number of dimensions of the vectors.
    iters : int, optional
        Number of epochs. For P pairs per epoch, the default is ``3 * sqrt(40e6 / P)``, rounded and clipped to [3, 500].
    rate : float, default 0.025
        Initial learning rate. It decays linearly to 0.4% of this value.
    seed : int, default 0
        Seed of the initial vectors, the batch order and all sampling.
    negative : int, default 5
        Number of negative samples per pair.

    Raises
    ------
    UsageError
        If a value has the wrong type or is out of range.

    Examples
    --------
    >>> options = ngram2vec.SgnsOptions(dim=8, iters=1, negative=2)
    >>> vocab = ngram2vec.build_vocab("corpus.txt")
    >>> ngram2vec.train_sgns_on_corpus("corpus.txt", vocab, ngram2vec.Contexts(), options).words["ship"].shape
    (8,)
    """

    LARGE_CORPUS_ITERS: ClassVar[int] = 3  # the default of `iters` for a large corpus

    negative: int = define_option(5, "Negative samples for each pair", "N", low=1, high=MAX_NEGATIVES)


@dataclass(frozen=True, kw_only=True)
class GloveOptions(TrainingOptions):
    """Hyperparameters of GloVe. All are keyword-only.

    Parameters
    ----------
    dim : int, default 300
        Number of dimensions of the vectors.
    iters : int, default 15
        Number of epochs.
    rate : float, default 0.05
        Initial learning rate of AdaGrad.
    seed : int, default 0
        Seed of the initial vectors, the shuffle and all sampling.
    x_max : float, optional
        An entry with count n has the weight ``min(1, n / x_max) ** 0.75``. The default is 100 for counts that sum to at
        least 80 million. For smaller counts, it is lowered and a sample of the zero entries gets a pseudocount. An
        explicit value disables both adjustments.

    Raises
    ------
    UsageError
        If a value has the wrong type or is out of range.

    Examples
    --------
    >>> counts = ngram2vec.count_corpus("corpus.txt", ngram2vec.build_vocab("corpus.txt"))
    >>> options = ngram2vec.GloveOptions(dim=8, iters=2, x_max=10)
    >>> ngram2vec.train_glove(counts, options).words["ship"].shape
    (8,)
    """

    LARGE_CORPUS_X_MAX: ClassVar[float] = 100.0

    iters: int | None = _define_iters_option(15)
    rate: float = _define_rate_option(0.05)
    x_max: float | None = define_option(
        None, "Minimum count with full weight; the default depends on the counts", "X", low=MIN_POSITIVE
    )


@dataclass(frozen=True, kw_only=True)
class CorpusSgnsOptions(SgnsOptions):
    """The defaults of corpus2vectors, which trains SGNS on subsampled pairs."""

    LARGE_CORPUS_ITERS: ClassVar[int] = 5

    rate: float = _define_rate_option(0.03)


@dataclass(frozen=True, kw_only=True)
class CorpusGloveOptions(GloveOptions):
    """The defaults of corpus2vectors, which trains GloVe on harmonically weighted counts."""

    LARGE_CORPUS_X_MAX: ClassVar[float] = 10

"""Options shared by several option classes. This module must not import NumPy."""

from dataclasses import dataclass

from ngram2vec.runtime.options import MAX_INTEGER, Options, define_option

MAX_DIM = 10_000
MAX_EIG = 4
MIN_NEG = 1e-6


def make_dim_option() -> int:
    return define_option(300, "The number of dimensions", "N", low=1, high=MAX_DIM)


def make_seed_option() -> int:
    return define_option(0, "The random seed", "N", high=MAX_INTEGER)


def make_by_option() -> str | None:
    return define_option(None, "The field whose values are the groups", "FIELD")


def make_step_option() -> float | None:
    return define_option(None, "Bin the numbers or years of that field by this width", "N", low=1e-9)


def make_groups_option() -> str | None:
    return define_option(None, "Compare only these comma-separated groups, in this order", "LIST")


def make_unit_option() -> str | None:
    return define_option(None, "The field that identifies a sampling unit, or `document`; by default inferred", "FIELD")


def make_neg_option() -> float:
    return define_option(1, "Subtract ln K from each PMI", "K", low=MIN_NEG)


def make_device_option() -> str:
    return define_option("cpu", "cpu, or cuda with CuPy installed", "NAME", choices=["cpu", "cuda"])


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(Options):
    """The `device` of `Resources`. It is not an input of any step."""

    device: str = make_device_option()


@dataclass(frozen=True, kw_only=True)
class AddContextsOptions(Options):
    add_contexts: bool = define_option(False, "Add context vectors to word vectors")


@dataclass(frozen=True, kw_only=True)
class FactorOptions(AddContextsOptions):
    """Options for converting an SVD to vectors."""

    eig: float = define_option(0.5, "The exponent of the singular values", "P", low=-MAX_EIG, high=MAX_EIG)


@dataclass(frozen=True, kw_only=True)
class SpellingOptions(FactorOptions):
    spelling: float = define_option(
        0.0, "The strength of the spelling prior: 1 is standard, 0 disables it", "X", high=3
    )


@dataclass(frozen=True, kw_only=True)
class PriorOptions(Options):
    prior: str | None = define_option(None, "Regularize toward these pretrained vectors, a file or a model", "VECTORS")
    prior_digest: str | None = define_option(None, "The digest of its files; derived, not set by the user", "DIGEST")


@dataclass(frozen=True, kw_only=True)
class TextOptions(Options):
    encoding: str = define_option("utf-8", "The encoding of the input", "NAME")
    errors: str = define_option(
        "strict", "strict, or replace to accept invalid bytes", "MODE", choices=["strict", "replace"]
    )

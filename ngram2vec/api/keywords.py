"""The keyword options of `train_model` and `embed`, declared for type checkers, editors and `help`.

The option classes remain the source of defaults, limits and descriptions. A test checks that the keys agree.
"""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypedDict

from ngram2vec.core.options import DeviceOptions
from ngram2vec.corpus.options import CorpusOptions
from ngram2vec.pipeline.config import BootstrapOptions, MethodOptions
from ngram2vec.pipeline.methods import METHODS
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.options import Option

DOCSTRING_WIDTH = 116


class CorpusKeywords(TypedDict, total=False):
    encoding: str
    errors: str
    format: str | None
    text: str | None
    document: str
    token: str
    name_fields: str | None
    where: str | Sequence[str]
    id: str | None
    metadata: str | None
    join: str | None
    clean: bool
    numbers: str
    unwrap: str
    phrases: bool
    phrase_list: str | None


class ModelKeywords(CorpusKeywords, total=False):
    method: str
    bootstrap: int
    unit: str | None
    min_count: int
    max_length: int
    max_vocab: int | None
    feature: str
    win: int | Literal["line"]
    sub: float
    dynamic_win: bool
    dirty: bool
    overlap: bool
    ngram_word: int
    ngram_context: int
    chars: bool
    ngram_char_low: int
    ngram_char_up: int
    position: str | None
    weight: str
    weighted_sub: bool
    seed: int
    cds: float
    measure: str
    smoothing: float
    dim: int
    neg: float
    solver: str
    tol: float
    device: str
    sweeps: int
    add_contexts: bool
    eig: float
    spelling: float
    prior: PathLike | None
    iters: int | None
    rate: float
    negative: int
    x_max: float | None


def get_model_options() -> dict[str, Option]:
    """Return every option of `train_model`, with the default of the first method that has it."""
    options = MethodOptions.get_options()
    for method in METHODS.values():
        options |= {name: option for name, option in method.options.items() if name not in options}
    return options | DeviceOptions.get_options() | BootstrapOptions.get_options() | CorpusOptions.get_options()


def document_model_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Append an "Other Parameters" section with every option to the docstring of `function`, before "Returns"."""
    lines = ["Other Parameters", "----------------"]
    for name, option in get_model_options().items():
        method_names = [method.name for method in METHODS.values() if name in method.options]
        scope = f" Only for method {' and '.join(method_names)}." if 0 < len(method_names) < len(METHODS) else ""
        lines.append(f"{name} : {option.value_type.__name__}, default {option.default!r}")
        lines += textwrap.wrap(
            f"{option.help}.{scope}", DOCSTRING_WIDTH, initial_indent="    ", subsequent_indent="    "
        )
    section = "\n".join(lines)
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("\nReturns\n", f"\n{section}\n\nReturns\n", 1)
    return function


def split_corpus_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the corpus options, and the others."""
    others = CorpusOptions.exclude_fields(options)
    return {name: value for name, value in options.items() if name not in others}, others

"""The options of `ngram2vec collocates` and `ngram2vec examples`."""

from dataclasses import dataclass

from ngram2vec.core import options
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import MAX_INTEGER, Options, define_option

MAX_WINDOW = 200
SORT_KEYS = "log_dice", "log_likelihood", "pmi", "count"


def _make_window_option() -> int:
    return define_option(5, "Window size, in tokens on each side", "N", low=1, high=MAX_WINDOW)


@dataclass(frozen=True, kw_only=True)
class CollocateOptions(Options):
    win: int = _make_window_option()
    min_count: int = define_option(
        5, "Minimum count of a word in the corpus, and of a pair", "N", low=1, high=MAX_INTEGER
    )
    sort: str = define_option("log_dice", f"{', '.join(SORT_KEYS[:-1])} or {SORT_KEYS[-1]}", "NAME", choices=SORT_KEYS)
    top: int = define_option(20, "Number of collocates per word", "N", low=1)
    by: str | None = define_option(None, "List the collocates separately for each value of this field", "FIELD")
    step: float | None = options.make_step_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.step and not self.by:
            raise UsageError("\0--step applies to the values of a field; specify it with \0--by")


@dataclass(frozen=True, kw_only=True)
class ExampleOptions(Options):
    near: str | None = define_option(None, "Require this word or phrase within --win tokens of the match", "WORD")
    win: int = _make_window_option()
    top: int = define_option(20, "Number of passages", "N", low=1)
    width: int = define_option(12, "Tokens to show on each side", "N", high=MAX_WINDOW)
    fields: str | None = define_option(None, "The comma-separated fields to show; by default all", "LIST")
    kwic: bool = define_option(False, "Split each passage into the columns left, match and right")
    sort: str | None = define_option(
        None,
        "With --kwic, sort by the `left` or `right` context, nearest word first",
        "NAME",
        choices=["left", "right"],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sort and not self.kwic:
            raise UsageError("\0--sort requires \0--kwic")

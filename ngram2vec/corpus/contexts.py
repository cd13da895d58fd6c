"""The options that define a word's contexts. This module must not import NumPy, because --help imports it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from ngram2vec.core import options
from ngram2vec.runtime.errors import UsageError, validate_integer
from ngram2vec.runtime.options import Options, define_option
from ngram2vec.runtime.report import log

MAX_ORDER = 10
MAX_WINDOW = 1_000
MAX_LINE_TOKENS = 20_000  # the limit for --win line; a line of this length yields 400 million pairs
MAX_CHARACTERS = 50
MAX_EXACT_DISTANCE = 22  # 1/d is exact for d up to this value; a larger common denominator risks int64 overflow

FEATURES: dict[str, dict[str, bool | str]] = {
    "ngram-ngram": {},
    "word-word": {"dirty": True, "dynamic_win": True},
    "word-character": {"chars": True},
    "word-text": {"weight": "flat"},  # document-token pairs have no distance
    "dependency": {"weight": "flat"},
}


FEATURE_HELP = (
    "ngram-ngram; word-word (dirty and dynamic); word-character (with characters); word-text (each document with "
    "its tokens); or dependency (from CoNLL-U)"
)
WEIGHTS = "flat", "linear", "harmonic"


@dataclass(frozen=True, kw_only=True)
class Contexts(Options):
    """Options that define the contexts of a word. They are keyword-only, and match the flags of corpus2counts.

    Parameters
    ----------
    feature : str, default "ngram-ngram"
        The context type. "ngram-ngram" uses a sliding window, "word-word" also sets `dirty` and `dynamic_win`, and
        "word-character" also sets `chars`. "word-text" pairs each document with its tokens, and "dependency" pairs
        each word with its head and dependents in CoNLL-U; both set `weight` to "flat".
    win : int or "line", default 2
        The number of tokens on each side of a word, up to 1,000, or "line" for the whole line.
    sub : float, default 0.0
        The subsampling threshold: an occurrence is kept with probability ``min(1, sqrt(sub / frequency))``.
        0 disables subsampling.
    dynamic_win : bool, default False
        Sample the window size at each position uniformly from 1 to `win`.
    dirty : bool, default False
        Remove unknown and subsampled tokens before windowing, so that windows extend past them.
    overlap : bool, default False
        Allow a word n-gram and its context to share tokens.
    ngram_word, ngram_context : int, default 1
        The maximum order of word n-grams and of context n-grams, up to 10.
    chars : bool, default False
        Also pair each word with its own character n-grams.
    ngram_char_low, ngram_char_up : int, default 1 and 4
        The minimum and maximum length of character n-grams, up to 50.
    position : {"side", "offset"}, optional
        Suffix each context with its side (#L, #R) or its offset (#L2, #R1).
    weight : {"flat", "linear", "harmonic"}, default "flat"
        The weight of a pair at distance d: 1, ``(win + 1 - d) / win`` or ``1 / d``.
    weighted_sub : bool, default False
        Multiply each pair by its keep probability instead of subsampling at random.
    seed : int, default 0
        The random seed of `sub` and `dynamic_win`.

    Raises
    ------
    UsageError
        If a value is out of range, or if two options are incompatible.

    Examples
    --------
    >>> corpus = ["a b c"]
    >>> vocab = ngram2vec.build_vocab(corpus, min_count=1)
    >>> counts = ngram2vec.count_corpus(corpus, vocab, ngram2vec.Contexts(win=1, position="side"))
    >>> sorted(counts.contexts)
    ['a#L', 'b#L', 'b#R', 'c#R']
    """

    feature: str = define_option("ngram-ngram", FEATURE_HELP, "NAME", choices=FEATURES)
    win: int | Literal["line"] = define_option(
        2, "Tokens on each side, or `line` for the whole line", "N", low=1, high=MAX_WINDOW, choices=["line"]
    )
    sub: float = define_option(0.0, "Keep an occurrence with probability sqrt(T / frequency); 0 keeps all", "T", high=1)
    dynamic_win: bool = define_option(False, "Sample the window size at each position from 1 to --win")
    dirty: bool = define_option(False, "Remove unknown and subsampled tokens before windowing")
    overlap: bool = define_option(False, "Allow a word and its context to share tokens")
    ngram_word: int = define_option(1, "Maximum order of word n-grams", "N", low=1, high=MAX_ORDER)
    ngram_context: int = define_option(1, "Maximum order of context n-grams", "N", low=1, high=MAX_ORDER)
    chars: bool = define_option(False, "Also pair each word with its own character n-grams")
    ngram_char_low: int = define_option(1, "Minimum character n-gram length", "N", low=1, high=MAX_CHARACTERS)
    ngram_char_up: int = define_option(4, "Maximum character n-gram length", "N", low=1, high=MAX_CHARACTERS)
    position: str | None = define_option(
        None, "Suffix contexts with their `side` (#L, #R) or `offset` (#L2, #R1)", "TYPE", choices=["side", "offset"]
    )
    weight: str = define_option("flat", "Distance weighting: flat, linear or harmonic", "TYPE", choices=WEIGHTS)
    weighted_sub: bool = define_option(False, "Subsample deterministically, by weighting pairs")
    seed: int = options.make_seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in FEATURES[self.feature].items():
            object.__setattr__(self, name, value)
        if self.win == "line" and (self.dynamic_win or self.weight == "linear" or self.position == "offset"):
            raise UsageError("\0--win line cannot be combined with a dynamic window, linear weights or offsets")
        validate_integer("ngram_char_up", self.ngram_char_up, self.ngram_char_low, MAX_CHARACTERS)
        if self.feature in ("word-text", "dependency") and (self.order > 1 or self.chars or self.position):
            raise UsageError(f"\0--feature {self.feature} does not support n-grams, characters or positions")

    @property
    def order(self) -> int:
        return max(self.ngram_word, self.ngram_context)

    @property
    def window(self) -> int:
        return MAX_LINE_TOKENS if self.win == "line" else self.win

    @property
    def has_random_subsampling(self) -> bool:
        return self.sub > 0 and not self.weighted_sub

    @property
    def is_stochastic(self) -> bool:
        return self.has_random_subsampling or self.dynamic_win

    @property
    def weight_scale(self) -> int:
        """The fixed-point scale of pair weights: the integer that represents a weight of 1."""
        if self.weight == "flat":
            return 1
        return self.window if self.weight == "linear" else math.lcm(*range(1, min(self.window, MAX_EXACT_DISTANCE) + 1))

    def to_sampled(self) -> Contexts:
        """Return options with the same expected counts, in which random sampling replaces the weights."""
        if self.weight == "harmonic":
            raise UsageError(
                "\0--weight harmonic gives fractions, which a list of pairs cannot store; use linear or flat"
            )
        return replace(self, weight="flat", weighted_sub=False, dynamic_win=self.dynamic_win or self.weight == "linear")

    def warn_unused_options(self, is_seed_used: bool = False) -> None:
        """Log a warning for each non-default option that has no effect in combination with the others."""
        unmet_requirements = {
            "seed": None if self.is_stochastic or is_seed_used else "a dynamic window or random subsampling",
            "overlap": None if self.order > 1 else "n-grams",
            "ngram_char_low": None if self.chars else "--chars",
            "ngram_char_up": None if self.chars else "--chars",
        }
        for name, requirement in unmet_requirements.items():
            if requirement and getattr(self, name) != getattr(Contexts, name):
                log.warning(f"--{name} has no effect without {requirement}")

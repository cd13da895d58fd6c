"""The options of `ngram2vec change`."""

from dataclasses import dataclass

from ngram2vec.core import options
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import MAX_INTEGER, Options, define_option

MAX_GROUPS = 255
MIN_CONTRAST_COUNT = 10  # The occurrences that both groups of a pairwise contrast need.
FALSE_DISCOVERY_RATE = 0.05  # A word is significant if its q-value is at most this.


@dataclass(frozen=True, kw_only=True)
class ChangeOptions(Options):
    by: str | None = options.make_by_option()
    step: float | None = options.make_step_option()
    groups: str | None = options.make_groups_option()
    reference: str | None = define_option(None, "Compare each group with this one", "GROUP")
    control: tuple[str, ...] = define_option(
        (), "Adjust for this field: a number as a trend, any other field as categories; repeatable", "FIELD"
    )
    unit: str | None = options.make_unit_option()
    min_count: int = define_option(
        50, "Test the words that occur at least N times in each of two groups", "N", low=1, high=MAX_INTEGER
    )
    permutations: int = define_option(999, "Number of random assignments of units to groups", "N", low=99, high=99_999)
    neighbours: int = define_option(0, "Add N neighbours and N distinctive contexts per group", "N", high=100)
    top: int | None = define_option(None, "Report only the first N words", "N", low=1)
    win: int = define_option(5, "Window size, in tokens on each side", "N", low=1, high=50)
    seed: int = options.make_seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.step or self.groups) and not self.by:
            raise UsageError("\0--step and \0--groups apply to the values of a field; specify it with \0--by")
        object.__setattr__(self, "control", tuple(dict.fromkeys(self.control)))
        if self.by in self.control:
            raise UsageError(f"\0--control {self.by} is collinear with the groups, which \0--by takes from that field")

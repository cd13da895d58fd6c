"""The options of `ngram2vec keywords` and `ngram2vec axis`."""

from dataclasses import dataclass

from ngram2vec.analysis.change.options import ChangeOptions
from ngram2vec.core import options
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import MAX_INTEGER, Options, define_option


@dataclass(frozen=True, kw_only=True)
class ContrastOptions(Options):
    by: str | None = options.make_by_option()
    step: float | None = options.make_step_option()
    groups: str | None = options.make_groups_option()
    unit: str | None = options.make_unit_option()
    permutations: int = define_option(199, "Number of random assignments of units to groups", "N", low=99, high=99_999)
    seed: int = options.make_seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.to_change_options()  # This validates the options of the groups.
        if self.unit and not self.by:
            raise UsageError("\0--unit applies to a comparison of groups; specify their field with \0--by")

    def to_change_options(self) -> ChangeOptions:
        return ChangeOptions(by=self.by, step=self.step, groups=self.groups, unit=self.unit)


@dataclass(frozen=True, kw_only=True)
class KeywordOptions(ContrastOptions):
    min_count: int = define_option(
        50, "Test the words that occur at least N times in all groups together", "N", low=1, high=MAX_INTEGER
    )
    top: int | None = define_option(None, "Report only the first N words of each group", "N", low=1)

    def __post_init__(self) -> None:
        if not self.by:
            raise UsageError("specify the field whose values are the groups with \0--by")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class AxisOptions(ContrastOptions):
    top: int | None = define_option(None, "Report only the N highest and N lowest words or documents", "N", low=1)
    win: int = define_option(5, "With --by and --words: window size, in tokens on each side", "N", low=1, high=50)

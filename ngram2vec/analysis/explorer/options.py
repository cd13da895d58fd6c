"""The options of `ngram2vec explore`."""

from dataclasses import dataclass

from ngram2vec.analysis.contrasts.options import KeywordOptions
from ngram2vec.core import options
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import MAX_INTEGER, Options, define_option

GROUP_OPTIONS = "step", "groups", "unit", "min_count", "seed"
CORPUS_OPTIONS = "by", "passages", "fields"


@dataclass(frozen=True, kw_only=True)
class ExplorerOptions(Options):
    title: str = define_option("Word explorer", "The title of the page", "TEXT")
    max_words: int = define_option(20_000, "Include only the N most frequent words", "N", low=1, high=100_000)
    passages: int = define_option(3, "Passages per word; with 0, the file has no text of the corpus", "N", high=100)
    fields: str | None = define_option(None, "The comma-separated fields of a passage; by default all", "LIST")
    by: str | None = options.make_by_option()
    step: float | None = options.make_step_option()
    groups: str | None = options.make_groups_option()
    unit: str | None = options.make_unit_option()
    min_count: int = define_option(50, "The --min_count of change and keywords", "N", low=1, high=MAX_INTEGER)
    seed: int = options.make_seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.by and (names := self.list_changed(GROUP_OPTIONS)):
            raise UsageError(f"\0--{names[0]} applies to a comparison of groups; specify their field with \0--by")

    def list_changed(self, names: tuple[str, ...]) -> list[str]:
        """Return those of `names` whose values are not the defaults."""
        return [name for name in names if getattr(self, name) != getattr(ExplorerOptions, name)]

    def to_keyword_options(self) -> KeywordOptions:
        return KeywordOptions.from_mapping(self.to_dict())

"""The complete configuration of one method, from a corpus to vectors."""

from dataclasses import dataclass, replace
from typing import Any

from ngram2vec.core.options import make_unit_option
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.pipeline.methods import DEFAULT_METHOD, METHODS, Method
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import Options, define_option, get_flag
lazy from ngram2vec.core.vocab import Vocab

MAX_REPLICATES = 500  # a loaded model keeps a file open for each


@dataclass(frozen=True, kw_only=True)
class MethodOptions(Options):
    method: str = define_option(DEFAULT_METHOD, ", ".join(METHODS), "NAME", choices=METHODS)


@dataclass(frozen=True, kw_only=True)
class BootstrapOptions(Options):
    bootstrap: int = define_option(0, "Also compute N bootstrap replicates, for intervals", "N", high=MAX_REPLICATES)
    unit: str | None = make_unit_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bootstrap == 1 or (self.unit and not self.bootstrap):
            raise UsageError("\0--bootstrap must be at least 2 to estimate a variance, and \0--unit requires it")


@dataclass(frozen=True)
class PipelineConfig:
    """A method with an instance of each of its option classes, which `config[Contexts]` returns."""

    method: Method
    options: dict[type[Options], Options]
    resampling: BootstrapOptions

    @classmethod
    def from_options(cls, **options: Any) -> PipelineConfig:
        """Build it from the options of corpus2vectors. An option that the method does not have raises UsageError."""
        method = METHODS[MethodOptions.from_mapping(options).method]
        resampling, options = BootstrapOptions.from_mapping(options), BootstrapOptions.exclude_fields(options)
        if unknown := sorted(MethodOptions.exclude_fields(options).keys() - method.options.keys()):
            raise UsageError(f"\0--{get_flag(unknown[0])}|{unknown[0]} is not an option of \0--method {method.name}")
        values = _select_compatible_defaults(method.defaults, Contexts.from_mapping(options)) | options
        values["ngram"] = Contexts.from_mapping(values).order
        instances = {option_type: option_type.from_mapping(values) for option_type in method.option_types}
        return method.adjust_config(cls(method, instances, resampling))

    def __getitem__[OptionsType: Options](self, option_type: type[OptionsType]) -> OptionsType:
        options = self.options[option_type]
        assert isinstance(options, option_type)
        return options

    def replace_options(self, options: Options) -> PipelineConfig:
        return replace(self, options=self.options | {type(options): options})

    def to_dict(self) -> dict[str, Any]:
        """Return the keywords from which `from_options` builds an equal configuration."""
        values = {name: value for options in self.options.values() for name, value in options.to_dict().items()}
        return {"method": self.method.name} | {name: values[name] for name in self.method.options}

    def estimate_shape(self, vocab: Vocab) -> tuple[int, int]:
        """Return the numbers of words and contexts that `vocab` gives, ignoring positions and characters."""
        contexts = self[Contexts]
        return int((vocab.orders <= contexts.ngram_word).sum()), int((vocab.orders <= contexts.ngram_context).sum())


def _select_compatible_defaults(defaults: dict[str, Any], requested: Contexts) -> dict[str, Any]:
    defaults = dict(defaults)
    if requested.dynamic_win or requested.win == "line":
        defaults.pop("weight", None)  # a dynamic window is already weighted, and a line has no window size
    if requested.order > 1:
        defaults.pop("dirty", None)  # removing tokens would create n-grams that do not occur
    return defaults

"""Options and help text of corpus2vectors and sweep, derived from `METHODS`."""

from dataclasses import dataclass
from typing import Any

from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.options import format_default
from ngram2vec.pipeline.config import MethodOptions
from ngram2vec.pipeline.methods import METHODS
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import LIST_METAVAR, Option, Options, define_option


@dataclass(frozen=True, kw_only=True)
class SampledSubOptions(Options):
    sampled_sub: bool = define_option(False, "Subsample tokens randomly instead of weighting pairs")


def build_method_options(as_lists: bool = False) -> list[Option]:
    """Return the union of the options of all methods. With `as_lists`, sweepable options accept comma-separated lists.

    The help names the methods that accept an option unless all do, and shows a default only if they share it.
    """
    sweep_names = {name for method in METHODS.values() for name in method.sweep_options}
    options = list(MethodOptions.get_options().values())
    for name, by_method in _group_options_by_name().items():
        if as_lists and name == "prior":  # a sweep does not cache its scores by the prior
            continue
        option = next(iter(by_method.values()))
        if len(by_method) < len(METHODS):
            option = option._replace(help=f"For {' and '.join(by_method)}: {option.help[0].lower()}{option.help[1:]}")
        if not _has_common_default(name):
            option = option._replace(default=None)
        options.append(option._replace(metavar=LIST_METAVAR) if as_lists and name in sweep_names else option)
    return [*options, *SampledSubOptions.get_options().values()]


def format_method_defaults() -> str:
    lines = []
    for method in METHODS.values():
        defaults = [
            option
            for option in method.options.values()
            if option.default and (option.value_type is bool or not _has_common_default(option.name))
        ]
        flags = [
            f"--{option.flag}" if option.value_type is bool else f"--{option.flag} {format_default(option.default)}"
            for option in defaults
        ]
        lines.append(f"  {method.name + ':':<9}{' '.join(flags)}")
    return "\n".join(["Defaults by method:", *lines])


def build_pipeline_kwargs(args: Arguments) -> dict[str, Any]:
    """Return the method options that appear on the command line, as keyword arguments of `embed`."""
    kwargs = args.get_explicit_options(*MethodOptions.get_options(), *_group_options_by_name())
    if not args.build_options(SampledSubOptions).sampled_sub:
        return kwargs
    if kwargs.get("weighted_sub"):
        raise UsageError("--sampled_sub and --weighted_sub are mutually exclusive")
    return kwargs | {"weighted_sub": False}


def _group_options_by_name() -> dict[str, dict[str, Option]]:
    """Return `{option name: {method name: option}}`. Defaults may differ between methods."""
    grouped: dict[str, dict[str, Option]] = {}
    for method in METHODS.values():
        for name, option in method.options.items():
            grouped.setdefault(name, {})[method.name] = option
    return grouped


def _has_common_default(name: str) -> bool:
    return len({method.options[name].default for method in METHODS.values() if name in method.options}) == 1

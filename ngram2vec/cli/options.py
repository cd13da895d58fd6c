"""The option table of a command: help text and value parsing, derived from `Options` classes."""

import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import LIST_METAVAR, Option, Options, define_option

HELP_WIDTH, HELP_INDENT = 120, 24
SHORT_FLAGS = {"jobs": "-j", "quiet": "-q", "help": "-h"}


@dataclass(frozen=True, kw_only=True)
class ResourceOptions(Options):
    """The parameters of `Resources`, which validates them."""

    jobs: int | None = define_option(None, "Number of threads; by default the number of available CPUs", "N")
    memory_size: str | None = define_option(
        None, "Memory budget, such as 4 or 500M; by default half of the memory limit", "GB"
    )
    tmp_dir: str | None = define_option(None, "Directory for spill files; by default $TMPDIR, /tmp or /var/tmp", "DIR")


@dataclass(frozen=True, kw_only=True)
class MessageOptions(Options):
    quiet: bool = define_option(False, "Suppress progress and the summary line")
    help: bool = define_option(False, "Show this help")
    version: bool = define_option(False, "Show the version")


@dataclass(frozen=True, kw_only=True)
class OverwriteOptions(Options):
    force: bool = define_option(False, "Overwrite an output even if this command does not write its file type")


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(Options):
    scheduler: str | None = define_option(
        None, "Run on the Dask cluster at this address or in this scheduler file", "ADDRESS"
    )


class OptionTable(dict[str, Option]):
    """The options of a command, keyed by Python parameter name."""

    @classmethod
    def from_groups(cls, *groups: type[Options] | Iterable[Option], exclude: Collection[str] = ()) -> OptionTable:
        """Collect the options of `groups`, followed by the options common to all commands."""
        option_groups = (
            group.get_options().values() if isinstance(group, type) else group
            for group in (*groups, ResourceOptions, MessageOptions)
        )
        return cls((option.name, option) for group in option_groups for option in group if option.name not in exclude)

    @property
    def by_flag(self) -> dict[str, Option]:
        return {f"--{option.flag}": option for option in self.values()}

    @property
    def help(self) -> str:
        return "\n".join(map(_format_option_help, self.values()))


def format_flags(option: Option) -> str:
    """Return the declaration of `option` in docopt syntax, such as `-j N, --jobs N`."""
    metavar = f" {option.metavar}" if option.metavar else ""
    short_flag = f"{SHORT_FLAGS[option.name]}{metavar}, " if option.name in SHORT_FLAGS else ""
    return f"{short_flag}--{option.flag}{metavar}"


def _format_option_help(option: Option) -> str:
    default = (
        f" [default:\xa0{format_default(option.default)}]"
        if option.metavar and option.default not in (None, "", ())
        else ""
    )
    prefix = f"  {format_flags(option)}  ".ljust(HELP_INDENT)
    lines = textwrap.wrap(
        f"{option.help}{default}.", HELP_WIDTH, initial_indent=prefix, subsequent_indent=" " * HELP_INDENT
    )
    return "\n".join(lines).replace("\xa0", " ")


def format_default(value: Any) -> str:
    return f"{value:g}".replace("e-0", "e-") if isinstance(value, float) else str(value)


def parse_option_value(option: Option, value: Any) -> Any:
    """Convert docopt's `value` to the type of `option`."""
    if not isinstance(value, str) or option.value_type is str:
        return value
    if option.metavar == LIST_METAVAR:
        return [_parse_number(option, text) for text in value.split(",")]
    return _parse_number(option, value)


def _parse_number(option: Option, text: str) -> Any:
    try:
        return text if text in option.choices else option.value_type(text)
    except ValueError:
        expected = [
            "a number" if option.value_type is float else "an integer",
            *(f"`{choice}`" for choice in option.choices),
        ]
        raise UsageError(f"--{option.flag} must be {' or '.join(expected)}, not {text!r}") from None

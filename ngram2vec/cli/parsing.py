"""Parse a command line with docopt, after checking its flags against the option table for precise error messages."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from docopt import DocoptExit, docopt

from ngram2vec.cli.options import SHORT_FLAGS, OptionTable, format_flags
from ngram2vec.runtime.errors import UsageError

ESCAPE_PREFIX = "\0"  # Marks a positional argument that starts with `-`. No real argument can contain NUL.


def find_info_flag(option_table: OptionTable, argv: list[str]) -> str | None:
    """Return `--help` or `--version` if `argv` has it in any abbreviation, even if `argv` is otherwise invalid."""
    flags = {flag for flag, _ in _iter_flags(option_table, argv)}
    return next((flag for flag in ("--help", "--version") if flag in flags), None)


def parse_argv(patterns: list[str], option_table: OptionTable, argv: list[str]) -> dict[str, Any]:
    """Match `argv` against the usage `patterns`. Absent options get no default; the `Options` classes supply it."""
    _check_flags(patterns, option_table, argv)
    if "--" in argv:
        end = argv.index("--")
        argv = argv[:end] + [ESCAPE_PREFIX + token if token.startswith("-") else token for token in argv[end + 1 :]]
    usage = "".join(f"  {pattern.removeprefix('ngram2vec ')}\n" for pattern in patterns)
    options = "".join(f"  {format_flags(option)}\n" for option in option_table.values())
    try:
        values = docopt(f"Usage:\n{usage}\nOptions:\n{options}", argv, default_help=False)
    except DocoptExit as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(cause if cause.startswith("-") else f"expected {' or '.join(patterns)}") from None
    return {key: _unescape_value(value) for key, value in values.items()}


def _unescape_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unescape_value, value))
    return value.removeprefix(ESCAPE_PREFIX) if isinstance(value, str) else value


def _check_flags(patterns: list[str], option_table: OptionTable, argv: list[str]) -> None:
    """Reject unknown, ambiguous and repeated flags, which docopt reports with one generic message."""
    options, seen_flags = option_table.by_flag, set()
    for flag, matches in _iter_flags(option_table, argv):
        if len(matches) > 1:
            raise UsageError(f"{flag} could be {' or '.join(matches)}")
        if not matches:
            closest = difflib.get_close_matches(flag, options, 1)
            raise UsageError(f"there is no option {flag}" + (f"; the closest is {closest[0]}" if closest else ""))
        if flag in seen_flags and not any(f"[{format_flags(options[flag])}]..." in pattern for pattern in patterns):
            raise UsageError(f"{flag} is given twice")
        seen_flags.add(flag)


def _iter_flags(option_table: OptionTable, argv: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield `(flag, matching long flags)` for each flag in `argv`. A flag with a single match is expanded to it."""
    options = option_table.by_flag
    long_flags = {SHORT_FLAGS[option.name]: flag for flag, option in options.items() if option.name in SHORT_FLAGS}
    tokens = iter(argv)
    for token in tokens:
        if token == "--":
            return
        if token.startswith("--"):
            prefix, has_value, _ = token.partition("=")
            matches = [prefix] if prefix in options else [flag for flag in options if flag.startswith(prefix)]
            yield matches[0] if len(matches) == 1 else prefix, matches
            if len(matches) == 1 and options[matches[0]].metavar and not has_value:
                next(tokens, None)
        elif re.match("-[a-zA-Z]", token):
            for end, letter in enumerate(token[1:], 2):  # Short flags may be combined, as in -qj4.
                flag = long_flags.get(f"-{letter}")
                yield flag or token, [flag] if flag else []
                if flag and options[flag].metavar and end == len(token):
                    next(tokens, None)
                if not flag or options[flag].metavar:
                    break

r"""User-facing exceptions and argument validation. Each message is one line: the location, the cause and the remedy.

A message marks each reference to an option with a NUL before the flag, and is rendered for the caller's interface:

    message                      command line         Python
    "lower \0--dim"              lower --dim          lower dim
    "use \0--dim 5"              use --dim 5          use dim=5
    "give \0--words_vocab|words" give --words_vocab   give words

Unmarked text is never rewritten. A path or a command-line argument cannot contain NUL and `repr` escapes it, so the
user's text is always reported as given.
"""

import importlib
import math
import numbers
import re
from collections.abc import Collection
from types import ModuleType

# Maps a flag to its Python parameter where the two names differ.
FLAG_KEYWORDS = {"w+c": "add_contexts", "from": "source_format", "threads_num": "files"}
OPTION_REFERENCE = re.compile(r"\0--(?P<flag>[\w+]+)(?:\|(?P<keyword>\w+))?(?P<number> \d[\d.e-]*)?")


class Error(Exception):
    """Base class of the exceptions that ngram2vec raises, other than `OSError`.

    `str(error)` and `error.args` name options as Python parameters; the command line names them as flags.

    Parameters
    ----------
    message : str, default ""
        One line with the location, the cause and the remedy.

    Examples
    --------
    >>> try:
    ...     ngram2vec.embed("corpus.txt", dim=0)
    ... except ngram2vec.Error as error:
    ...     print(type(error).__name__)
    UsageError
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(OPTION_REFERENCE.sub(_format_keyword, message))
        self._message = message

    @property
    def message(self) -> str:
        """The message with its option references marked."""
        return self._message

    def format_for_command_line(self) -> str:
        return OPTION_REFERENCE.sub(r"--\g<flag>\g<number>", self.message)

    def __str__(self) -> str:
        return OPTION_REFERENCE.sub(_format_keyword, self.message)


class UsageError(Error, ValueError):
    """An option or argument is invalid, regardless of the input data. Subclass of `Error` and `ValueError`.

    Examples
    --------
    >>> ngram2vec.Resources(jobs=0)
    Traceback (most recent call last):
    ngram2vec.runtime.errors.UsageError: jobs must be from 1 to 4,096, not 0
    """


class DataError(Error, ValueError):
    """An input is malformed or contains no usable data. Subclass of `Error` and `ValueError`.

    Examples
    --------
    >>> try:
    ...     ngram2vec.embed([""])
    ... except ngram2vec.DataError:
    ...     print("empty corpus")
    empty corpus
    """


class BudgetError(Error):
    """The job requires more memory than `memory_size` allows. Subclass of `Error`.

    Examples
    --------
    >>> try:
    ...     ngram2vec.Resources(memory_size="100M")
    ... except ngram2vec.BudgetError as error:
    ...     print(error)
    a memory budget of 0.1 GB is insufficient for any job; use memory_size=0.3
    """


def _format_keyword(reference: re.Match[str]) -> str:
    keyword = reference["keyword"] or FLAG_KEYWORDS.get(reference["flag"], reference["flag"])
    return keyword + (reference["number"] or "").replace(" ", "=")


def validate_number(option: str, value: object, low: float, high: float = math.inf) -> float:
    """Return `value` as a built-in int or float. Raise `UsageError` unless it is finite and in [`low`, `high`]."""
    if not isinstance(value, numbers.Real):
        raise UsageError(f"\0--{option} must be a number, not {value!r}")
    number = int(value) if isinstance(value, numbers.Integral) else float(value)
    if not low <= number <= high or number == math.inf:
        valid_range = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise UsageError(f"\0--{option} must be {valid_range}, not {number}")
    return number


def validate_integer(option: str, value: object, low: float, high: float = math.inf) -> int:
    if not isinstance(value, numbers.Real) or value % 1 != 0:
        raise UsageError(f"\0--{option} must be an integer, not {value!r}")
    return int(validate_number(option, value, low, high))


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def import_extra(module: str, feature: str, remedy: str) -> ModuleType:
    """Import the optional dependency `module`, or raise `Error` with the installation instruction `remedy`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(f"{feature} needs {module}, which is not installed ({error}); {remedy}") from None

"""Declarative option classes. Each field is the single definition of an option's name, type, default, range and help.

Option modules must not import NumPy, because `--help` is generated from them.
"""

import math
import typing
from collections.abc import Collection, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, NamedTuple, Self

from ngram2vec.runtime.errors import FLAG_KEYWORDS, UsageError, check_choice, validate_integer, validate_number

MAX_INTEGER = 2**63 - 1

LIST_METAVAR = "LIST"  # An option with this metavar accepts comma-separated values.


class Option(NamedTuple):
    name: str  # The name of the Python parameter.
    default: Any
    value_type: type  # One of bool, int, float and str.
    help: str
    metavar: str
    low: float
    high: float
    choices: Collection[str]  # The valid values of a string option, or the keywords that a numeric option accepts.

    @property
    def flag(self) -> str:
        return get_flag(self.name)

    @property
    def is_repeated(self) -> bool:
        return self.default == ()

    def validate_value(self, value: Any) -> Any:
        """Return `value` converted to a built-in type. Raise `UsageError` if it is invalid."""
        if self.is_repeated:
            return tuple(map(str, value if isinstance(value, (list, tuple)) else [value] if value else []))
        if value is None and self.default is None:
            return None
        if self.value_type is bool:
            if value not in (True, False, None):
                raise UsageError(f"\0--{self.flag} must be True or False, not {value!r}")
            return bool(value)
        if self.value_type is str:
            if self.metavar == LIST_METAVAR and isinstance(value, (list, tuple)):
                value = ",".join(map(str, value))
            if self.choices:
                check_choice(f"\0--{self.flag}", value, self.choices)
            return str(value)
        if isinstance(value, str) and value in self.choices:
            return value
        validate = validate_integer if self.value_type is int else validate_number
        return validate(self.flag, value, self.low, self.high)


def to_string_list(strings: str | Iterable[str]) -> list[str]:
    """Return `strings` as a list. A single string is one item, not a sequence of characters."""
    return [strings] if isinstance(strings, str) else list(strings)


def get_flag(keyword: str) -> str:
    return next((flag for flag, name in FLAG_KEYWORDS.items() if name == keyword), keyword)


def define_option[Value](
    default: Value,
    help: str,
    metavar: str = "",
    *,
    low: float = 0,
    high: float = math.inf,
    choices: Collection[str] = (),
) -> Value:
    """Return a field for an `Options` subclass. Its annotation is its type; without `metavar` it is a flag."""
    return field(
        default=default,
        metadata={"help": help, "metavar": metavar, "low": low, "high": high, "choices": choices},
    )


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of the option classes. All fields are validated on construction, before any work starts."""

    def __post_init__(self) -> None:
        for option in self.get_options().values():
            object.__setattr__(self, option.name, option.validate_value(getattr(self, option.name)))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Construct an instance from the items of `values` that are fields of this class."""
        return cls(**{name: values[name] for name in cls.get_options() if name in values})

    @classmethod
    def exclude_fields(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the items of `values` that are not fields of this class."""
        return {name: value for name, value in values.items() if name not in cls.get_options()}

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.get_options()}

    @classmethod
    def get_options(cls) -> dict[str, Option]:
        return {
            spec.name: Option(spec.name, spec.default, _get_value_type(spec), **spec.metadata) for spec in fields(cls)
        }


def _get_value_type(option_field: Field[Any]) -> Any:
    """Return the type of `option_field`, or the first member of a union such as `int | None`."""
    members = typing.get_args(option_field.type) or (option_field.type,)
    return members[0]

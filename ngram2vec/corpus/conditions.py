"""Parsing and evaluation of --where conditions. A condition is never executed as code."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

from ngram2vec.corpus import field_types
from ngram2vec.corpus.field_types import NUMBER, DateParts, FieldType
from ngram2vec.runtime.errors import DataError, UsageError

# For each ordering operator, the signs of `field value - operand` that satisfy it.
ORDERINGS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}
NEGATIONS = "!=", "not in"
OPERATORS = "=", "==", "!=", *ORDERINGS, "in", "not in"
COMPARISON = re.compile(r"(?P<field>[^=!<>]+)(?P<symbol>[=!<>]+)(?P<value>.*)", re.DOTALL)
MEMBERSHIP = re.compile(r"(?P<field>[^=!<>]+?)\s+(?P<symbol>(not )?in)\s+(?P<value>.+)", re.DOTALL | re.IGNORECASE)
QUOTED = re.compile(r"""\s*("[^"]*"|'[^']*')\s*""")
LIST_ITEM = re.compile(rf"(?:^|,)(?P<item>{QUOTED.pattern}(?=,|\Z)|[^,]*)")
SECOND_CONDITION = re.compile(r"(\s(and|or)\s|[&|])[^=<>]+([=<>]|\sin\s\S*,)", re.IGNORECASE)
DATE = re.compile(r"[0-9]{4}-[0-9]{2}(-[0-9]{2})?")


class Operand(NamedTuple):
    """A value in a condition, with each type that it can be compared as."""

    text: str
    is_quoted: bool = False
    number: Decimal | None = None
    date_range: tuple[DateParts, DateParts] | None = None  # inclusive; the bounds differ only for a quarter

    @classmethod
    def parse(cls, text: str, is_ordering: bool) -> Operand:
        text = text.strip()
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            return cls(text[1:-1], is_quoted=True)
        date = field_types.parse_dates(text).get("ymd")
        if (match := field_types.YEAR_FIRST_DATE.match(text)) and match.end() < len(text):
            date = None  # a suffix such as a time zone would be ignored
        operand = cls(text, number=Decimal(text) if NUMBER.fullmatch(text) else None)
        if date:
            return operand._replace(date_range=(date, (date[0], date[1] + 2) if "Q" in text else date))
        is_ambiguous = field_types.YEAR_LAST_DATE.fullmatch(text) or field_types.COMMA_NUMBER.fullmatch(text)
        if is_ambiguous or (is_ordering and operand.number is None and re.search("[0-9]", text)):
            remedy = "write a number as 9.5, a date as 1990-12-31, alternatives as 'field in a,b', or text in quotes"
            raise UsageError(f"the value {text} in \0--where is ambiguous; {remedy}, as in 'field=\"{text}\"'")
        return operand


class Condition(NamedTuple):
    field: str
    symbol: str
    operands: tuple[Operand, ...]
    text: str

    @classmethod
    def parse(cls, text: str) -> Condition:
        match = (COMPARISON if COMPARISON.fullmatch(QUOTED.sub("_", text)) else MEMBERSHIP).fullmatch(text.strip())
        symbol = match["symbol"].lower() if match else ""
        is_compound = match and (SECOND_CONDITION.search(QUOTED.sub("_", match["value"])))
        if not match or symbol not in OPERATORS or is_compound:
            expected = f"a field name, one of {', '.join(OPERATORS)}, and a value, quoted for the shell"
            raise UsageError(f"\0--where {text!r} is not one condition; expected {expected}")
        values = [match["value"]]
        if match.re is MEMBERSHIP:
            values = [item["item"] for item in LIST_ITEM.finditer(re.sub(r"\A[(\[](.*)[)\]]\Z", r"\1", values[0]))]
        operands = tuple(Operand.parse(value, symbol in ORDERINGS) for value in values)
        return cls(match["field"].strip(), symbol, operands, text.strip())


class Predicate:
    """A condition bound to the type of its field, for one pass over the field's values."""

    def __init__(self, condition: Condition, field_type: FieldType) -> None:
        self.condition, self.field_type = condition, field_type
        self.matches: dict[Operand, str] = {}  # the first field value that equalled each operand
        self._accepted_signs = ORDERINGS.get(condition.symbol)
        self._date_orders = {"ymd", "mdy", "dmy"}  # those that the values so far have not ruled out

    def evaluate(self, values: Sequence[str]) -> list[bool]:
        """Return whether each of `values` satisfies the condition. A missing value satisfies no ordering."""
        values = [value.strip() for value in values]
        if len(self._date_orders) > 2 and any(operand.date_range for operand in self.condition.operands):
            for value in filter(field_types.YEAR_LAST_DATE.match, values):
                if len(dates := field_types.parse_dates(value)) == 1:
                    self._date_orders = {"ymd", *dates}
                    break
        if self._accepted_signs:
            return [self._compare(value, self.condition.operands[0]) in self._accepted_signs for value in values]
        is_negated = self.condition.symbol in NEGATIONS
        return [self._has_equal_operand(value) != is_negated for value in values]

    def _has_equal_operand(self, value: str) -> bool:
        equal = [operand for operand in self.condition.operands if self._compare(value, operand) == 0]
        for operand in equal:
            first_match = self.matches.setdefault(operand, value)
            if operand.number is not None and self.field_type.is_string and NUMBER.fullmatch(value):
                # Codes such as 250.10 and 250.1, or 007 and 7, are equal numbers.
                other = operand.text if operand.number != operand.number.to_integral_value() else first_match
                if NUMBER.fullmatch(other) and other.removesuffix(".0") != value.removesuffix(".0"):
                    example = f"'{self.condition.field}=\"{value}\"'"
                    self._raise_error(value, f"it equals {other} only as a number; compare text, as in {example}")
        return bool(equal)

    def _compare(self, value: str, operand: Operand) -> int | None:
        """Return the sign of `value - operand`, or None if they are unequal and unordered."""
        if operand.number is None and operand.date_range is None:
            return self._compare_text(value, operand)
        number, unit = field_types.parse_number(value), self.field_type.name
        if number is not None and operand.date_range and unit in field_types.EPOCH_UNITS:
            dates = field_types.convert_epoch_time(number, unit)
        elif number is not None and operand.number is not None:
            return _get_sign(number, operand.number)
        else:
            dates = field_types.parse_dates(value)
        if dates and operand.date_range:
            signs = {
                _compare_date(date, *operand.date_range) for key, date in dates.items() if key in self._date_orders
            }
            if len({sign in (self._accepted_signs or (0,)) for sign in signs}) != 1:
                self._raise_error(value, "the order of day and month is ambiguous; store dates as 1990-12-31")
            return signs.pop()
        is_comparable = self._accepted_signs or number is not None or field_types.THOUSANDS.fullmatch(value)
        if is_comparable and value.lower() not in field_types.MISSING_VALUES:
            self._raise_error(value, "both must be numbers such as 1234.5, or dates such as 1990-12-31")
        return None

    def _compare_text(self, value: str, operand: Operand) -> int | None:
        if self._accepted_signs and not value:
            return None
        if operand.is_quoted:
            return _get_sign(value, operand.text)
        if operand.text.lower() in field_types.BOOLEANS:
            return _get_sign(value.lower(), operand.text.lower())
        if self._accepted_signs and self.field_type.name != "text":
            self._raise_error(value, f"the field has the type {self.field_type.name}; quote the value to compare text")
        return _get_sign(value, operand.text)

    def _raise_error(self, value: str, cause: str) -> NoReturn:
        condition = self.condition
        raise DataError(f"\0--where {condition.text!r} cannot compare the {condition.field} {value!r:.40}: {cause}")


def _get_sign(left: Any, right: Any) -> int:
    return (left > right) - (left < right)


def _compare_date(date: DateParts, first: DateParts, last: DateParts) -> int:
    """Compare `date` at the precision of the range. A less precise `date` stands for the start of its period."""
    date = (date + field_types.START_OF_YEAR[len(date) :])[: len(first)]
    return (date > last) - (date < first)

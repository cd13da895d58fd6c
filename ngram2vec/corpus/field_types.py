"""The types of document fields, and parsing of the numbers and dates that are stored as strings."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
COMMA_NUMBER = re.compile(r"[-+]?[0-9]+,[0-9]+")
THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")  # the comma may be a decimal or a thousands separator
TIME = r"(?:[T ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?(?![0-9:]*\s*[AaPp]\.?[Mm]))?"
YEAR_FIRST_DATE = re.compile(rf"([0-9]{{4}})[-/.]([0-9]{{1,2}})(?:[-/.]([0-9]{{1,2}}){TIME})?(?![0-9])")
YEAR_LAST_DATE = re.compile(rf"([0-9]{{1,2}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{4}}){TIME}(?![0-9])")
YEAR_OR_QUARTER = re.compile(r"([0-9]{4})(?:-?Q([1-4]))?")
BOOLEANS = "true", "false"  # compared case-insensitively, since JSON, pandas and R differ in case
MISSING_VALUES = frozenset(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none"])
MONTHS = 12
START_OF_YEAR = 0, 1, 1, 0, 0, 0

TIME_FIELD_NAME = re.compile(r"date|time|created|modified|published|(_at|_utc)\Z", re.IGNORECASE)
# For each unit of Unix time, the ticks per second and the value from which a field is assumed to be in that unit.
EPOCH_UNITS = {
    "epoch nanoseconds": (10**9, 10**17),
    "epoch microseconds": (10**6, 10**14),
    "epoch milliseconds": (10**3, 10**11),
    "epoch seconds": (1, 10**8),
}
MILLISECONDS_PER_DAY = 86_400_000
EPOCH = datetime.datetime(1970, 1, 1)

type DateParts = tuple[int, ...]  # year, month, day, hour, minute and second, truncated to the known precision


class FieldType(NamedTuple):
    name: str = "text"  # "text", "number", "date", "boolean" or a key of EPOCH_UNITS
    is_string: bool = True  # whether the values are stored as strings, so that 1.10 and 1.1 are distinguishable


def infer_type(field: str, sample: Iterable[Any]) -> FieldType:
    """Return the most common type among the `sample` values of `field`, ignoring missing values."""
    values = [value for value in sample if str(value).strip().lower() not in MISSING_VALUES]
    texts = [str(value).strip() for value in values]
    name = Counter(map(_classify_value, texts)).most_common(1)[0][0] if texts else "text"
    if name == "number":
        name = _detect_epoch_unit(field, [Decimal(text) for text in texts if NUMBER.fullmatch(text)]) or name
    return FieldType(name, all(isinstance(value, str) for value in values))


def _classify_value(text: str) -> str:
    if NUMBER.fullmatch(text) or COMMA_NUMBER.fullmatch(text):
        return "number"
    if parse_dates(text):
        return "date"
    return "boolean" if text.lower() in BOOLEANS else "text"


def _detect_epoch_unit(field: str, numbers: list[Decimal]) -> str | None:
    """Return the unit of Unix time if `numbers` are whole days in milliseconds, or `field` is named like a time."""
    maximum = max(map(abs, numbers), default=0)
    if not 0 < maximum < 10**19:
        return None
    if maximum < 10**14 and all(number % MILLISECONDS_PER_DAY == 0 for number in numbers):
        return "epoch milliseconds"
    is_compact_date = all(re.fullmatch(r"(19|20)[0-9]{2}[01][0-9][0-3][0-9]([0-9]{2}){2,3}", str(n)) for n in numbers)
    if is_compact_date or not TIME_FIELD_NAME.search(field):
        return None
    return next((unit for unit, (_, threshold) in EPOCH_UNITS.items() if maximum >= threshold), None)


def parse_number(text: str) -> Decimal | None:
    """Return the number in `text`, which may have a decimal comma, or None if there is none or it is ambiguous."""
    if NUMBER.fullmatch(text):
        return Decimal(text)
    return Decimal(text.replace(",", ".")) if COMMA_NUMBER.fullmatch(text) and not THOUSANDS.fullmatch(text) else None


def parse_dates(text: str) -> dict[str, DateParts]:
    """Return each valid interpretation of the date that starts `text`, keyed by order: "ymd", "mdy" or "dmy".

    A quarter gives its first month. A time zone is ignored.
    """
    if match := YEAR_OR_QUARTER.fullmatch(text):
        return {"ymd": (int(match[1]), 3 * int(match[2]) - 2) if match[2] else (int(match[1]),)}
    if NUMBER.fullmatch(text) or not (match := YEAR_FIRST_DATE.match(text) or YEAR_LAST_DATE.match(text)):
        return {}
    parts = tuple(int(part) for part in match.groups() if part)
    if match.re is YEAR_FIRST_DATE:
        dates = {"ymd": parts}
    else:
        first, second, year, *time = parts
        dates = {"mdy": (year, first, second, *time), "dmy": (year, second, first, *time)}
    return {order: date for order, date in dates.items() if 1 <= date[1] <= MONTHS and max(date[1:3]) <= 31}


def convert_epoch_time(ticks: Decimal, unit: str) -> dict[str, DateParts]:
    """Return the UTC date of `ticks` in the form of `parse_dates`."""
    try:
        return {"ymd": (EPOCH + datetime.timedelta(seconds=int(ticks) // EPOCH_UNITS[unit][0])).timetuple()[:6]}
    except OverflowError:
        return {}

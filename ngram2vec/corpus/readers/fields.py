"""Record fields as Python values: lookup by name and path, detection of the text field, and conversion to strings."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ngram2vec.runtime.errors import DataError

SAMPLE_RECORDS = 100
DEFAULT_TEXT_FIELD = "text"
LONG_PROSE_BYTES, SHORT_PROSE_BYTES = 80, 16  # thresholds on the mean size: longer than a title, and longer than a name
MISSING_VALUES = "<NA>", "NaT"  # the string forms of pandas' missing values
MAX_LISTED_FIELDS = 40
MAX_DEPTH = 100
DEPTH_MESSAGE = f"the record is nested more than {MAX_DEPTH} levels deep"

type Sample = Mapping[str, Sequence[Any]]  # the values of each field path in the first records


class ListValues(list[Any]):
    """The values of a path that passes through a list, one for each item of the list."""


def match_field(name: str, available: Collection[str]) -> list[str]:
    """Return the entries of `available` that match `name`, exactly or else ignoring case and outer whitespace."""
    return [name] if name in available else [key for key in available if key.strip().casefold() == name.casefold()]


def find_field(name: str, available: Collection[str], location: str) -> str:
    """Return the only entry of `available` that matches `name`, or raise DataError."""
    if len(matches := match_field(name, available)) != 1:
        cause = f"{location} has {'more than one' if matches else 'no'} field {name!r}"
        raise DataError(f"{cause}; its fields are {format_names(available)}")
    return matches[0]


def format_names(names: Collection[str]) -> str:
    return ", ".join(repr(name[:40]) for name in list(names)[:MAX_LISTED_FIELDS]) or "none"


def is_record(value: Any) -> bool:
    return isinstance(value, dict) or hasattr(value, "keys")


def is_list(value: Any) -> bool:
    if isinstance(value, (str, bytes)) or is_record(value):
        return False
    return isinstance(value, Iterable) and getattr(value, "ndim", None) != 0  # A 0-d array is a scalar.


def iter_path_splits(path: str) -> Iterator[tuple[str, str]]:
    """Yield each way to split `path` into a key and the remaining path. A key may itself contain dots."""
    return ((path[: dot.start()], path[dot.end() :]) for dot in re.finditer(r"\.", path))


def list_path_keys(path: str) -> list[str]:
    """Return each top-level key that may contain `path`, starting with `path` itself."""
    return [path, *(key for key, _ in iter_path_splits(path))]


def get_value(value: Any, path: str, default: Any = None) -> Any:
    """Return the value at the dotted `path`, or `default` if it is absent."""
    if not is_record(value):
        return ListValues(get_value(item, path) for item in value) if is_list(value) else None
    if path in value:
        return value[path]
    for key, rest in iter_path_splits(path):
        if key in value:
            return get_value(value[key], rest, default)
    return default


def iter_paths(value: Any, prefix: str = "", depth: int = 0) -> Iterator[str]:
    """Yield the path of each scalar and each list of scalars in `value`, such as `messages.content`."""
    if depth > MAX_DEPTH:
        raise ValueError(DEPTH_MESSAGE)
    if is_record(value):
        for key in value.keys():  # noqa: SIM118  # iterating over a pandas row gives its values
            if isinstance(key, str):
                yield from iter_paths(value[key], f"{prefix}{key}.", depth + 1)
    elif is_list(value) and (nested := [item for item in value if is_record(item) or is_list(item)]):
        for item in nested:
            yield from iter_paths(item, prefix, depth + 1)
    else:
        yield prefix[:-1]


def iter_leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if is_list(value):
            yield from iter_leaves(value)
        elif value is not None:
            yield value


def detect_text_field(sample: Sample, location: str) -> str:
    """Return the only field of `sample` that contains prose. Longer text takes precedence over titles and names."""
    sizes = {name: measure_prose(values) for name, values in sample.items()}
    for min_size in (LONG_PROSE_BYTES, SHORT_PROSE_BYTES, 1):
        if prose := [name for name, size in sizes.items() if size >= min_size]:
            break
    if len(sample) == 1:
        prose = list(sample)
    if len(prose) != 1:
        cause = f"{' and '.join(prose[:MAX_LISTED_FIELDS])} all contain prose" if prose else "no field contains prose"
        remedy = f"select the text field with \0--text; its fields are {format_names(sample)}"
        raise DataError(f"{location}: {cause}; {remedy}")
    return prose[0]


def measure_prose(values: Iterable[Any]) -> float:
    """Return the mean size of `values` in bytes, or 0 if most are single words, numbers, dates or URLs."""
    texts = [text for text in map(to_text, values) if text]
    prose = [text for text in texts if (" " in text or not text.isascii()) and any(map(str.isalpha, text))]
    if 2 * len(prose) <= len(texts):
        return 0
    return sum(len(text.encode(errors="replace")) for text in texts) / len(texts)


def to_text(value: Any) -> str:
    """Return `value` as a string that does not depend on the source format or library."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):  # an integer column with missing values is stored as float
        return "" if math.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if is_list(value):
        return " ".join(filter(None, map(to_text, iter_leaves(value))))
    return "" if value is None or is_record(value) or str(value) in MISSING_VALUES else str(value)

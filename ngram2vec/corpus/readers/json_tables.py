"""Recognition of a JSON file whose single object is a table of records rather than one record."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ngram2vec.corpus.readers import fields
from ngram2vec.runtime.errors import DataError

CONTAINER_KEYS = frozenset(["data", "records", "rows", "items", "documents", "docs", "results"])

type TableExtractor = Callable[[Any], Iterable[Any]]


class JsonTable(NamedTuple):
    name: str  # the layout, which is pandas' `orient` if there is one
    extract_records: TableExtractor
    notice: str | None = None


def detect_table(value: Any, text_field: str | None, location: str) -> JsonTable | None:
    """Return the layout of the table in `value`, or None if `value` is one record."""
    if not value or not isinstance(value, dict):
        return None
    text = fields.get_value(value, text_field or fields.DEFAULT_TEXT_FIELD)
    if isinstance(text, (str, fields.ListValues)):
        return None
    columns, rows = value.get("columns"), value.get("data")
    if isinstance(columns, list) and isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows):
        return JsonTable("split", _iter_split_records)
    members = list(value.values())
    keys = [key for key, member in value.items() if isinstance(member, list) and member and isinstance(member[0], dict)]
    if len(keys) == 1 and text is None:
        return _build_nested_table(value, keys[0], text_field, location)
    if all(isinstance(member, list) and len(member) == len(members[0]) > 0 for member in members):
        return JsonTable(
            "lists", lambda table: (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
        )
    if not all(isinstance(member, dict) and member for member in members):
        return None
    if all(map(str.isdecimal, value)) or (text_field or fields.DEFAULT_TEXT_FIELD) in members[0]:
        return JsonTable("index", lambda table: table.values())
    if any(member.keys() != members[0].keys() for member in members):
        return None
    return JsonTable("columns", _iter_column_records)


def _build_nested_table(value: dict[str, Any], key: str, text_field: str | None, location: str) -> JsonTable:
    """Return the table in the list `value[key]`, unless `value` may be a document with a list such as its comments."""
    prose = [name for name, member in value.items() if name != key and _has_prose(member)]
    if prose and not text_field and key not in CONTAINER_KEYS:
        remedy = f"give \0--text {prose[0]} for one document, or name a field of the items to read each as a document"
        raise DataError(f"{location} has text in both {prose[0]!r} and the list {key!r}; {remedy}")
    notice = f"each item of the list {key!r} is a document, and {fields.format_names(prose)} is not read"
    return JsonTable(f"list {key}", lambda table: table[key], notice if prose else None)


def _has_prose(member: Any) -> bool:
    values = member.values() if isinstance(member, dict) else [member]
    return any(isinstance(value, str) and fields.measure_prose([value]) > 0 for value in values)


def _iter_split_records(table: dict[str, list[Any]]) -> Iterable[dict[str, Any]]:
    names = list(map(str, table["columns"]))  # pandas numbers unnamed columns
    return (dict(zip(names, row, strict=False)) for row in table["data"])


def _iter_column_records(table: dict[str, dict[str, Any]]) -> Iterable[dict[str, Any]]:
    return ({name: column[index] for name, column in table.items()} for index in next(iter(table.values())))

"""Conversion of Python strings, token lists and dicts to columns, for in-memory corpora and irregular JSON."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ngram2vec.corpus.readers import fields
from ngram2vec.formats.lines import WHITESPACE

SPACE = re.compile(f"[{WHITESPACE}]")
ABSENT = object()
INVALID_CHARACTERS = re.compile("[\0\ud800-\udfff]")


class InvalidItemError(Exception):
    """An invalid item at `index` of a batch. The reader converts the index to a location in the corpus."""

    def __init__(self, index: int, cause: str) -> None:
        self.index, self.cause = index, cause


class RecordSchema(NamedTuple):
    """The paths to read from the records of one file, and how to interpret the text."""

    text_path: str | None  # None if the items are texts rather than records, or if no text is read
    field_paths: dict[str, str]  # by the requested name
    replace_invalid: bool = False  # whether NULs and lone surrogates become U+FFFD instead of raising an error
    has_line_lists: bool = False  # whether a list of strings holds lines rather than tokens
    is_text_required: bool = False  # whether a record must have `text_path`, even if its value is null
    path_fields: Sequence[str] = ()  # the requested fields that come from the file path instead

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for path in [self.text_path, *self.field_paths.values()] if path is not None))


def collect_sample(items: Sequence[Any]) -> dict[str, list[Any]]:
    """Return the values of each path in `items`, skipping items that are not records."""
    sample: dict[str, list[Any]] = {}
    for index, record in enumerate(items):
        try:
            paths = dict.fromkeys(fields.iter_paths(record) if fields.is_record(record) else ())
        except ValueError as error:
            raise InvalidItemError(index, str(error)) from None
        for path in paths:
            sample.setdefault(path, []).append(fields.get_value(record, path))
    return sample


def extract_columns(records: Sequence[Any], schema: RecordSchema) -> dict[str, list[bytes | None]]:
    """Return the UTF-8 values of each path of `schema`. The text of a record that has none is None."""
    columns: dict[str, list[bytes | None]] = {path: [] for path in schema.paths}
    for index, record in enumerate(records):
        try:
            if not fields.is_record(record):
                raise ValueError(f"expected a record, as in the first item, not {record!r:.60}")
            for path, column in columns.items():
                if path == schema.text_path:
                    column.append(_extract_text(record, path, schema))
                else:
                    column.append(
                        INVALID_CHARACTERS.sub("\ufffd", fields.to_text(fields.get_value(record, path))).encode()
                    )
        except ValueError as error:
            raise InvalidItemError(index, str(error)) from None
        except RecursionError:
            raise InvalidItemError(index, fields.DEPTH_MESSAGE) from None
    return columns


def encode_texts(items: Iterable[Any], schema: RecordSchema) -> list[bytes]:
    """Return the UTF-8 text of `items`, which are strings or token lists."""
    texts: list[bytes] = []
    try:
        for item in items:
            texts.append(_encode_text(item if isinstance(item, str) else _join_tokens(item), schema))
    except ValueError as error:
        raise InvalidItemError(len(texts), str(error)) from None
    return texts


def _extract_text(record: Any, path: str, schema: RecordSchema) -> bytes | None:
    value = fields.get_value(record, path, ABSENT)
    if value is ABSENT and schema.is_text_required:
        raise ValueError(f"this record has no field {path!r}; to read such records as empty, give \0--text {path}")
    return None if value is ABSENT or value is None else _encode_text(_join_lines(value, schema), schema)


def _join_lines(value: Any, schema: RecordSchema) -> str:
    if isinstance(value, str):
        return value
    if fields.is_record(value):
        raise ValueError(f"expected a string or a list of strings, not {value!r:.60}; extend the path in \0--text")
    if not fields.is_list(value):
        return fields.to_text(value)
    if schema.has_line_lists or isinstance(value, fields.ListValues) or fields.is_list(next(iter(value), None)):
        return "\n".join(_join_lines(item, schema) for item in value)
    return _join_tokens(["" if token is None else token for token in value] if None in value else value)


def _encode_text(text: str, schema: RecordSchema) -> bytes:
    text = text.removesuffix("\n").removesuffix("\r")
    try:
        if "\0" not in text:
            return text.encode()
    except UnicodeEncodeError:
        pass
    if not schema.replace_invalid:
        raise ValueError("the text contains a NUL, a lone surrogate or invalid UTF-8; use \0--errors replace")
    return INVALID_CHARACTERS.sub("\ufffd", text).encode()


def _join_tokens(item: Any) -> str:
    if not isinstance(item, list) and (fields.is_record(item) or isinstance(item, bytes)):
        raise ValueError(f"expected a string or a list of strings, not {item!r:.60}")
    try:
        tokens = item if isinstance(item, list) else list(item)
        text = " ".join(tokens)
    except TypeError:
        raise ValueError(f"expected a string or a list of strings, not {item!r:.60}") from None
    # The only printable whitespace is the space, so most lines skip the regex search.
    may_have_spaces = text.count(" ") >= len(tokens) or not text.isprintable()
    if may_have_spaces and (invalid_token := next(filter(SPACE.search, tokens), None)):
        raise ValueError(describe_invalid_token(invalid_token))
    return text


def describe_invalid_token(token: str) -> str:
    return f"the token {token!r:.60} contains whitespace; join or split it"

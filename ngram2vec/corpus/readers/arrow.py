"""Field paths through Arrow tables, and conversion of their columns to text and to categorical fields.

`pyarrow.array`, `pyarrow.scalar` and `Array.to_numpy` import pandas if it is installed, which costs 0.3 s and 50 MB.
Arrays are therefore built from buffers, and read through DLPack.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow
from pyarrow import types
lazy from pyarrow import compute

from ngram2vec.core import strings
from ngram2vec.corpus.documents import Categorical
from ngram2vec.corpus.readers import fields, items
from ngram2vec.corpus.readers.items import InvalidItemError, RecordSchema
from ngram2vec.formats.lines import WHITESPACE
from ngram2vec.kernels import splitting
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import MB

LIBRARY_BYTES = 80 * MB
MEMORY_POOL = pyarrow.system_memory_pool()  # the default pool retains freed memory, which counts against the budget
STRING = pyarrow.large_string()
OFFSET_TYPES = {pyarrow.string(): np.int32, STRING: np.int64}
BINARY_TYPES = pyarrow.binary(), pyarrow.large_binary(), pyarrow.binary_view()
LIST_TYPES = pyarrow.ListType, pyarrow.LargeListType, pyarrow.FixedSizeListType
PERIOD_EXTENSION = b"pandas.period"
PERIOD_UNITS = {"Y-DEC": "Y", "A-DEC": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s"}


def build_strings(values: Sequence[str | bytes | None] | Spans) -> Any:
    """Return `values` as an Arrow array of strings."""
    validity = None
    if isinstance(values, Spans):
        spans = strings.pack_spans(values)
    else:
        if None in values:
            validity = pyarrow.py_buffer(np.packbits([value is not None for value in values], bitorder="little"))
        spans = strings.from_bytes([value.encode() if isinstance(value, str) else value or b"" for value in values])
    buffers = [validity, pyarrow.py_buffer(np.append(0, spans.ends).astype(np.int64)), pyarrow.py_buffer(spans.data)]
    return pyarrow.Array.from_buffers(STRING, len(spans.ends), buffers)


def build_table(columns: Mapping[str, Sequence[str | bytes | None] | Spans]) -> Any:
    """Return `columns` as an Arrow table of strings."""
    return pyarrow.Table.from_arrays(list(map(build_strings, columns.values())), list(columns))


def iter_paths(members: Iterable[Any], prefix: str = "") -> Iterator[str]:
    """Yield the path of each scalar and each list of scalars in a schema or struct type."""
    for member in members:
        data_type = _get_entry_list_type(member.type) if types.is_map(member.type) else member.type
        while isinstance(data_type, LIST_TYPES):
            data_type = data_type.value_type
        if types.is_struct(data_type):
            yield from iter_paths(data_type, f"{prefix}{member.name}.")
        else:
            yield prefix + member.name


def _get_entry_list_type(map_type: Any) -> Any:
    """Return the type of a list of `key` and `value` structs, as which a map is read."""
    return pyarrow.list_(pyarrow.struct([map_type.key_field, map_type.item_field]))


def collect_sample(table: Any, paths: Iterable[str]) -> dict[str, list[Any]]:
    """Return the values of `paths` in the first rows of `table`, in the form of `items.collect_sample`."""
    table, sample = table.slice(0, fields.SAMPLE_RECORDS), {}
    for path in paths:
        try:
            sample[path] = _to_nested_values(_select_path(table, path))
        except DataError:  # reported if the field is used
            sample[path] = []
    return sample


def extract_texts(table: Any, schema: RecordSchema) -> tuple[Spans, int]:
    """Return the text of each row of `table`, and the number of rows whose text is null."""
    column = _select_path(table, str(schema.text_path))
    is_token_list = not schema.has_line_lists and _has_list_leaf(table.schema, str(schema.text_path))
    texts = _join_lists(column, is_token_list)
    _, offset_buffer, text_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, OFFSET_TYPES[texts.type])[texts.offset :][: len(texts) + 1].astype(np.int64)
    data = strings.copy_with_padding(np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]])
    offsets -= offsets[0]
    if splitting.find_invalid_byte(data, int(offsets[-1])) < 0:
        return Spans(data, offsets[:-1], offsets[1:]), column.null_count
    values = texts.cast(pyarrow.large_binary()).to_pylist()
    decoded = ((value or b"").decode(errors="surrogateescape") for value in values)
    return strings.from_bytes(items.encode_texts(decoded, schema)), column.null_count


def has_nulls(table: Any, path: str | None) -> bool:
    return path is not None and _select_path(table, path).null_count > 0


def extract_field(table: Any, path: str) -> Categorical:
    """Return the values of `path` as text, converting each distinct value once."""
    column = _select_path(table, path)
    if types.is_nested(column.type) or types.is_null(column.type):
        return Categorical.from_values(list(map(fields.to_text, _to_nested_values(column))))
    encoded = compute.dictionary_encode(column, null_encoding="encode", memory_pool=MEMORY_POOL)
    return Categorical(list(map(fields.to_text, _to_values(encoded.dictionary))), np.from_dlpack(encoded.indices))


def _find_member(members: Any, path: str) -> tuple[int, str | None]:
    """Return the index of the member of a schema or struct type that starts `path`, or -1, and the remaining path."""
    for key, rest in [(path, None), *fields.iter_path_splits(path)]:
        if indices := members.get_all_field_indices(key):
            return indices[0], rest
    return -1, None


def _has_list_leaf(members: Any, path: str) -> bool:
    index, rest = _find_member(members, path)
    if index < 0:
        return False
    data_type = members.field(index).type
    if rest is None:
        return isinstance(data_type, LIST_TYPES)
    while isinstance(data_type, LIST_TYPES):
        data_type = data_type.value_type
    return types.is_struct(data_type) and _has_list_leaf(data_type, rest)


def _select_path(table: Any, path: str) -> Any:
    """Return the values at `path`, with one level of lists for each list on the path. An absent path is null."""
    index, rest = _find_member(table.schema, path)
    if index < 0:
        return pyarrow.nulls(len(table), STRING)
    chunks = table.column(index).chunks or [pyarrow.nulls(0, table.field(index).type)]
    column = chunks[0] if len(chunks) == 1 else pyarrow.concat_arrays(chunks, MEMORY_POOL)
    return _select_nested(_decode_column(column, table.field(index)), rest)


def _select_nested(column: Any, path: str | None) -> Any:
    if isinstance(column.type, LIST_TYPES):
        values = _decode_column(column.flatten(), column.type.value_field)
        return _build_lists(column, _select_nested(values, path))
    if path is None:
        return column
    index, rest = _find_member(column.type, path) if types.is_struct(column.type) else (-1, None)
    if index < 0:
        return pyarrow.nulls(len(column), STRING)
    return _select_nested(_decode_column(compute.struct_field(column, [index]), column.type.field(index)), rest)


def _get_list_offsets(lists: Any) -> Array:
    lengths = lists.value_lengths().cast(pyarrow.int64())
    return np.append(0, np.cumsum(np.from_dlpack(compute.coalesce(lengths, _build_integers(np.zeros(1))[0]))))


def _build_integers(values: Array) -> Any:
    return pyarrow.Array.from_buffers(pyarrow.int64(), len(values), [None, pyarrow.py_buffer(values.astype(np.int64))])


def _build_lists(lists: Any, values: Any) -> Any:
    """Return lists with the lengths and nulls of `lists` and the items `values`."""
    return pyarrow.LargeListArray.from_arrays(_build_integers(_get_list_offsets(lists)), values, mask=lists.is_null())


def _decode_column(column: Any, field: Any) -> Any:
    """Replace dictionary codes and extension types with their values."""
    metadata = field.metadata or {}  # names the extension if pandas has not registered it
    extension, parameters = metadata.get(b"ARROW:extension:name"), metadata.get(b"ARROW:extension:metadata", b"")
    if isinstance(column.type, pyarrow.ExtensionType):
        extension, parameters = column.type.extension_name.encode(), column.type.__arrow_ext_serialize__()
    if isinstance(column, pyarrow.ExtensionArray):
        column = column.storage
    if extension == PERIOD_EXTENSION:
        frequency = json.loads(parameters)["freq"]
        return build_strings([_format_period(ordinal, frequency, field.name) for ordinal in column.to_pylist()])
    if types.is_map(column.type):
        return column.cast(_get_entry_list_type(column.type))
    column = column.dictionary_decode() if types.is_dictionary(column.type) else column
    return column.cast(STRING) if types.is_string_view(column.type) else column


def _format_period(ordinal: int | None, frequency: str, field: str) -> str | None:
    if ordinal is None:
        return None
    if frequency == "Q-DEC":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if frequency not in PERIOD_UNITS:
        raise DataError(f"the field {field!r} holds periods of frequency {frequency}; store it as dates or strings")
    return str(np.array(ordinal).astype(f"datetime64[{PERIOD_UNITS[frequency]}]"))


def _to_values(column: Any) -> list[Any]:
    """Return the scalars of `column` as Python numbers, booleans and strings."""
    if column.type in OFFSET_TYPES:
        values = column.cast(pyarrow.large_binary()).to_pylist()
        return [value.decode(errors="replace") if value else None for value in values]
    if types.is_temporal(column.type) or types.is_float32(column.type):  # nanoseconds have no Python type
        texts = compute.replace_substring_regex(column.cast(STRING), r"\.0+($|[Z+-])", r"\1").to_pylist()
        return [text and float(text) for text in texts] if types.is_float32(column.type) else texts
    return [None] * len(column) if types.is_nested(column.type) else column.to_pylist()


def _to_nested_values(column: Any) -> list[Any]:
    if not isinstance(column.type, LIST_TYPES):
        return _to_values(column)
    values, offsets = _to_nested_values(column.flatten()), _get_list_offsets(column).tolist()
    return [values[start:stop] for start, stop in itertools.pairwise(offsets)]


def _join_lists(column: Any, is_token_list: bool) -> Any:
    """Return `column` as strings. List items become lines, but the innermost are tokens if `is_token_list`."""
    if column.type in OFFSET_TYPES:
        return column
    if column.type in BINARY_TYPES:
        return column.cast(pyarrow.large_binary()).view(STRING)
    if not isinstance(column.type, LIST_TYPES):
        return build_strings(list(map(fields.to_text, _to_values(column))))
    empty, space, newline = build_strings(["", " ", "\n"])
    has_tokens = is_token_list and not isinstance(column.type.value_type, LIST_TYPES)
    try:
        values = compute.coalesce(_join_lists(column.flatten(), is_token_list).cast(STRING), empty)
        if has_tokens and len(invalid := _find_whitespace(values)):
            raise InvalidItemError(int(invalid[0]), items.describe_invalid_token(values[int(invalid[0])].as_py()))
    except InvalidItemError as error:
        row = int(np.searchsorted(_get_list_offsets(column), error.index, side="right")) - 1
        raise InvalidItemError(row, error.cause) from None
    return compute.binary_join(_build_lists(column, values), space if has_tokens else newline, memory_pool=MEMORY_POOL)


def _find_whitespace(tokens: Any) -> Array:
    """Return the indices of the `tokens` that contain whitespace."""
    if not len(tokens):
        return np.empty(0, np.int64)
    joined = pyarrow.Array.from_buffers(STRING, 1, [None, _get_outer_offsets(tokens), tokens.buffers()[2]])
    if not compute.match_substring_regex(joined, f"[{WHITESPACE}]")[0].as_py():  # one search is much faster than many
        return np.empty(0, np.int64)
    return np.from_dlpack(compute.indices_nonzero(compute.match_substring_regex(tokens, f"[{WHITESPACE}]")))


def _get_outer_offsets(texts: Any) -> Any:
    return pyarrow.py_buffer(np.frombuffer(texts.buffers()[1], np.int64)[[texts.offset, texts.offset + len(texts)]])

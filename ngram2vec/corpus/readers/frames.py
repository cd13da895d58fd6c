"""Conversion of slices of pandas, Polars and Arrow data frames to Arrow tables."""

from collections.abc import Iterator
from typing import Any

import pyarrow

from ngram2vec.corpus.readers import arrow, fields, items
from ngram2vec.corpus.readers.items import RecordSchema


def collect_sample(frame: Any) -> fields.Sample:
    """Return the values of each path in the first rows of `frame`."""
    if not hasattr(frame, "iloc"):
        table = pyarrow.table(frame.slice(0, fields.SAMPLE_RECORDS))
        return arrow.collect_sample(table, arrow.iter_paths(table.schema))
    sample: dict[str, Any] = {}
    for name, series in frame.iloc[: fields.SAMPLE_RECORDS].items():
        sample |= items.collect_sample(_list_records(name, series)) or {str(name): []}
    return sample


def read_rows(frame: Any, start: int, count: int, schema: RecordSchema) -> Any:
    """Return `count` rows from `start` as an Arrow table that contains the paths of `schema`."""
    if not hasattr(frame, "iloc"):
        return pyarrow.table(frame.slice(start, count))
    return pyarrow.table(dict(_iter_pandas_columns(frame.iloc[start : start + count], schema)))


def _iter_pandas_columns(frame: Any, schema: RecordSchema) -> Iterator[tuple[str, Any]]:
    positions = {str(name): position for position, name in enumerate(frame.columns)}
    for path in schema.paths:
        name = next(key for key in fields.list_path_keys(path) if key in positions)
        series = frame.iloc[:, positions[name]]
        if name == path and (series.dtype.kind in "iufbM" or getattr(series.dtype, "storage", None) == "pyarrow"):
            yield path, pyarrow.array(series)
        else:  # Python objects can have mixed types, which Arrow rejects
            is_text = path == schema.text_path
            column_schema = schema._replace(
                text_path=path if is_text else None, field_paths={path: path}, is_text_required=False
            )
            yield path, arrow.build_strings(items.extract_columns(_list_records(name, series), column_schema)[path])


def _list_records(name: object, series: Any) -> list[dict[str, Any]]:
    return [{str(name): value} for value in series.tolist()]

"""Polars and Arrow input: as pandas and NumPy for dimbal's work, and back as it came."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def is_arrow(given: Any) -> bool:
    """Whether it is a table or a column of Arrow's or Polars'."""
    is_polars = hasattr(type(given), "to_arrow")
    return is_polars or isinstance(given, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray)


def from_arrow(given: Any) -> Any:
    """A table as a DataFrame. A column becomes an array, or a Series if it has a time zone to keep."""
    arrow = _as_arrow(given)
    if not hasattr(arrow, "columns"):
        column = arrow.to_pandas(date_as_object=False)
        return column if isinstance(column.dtype, pd.DatetimeTZDtype) else column.to_numpy()
    # A table that pandas wrote may hold its index, which is no feature.
    index = (arrow.schema.pandas_metadata or {}).get("index_columns", ())
    arrow = arrow.drop_columns([name for name in arrow.column_names if name in index])
    # Whole numbers with gaps would become floats, which round long ids.
    exact = {
        column.type: pd.ArrowDtype(column.type)
        for column in arrow.columns
        if column.null_count and pa.types.is_integer(column.type)
    }
    return arrow.to_pandas(types_mapper=exact.get, date_as_object=False, ignore_metadata=True)


def take_arrow(given: Any, rows: np.ndarray) -> Any:
    return given[rows] if hasattr(given, "to_arrow") else given.take(rows)


def with_rows(given: Any, new: pd.DataFrame, parents: np.ndarray | None = None) -> Any:
    """The table followed by new rows, which take its types. A column they lack is their parents', or null."""
    table = pa.table(_as_arrow(given))

    def column(field: pa.Field) -> Any:
        if field.name in new:
            return pa.array(new[field.name], from_pandas=True).cast(field.type)
        return pa.nulls(len(new), field.type) if parents is None else table[field.name].take(parents)

    columns = list(map(column, table.schema))
    return _like(given, pa.concat_tables([table, pa.table(columns, schema=table.schema)]))


def with_columns(given: Any, frame: pd.DataFrame, unchanged: Collection[Hashable]) -> Any:
    """A frame of the table's rows, as that kind of table. The unchanged columns are the table's own."""
    table, result = pa.table(_as_arrow(given)), pa.table({"rows": pa.nulls(len(frame))})
    for name, values in frame.items():
        if name in unchanged and name in table.column_names:
            result = result.append_column(table.field(name), table[name])
        else:
            result = result.append_column(str(name), pa.array(values, from_pandas=True))
    return _like(given, result.remove_column(0))


def _as_arrow(given: Any) -> Any:
    return given.to_arrow() if hasattr(given, "to_arrow") else given


def _like(given: Any, table: pa.Table) -> Any:
    import narwhals

    if isinstance(given, pa.RecordBatch):
        return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
    return narwhals.from_arrow(table, backend=narwhals.get_native_namespace(given)).to_native()

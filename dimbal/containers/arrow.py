"""Polars and Arrow input, as pandas and NumPy."""

from typing import Any

import pandas as pd
import pyarrow as pa


def is_arrow(given: Any) -> bool:
    """Whether it is a table or a column of Arrow's or Polars'."""
    is_polars = hasattr(type(given), "to_arrow")
    return is_polars or isinstance(given, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray)


def from_arrow(given: Any) -> Any:
    """A table as a DataFrame. A column becomes an array, or a Series if it has a time zone to keep."""
    arrow = given.to_arrow() if hasattr(given, "to_arrow") else given
    if not hasattr(arrow, "columns"):
        column = arrow.to_pandas(date_as_object=False)
        return column if isinstance(column.dtype, pd.DatetimeTZDtype) else column.to_numpy()
    # Whole numbers with gaps would become floats, which round long ids.
    exact = {
        column.type: pd.ArrowDtype(column.type)
        for column in arrow.columns
        if column.null_count and pa.types.is_integer(column.type)
    }
    return arrow.to_pandas(types_mapper=exact.get, date_as_object=False)

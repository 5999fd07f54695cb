"""Takes a model's columns by name from a frame, table, array or dict."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.errors import DataError, did_you_mean


def as_frame(rows: Any, features: Sequence[str]) -> pd.DataFrame:
    """Only a plain array, which has no names, is matched by position."""
    if hasattr(type(rows), "collect_schema"):  # Polars, eager or lazy
        check_columns(rows.collect_schema().names(), features)
        rows = rows.lazy().select(features).collect().to_arrow()
    if isinstance(rows, Mapping | pd.Series):
        check_columns(rows.keys(), features)
        rows = _from_columns({name: rows[name] for name in features})
    elif isinstance(rows, np.ndarray) and rows.dtype.names:
        rows = _from_columns({name: rows[name] for name in features if name in rows.dtype.names})
    elif isinstance(rows, list) and rows and isinstance(rows[0], Mapping):
        rows = pd.DataFrame(rows)
    elif not isinstance(rows, pd.DataFrame) and hasattr(rows, "__arrow_c_stream__"):
        table = pa.table(rows)
        check_columns(table.column_names, features)
        rows = table.select(features).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    elif not isinstance(rows, pd.DataFrame) and hasattr(rows, "to_pandas"):
        rows = rows.to_pandas()
    if not isinstance(rows, pd.DataFrame):
        check_shape(np.shape(rows), features)
        rows = pd.DataFrame(rows, columns=features, copy=False)
    check_columns(rows.columns, features)
    return rows


def check_columns(columns: Iterable[Any], features: Sequence[str], what: str = "the data") -> None:
    counts = Counter(list(columns))
    if missing := [name for name in features if name not in counts]:
        hint = did_you_mean(missing[0], counts.keys() - set(features))
        raise DataError(
            f"The model needs column {', '.join(map(repr, missing))}, which {what} lacks. "
            + (hint if hint.endswith("?") else "Add it.")
        )
    for name in features:
        if counts[name] > 1:
            raise DataError(f"The data has more than one column {name!r}. Keep one.")


def check_shape(shape: tuple[int, ...], features: Sequence[str]) -> None:
    if shape[1:] != (len(features),):
        raise DataError(f"Pass a DataFrame, or an array with these columns in order: {', '.join(features)}.")


def _from_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    series = {name: _as_series(column) for name, column in columns.items()}
    if len(set(map(len, series.values()))) > 1:
        raise DataError("The columns differ in length. Give each one a value for every row.")
    return pd.DataFrame({name: column.array for name, column in series.items()})


def _as_series(column: Any) -> pd.Series:
    """A single value is a column of one row. A structured array's text comes as bytes."""
    if np.ndim(column) == 0:
        return pd.Series([column])
    is_bytes = isinstance(column, np.ndarray) and column.dtype.kind == "S"
    return pd.Series(np.char.decode(column) if is_bytes else column)

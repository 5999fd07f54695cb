"""Which columns of a container are numbers, which are categories, and which are just carried along."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.containers.arrow import is_arrow
from dimbal.errors import DataError, JobError, did_you_mean

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_CATEGORIES = {"string", "bytes", "categorical", "mixed-integer"}


def kinds_of(records: Any) -> dict[Hashable, str]:
    """`numeric`, `categorical` or `other` (times, nested values) for each column."""
    if isinstance(records, np.ndarray) and records.dtype.kind in "biuf":
        return dict.fromkeys(range(records.shape[1]), "numeric")
    frame = pd.DataFrame(records, copy=False)
    return {name: _kind_of(dtype, frame, name) for name, dtype in frame.dtypes.items()}


def widest_kinds(parts: list[dict[Hashable, str]]) -> dict[Hashable, str]:
    """A column of Python objects may be empty, or look like numbers, in some blocks only."""
    widening = ["numeric", "categorical", "other"]
    return {name: max((part[name] for part in parts), key=widening.index) for name in parts[0]}


def number_type(dtypes: Iterable[Any]) -> Any:
    """float32 where that loses nothing, else float64."""
    plain = {getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes}
    narrow = all(isinstance(dtype, np.dtype) and np.can_cast(dtype, np.float32) for dtype in plain)
    return np.float32 if narrow and np.dtype(np.float32) in plain else np.float64


def columns_named(selection: Any, columns: Sequence[Hashable]) -> list[Hashable]:
    """Columns given by name, by position or as a mask."""
    if selection is None:
        return []
    chosen = [selection] if isinstance(selection, str) else list(selection)
    if chosen and len(chosen) == len(columns) and all(isinstance(item, bool | np.bool_) for item in chosen):
        return [name for name, wanted in zip(columns, chosen, strict=True) if wanted]
    return [_column(item, columns) for item in chosen]


def column_names(X: Any) -> list[Hashable]:
    """The names in any kind of frame. An array has none."""
    return list(X.column_names if isinstance(X, pa.Table | pa.RecordBatch) else getattr(X, "columns", ()))


def in_order(X: Any, names: list[Hashable]) -> Any:
    """X with its columns in this order, if it is a frame with exactly these columns. Otherwise X itself."""
    present = column_names(X)
    if present == names or len(present) != len(names) or set(present) != set(names):
        return X
    return X.select(names) if is_arrow(X) else X[names]


def refuse_repeated(names: pd.Index) -> None:
    if names.has_duplicates:
        raise DataError(f"X has more than one column {names[names.duplicated()].tolist()[0]!r}; rename one.")


def _column(item: Any, columns: Sequence[Hashable]) -> Hashable:
    if isinstance(item, int | np.integer) and -len(columns) <= item < len(columns):
        if item in columns and columns[int(item)] != item:
            raise JobError(
                f"{item} is the name of one column of X and the position of another. Choose the columns "
                "with a mask, or give them text names, as X.rename(columns=str) does."
            )
        return columns[int(item)]
    if item not in columns:
        raise JobError(f"X has no column {item!r}. {did_you_mean(item, columns)}")
    return item


def _kind_of(dtype: Any, frame: pd.DataFrame, name: Hashable) -> str:
    if dtype.kind == "c":
        raise DataError(f"Complex data not supported: split column {name!r} into its two parts.")
    if dtype.kind in "biuf":
        return "numeric"
    if isinstance(dtype, pd.ArrowDtype):
        arrow = dtype.pyarrow_dtype
        if pa.types.is_decimal(arrow):
            return "numeric"
        return "categorical" if pa.types.is_dictionary(arrow) or dtype.kind in "US" else "other"
    inferred = pd.api.types.infer_dtype(frame[name], skipna=True)
    return "numeric" if inferred in _NUMBERS else "categorical" if inferred in _CATEGORIES else "other"

"""A fitted estimator's row-by-row method, on any container."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import dask
import numpy as np
import pandas as pd

from dimbal.containers.container import Container
from dimbal.errors import DataError
from dimbal.table.block import take_rows

Method = Callable[[Any], Any]


def mapped(method: Method, X: Any, takes_no_rows: bool = False) -> Any:
    """`method(X)`. For Dask input the result is lazy and has the same partitions.

    Its columns and types are found from one row, unless the method `takes_no_rows`.
    """
    given = Container(X)
    if not given.is_dask:
        return method(X)
    X = X if given.is_frame else X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    example = _applied(given.empty if takes_no_rows else _first_row(X), method, None)
    empty = take_rows(example, slice(0))
    # A copy, so that fitting the estimator again does not change a result that is not yet computed.
    later = dask.delayed(deepcopy(method), traverse=False)
    if given.is_frame:
        return X.map_partitions(_applied, later, _Boxed(empty), meta=empty, enforce_metadata=False)
    empty = np.asarray(empty)
    axes = {"drop_axis": list(range(1, X.ndim)), "new_axis": list(range(1, empty.ndim))}
    chunks = X.chunks[0], *((width,) for width in empty.shape[1:])
    return X.map_blocks(_as_array, later, _Boxed(empty), chunks=chunks, meta=empty, **axes)


class _Boxed:
    """Keeps Dask from taking an empty example for data to line up."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _applied(part: Any, method: Method, empty: _Boxed | None) -> Any:
    # scikit-learn refuses an input without rows.
    return Container(method(part)).values if len(part) or not empty else empty.value


def _as_array(part: np.ndarray, method: Method, empty: _Boxed) -> np.ndarray:
    return np.asarray(_applied(part, method, empty))


def _first_row(X: Any) -> np.ndarray | pd.DataFrame:
    for part in X.to_delayed().ravel() if hasattr(X, "chunks") else X.to_delayed():
        if len(row := dask.delayed(take_rows)(part, slice(1)).compute()):
            return row
    raise DataError("The input has 0 rows; at least one is needed.")

"""A fitted estimator's row-by-row method, on any container."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import dask
import numpy as np
import pandas as pd

from dimbal.containers.container import Container
from dimbal.containers.execution import run_on_dask, with_sklearn_config
from dimbal.containers.partitions import first_row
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
    example = _applied(given.empty if takes_no_rows else run_on_dask(first_row(X)), method, None)
    empty = take_rows(example, slice(0))
    # A copy, so that fitting the estimator again does not change a result that is not yet computed.
    lazy_method = dask.delayed(with_sklearn_config(deepcopy(method)), traverse=False)
    if given.is_frame:
        return X.map_partitions(_applied, lazy_method, _Boxed(empty), meta=empty, enforce_metadata=False)
    if isinstance(empty, pd.DataFrame):  # as under scikit-learn's `transform_output="pandas"`
        from dask.dataframe import from_delayed

        parts = [dask.delayed(_applied)(part, lazy_method, _Boxed(empty)) for part in X.to_delayed().ravel()]
        return from_delayed(parts, empty, verify_meta=False)
    empty = np.asarray(empty)
    axes = {"drop_axis": list(range(1, X.ndim)), "new_axis": list(range(1, empty.ndim))}
    chunks = X.chunks[0], *((width,) for width in empty.shape[1:])
    return X.map_blocks(_as_array, lazy_method, _Boxed(empty), chunks=chunks, meta=empty, **axes)


class _Boxed:
    """Hides an empty example from Dask, which would try to align it with the partitions."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _applied(part: Any, method: Method, empty: _Boxed | None) -> Any:
    # scikit-learn refuses an input without rows.
    return Container(method(part)).values if len(part) or not empty else empty.value


def _as_array(part: np.ndarray, method: Method, empty: _Boxed) -> np.ndarray:
    return np.asarray(_applied(part, method, empty))

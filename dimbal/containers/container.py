"""One argument from a user, as an array, Series or DataFrame: in memory or Dask."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from dask.base import is_dask_collection

from dimbal.containers.arrow import from_arrow, is_arrow, take_arrow
from dimbal.engine.backends import process_memory
from dimbal.errors import DataError
from dimbal.table.block import take_rows


class Container:
    def __init__(self, given: Any) -> None:
        self.given = given
        self.is_dask = is_dask_collection(given)
        self.is_sparse = scipy.sparse.issparse(given)

    @cached_property
    def values(self) -> Any:
        """NumPy's, pandas' or Dask's. Rows can be counted and taken without this conversion."""
        given = self.given
        if self.is_sparse:
            values = _densified(given)
        elif self.is_dask or isinstance(given, pd.DataFrame | pd.Series):
            values = given
        elif is_arrow(given):
            values = from_arrow(given)
        elif np.ma.is_masked(given):
            values = given.astype(float if given.dtype.kind in "biuf" else object).filled(np.nan)
        else:
            values = np.asarray(given)
            if values.dtype.kind == "U" and isinstance(given, list):  # Keep a mixed list's numbers.
                values = np.array(given, object)
        if values.ndim == 0:
            remedy = " Call its collect() first." if hasattr(given, "collect") else ""
            raise DataError(
                f"Expected an array, DataFrame or Dask collection, but got {type(given).__name__}.{remedy}"
            )
        return values

    @cached_property
    def is_frame(self) -> bool:
        """A DataFrame or Series, in memory or Dask."""
        return not self.is_sparse and hasattr(type(self.values), "index")

    @cached_property
    def n_rows(self) -> int:
        """Of input in memory."""
        if self.is_sparse:
            return self.given.shape[0]
        return len(self.given if is_arrow(self.given) else self.values)

    @cached_property
    def empty(self) -> Any:
        """No rows, with the right columns and types."""
        if self.is_sparse:
            return np.empty((0, *self.given.shape[1:]), self.given.dtype)
        if not self.is_dask:
            return self.values.iloc[:0] if self.is_frame else self.values[:0]
        if self.is_frame:
            from dask.dataframe.utils import make_meta

            return make_meta(self.values)
        return np.empty((0, *self.values.shape[1:]), self.values.dtype)

    @cached_property
    def dtypes(self) -> set[Any]:
        return {*self.empty.dtypes} if isinstance(self.empty, pd.DataFrame) else {self.empty.dtype}

    @property
    def is_plain(self) -> bool:
        """Whether every column has one of NumPy's numeric types."""
        return all(isinstance(dtype, np.dtype) and np.can_cast(dtype, np.float64) for dtype in self.dtypes)

    @property
    def has_one_plain_type(self) -> bool:
        return self.is_plain and len(self.dtypes) == 1

    def take(self, rows: np.ndarray) -> Any:
        """The rows at some positions of input in memory, in the kind of container that came in."""
        if is_arrow(self.given):
            return take_arrow(self.given, rows)
        return self.as_given(self.given.tocsr()[rows] if self.is_sparse else take_rows(self.values, rows))

    def as_given(self, values: Any) -> Any:
        """An in-memory result as a list or a sparse matrix, if the input was one."""
        if isinstance(self.given, list):
            return values.tolist()
        return type(self.given)(values) if self.is_sparse else values


def _densified(matrix: Any) -> np.ndarray:
    size = matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize
    if size > process_memory() / 4:
        raise DataError(
            f"dimbal works on dense rows, and this sparse matrix would take {size / 1e9:.1f} GB as such. "
            "Reduce its columns first, for instance with TruncatedSVD."
        )
    return matrix.toarray()

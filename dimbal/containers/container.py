"""One argument from a user, as an array, Series or DataFrame: in memory or Dask."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from dask.base import is_dask_collection

from dimbal.containers.arrow import from_arrow, is_arrow
from dimbal.engine.backends import process_memory
from dimbal.errors import DataError


class Container:
    def __init__(self, given: Any) -> None:
        self.given = given
        self.is_dask = is_dask_collection(given)

    @cached_property
    def values(self) -> Any:
        given = self.given
        if scipy.sparse.issparse(given):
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
            raise DataError(
                f"Expected an array, DataFrame or Dask collection, but got {type(given).__name__}."
            )
        return values

    @cached_property
    def is_frame(self) -> bool:
        """A DataFrame or Series, in memory or Dask."""
        return hasattr(type(self.values), "index")

    @cached_property
    def empty(self) -> Any:
        """No rows, with the right columns and types."""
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

    def as_given(self, values: Any) -> Any:
        """An in-memory result as a list or a sparse matrix, if the input was one."""
        if isinstance(self.given, list):
            return values.tolist()
        return type(self.given)(values) if scipy.sparse.issparse(self.given) else values


def _densified(matrix: Any) -> np.ndarray:
    size = matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize
    if size > process_memory() / 4:
        raise DataError(
            f"dimbal works on dense rows, and this sparse matrix would take {size / 1e9:.1f} GB as such. "
            "Reduce its columns first, for instance with TruncatedSVD."
        )
    return matrix.toarray()

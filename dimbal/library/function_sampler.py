"""A user's function as a sampler."""

from __future__ import annotations

from collections.abc import Callable
from operator import getitem
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import Tags, check_X_y
from sklearn.utils.multiclass import check_classification_targets

from dimbal.containers.arrow import is_arrow, take_arrow, with_rows
from dimbal.containers.collections import as_collections
from dimbal.containers.container import Container
from dimbal.containers.inputs import Inputs, one_column
from dimbal.engine import call, compute, persist, reserve_memory, task
from dimbal.errors import DataError, JobError
from dimbal.library.features import unfitted_on_failure
from dimbal.library.sampler_base import sampler_tags
from dimbal.models.gathered import gathered_size
from dimbal.parameters import Configurable
from dimbal.table.block import Block
from dimbal.table.gathering import check_room, gather


class FunctionSampler(OneToOneFeatureMixin, BaseEstimator, Configurable):
    """Resample with a function of your own.

    With Dask input the function runs once, on one worker, where all rows must fit.

    Parameters
    ----------
    func : callable or None
        Is called as ``func(X, y, **kw_args)``, and returns the new ``X`` and ``y``. None changes nothing.
    accept_sparse : bool
        Whether ``validate`` lets a sparse matrix pass.
    kw_args : dict or None
        Further arguments for the function.
    validate : bool
        Whether ``X`` must be finite numbers and ``y`` classes. The function then gets arrays, and its results
        go back into the kinds of container that came in. Otherwise it gets the input as it is.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns seen in ``fit``, with ``validate``.
    feature_names_in_ : ndarray
        Their names, if all are strings.

    Examples
    --------
    >>> from dimbal import FunctionSampler
    >>> def below(X, y, limit):
    ...     return X[X[:, 0] < limit], y[X[:, 0] < limit]
    >>> FunctionSampler(func=below, kw_args={"limit": 5}).fit_resample([[1], [9], [2]], [0, 0, 1])
    ([[1], [2]], [0, 1])
    """

    func: Callable[..., Any] | None = None
    accept_sparse: bool = True
    kw_args: dict[str, Any] | None = None
    validate: bool = True

    _estimator_type: ClassVar[str] = "sampler"

    def fit(self, X: Any, y: Any) -> Self:
        """Check the parameters and the input, without resampling.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask
            Each row's target.

        Returns
        -------
        self
            The fitted sampler.
        """
        with unfitted_on_failure(self):
            if not self._describe(X, y).is_dask and self.validate:
                self._validated(X, y)
        return self

    def fit_resample(self, X: Any, y: Any, sample_weight: None = None) -> tuple[Any, ...]:
        """Call the function.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask
            Each row's target.
        sample_weight : None
            Must be None, because nothing tells which rows the function keeps.

        Returns
        -------
        tuple
            The new ``(X, y)``. For Dask input, each has one partition.
        """
        if sample_weight is not None:
            raise JobError(
                "FunctionSampler takes no sample_weight: it cannot tell which rows its function keeps."
            )
        with unfitted_on_failure(self):
            inputs = self._describe(X, y)
            return inputs.run(self._on_one_worker(inputs)) if inputs.is_dask else self._apply(X, y)

    def _describe(self, X: Any, y: Any) -> Inputs:
        self.check_parameters()
        inputs, self.sampling_strategy_ = Inputs(X, y), "auto"  # imbalanced-learn sets it too.
        if self.validate:
            inputs.describe_to(self)
        return inputs

    def _validated(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        labels = None if y is None else one_column(np.asarray(y))
        X = Container(X).values if is_arrow(X) else X
        X, labels = check_X_y(X, labels, accept_sparse=self.accept_sparse and ["csr", "csc"], estimator=self)
        check_classification_targets(labels)
        if len(np.unique(labels)) < 2:
            raise DataError("y needs more than 1 class to resample, but has 1 class.")
        return X, labels

    def _apply(self, X: Any, y: Any) -> tuple[Any, ...]:
        arguments = self._validated(X, y) if self.validate else (X, y)
        result = arguments if self.func is None else self.func(*arguments, **(self.kw_args or {}))
        if not isinstance(result, tuple | list) or len(result) < 2:
            raise JobError(
                f"FunctionSampler's func must return X and y, but returned a {type(result).__name__}."
            )
        if not self.validate:
            return tuple(result)
        labels, columns = np.asarray(result[1]), np.shape(y)[1:]
        labels = np.eye(*columns, dtype=np.int64)[labels] if columns > (1,) else labels.reshape(-1, *columns)
        return _like(X, result[0]), _like(y, labels), *result[2:]

    async def _on_one_worker(self, inputs: Inputs) -> tuple[Any, ...]:
        name, table = "resample-function", await inputs.table(classified=False)
        size = gathered_size(table.n_rows, inputs.n_columns)
        check_room("FunctionSampler runs its function", table.n_rows, size, "or filter the rows with Dask")
        async with reserve_memory(size):
            result = await persist(task(name, _on_blocks, gather(name, table), self._apply))
        n_rows, empties = await compute(task(name, _shape_of, result))
        parts = {key: [call(getitem, result, key)] for key in empties}
        return tuple(as_collections(parts, empties, [n_rows], renumber=True).values())

    def __sklearn_tags__(self) -> Tags:
        return sampler_tags(has_indices=False, sparse=self.accept_sparse)


def _like(given: Any, values: Any) -> Any:
    """The function's result in the kind of container that came in."""
    container = Container(given)
    if is_arrow(given) and container.empty.ndim == 1:
        return _column_like(given, np.asarray(values))
    if not container.is_frame:
        return np.asarray(values).tolist() if isinstance(given, list) else values
    if isinstance(empty := container.empty, pd.Series):
        rows: Any = pd.Series(values, name=empty.name, dtype=empty.dtype)
    else:
        rows = pd.DataFrame(np.asarray(Container(values).values), columns=empty.columns).astype(empty.dtypes)
    return with_rows(take_arrow(given, np.empty(0, np.int64)), rows) if is_arrow(given) else rows


def _column_like(given: Any, values: np.ndarray) -> Any:
    """As a column of Polars' or Arrow's."""
    if hasattr(given, "to_arrow"):
        return type(given)(given.name, pa.array(values)).cast(given.dtype)
    column = pa.array(values).cast(given.type)
    return pa.chunked_array([column]) if isinstance(given, pa.ChunkedArray) else column


def _on_blocks(blocks: list[Block], apply: Callable[..., tuple[Any, ...]]) -> dict[str, Any]:
    given = Block.concat(blocks).extras
    result = apply(given["X"], given.get("y"))
    return {name: Container(values).values for name, values in zip("Xy", result, strict=False)}


def _shape_of(result: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    n_rows, n_targets = map(len, result.values())
    if n_rows != n_targets:
        raise DataError(f"FunctionSampler's func returned {n_rows:,} rows of X, but {n_targets:,} of y.")
    return n_rows, {name: Container(values).empty.copy() for name, values in result.items()}

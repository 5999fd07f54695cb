"""A call's folds, and running a function on each of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import sklearn.model_selection
from sklearn import get_config
from sklearn.base import clone

from dimbal.containers.execution import call_each, call_together
from dimbal.containers.inputs import Inputs
from dimbal.containers.outputs import positions, selected_containers
from dimbal.errors import DataError, JobError
from dimbal.library.fitting import classifies, fit
from dimbal.library.splitting import CrossValidator, KFold, StratifiedKFold
from dimbal.table.table import Table

T = TypeVar("T")


@dataclass(frozen=True)
class Side:
    """A fold's training rows or its test rows: a table for Dask input, and otherwise their positions."""

    inputs: Inputs
    rows: Table | np.ndarray

    def containers(self) -> dict[str, Any]:
        """X, y and the weights. In memory, this is when the rows are copied."""
        if isinstance(self.rows, Table):
            return self.inputs.run(selected_containers(self.inputs, self.rows))
        return self.inputs.taken(self.rows)


class Folds:
    """`params` are options for `fit`. Any weights among them are split with their rows."""

    def __init__(
        self, estimator: Any, cv: Any, X: Any, y: Any, groups: Any, params: Mapping[str, Any]
    ) -> None:
        self._options = dict(params)
        if groups is None and get_config()["enable_metadata_routing"]:
            groups = self._options.pop("groups", None)
        self._weight_key = next((key for key in params if key.endswith("sample_weight")), "sample_weight")
        weights = self._options.pop(self._weight_key, None)
        self.inputs, pairs = _split(_splitter(estimator, cv, groups), X, y, groups, weights)
        self.sides = [(Side(self.inputs, train), Side(self.inputs, test)) for train, test in pairs]

    def fit(self, estimator: Any, rows: Mapping[str, Any]) -> Any:
        """A copy of the estimator, fitted on a side's containers."""
        weights = {self._weight_key: rows["sample_weight"]} if "sample_weight" in rows else {}
        return fit(clone(estimator), rows["X"], rows.get("y"), **weights, **self._options)

    def each(self, function: Callable[[Side, Side], T], n_jobs: int | None) -> list[T]:
        """`function(train, test)` for every fold. On Dask input the calls share their passes."""

        def on_fold(number: int, train: Side, test: Side) -> T:
            try:
                return function(train, test)
            except DataError as error:
                raise DataError(f"In fold {number} of {len(self.sides)}: {error}") from error

        calls = [partial(on_fold, number, *sides) for number, sides in enumerate(self.sides, 1)]
        if self.inputs.is_dask and n_jobs != 1:
            return call_together(calls)
        return call_each("validate", calls, parallel=n_jobs != 1)


def _splitter(estimator: Any, cv: Any, groups: Any) -> Any:
    if cv is not None and not isinstance(cv, int | np.integer):
        return cv
    if groups is not None:
        raise JobError(
            "A number of folds ignores `groups`, and would put a group on both sides. Pass a splitter "
            "that uses them, such as cv=dimbal.StratifiedGroupKFold(5), or leave them out."
        )
    return (StratifiedKFold if classifies(estimator) else KFold)(5 if cv is None else cv)


def _split(cv: Any, X: Any, y: Any, groups: Any, weights: Any) -> tuple[Inputs, list[list[Any]]]:
    if isinstance(cv, CrossValidator):
        inputs = cv.inputs(X, y, groups, sample_weight=weights)
        tables = [
            [fold.train, fold.held_out] for fold in inputs.run(cv.folds(inputs, inputs.persist_if_fits))
        ]
        if inputs.is_dask:
            return inputs, tables
        return inputs, [[inputs.run(positions(inputs, rows)) for rows in pair] for pair in tables]
    inputs = Inputs(X, y, sample_weight=weights)
    if inputs.is_dask:
        raise JobError("Dask input needs one of dimbal's splitters as cv, such as dimbal.StratifiedKFold(5).")
    every_row = np.arange(inputs.containers["X"].n_rows)  # A side may be given as a mask.
    splits = sklearn.model_selection.check_cv(cv).split(X, y, groups)
    return inputs, [[every_row[np.asarray(rows)] for rows in split] for split in splits]

"""What transformers and classifiers share: learning their columns, and finding them again."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dimbal.containers.columns import refuse_repeated
from dimbal.containers.container import Container
from dimbal.containers.inputs import Inputs
from dimbal.containers.mapped import Method, mapped
from dimbal.errors import DataError
from dimbal.parameters import Configurable

Columns = Sequence[Hashable] | str | pd.Index | np.ndarray | None


@contextmanager
def unfitted_on_failure(estimator: Any) -> Iterator[None]:
    """If `fit` fails, remove every fitted attribute, including those of an earlier fit."""
    try:
        yield
    except BaseException:
        for name in [name for name in vars(estimator) if name.endswith("_") and not name.startswith("_")]:
            delattr(estimator, name)
        raise


class KnowsColumns(BaseEstimator, Configurable):
    """An estimator that finds the columns of `fit` again in later input.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray
        Their names, if all are strings.
    """

    def _learn_columns(self, inputs: Inputs) -> None:
        self.check_parameters()
        inputs.describe_to(self)
        self._columns, self._had_names = inputs.columns, inputs.containers["X"].is_frame

    def _mapped(self, method: Method, X: Any) -> Any:
        check_is_fitted(self, "n_features_in_")
        return mapped(method, X, takes_no_rows=True)

    def _matched(self, X: Any, needed: Sequence[Hashable] | None = None) -> Any:
        """In-memory rows with the columns seen in `fit`: by name where both have names, else by position."""
        records, columns = Container(X).values, self._columns
        is_frame, needed = isinstance(records, pd.DataFrame), list(needed or columns)
        if is_frame and self._had_names:
            # Folds share a partition, and pandas' own lookup of a name can fail between threads.
            places = {name: place for place, name in enumerate(records.columns)}
            if not (absent := [name for name in needed if name not in places]):
                refuse_repeated(records.columns[records.columns.isin(needed)])
                return records.iloc[:, [places[name] for name in needed]]
            # Columns 0, 1, 2 and so on are pandas' default, which says nothing about other names.
            if columns != list(range(len(columns))) or len(absent) < len(needed):
                raise DataError(f"X lacks column {', '.join(map(repr, absent))}, which was there in fit.")
        if records.ndim != 2:
            raise DataError("X must be a table. Reshape your data: one row is X.reshape(1, -1).")
        if records.shape[1] != len(columns):
            raise DataError(
                f"X has {records.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(columns)} features as input."
            )
        if is_frame:
            return records.set_axis(columns, axis=1)
        return pd.DataFrame(records, columns=columns, copy=False) if self._had_names else records

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

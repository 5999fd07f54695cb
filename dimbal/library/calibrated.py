"""A job's calibration, for any classifier."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from dimbal.containers.inputs import Inputs
from dimbal.containers.mapped import mapped
from dimbal.engine import together
from dimbal.errors import DataError
from dimbal.library.classifiers import LogisticRegression
from dimbal.library.features import unfitted_on_failure
from dimbal.library.fitting import fitted_inner, unwrapped
from dimbal.library.folds import Folds, Side
from dimbal.metrics.calibration import Calibration, calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.quantile_map import Bands, QuantileMap
from dimbal.models.scores import from_estimator
from dimbal.parameters import Configurable
from dimbal.table.table import Table

_CONTEXT = MetricContext(positive=1)


class CalibratedClassifierCV(ClassifierMixin, MetaEstimatorMixin, BaseEstimator, Configurable):
    """A classifier whose probabilities match how often each class occurs, even after resampling.

    It calibrates as a job does. The classifier is fitted on all the rows, and once on each fold. The folds'
    scores of their real test rows are put on the first fit's scale, and a rising curve is fitted to them.
    With two classes, the ranking of the rows therefore stays as it is.

    Parameters
    ----------
    estimator : classifier or None
        Any classifier or pipeline with ``predict_proba`` or ``decision_function``. None is
        `LogisticRegression`. One in scikit-learn's ``FrozenEstimator`` is not fitted again, and must not have
        been trained on the rows that ``fit`` is given.
    cv : int, splitter, iterable or None
        How to make the folds, as in `cross_validate`.
    n_jobs : int or None
        1 runs one fold at a time. Any other value runs them in parallel.

    Attributes
    ----------
    estimator_ : classifier
        The classifier, fitted on all the rows.
    classes_ : ndarray
        The sorted class labels.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SMOTE, CalibratedClassifierCV, LogisticRegression, make_pipeline
    >>> X, y = make_classification(2_000, weights=[0.95], class_sep=0.5, random_state=0)
    >>> model = make_pipeline(SMOTE(random_state=0), LogisticRegression())
    >>> calibrated = CalibratedClassifierCV(model).fit(X, y)
    >>> print(f"{y.mean():.2f} {calibrated.predict_proba(X)[:, 1].mean():.2f}")
    0.06 0.06
    >>> bool(model.fit(X, y).predict_proba(X)[:, 1].mean() > 2 * y.mean())
    True
    """

    estimator: Any = field(default=None, kw_only=False)
    cv: Any = None
    n_jobs: int | None = None

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the classifier and its calibration.

        Parameters
        ----------
        X, y, groups : as in `cross_validate`
            The features, each row's class, and its group or time if ``cv`` needs one.
        sample_weight : array or Series, default=None
            Each row's weight, for the classifier and for the calibration.

        Returns
        -------
        self
            The fitted classifier.
        """
        with unfitted_on_failure(self):
            self.check_parameters()
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            rows = {"X": X, "y": y} | weights
            if isinstance(self.estimator, FrozenEstimator):
                self.estimator_ = self.estimator
                scores = _scores(self.estimator, rows)
                self._calibration = scores.run(_calibrate_directly(scores, self.estimator))
            else:
                folds = Folds(self._estimator, self.cv, X, y, groups, weights)
                by_fold = folds.each(partial(self._score_fold, folds), self.n_jobs)
                self.estimator_ = folds.fit(self._estimator, rows)
                refit = _scores(self.estimator_, rows)
                self._calibration = refit.run(_calibrate_on_folds(refit, by_fold))
            self.classes_ = fitted_inner(self.estimator_).classes_
        return self

    def predict_proba(self, X: Any) -> Any:
        """Compute each row's calibrated class probabilities.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            A column for each of ``classes_``. Lazy for Dask input.
        """
        check_is_fitted(self)
        return mapped(self._probabilities, X)

    def predict(self, X: Any) -> Any:
        """Predict each row's most probable class, after calibration.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            A label for each row. Lazy for Dask input.
        """
        check_is_fitted(self)
        return mapped(self._labels, X)

    score = LogisticRegression.score

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(unwrapped(self._estimator)).input_tags
        return tags

    @property
    def _estimator(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    def _score_fold(self, folds: Folds, train: Side, test: Side) -> tuple[Inputs, Inputs]:
        fitted = folds.fit(self._estimator, training_rows := train.containers())
        return _scores(fitted, training_rows), _scores(fitted, test.containers())

    def _probabilities(self, X: Any) -> np.ndarray:
        return self._calibration.probabilities(_log_odds(fitted_inner(self.estimator_), X))

    def _labels(self, X: Any) -> np.ndarray:
        return self.classes_[self._probabilities(X).argmax(axis=1)]


def _log_odds(estimator: Any, X: Any) -> np.ndarray:
    n_classes = len(estimator.classes_)
    return from_estimator(estimator, X, np.arange(n_classes), n_classes).astype(np.float64)


def _scores(estimator: Any, rows: Mapping[str, Any]) -> Inputs:
    """The rows with their raw scores as X. For Dask input, nothing is scored yet."""
    scores = mapped(partial(_log_odds, fitted_inner(estimator)), rows["X"])
    return Inputs(scores, rows["y"], sample_weight=rows.get("sample_weight"))


async def _table_of(scores: Inputs, classes: Any = None) -> Table:
    await scores.use_features()
    table = await scores.table()
    if classes is not None and list(table.classes) != list(classes):
        raise DataError(
            f"Calibration needs rows of each of the classes {list(classes)} on both sides of every fold, but "
            f"one side has {list(table.classes)}. Use fewer folds, or bring more rows of the rare classes."
        )
    return table


async def _calibrate_directly(scores: Inputs, estimator: Any) -> Calibration:
    return await calibrate(await _table_of(scores, estimator.classes_.tolist()), _CONTEXT)


async def _calibrate_on_folds(refit: Inputs, by_fold: list[tuple[Inputs, Inputs]]) -> Calibration:
    every_row = await _table_of(refit)
    bands = Bands.for_rows(every_row.class_counts)
    [target] = await bands.quantiles("calibrate-quantiles", every_row)

    async def on_the_refits_scale(sides: tuple[Inputs, Inputs]) -> Table:
        tables = await together(_table_of(side, every_row.classes) for side in sides)
        [trained], [held_out] = await together(bands.quantiles("calibrate-quantiles", one) for one in tables)
        return tables[1].map(QuantileMap.between(bands, trained, held_out, target))

    return await calibrate(Table.concat(await together(map(on_the_refits_scale, by_fold))), _CONTEXT)

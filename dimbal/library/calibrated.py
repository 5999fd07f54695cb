"""A job's calibration, for any classifier."""

from __future__ import annotations

from dataclasses import field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from dimbal.containers.container import Container
from dimbal.containers.execution import with_sklearn_config
from dimbal.containers.inputs import Inputs
from dimbal.containers.mapped import mapped
from dimbal.engine import Constant
from dimbal.errors import DataError
from dimbal.library.classifiers import LogisticRegression
from dimbal.library.features import unfitted_on_failure
from dimbal.library.fitting import fitted_inner, unwrapped
from dimbal.library.folds import Folds, Side
from dimbal.metrics.calibration import calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.quantile_map import Bands, QuantileMap, Scoring
from dimbal.models.scores import from_estimator, n_outputs
from dimbal.parameters import Configurable
from dimbal.table.block import WEIGHT, Block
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

    _misled_by = ("over-sampling", "under-sampling", "clean-sampling")  # A pipeline refuses these before it.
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
                self.estimator_, inputs = self.estimator, Inputs(**rows)
                scored = inputs.run(_scored(inputs, self.estimator, self.estimator.classes_.tolist()))
            else:
                folds = Folds(self._estimator, self.cv, X, y, groups, weights)
                self.estimator_, inputs = folds.fit(self._estimator, rows), folds.inputs
                scored = self._out_of_fold(folds)
            self._calibration = inputs.run(calibrate(scored, _CONTEXT))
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

    def _out_of_fold(self, folds: Folds) -> Table:
        """The folds' scores of their test rows, on the scale of the fit on all the rows."""
        every_row = folds.inputs.run(folds.inputs.table())
        bands, classes = Bands.for_rows(every_row.class_counts), every_row.classes
        target = folds.inputs.run(_quantiles(bands, every_row, _scoring(self.estimator_, folds.inputs)))

        async def on_that_scale(fitted: Any, train: Inputs, test: Inputs) -> Table:
            trained = await _quantiles(bands, await _table_of(train, classes), _scoring(fitted, train))
            scored = await _scored(test, fitted, classes)
            [held_out] = await bands.quantiles("calibrate-quantiles", scored)
            return scored.map(QuantileMap.between(bands, trained, held_out, target))

        def on_fold(train: Side, test: Side) -> Table:
            fitted = folds.fit(self._estimator, rows := train.containers())
            return folds.inputs.run(on_that_scale(fitted, Inputs(**rows), Inputs(**test.containers())))

        return Table.concat(folds.each(on_fold, self.n_jobs))

    def _probabilities(self, X: Any) -> np.ndarray:
        return self._calibration.probabilities(_log_odds(fitted_inner(self.estimator_), X))

    def _labels(self, X: Any) -> np.ndarray:
        return self.classes_[self._probabilities(X).argmax(axis=1)]


def _log_odds(estimator: Any, X: Any) -> np.ndarray:
    n_classes = len(estimator.classes_)
    return from_estimator(estimator, X, np.arange(n_classes), n_classes).astype(np.float64)


def _scoring(estimator: Any, inputs: Inputs) -> Scoring:
    X = None if inputs.is_dask else inputs.containers["X"]
    return with_sklearn_config(partial(_with_scores, fitted_inner(estimator), X))


def _with_scores(estimator: Any, X: Container | None, block: Block) -> Block:
    """A block of Dask input carries its rows of X. In memory they are looked up."""
    scores = np.empty((0, n_outputs(len(estimator.classes_))))
    if len(block):
        scores = _log_odds(estimator, X.take(block.rows) if X else block.extras["X"])
    return replace(block.only_extras(WEIGHT), numbers=scores)


async def _quantiles(bands: Bands, rows: Table, scoring: Scoring) -> np.ndarray:
    """Only a sample of the rows is scored."""
    [quantiles] = await bands.quantiles("calibrate-quantiles", rows, [scoring], extras=["X"])
    return quantiles


async def _scored(inputs: Inputs, estimator: Any, classes: Any) -> Table:
    table = await _table_of(inputs, classes)
    scored = table.map(_applied, Constant(_scoring(estimator, inputs)))
    return await scored.persist_if_fits("calibrate-score", table.n_rows * (24 + 8 * len(classes)))


def _applied(block: Block, scoring: Scoring) -> Block:
    return scoring(block)


async def _table_of(inputs: Inputs, classes: Any) -> Table:
    table = await inputs.table()
    if list(table.classes) != list(classes):
        raise DataError(
            f"Calibration needs rows of each of the classes {list(classes)} on both sides of every fold, but "
            f"one side has {list(table.classes)}. Use fewer folds, or bring more rows of the rare classes."
        )
    return table

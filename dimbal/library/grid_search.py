"""scikit-learn's grid search, for Dask input too."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, Self

import sklearn.model_selection
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dimbal.containers.inputs import Inputs
from dimbal.containers.mapped import mapped
from dimbal.library.fitting import fitted_inner
from dimbal.library.folds import Folds
from dimbal.library.scoring import scores
from dimbal.library.validation import named_scorers, validate


def _row_by_row(name: str) -> Any:
    """scikit-learn's method of this name, which is lazy for Dask input."""
    inherited: Callable[..., Any] = getattr(sklearn.model_selection.GridSearchCV, name)

    @available_if(lambda search: getattr(super(GridSearchCV, search), name))
    @wraps(inherited)
    def method(self: GridSearchCV, X: Any) -> Any:
        check_is_fitted(self)
        return mapped(getattr(fitted_inner(self.best_estimator_), name), X)

    return method


class GridSearchCV(sklearn.model_selection.GridSearchCV):
    """scikit-learn's GridSearchCV, which also takes Dask input and leaves it on the workers.

    On Dask input, each grid point is cross-validated as by `cross_validate`, on the same folds.

    Parameters
    ----------
    estimator : estimator
        A classifier, regressor or pipeline: dimbal's, scikit-learn's or dask-ml's.
    param_grid : dict or list of dict
        The values to try for each parameter.
    scoring, cv, n_jobs : as in `cross_validate`, default=None
        The scorers, the folds, and whether they run in parallel.
    refit : bool, str or callable, default=True
        Whether to fit the best point on all the rows. With several scorers, it names the one that chooses.
    verbose : int, default=0
        How much to print, for input in memory.
    pre_dispatch : int or str, default="2*n_jobs"
        How many fits to prepare at once, for input in memory.
    error_score : float or "raise", default=nan
        The score of a fit that fails, for input in memory. On Dask input its error is always raised.
    return_train_score : bool, default=False
        Whether to score each fold's training rows too.

    Attributes
    ----------
    cv_results_, best_params_, best_score_, best_estimator_ : as in scikit-learn
        Every point's scores, and the best point.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SMOTE, GridSearchCV, LogisticRegression, make_pipeline
    >>> X, y = map(da.from_array, make_classification(200, weights=[0.9], random_state=0))
    >>> model = make_pipeline(SMOTE(random_state=0), LogisticRegression())
    >>> search = GridSearchCV(model, {"smote__k_neighbors": [1, 3]}, scoring="average_precision", cv=3)
    >>> search.fit(X, y).cv_results_["mean_test_score"].shape
    (2,)
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Cross-validate every grid point, and refit the best.

        Parameters
        ----------
        X, y : as in `cross_validate`
            The features and the target.
        **params : any
            ``groups`` for the splitter, and options for the estimator's ``fit``.

        Returns
        -------
        self
            The fitted search.
        """
        if not Inputs(X, y).is_dask:
            return super().fit(X, y, **params)
        self._validate_params()
        scorers = named_scorers(self.scoring, self.estimator)
        self.multimetric_ = not (
            self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)
        )
        by_name = {name: get_scorer(scorer) for name, scorer in scorers.items()}
        self.scorer_ = by_name if self.multimetric_ else by_name["score"]
        if self.multimetric_:
            self._check_refit_for_multimetric(scorers)
        folds = Folds(self.estimator, self.cv, X, y, params.pop("groups", None), params)
        points, self.n_splits_ = (
            list(sklearn.model_selection.ParameterGrid(self.param_grid)),
            len(folds.sides),
        )
        results = [
            result
            for point in points
            for result in validate(self._at(point), folds, scorers, self.n_jobs, self.return_train_score)
        ]
        self.cv_results_ = self._format_results(points, self.n_splits_, results)
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, self._deciding_scorer, self.cv_results_)
            self.best_params_ = points[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{self._deciding_scorer}"][self.best_index_]
        if self.refit:
            started, rows = (
                time.perf_counter(),
                {name: one.given for name, one in folds.inputs.containers.items()},
            )
            self.best_estimator_ = folds.fit(self._at(self.best_params_), rows)
            self.refit_time_ = time.perf_counter() - started
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the refitted estimator, with the scorer that chose it.

        Parameters
        ----------
        X, y : as in `cross_validate`
            The features and the target.
        **params : any
            Options for metadata routing to pass on, for input in memory.

        Returns
        -------
        float
            The score.
        """
        if params or not Inputs(X, y).is_dask:
            return super().score(X, y, **params)
        check_is_fitted(self, "best_estimator_")
        scorer = named_scorers(self.scoring, self.estimator)[self._deciding_scorer]
        return scores(self.best_estimator_, X, y, {"score": scorer})["score"]

    predict = _row_by_row("predict")
    predict_proba = _row_by_row("predict_proba")
    predict_log_proba = _row_by_row("predict_log_proba")
    decision_function = _row_by_row("decision_function")
    transform = _row_by_row("transform")

    def __sklearn_tags__(self) -> Tags:
        return replace(super().__sklearn_tags__(), input_tags=get_tags(self.estimator).input_tags)

    @property
    def _deciding_scorer(self) -> Any:
        return self.refit if self.multimetric_ else "score"

    def _at(self, point: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(point, safe=False))

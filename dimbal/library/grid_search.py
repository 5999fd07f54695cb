"""scikit-learn's grid search, for Dask input too."""

from __future__ import annotations

import time
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import sklearn.model_selection
from sklearn import get_config
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from dimbal.containers.inputs import Inputs
from dimbal.containers.mapped import mapped
from dimbal.library.fitting import fitted_inner
from dimbal.library.folds import Folds
from dimbal.library.row_by_row import row_by_row
from dimbal.library.scoring import for_sklearn, scores
from dimbal.library.validation import named_scorers, requesting_weights, validate

_row_by_row = partial(
    row_by_row,
    sklearn.model_selection.GridSearchCV,
    lambda search, name: getattr(super(GridSearchCV, search), name),
)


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

    _misled_by = ("over-sampling",)  # A pipeline refuses these samplers before it.
    _parameter_constraints: ClassVar[dict[str, Any]] = (
        sklearn.model_selection.GridSearchCV._parameter_constraints
        | {"scoring": [str, callable, list, tuple, dict, None]}
    )

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Cross-validate every grid point, and refit the best.

        Parameters
        ----------
        X, y : as in `cross_validate`
            The features and the target.
        **params : any
            ``groups`` for the splitter, and options for the estimator's ``fit``. As in scikit-learn,
            ``sample_weight`` also goes to the scorers.

        Returns
        -------
        self
            The fitted search.
        """
        if not Inputs(X, y).is_dask:
            return super().fit(X, y, **params)
        self._validate_params()
        self._get_scorers()  # It checks `refit`.
        scorers = named_scorers(self.scoring, self.estimator)
        self.multimetric_ = self._has_several_scorers
        by_name = {name: get_scorer(for_sklearn(scorer)) for name, scorer in scorers.items()}
        self.scorer_ = by_name if self.multimetric_ else by_name["score"]
        routed = self._get_routed_params_for_fit(params)
        weighted = self._weighted(by_name) if "sample_weight" in routed.scorer.score else []
        folds = Folds(self.estimator, self.cv, X, y, params.pop("groups", None), params)
        points = list(sklearn.model_selection.ParameterGrid(self.param_grid))
        self.n_splits_ = len(folds.sides)
        results = [
            result
            for point in points
            for result in validate(
                self._at(point), folds, scorers, weighted, self.n_jobs, self.return_train_score
            )
        ]
        self.cv_results_ = self._format_results(points, self.n_splits_, results)
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, self._deciding_scorer, self.cv_results_)
            self.best_params_ = points[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{self._deciding_scorer}"][self.best_index_]
        if self.refit:
            rows = {name: one.given for name, one in folds.inputs.containers.items()}
            started = time.perf_counter()
            self.best_estimator_ = folds.fit(self._at(self.best_params_), rows)
            self.refit_time_ = time.perf_counter() - started
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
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
    score_samples = _row_by_row("score_samples")
    transform = _row_by_row("transform")
    inverse_transform = _row_by_row("inverse_transform")

    def __sklearn_tags__(self) -> Tags:
        return replace(super().__sklearn_tags__(), input_tags=get_tags(self.estimator).input_tags)

    def _apply(self, name: str, X: Any, params: dict[str, Any]) -> Any:
        check_is_fitted(self)
        return mapped(partial(getattr(fitted_inner(self.best_estimator_), name), **params), X)

    def _get_scorers(self) -> Any:
        """scikit-learn's, with dimbal's own scorer names too."""
        search = copy(self)
        if self._has_several_scorers:
            named = named_scorers(self.scoring, self.estimator)
            search.scoring = {name: for_sklearn(scorer) for name, scorer in named.items()}
        else:
            search.scoring = for_sklearn(self.scoring)
        return super(GridSearchCV, search)._get_scorers()

    def _weighted(self, scorers: Mapping[str, Any]) -> list[str]:
        """Those that scikit-learn gives the weights to, if it gives them to any."""
        if not self.multimetric_:
            return list(scorers)
        if get_config()["enable_metadata_routing"]:
            return requesting_weights(scorers)
        return [name for name, scorer in scorers.items() if scorer._accept_sample_weight()]

    @property
    def _has_several_scorers(self) -> bool:
        return not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring))

    @property
    def _deciding_scorer(self) -> Any:
        return self.refit if self.multimetric_ else "score"

    def _at(self, point: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(point, safe=False))

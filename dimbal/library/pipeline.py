"""Transformers and samplers in a row, then an estimator."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import sklearn.pipeline
from dask.base import is_dask_collection
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.metaestimators import available_if

from dimbal.containers.columns import column_names, in_order
from dimbal.containers.inputs import Inputs
from dimbal.containers.mapped import mapped
from dimbal.containers.outputs import selected_containers
from dimbal.errors import JobError, did_you_mean
from dimbal.library.cross_fitting import fit_without_cross_fitting
from dimbal.library.fitting import fit, fitted_inner, takes_dask, unwrapped
from dimbal.library.scoring import default_score
from dimbal.parameters import seed_of
from dimbal.training.steps import split_for_stopping

ByStep = dict[str, dict[str, Any]]  # each step's fit options


def _last_has(method: str) -> Callable[..., Any]:
    return available_if(lambda pipeline: hasattr(unwrapped(pipeline.steps[-1][1]), method))


class Pipeline(BaseEstimator):
    """Transformers and samplers in a row, then an estimator.

    Samplers act in ``fit`` only, so every row given to ``predict`` gets a prediction. If the last step is a
    dimbal classifier that stops early, the rows that it watches are set aside before any sampler.

    Parameters
    ----------
    steps : list of (str, estimator)
        The steps in order, each with a unique name. They may be dimbal's, scikit-learn's or dask-ml's.

    Attributes
    ----------
    named_steps : Bunch
        The steps by name.
    classes_ : ndarray
        The last step's class labels.
    feature_names_in_ : ndarray
        The column names that the first step saw in ``fit``.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SMOTE, LogisticRegression, Pipeline
    >>> X, y = make_classification(200, weights=[0.9], random_state=0)
    >>> pipeline = Pipeline([("balance", SMOTE(random_state=0)), ("model", LogisticRegression())])
    >>> pipeline.fit(X, y).predict(X).shape
    (200,)
    """

    # It does not extend scikit-learn's Pipeline: dask-ml's searches take those apart, and cannot resample.

    _fit_failed = False  # After a failed fit, some steps may be from that fit and some from an earlier one.
    _columns: Sequence[Hashable] = ()

    def __init__(self, steps: list[tuple[str, Any]]) -> None:
        self.steps = steps

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Self:
        """Fit each step on what the one before it returns.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask, default=None
            The target.
        sample_weight : array or Series, default=None
            Each row's weight. It follows its row through the samplers to the last step.
        **options : any
            ``step__option`` is passed to that step's ``fit``.

        Returns
        -------
        self
            The fitted pipeline.
        """
        with self._fitting(X):
            name, last = self.steps[-1]
            inputs, by_step = self._route_options(X, y, sample_weight, options)
            stops_early = getattr(last, "stops_early", False) and not by_step[name]
            resamples = any(_is_sampler(step) for _, step in self.steps)
            early_stopper = last if resamples and stops_early else None
            rows, stopping_rows = inputs.run(_fit_and_stopping_rows(inputs, early_stopper))
            X, y, weights = self._fit_steps(self.steps[:-1], rows, by_step)
            if stopping_rows:
                X_val = _transform_with(self.steps[:-1], stopping_rows["X"])
                by_step[name] = {"X_val": X_val, "y_val": stopping_rows["y"]}
            if last not in (None, "passthrough"):
                self.steps = [*self.steps[:-1], (name, fit(last, X, y, weights, **by_step[name]))]
        return self

    @_last_has("fit_resample")
    def fit_resample(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        """Fit a pipeline that ends in a sampler, and return that sampler's result.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask
            The target.
        sample_weight : array or Series, default=None
            Each row's weight. It follows its row through the samplers to the last step.

        Returns
        -------
        tuple
            ``(X, y)``, or ``(X, y, sample_weight)``.
        """
        with self._fitting(X):
            rows, by_step = {"X": X, "y": y, "sample_weight": sample_weight}, self._by_step({})
            return self._fit_steps(self.steps, rows, by_step)[: 2 if sample_weight is None else 3]

    @_last_has("transform")
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Any:
        """Fit the steps, and transform every row of ``X``.

        In memory it calls each step's ``fit_transform``, so that target encoders cross-fit.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask, default=None
            The target.
        sample_weight : array or Series, default=None
            Each row's weight. It follows its row through the samplers to the last step.
        **options : any
            ``step__option`` is passed to that step's ``fit``.

        Returns
        -------
        array or DataFrame
            The transformed rows. None is added or dropped.
        """
        with self._fitting(X):
            inputs, by_step = self._route_options(X, y, sample_weight, options)
            rows, _ = inputs.run(_fit_and_stopping_rows(inputs, None))
            if inputs.is_dask:
                self._fit_steps(self.steps, rows, by_step)
                return _transform_with(self.steps, X)
            # From the first sampler on, steps are fitted on other rows than those of X.
            first = next((i for i, (_, step) in enumerate(self.steps) if _is_sampler(step)), len(self))
            X, *_ = self._fit_steps(self.steps[:first], rows, by_step)
            self._fit_steps(self.steps[first:], rows | {"X": X}, by_step, can_cross_fit=False)
            return _transform_with(self.steps[first:], X)

    @_last_has("transform")
    def transform(self, X: Any) -> Any:
        """Apply every step but the samplers.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array or DataFrame
            The transformed rows. Lazy for Dask input.
        """
        return _transform_with(self.steps, self._checked(X))

    @_last_has("predict")
    def predict(self, X: Any) -> Any:
        """Transform the rows, and call the last step's ``predict``.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            A prediction for each row. Lazy for Dask input.
        """
        return mapped(self._for_prediction().predict, self._checked(X))

    @_last_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        """Transform the rows, and call the last step's ``predict_proba``.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            A column of probabilities for each class. Lazy for Dask input.
        """
        return mapped(self._for_prediction().predict_proba, self._checked(X))

    @_last_has("predict_log_proba")
    def predict_log_proba(self, X: Any) -> Any:
        """Transform the rows, and call the last step's ``predict_log_proba``.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            A column of log-probabilities for each class. Lazy for Dask input.
        """
        return mapped(self._for_prediction().predict_log_proba, self._checked(X))

    @_last_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        """Transform the rows, and call the last step's ``decision_function``.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            The raw scores. Lazy for Dask input.
        """
        return mapped(self._for_prediction().decision_function, self._checked(X))

    @_last_has("predict")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Transform the rows, and score the last step on them.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask
            The target.
        sample_weight : array or Series, default=None
            Each row's weight.

        Returns
        -------
        float
            What the last step's ``score`` measures.
        """
        return default_score(self._for_prediction(), self._checked(X), y, sample_weight)

    @property
    def classes_(self) -> Any:
        self._refuse_failed_fit()
        return self[-1].classes_

    @property
    def feature_names_in_(self) -> Any:
        self._refuse_failed_fit()
        return self[0].feature_names_in_

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        self._refuse_failed_fit()
        return self._for_prediction().get_feature_names_out(input_features)

    @property
    def named_steps(self) -> Bunch:
        return Bunch(**dict(self.steps))

    def __getitem__(self, which: int | str | slice) -> Any:
        if isinstance(which, slice):
            part = Pipeline(self.steps[which])
            part._fit_failed = self._fit_failed
            part._columns = self._columns if which.indices(len(self))[0] == 0 else ()
            return part
        return self.named_steps[which] if isinstance(which, str) else self.steps[which][1]

    def __len__(self) -> int:
        return len(self.steps)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = sklearn.pipeline.Pipeline(self.steps).get_params(deep)
        names = {"steps", *self.named_steps}
        return {key: value for key, value in parameters.items() if key in names or "__" in key}

    def set_params(self, **parameters: Any) -> Self:
        self.steps = sklearn.pipeline.Pipeline(self.steps).set_params(**parameters).steps
        return self

    def __sklearn_tags__(self) -> Tags:
        last = self[-1]
        return super().__sklearn_tags__() if last in (None, "passthrough") else get_tags(unwrapped(last))

    def __sklearn_is_fitted__(self) -> bool:
        return not self._fit_failed and self._for_prediction().__sklearn_is_fitted__()

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[None]:
        self._fit_failed, self._columns = True, column_names(X)
        self._check_steps()
        yield
        self._fit_failed = False

    def _refuse_failed_fit(self) -> None:
        if self._fit_failed:
            raise NotFittedError("This Pipeline is not fitted, because its last fit failed. Call fit again.")

    def _checked(self, X: Any) -> Any:
        """X with its columns in the order of `fit`, for steps that would take them by position."""
        self._refuse_failed_fit()
        return in_order(X, list(self._columns))

    def _check_steps(self) -> None:
        if len(self.named_steps) < len(self.steps):
            raise JobError("Two steps of the pipeline have the same name. Rename one.")
        for name, step in self.steps[:-1]:
            if _is_sampler(step) and hasattr(step, "steps"):
                raise JobError(
                    f"Step {name!r} is a pipeline that ends in a sampler. List its steps in this one."
                )

    def _route_options(self, X: Any, y: Any, weights: Any, options: dict[str, Any]) -> tuple[Inputs, ByStep]:
        by_step = self._by_step(options)
        return Inputs(X, y, sample_weight=by_step[self.steps[-1][0]].pop("sample_weight", weights)), by_step

    def _by_step(self, options: dict[str, Any]) -> ByStep:
        by_step: ByStep = {name: {} for name, _ in self.steps}
        for key, value in options.items():
            name, _, option = key.partition("__")
            if name not in by_step or not option:
                raise JobError(f"Write fit options as step__option, not {key}. {did_you_mean(name, by_step)}")
            by_step[name][option] = value
        return by_step

    def _fit_steps(
        self, steps: list[tuple[str, Any]], rows: dict[str, Any], by_step: ByStep, can_cross_fit: bool = True
    ) -> tuple[Any, ...]:
        X, y, weights = rows["X"], rows.get("y"), rows.get("sample_weight")
        for name, step in steps:
            if _is_sampler(step):
                X, y, weights = _resampled(step, X, y, weights)
            elif step not in (None, "passthrough"):
                options = by_step[name]
                if name == self.steps[-1][0] and weights is not None:
                    options = options | {"sample_weight": weights}
                step, X = _fit_transformed(step, X, y, options, can_cross_fit)
                self.steps = [(key, step if key == name else other) for key, other in self.steps]
        return X, y, weights

    def _for_prediction(self) -> sklearn.pipeline.Pipeline:
        steps = [(name, "passthrough" if _is_sampler(step) else step) for name, step in self.steps]
        name, last = steps[-1]
        return sklearn.pipeline.Pipeline([*steps[:-1], (name, fitted_inner(last))])


def make_pipeline(*steps: Any) -> Pipeline:
    """Build a `Pipeline` whose steps are named after their classes, in lower case.

    Parameters
    ----------
    *steps : estimators
        Transformers and samplers in order, then the last estimator.

    Returns
    -------
    Pipeline
        The pipeline, not yet fitted.

    Examples
    --------
    >>> from dimbal import SMOTE, LogisticRegression, StandardScaler, make_pipeline
    >>> list(make_pipeline(StandardScaler(), SMOTE(), LogisticRegression()).named_steps)
    ['standardscaler', 'smote', 'logisticregression']
    """
    return Pipeline(sklearn.pipeline.make_pipeline(*steps).steps)


async def _fit_and_stopping_rows(
    inputs: Inputs, early_stopper: Any
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The rows to fit on, and real rows set aside for early stopping before any sampler sees them."""
    given = {name: one.given for name, one in inputs.containers.items()}
    if not inputs.is_dask and not early_stopper:
        return given, None
    table = await inputs.persist_if_fits(await inputs.table(classified=bool(early_stopper)))
    stopping = None
    if early_stopper:
        table, stopping = await split_for_stopping(table, seed_of(early_stopper.random_state))
    stopping_rows = await selected_containers(inputs, stopping) if stopping else None
    return await selected_containers(inputs, table), stopping_rows


def _is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def _resampled(sampler: Any, X: Any, y: Any, weights: Any) -> tuple[Any, ...]:
    if not takes_dask(sampler) and (weights is not None or Inputs(X, y).is_dask):
        raise JobError(
            f"{type(sampler).__name__} takes neither weights nor Dask input. Use dimbal's samplers."
        )
    return (*sampler.fit_resample(X, y), None) if weights is None else sampler.fit_resample(X, y, weights)


def _fit_transformed(
    step: Any, X: Any, y: Any, options: dict[str, Any], can_cross_fit: bool
) -> tuple[Any, Any]:
    """The fitted step, which may be a copy, and its training rows transformed."""
    is_dask = is_dask_collection(X)
    if can_cross_fit and hasattr(step, "fit_transform") and (not is_dask or isinstance(step, Pipeline)):
        return step, step.fit_transform(X, y, **options)
    step = fit_without_cross_fitting(step, X, y, **options)
    return step, _transformed(step, X)


def _transform_with(steps: list[tuple[str, Any]], X: Any) -> Any:
    for _, step in steps:
        if step not in (None, "passthrough") and not _is_sampler(step):
            X = _transformed(step, X)
    return X


def _transformed(step: Any, X: Any) -> Any:
    return step.transform(X) if takes_dask(step) else mapped(step.transform, X)

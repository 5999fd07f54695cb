"""scikit-learn's Pipeline, with samplers and Dask input."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

import sklearn.pipeline
from dask.base import is_dask_collection
from sklearn import get_config
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from dimbal.containers.columns import column_names, in_order
from dimbal.containers.mapped import mapped
from dimbal.errors import JobError, did_you_mean
from dimbal.library.dask_ml_internals import keep_whole_in_searches
from dimbal.library.fitting import fitted_inner, unwrapped
from dimbal.library.pipeline_steps import Placeholder, Rows, RowsStep, is_sampler
from dimbal.library.row_by_row import row_by_row
from dimbal.library.scoring import default_score


class _ForPrediction(sklearn.pipeline.Pipeline):
    """The steps without their samplers. The pipeline that they are from says whether they are fitted."""

    def __sklearn_is_fitted__(self) -> bool:
        return True


def _inherited(pipeline: Pipeline, name: str) -> Any:
    """A method exists where scikit-learn's would, for the steps other than samplers."""
    return getattr(pipeline._for_prediction(), name)


def _if_inherited(name: str) -> Callable[..., Any]:
    return available_if(partial(_inherited, name=name))


_row_by_row = partial(row_by_row, sklearn.pipeline.Pipeline, _inherited)


class Pipeline(sklearn.pipeline.Pipeline):
    """scikit-learn's Pipeline, whose steps may also be samplers, and whose input may be Dask's.

    Samplers act in ``fit`` only, so every row given to ``predict`` gets a prediction. If the last step is a
    dimbal classifier that stops early, the rows that it watches are set aside before any sampler.

    Parameters
    ----------
    steps : list of (str, estimator)
        The steps in order, each with a unique name. They may be dimbal's, scikit-learn's or dask-ml's.
    transform_input : list of str, default=None
        Fit options, such as ``X_val``, that the earlier steps transform too. It needs metadata routing.
    memory : str or joblib.Memory, default=None
        Where to cache the fitted transformers and samplers, with their results. Dask input is not cached.
    verbose : bool, default=False
        Whether to print the time that each step takes to fit.

    Attributes
    ----------
    named_steps : Bunch
        The steps by name.
    classes_ : ndarray
        The last step's class labels.
    n_features_in_ : int
        The number of columns that the first step saw in ``fit``.
    feature_names_in_ : ndarray
        Their names.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SMOTE, LogisticRegression, Pipeline
    >>> X, y = make_classification(200, weights=[0.9], random_state=0)
    >>> pipeline = Pipeline([("balance", SMOTE(random_state=0)), ("model", LogisticRegression())])
    >>> pipeline.fit(X, y).predict(X).shape
    (200,)
    """

    steps: list[tuple[str, Any]]
    memory: Any
    _fit_failed = False  # After a failed fit, some steps may be from that fit and some from an earlier one.
    _columns: Sequence[Hashable] = ()

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Fit each step on what the one before it returns.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask, default=None
            The target.
        sample_weight : array or Series, default=None
            Each row's weight. It follows its row through the samplers to the last step or, with metadata
            routing, to each step that requests it.
        **params : any
            ``step__option`` is passed to that step's ``fit``. With metadata routing, the names are plain.

        Returns
        -------
        self
            The fitted pipeline.
        """
        self._fit_by("fit", Rows(X, y, sample_weight), params)
        return self

    @available_if(lambda pipeline: _is_skipped(pipeline._final_estimator) and pipeline._resamples())
    def fit_resample(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> tuple[Any, ...]:
        """Fit a pipeline that ends in a sampler, and return that sampler's result.

        Parameters
        ----------
        X, y, sample_weight, **params : as in `fit`
            The rows, and the steps' options.

        Returns
        -------
        tuple
            ``(X, y)``, or ``(X, y, sample_weight)``.
        """
        rows = self._fit_by("fit_transform", Rows(X, y, sample_weight), params)
        return (rows.X, rows.y, rows.sample_weight)[: 2 if sample_weight is None else 3]

    @_if_inherited("fit_transform")
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """Fit the steps, and transform every row of ``X``.

        In memory it calls each step's ``fit_transform``, so that target encoders cross-fit.

        Parameters
        ----------
        X, y, sample_weight, **params : as in `fit`
            The rows, and the steps' options.

        Returns
        -------
        array or DataFrame
            The transformed rows. None is added or dropped.
        """
        return self._fit_by("fit_transform", Rows(X, y, sample_weight, keeps_input=True), params).input_rows

    @_if_inherited("fit_predict")
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """Fit the steps, and call the last one's ``fit_predict``.

        Parameters
        ----------
        X, y, sample_weight, **params : as in `fit`
            The rows, and the steps' options.

        Returns
        -------
        array
            A label for each row that reached the last step, after any sampler.
        """
        return self._fit_by("fit_predict", Rows(X, y, sample_weight), params)

    transform = _row_by_row("transform")
    inverse_transform = _row_by_row("inverse_transform")
    predict = _row_by_row("predict")
    predict_proba = _row_by_row("predict_proba")
    predict_log_proba = _row_by_row("predict_log_proba")
    decision_function = _row_by_row("decision_function")
    score_samples = _row_by_row("score_samples")

    @_if_inherited("score")
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """Transform the rows, and score the last step on them.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`
            The rows.
        **params : any
            Options for metadata routing to pass on.

        Returns
        -------
        float
            What the last step's ``score`` measures.
        """
        with self._predicting() as steps:
            X = in_order(X, list(self._columns))
            if not any(map(is_dask_collection, (X, y, sample_weight))):
                return steps.score(X, y, sample_weight, **params)
            if params:
                raise JobError(f"On Dask input, score takes only sample_weight, not {', '.join(params)}.")
            return default_score(steps, X, y, sample_weight)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        self._refuse_failed_fit()
        return self._for_prediction().get_feature_names_out(input_features)

    def get_metadata_routing(self) -> MetadataRouter:
        return sklearn.pipeline.Pipeline(self._steps_for_rows()).get_metadata_routing()

    @property
    def classes_(self) -> Any:
        self._refuse_failed_fit()
        return super().classes_

    @property
    def n_features_in_(self) -> int:
        self._refuse_failed_fit()
        return super().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        self._refuse_failed_fit()
        return super().feature_names_in_

    def __getitem__(self, which: int | str | slice) -> Any:
        part = super().__getitem__(which)
        if isinstance(which, slice):
            part._fit_failed = self._fit_failed
            part._columns = self._columns if which.indices(len(self))[0] == 0 else ()
        return part

    def __sklearn_tags__(self) -> Tags:
        keep_whole_in_searches(Pipeline)  # A search reads the tags before it plans its fits.
        tags = sklearn.pipeline.Pipeline(
            [(name, unwrapped(step)) for name, step in self.steps]
        ).__sklearn_tags__()
        tags.target_tags.required = self._resamples()
        with suppress(AttributeError):  # A step need not have tags.
            accepted = [get_tags(step).input_tags for _, step in self.steps if not _is_passthrough(step)]
            tags.input_tags.allow_nan = all(one.allow_nan for one in accepted)
            tags.input_tags.string = all(one.string for one in accepted)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        inner = sklearn.pipeline.Pipeline([(name, fitted_inner(step)) for name, step in self.steps])
        return not self._fit_failed and inner.__sklearn_is_fitted__()

    def _apply(self, name: str, X: Any, params: dict[str, Any]) -> Any:
        with self._predicting() as steps:
            X = X if name == "inverse_transform" else in_order(X, list(self._columns))
            return mapped(partial(getattr(steps, name), **params), X)

    def _fit_by(self, method: str, rows: Rows, params: dict[str, Any]) -> Any:
        """Run scikit-learn's fitting method of this name, with steps that pass whole rows along."""
        self._fit_failed, self._columns = False, column_names(rows.X)
        try:
            self._validate_params()
            self._check_steps(params)
            rows, params = self._with_weights_routed(method, rows, params)
            has_stopping_rows = rows.stopping or any(key.endswith("X_val") for key in params)
            stops_early = getattr(self._model, "stops_early", False) and not has_stopping_rows
            rows = rows.ready_for(self._model if stops_early and self._resamples() else None)
            with self._passing_rows(caches=not is_dask_collection(rows.X)):
                return getattr(super(), method)(rows, **params)
        except BaseException:
            self._fit_failed = True
            raise

    @contextmanager
    def _passing_rows(self, caches: bool) -> Iterator[None]:
        steps, memory = self.steps, self.memory
        self.steps, self.memory = self._steps_for_rows(), memory if caches else None
        try:
            yield
        finally:
            # A cached step, or one that was fitted on a worker, is a copy.
            fitted = [(name, step.step if isinstance(step, RowsStep) else step) for name, step in self.steps]
            is_same = all(new is old for (_, new), (_, old) in zip(fitted, steps, strict=True))
            self.steps, self.memory = steps if is_same else fitted, memory

    def _check_steps(self, params: dict[str, Any]) -> None:
        for name, step in self.steps[:-1]:
            if isinstance(step, sklearn.pipeline.Pipeline) and is_sampler(step):
                raise JobError(
                    f"Step {name!r} is a pipeline that ends in a sampler. List its steps in this one."
                )
            if not _is_passthrough(step) and is_sampler(step) == hasattr(step, "transform"):
                raise TypeError(f"Step {name!r} must implement fit and transform or fit_resample, not both.")
            if getattr(step, "_sampling_type", None) in getattr(self._model, "_misled_by", ()):
                model = type(self._model).__name__
                raise JobError(
                    f"{model} comes after the sampler {name!r}, so it would test on resampled rows. "
                    f"Put the sampler inside it: {model}(make_pipeline(sampler, classifier), ...)."
                )
        for key in () if _routes_metadata() else params:
            name, _, option = key.partition("__")
            if name not in self.named_steps or not option:
                remedy = did_you_mean(name, self.named_steps)
                raise JobError(f"Write fit options as step__option, not {key}. {remedy}")

    def _with_weights_routed(self, method: str, rows: Rows, params: dict[str, Any]) -> tuple[Rows, Any]:
        """The rows carry the weights through the samplers, so a placeholder is routed in their place."""
        key = (
            "sample_weight" if _routes_metadata() or not self.steps else f"{self.steps[-1][0]}__sample_weight"
        )
        rows = replace(rows, sample_weight=params.pop(key, rows.sample_weight))
        if rows.sample_weight is None:
            return rows, params
        is_requested = _routes_metadata() and self.get_metadata_routing().consumes(method, [key])
        is_needed = is_requested or not _is_skipped(self._final_estimator)
        return rows, params | ({key: Placeholder.WEIGHTS} if is_needed else {})

    def _steps_for_rows(self) -> list[tuple[str, Any]]:
        """What is no estimator stays as it is, for scikit-learn to skip or refuse."""

        def for_rows(step: Any) -> Any:
            is_estimator = hasattr(step, "fit") or hasattr(step, "fit_transform") or is_sampler(step)
            return RowsStep(step) if is_estimator and not isinstance(step, type | RowsStep) else step

        return [(name, for_rows(step)) for name, step in self.steps]

    @property
    def _model(self) -> Any:
        """The last step, looking inside dimbal's pipelines."""
        last = self._final_estimator
        return last._model if isinstance(last, Pipeline) else last

    def _resamples(self) -> bool:
        return any(is_sampler(step) for _, step in self.steps)

    def _for_prediction(self) -> _ForPrediction:
        steps = [
            (name, "passthrough" if is_sampler(step) else fitted_inner(step)) for name, step in self.steps
        ]
        return _ForPrediction(steps)

    @contextmanager
    def _predicting(self) -> Iterator[_ForPrediction]:
        """As in imbalanced-learn, steps that work with no fit may be used, with a warning."""
        self._refuse_failed_fit()
        yield self._for_prediction()
        if not self.__sklearn_is_fitted__():
            warnings.warn(
                "This Pipeline instance is not fitted yet. Call fit first.", FutureWarning, stacklevel=5
            )

    def _refuse_failed_fit(self) -> None:
        if self._fit_failed:
            raise NotFittedError("This Pipeline is not fitted, because its last fit failed. Call fit again.")


def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: list[str] | None = None, verbose: bool = False
) -> Pipeline:
    """Build a `Pipeline` whose steps are named after their classes, in lower case.

    Parameters
    ----------
    *steps : estimators
        Transformers and samplers in order, then the last estimator.
    memory, transform_input : as in `Pipeline`, default=None
        Where to cache fitted steps, and the fit options that the steps transform too.
    verbose : bool, default=False
        Whether to print the time that each step takes to fit.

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
    named = sklearn.pipeline.make_pipeline(*steps).steps
    return Pipeline(named, memory=memory, transform_input=transform_input, verbose=verbose)


def _routes_metadata() -> bool:
    return get_config()["enable_metadata_routing"]


def _is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _is_skipped(step: Any) -> bool:
    """Whether prediction skips it."""
    return _is_passthrough(step) or is_sampler(step)

"""Transformers and samplers in a row, then an estimator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import sklearn.pipeline
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.metaestimators import available_if

from dimbal.containers.inputs import Inputs
from dimbal.containers.mapped import mapped
from dimbal.containers.outputs import selected_containers
from dimbal.errors import JobError, did_you_mean
from dimbal.library.fitting import fit, takes_dask, unwrapped
from dimbal.library.scoring import default_score
from dimbal.parameters import seed_of
from dimbal.split.stopping import stopping_slice


def _last_has(method: str) -> Callable[..., Any]:
    return available_if(lambda pipeline: hasattr(unwrapped(pipeline.steps[-1][1]), method))


class Pipeline(BaseEstimator):
    """Samplers act in `fit` only, so every row given to `predict` gets a prediction.

    It is not a subclass of scikit-learn's, which dask-ml's searches take apart and so cannot resample in.
    """

    def __init__(self, steps: list[tuple[str, Any]]) -> None:
        self.steps = steps

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Self:
        """Weights follow their rows to the last step. `step__option` goes to that step's `fit`."""
        self._check_steps()
        name, last = self.steps[-1]
        weights = options.pop(f"{name}__sample_weight", sample_weight)
        by_step = self._by_step(options)
        resamples = any(_is_sampler(step) for _, step in self.steps)
        watcher = last if resamples and getattr(last, "stops_early", False) and not by_step[name] else None
        inputs = Inputs(X, y, sample_weight=weights)
        rows, watched = inputs.run(_lined_up(inputs, watcher))
        X, y, weights = self._fit_steps(self.steps[:-1], rows, by_step)
        if watched:
            by_step[name] = {"X_val": self[:-1]._transformed(watched["X"]), "y_val": watched["y"]}
        if last not in (None, "passthrough"):
            self.steps = [*self.steps[:-1], (name, fit(last, X, y, weights, **by_step[name]))]
        return self

    @_last_has("fit_resample")
    def fit_resample(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        rows = {"X": X, "y": y, "sample_weight": sample_weight}
        return self._fit_steps(self.steps, rows, self._by_step({}))[: 2 if sample_weight is None else 3]

    @_last_has("transform")
    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Any:
        return self.fit(X, y, **options).transform(X)

    @_last_has("transform")
    def transform(self, X: Any) -> Any:
        return self._transformed(X)

    @_last_has("predict")
    def predict(self, X: Any) -> Any:
        return mapped(self._for_prediction().predict, X)

    @_last_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return mapped(self._for_prediction().predict_proba, X)

    @_last_has("predict_log_proba")
    def predict_log_proba(self, X: Any) -> Any:
        return mapped(self._for_prediction().predict_log_proba, X)

    @_last_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        return mapped(self._for_prediction().decision_function, X)

    @_last_has("predict")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The last step's score."""
        return default_score(self._for_prediction(), X, y, sample_weight)

    @property
    def classes_(self) -> Any:
        return self[-1].classes_

    @property
    def feature_names_in_(self) -> Any:
        return self[0].feature_names_in_

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return self._for_prediction().get_feature_names_out(input_features)

    @property
    def named_steps(self) -> Bunch:
        return Bunch(**dict(self.steps))

    def __getitem__(self, which: int | str | slice) -> Any:
        if isinstance(which, slice):
            return Pipeline(self.steps[which])
        return self.named_steps[which] if isinstance(which, str) else self.steps[which][1]

    def __len__(self) -> int:
        return len(self.steps)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        theirs = sklearn.pipeline.Pipeline(self.steps).get_params(deep)
        return {
            key: value for key, value in theirs.items() if key in ("steps", *self.named_steps) or "__" in key
        }

    def set_params(self, **parameters: Any) -> Self:
        self.steps = sklearn.pipeline.Pipeline(self.steps).set_params(**parameters).steps
        return self

    def __sklearn_tags__(self) -> Tags:
        last = self[-1]
        return super().__sklearn_tags__() if last in (None, "passthrough") else get_tags(unwrapped(last))

    def __sklearn_is_fitted__(self) -> bool:
        return self._for_prediction().__sklearn_is_fitted__()

    def _check_steps(self) -> None:
        if len(self.named_steps) < len(self.steps):
            raise JobError("Two steps of the pipeline have the same name. Rename one.")
        for name, step in self.steps[:-1]:
            if _is_sampler(step) and hasattr(step, "steps"):
                raise JobError(
                    f"Step {name!r} is a pipeline that ends in a sampler. List its steps in this one."
                )

    def _by_step(self, options: dict[str, Any]) -> dict[str, dict[str, Any]]:
        by_step: dict[str, dict[str, Any]] = {name: {} for name, _ in self.steps}
        for key, value in options.items():
            name, _, option = key.partition("__")
            if name not in by_step or not option:
                raise JobError(f"Write fit options as step__option, not {key}. {did_you_mean(name, by_step)}")
            by_step[name][option] = value
        return by_step

    def _fit_steps(
        self, steps: list[tuple[str, Any]], rows: dict[str, Any], by_step: dict[str, dict[str, Any]]
    ) -> tuple[Any, ...]:
        X, y, weights = rows["X"], rows.get("y"), rows.get("sample_weight")
        for name, step in steps:
            if _is_sampler(step):
                X, y, weights = _resampled(step, X, y, weights)
            elif step not in (None, "passthrough"):
                if Inputs(X).is_dask:
                    _refuse_target_encoding(step)
                    step = fit(step, X, y, **by_step[name])
                    self.steps = [(own, step if own == name else other) for own, other in self.steps]
                    X = _transformed(step, X)
                else:  # Some transformers, such as target encoders, treat their training rows specially.
                    X = step.fit_transform(X, y, **by_step[name])
        return X, y, weights

    def _transformed(self, X: Any) -> Any:
        for _, step in self.steps:
            if step not in (None, "passthrough") and not _is_sampler(step):
                X = _transformed(step, X)
        return X

    def _for_prediction(self) -> sklearn.pipeline.Pipeline:
        steps = [(name, "passthrough" if _is_sampler(step) else step) for name, step in self.steps]
        name, last = steps[-1]
        return sklearn.pipeline.Pipeline([*steps[:-1], (name, _inner(last))])


def make_pipeline(*steps: Any) -> Pipeline:
    """A `Pipeline` whose steps are named after their classes, in lower case."""
    return Pipeline(sklearn.pipeline.make_pipeline(*steps).steps)


async def _lined_up(inputs: Inputs, watcher: Any) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The rows to fit on, and real rows set aside for early stopping before any sampler sees them."""
    given = {name: one.given for name, one in inputs.containers.items()}
    if not inputs.is_dask and not watcher:
        return given, None
    table = await inputs.settled(await inputs.table(classified=bool(watcher)))
    if watcher and (sliced := await stopping_slice(table, seed_of(watcher.random_state))):
        return await selected_containers(inputs, sliced.train), await selected_containers(
            inputs, sliced.held_out
        )
    return await selected_containers(inputs, table), None


def _is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def _resampled(sampler: Any, X: Any, y: Any, weights: Any) -> tuple[Any, ...]:
    if not takes_dask(sampler) and (weights is not None or Inputs(X, y).is_dask):
        raise JobError(
            f"{type(sampler).__name__} takes neither weights nor Dask input. Use dimbal's samplers."
        )
    return (*sampler.fit_resample(X, y), None) if weights is None else sampler.fit_resample(X, y, weights)


def _refuse_target_encoding(step: Any) -> None:
    if any(type(part).__name__ == "TargetEncoder" for part in (step, *step.get_params().values())):
        raise JobError(
            "On Dask input a TargetEncoder cannot cross-fit, and would leak the target into the features. "
            "Use OneHotEncoder, or a dimbal classifier, which encodes text itself."
        )


def _transformed(step: Any, X: Any) -> Any:
    return step.transform(X) if takes_dask(step) else mapped(step.transform, X)


def _inner(step: Any) -> Any:
    """What dask-ml's wrappers trained, to be applied a block at a time."""
    return step if unwrapped(step) is step else getattr(step, "estimator_", step.estimator)

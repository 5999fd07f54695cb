"""Steps that pass whole rows along. scikit-learn's loop passes only X, so alone it cannot resample."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from typing import Any, Self

from dask.base import is_dask_collection
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from dimbal.containers.inputs import Inputs
from dimbal.containers.mapped import mapped
from dimbal.containers.outputs import selected_containers
from dimbal.errors import JobError
from dimbal.library.cross_fitting import fit_without_cross_fitting
from dimbal.library.fitting import fit, takes_dask
from dimbal.parameters import seed_of
from dimbal.training.steps import split_for_stopping


class Placeholder(Enum):
    WEIGHTS = "a fit option that stands for the rows' weights, as the samplers before the step left them"


@dataclass(frozen=True)
class Rows:
    """What one step hands to the next."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    stopping: tuple[Any, Any] | None = None  # the X and y that early stopping watches; no sampler sees them
    keeps_input: bool = False  # whether every input row is to be transformed, as in `fit_transform`
    unsampled: Any = None  # those input rows, once a sampler has made X other rows

    @property
    def input_rows(self) -> Any:
        return self.X if self.unsampled is None else self.unsampled

    def ready_for(self, early_stopper: Any) -> Rows:
        """Persist Dask input if it fits, and set real rows aside if a classifier stops early."""
        inputs = Inputs(self.X, self.y, sample_weight=self.sample_weight)
        if not inputs.is_dask and not early_stopper:
            return self
        unsampled = self.X if self.keeps_input else None  # It keeps the caller's partitions.
        return replace(self, **inputs.run(_split(inputs, early_stopper)), unsampled=unsampled)


class RowsStep(BaseEstimator):
    """Any step, as a transformer or last estimator whose X is `Rows`."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, rows: Rows, y: None = None, **options: Any) -> Self:
        options = self._options_for("fit", rows, options).get("fit", {})
        if is_sampler(self.step):
            self.step.fit(rows.X, rows.y)
            return self
        if rows.stopping and isinstance(self.step, Pipeline):  # dimbal's: its steps transform those rows too
            weights = options.pop("sample_weight", None)
            self.step._fit_by("fit", Rows(rows.X, rows.y, weights, rows.stopping), options)
            return self
        if rows.stopping:
            options["X_val"], options["y_val"] = rows.stopping
        self.step = fit(self.step, rows.X, rows.y, **options)
        return self

    def fit_predict(self, rows: Rows, y: None = None, **options: Any) -> Any:
        if is_dask_collection(rows.X) and not takes_dask(self.step):
            raise JobError(
                "fit_predict cannot return a label for each row of Dask input. Call fit, then predict."
            )
        options = self._options_for("fit_predict", rows, options).get("fit_predict", {})
        return self.step.fit_predict(rows.X, rows.y, **options)

    def fit_transform(self, rows: Rows, y: None = None, **options: Any) -> Rows:
        by_method = self._options_for("fit_transform", rows, options)
        if is_sampler(self.step):
            return self._resample(rows, by_method.get("fit_resample", {}))
        X = self._fit_and_transform(rows, by_method.get(self._fitting_method, {}))
        stopping = rows.stopping and (self.transform(rows.stopping[0]), rows.stopping[1])
        unsampled = None if rows.unsampled is None else self.transform(rows.unsampled)
        return replace(rows, X=X, stopping=stopping, unsampled=unsampled)

    def transform(self, X: Any, **options: Any) -> Any:
        if is_sampler(self.step):
            return X
        transform = partial(self.step.transform, **options)
        return transform(X) if takes_dask(self.step) else mapped(transform, X)

    def get_metadata_routing(self) -> MetadataRouter:
        router = MetadataRouter(owner=self)
        if not is_sampler(self.step):
            callees = {name: name for name in _ROUTED} | {"fit_transform": self._fitting_method}
        # scikit-learn can route to `fit_resample` only once imbalanced-learn has registered that name.
        elif hasattr(self.step, "set_fit_resample_request") and not takes_dask(self.step):
            callees = {"fit_transform": "fit_resample"}
        else:
            return router
        mapping = MethodMapping()
        for caller, callee in callees.items():
            mapping.add(caller=caller, callee=callee)
        return router.add(step=self.step, method_mapping=mapping)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def _fitting_method(self) -> str:
        return "fit_transform" if hasattr(self.step, "fit_transform") else "fit"

    def _options_for(self, method: str, rows: Rows, options: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """The options for each of the step's methods that `method` may call."""
        options = {
            name: rows.sample_weight if value is Placeholder.WEIGHTS else value
            for name, value in options.items()
        }
        if options and get_config()["enable_metadata_routing"]:
            return process_routing(self, method, **options)["step"]
        return dict.fromkeys((method, "fit", "fit_resample"), options)

    def _resample(self, rows: Rows, options: dict[str, Any]) -> Rows:
        weights = () if rows.sample_weight is None else (rows.sample_weight,)
        if not takes_dask(self.step) and (weights or Inputs(rows.X, rows.y).is_dask):
            raise JobError(
                f"{type(self.step).__name__} takes neither weights nor Dask input. Use dimbal's samplers."
            )
        resampled = zip(_PER_ROW, self.step.fit_resample(rows.X, rows.y, *weights, **options), strict=False)
        return replace(rows, **dict(resampled), unsampled=rows.input_rows if rows.keeps_input else None)

    def _fit_and_transform(self, rows: Rows, options: dict[str, Any]) -> Any:
        step, is_dask = self.step, is_dask_collection(rows.X)
        if is_dask and isinstance(step, Pipeline) and takes_dask(step):
            return step.fit_transform(rows.X, rows.y, **options)
        if not is_dask and rows.unsampled is None and hasattr(step, "fit_transform"):
            return step.fit_transform(rows.X, rows.y, **options)  # A target encoder cross-fits here.
        self.step = fit_without_cross_fitting(step, rows.X, rows.y, **options)
        return self.transform(rows.X)


_PER_ROW = ("X", "y", "sample_weight")
_ROUTED = (
    "fit", "fit_predict", "transform", "inverse_transform", "predict", "predict_proba", "predict_log_proba",
    "decision_function", "score",
)  # fmt: skip


def is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


async def _split(inputs: Inputs, early_stopper: Any) -> dict[str, Any]:
    table = await inputs.persist_if_fits(await inputs.table(classified=bool(early_stopper)))
    stopping = {}
    if early_stopper:
        table, watched = await split_for_stopping(table, seed_of(early_stopper.random_state))
        if watched:
            containers = await selected_containers(inputs, watched)
            stopping["stopping"] = containers["X"], containers["y"]
    return await selected_containers(inputs, table) | stopping

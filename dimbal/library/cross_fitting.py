"""Refuses steps that cross-fit, such as target encoders, where a pipeline cannot call `fit_transform`."""

from copy import deepcopy
from functools import partial
from typing import Any

import pandas as pd
from dask.base import is_dask_collection
from sklearn.base import clone

from dimbal.containers.container import Container
from dimbal.containers.inputs import Inputs
from dimbal.errors import JobError
from dimbal.library.fitting import fit, on_all_rows
from dimbal.models.incremental import fit_with


def fit_without_cross_fitting(step: Any, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Any:
    """The fitted step. Raises if its `transform` differs from `fit_transform` on the training rows."""
    is_dask = is_dask_collection(X)
    parts = [step, *step.get_params().values()] if hasattr(step, "get_params") else [step]
    if any(kind.__name__ == "TargetEncoder" for part in parts for kind in type(part).__mro__):
        raise _refusal("a TargetEncoder", is_dask)
    if not any(map(_may_cross_fit, parts)):
        return fit(step, X, y, sample_weight, **options)
    if not is_dask:
        return _fit_and_compare(step, options, is_dask, X, y, sample_weight)
    inputs = Inputs(X, y, sample_weight=sample_weight)
    return on_all_rows("train", partial(_fit_and_compare, clone(step), options, is_dask), inputs)


def _may_cross_fit(part: Any) -> bool:
    """Whether its `fit_transform` is third-party code. In scikit-learn, only TargetEncoder cross-fits."""
    owner = next((kind for kind in type(part).__mro__ if "fit_transform" in vars(kind)), None)
    return owner is not None and not owner.__module__.startswith(("sklearn.", "dimbal.", "dask_ml."))


def _fit_and_compare(step: Any, options: dict[str, Any], is_dask: bool, X: Any, y: Any, weights: Any) -> Any:
    copy = partial(deepcopy, X)  # A step may change its input in place.
    results = fit_with(step.fit_transform, copy(), y, weights, **options), step.transform(copy())
    first, second = (pd.DataFrame(Container(result).values).infer_objects() for result in results)
    try:
        pd.testing.assert_frame_equal(first, second, check_dtype=False, rtol=1e-4, atol=1e-6)
    except AssertionError:
        described = f"{type(step).__name__}, whose fit_transform differs from transform,"
        raise _refusal(described, is_dask) from None
    return step


def _refusal(step: str, is_dask: bool) -> JobError:
    where, remedy = "In fit_transform, after a sampler,", "Put it before the sampler."
    if is_dask:
        where = "On Dask input"
        remedy = "Use OneHotEncoder, or a dimbal classifier, which encodes text itself."
    return JobError(f"{where} {step} cannot cross-fit, and would leak the target into the features. {remedy}")

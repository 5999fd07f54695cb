"""Fitting any scikit-learn estimator on any container."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator

from dimbal.containers.execution import with_sklearn_config
from dimbal.containers.inputs import Inputs
from dimbal.models.gathered import gathered_size, on_one_worker
from dimbal.models.incremental import can_stream, fit_with, partial_fit
from dimbal.parameters import seed_of
from dimbal.table.block import WEIGHT, Block

T = TypeVar("T")


def fit(estimator: Any, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Any:
    """The fitted estimator, which for Dask input may be a copy.

    One that cannot take Dask input is streamed if it has `partial_fit`, or else fitted on one worker.
    """
    if isinstance(estimator, FrozenEstimator):  # It passes `partial_fit` on, which would train it further.
        return estimator.fit(X, y)
    inputs = Inputs(X, y, sample_weight=sample_weight)
    is_incremental = takes_dask(estimator) and type(estimator).__name__ == "Incremental"
    if is_incremental and classifies(estimator) and "classes" not in options:
        labels = Inputs(y, y)
        options["classes"] = np.array(labels.run(labels.table()).classes)
    if not inputs.is_dask or takes_dask(estimator):
        fit_with(estimator.fit, X, y, sample_weight, **options)
        return estimator
    if can_stream(estimator) and not options:
        return inputs.run(_fit_in_batches(clone(estimator), inputs))
    return on_all_rows("train", partial(_fit_a_copy, estimator, options), inputs)


def on_all_rows(name: str, function: Callable[[Any, Any, Any], T], inputs: Inputs) -> T:
    """`function(X, y, weights)` on one worker. Raises if the rows do not fit there."""
    configured = with_sklearn_config(function)

    async def gathered() -> T:
        table = await inputs.table(classified=False)
        size = gathered_size(table.n_rows, inputs.n_columns)
        return await on_one_worker(name, configured, table, containers_of, size=size)

    return inputs.run(gathered())


def takes_dask(estimator: Any) -> bool:
    return any(kind.__module__.startswith(("dimbal.", "dask_ml.")) for kind in type(estimator).__mro__)


def unwrapped(estimator: Any) -> Any:
    """The estimator inside a dask-ml wrapper, which does not pass on its tags."""
    return estimator.estimator if type(estimator).__module__ == "dask_ml.wrappers" else estimator


def fitted_inner(estimator: Any) -> Any:
    """What a dask-ml wrapper trained, to be applied a block at a time. Any other estimator as it is."""
    inner = unwrapped(estimator)
    return estimator if inner is estimator else getattr(estimator, "estimator_", inner)


def classifies(estimator: Any) -> bool:
    return is_classifier(unwrapped(estimator))


def containers_of(block: Block) -> tuple[Any, Any, np.ndarray | None]:
    return block.extras["X"], block.extras.get("y"), block.extras.get(WEIGHT)


async def _fit_in_batches(estimator: Any, inputs: Inputs) -> Any:
    classified = classifies(estimator)
    table = await inputs.persist_if_fits(await inputs.table(classified))
    seed = seed_of(getattr(estimator, "random_state", 0))
    classes = np.array(table.classes) if classified else None
    return await partial_fit("train", estimator, table, containers_of, inputs.n_columns, seed, classes)


def _fit_a_copy(estimator: Any, options: dict[str, Any], X: Any, y: Any, weights: Any) -> Any:
    return fit_with(clone(estimator).fit, X, y, weights, **options)

"""Streams a table through any estimator that has `partial_fit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from dimbal.errors import DimbalError, JobError
from dimbal.models.base import slices
from dimbal.models.gathered import Arrays
from dimbal.models.streaming import Learner, Schedule, stream
from dimbal.table.block import Block
from dimbal.table.table import Table

_EPOCHS = 10


def can_stream(estimator: Any) -> bool:
    """scikit-learn's `partial_fit` refuses the two settings that need all the rows."""
    stops_early = getattr(estimator, "early_stopping", False)
    is_balanced = getattr(estimator, "class_weight", None) == "balanced"
    return hasattr(estimator, "partial_fit") and not stops_early and not is_balanced


async def partial_fit(
    name: str,
    estimator: Any,
    table: Table,
    arrays: Arrays,
    n_columns: int,
    seed: int,
    classes: Any = None,
    epochs: int | None = None,
) -> Any:
    """A copy of the estimator, trained on shuffled, class-mixed batches. A regressor has no `classes`.

    By default one that iterates gets several epochs, and one that counts, as naive Bayes does, gets one.
    """
    epochs = epochs or (_EPOCHS if hasattr(estimator, "max_iter") else 1)
    learner = _Incremental(estimator, arrays, n_columns, {} if classes is None else {"classes": classes})
    return await stream(name, learner, table, n_columns, Schedule(epochs, seed))


def fit_with(method: Any, X: Any, y: Any, weights: np.ndarray | None, **options: Any) -> Any:
    """Call an estimator's `fit` or `partial_fit`. Weights are never dropped in silence."""
    if weights is None:
        return method(X, y, **options)
    try:
        return method(X, y, sample_weight=weights, **options)
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
        raise JobError(
            f"{type(method.__self__).__name__} takes no row weights. "
            "Leave out data.weight and the class_weight sampler, or choose another estimator."
        ) from None


@contextmanager
def explaining_refusals(estimator: Any) -> Iterator[None]:
    """Turn an estimator's ValueError into a JobError: some settings fail only on the real rows."""
    try:
        yield
    except DimbalError:
        raise
    except ValueError as error:
        raise JobError(
            f"{type(estimator).__name__} failed: {str(error).strip().rstrip('.')}. "
            "Change its parameters, or choose another estimator."
        ) from error


@dataclass
class _Incremental(Learner[Any]):
    estimator: Any
    arrays: Arrays
    n_columns: int
    options: dict[str, Any]

    def learn(self, block: Block, seed: int, threads: int) -> float:
        for part in slices(block, self.n_columns):
            arrays = self.arrays(part)
            with explaining_refusals(self.estimator):
                fit_with(self.estimator.partial_fit, *arrays, **self.options)
        return 0.0

    def result(self) -> Any:
        return self.estimator

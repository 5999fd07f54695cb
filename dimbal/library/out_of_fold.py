"""Each row's prediction by the one fold's model that did not train on it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from dimbal.containers.collections import as_collections
from dimbal.containers.execution import with_sklearn_config
from dimbal.containers.mapped import Method
from dimbal.engine import Constant, Lazy, call, compute, task, together
from dimbal.errors import DataError, JobError
from dimbal.library.fitting import fitted_inner
from dimbal.library.folds import Folds
from dimbal.table.block import Block, take_rows
from dimbal.table.table import Table


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    method: str = "predict",
) -> Any:
    """Predict each row with a copy of the estimator that was fitted on the other folds.

    Parameters
    ----------
    estimator, X : as in `cross_validate`
        What to fit, and the features.
    y, groups, n_jobs, params : as in `cross_validate`, default=None
        The target, each row's group, how the folds run, and options for ``fit``.
    cv : int, splitter or iterable, default=None
        As in `cross_validate`, but every row must be a test row exactly once, which rules out `TimeSplit`.
    verbose : int, default=0
        Accepted as in scikit-learn. Nothing is printed.
    method : str, default="predict"
        The estimator's method to call, such as ``"predict_proba"`` or ``"decision_function"``.

    Returns
    -------
    array
        A result for each row of ``X``, in its order. For Dask input it is a lazy Dask array.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SMOTE, LogisticRegression, cross_val_predict, make_pipeline
    >>> X, y = map(da.from_array, make_classification(200, weights=[0.9], random_state=0))
    >>> model = make_pipeline(SMOTE(random_state=0), LogisticRegression())
    >>> cross_val_predict(model, X, y, cv=3, method="predict_proba").compute().shape
    (200, 2)
    """
    if not hasattr(estimator, method):
        raise JobError(
            f"{type(estimator).__name__} has no method {method!r}. Choose another, or another model."
        )
    folds = Folds(estimator, cv, X, y, groups, params or {})
    inputs = folds.inputs
    tests: list[Any] = [test.rows for _, test in folds.sides]
    n_rows = inputs.run(inputs.aligned()).n_rows
    if not _is_partition(tests, n_rows):
        raise JobError(
            "cross_val_predict needs every row in exactly one test fold. Use KFold or one of its kin, "
            "and leave out any rows without a label."
        )
    fitted = folds.each(lambda train, _: fitted_inner(folds.fit(estimator, train.containers())), n_jobs)
    methods = _comparable_methods(fitted, method)
    if inputs.is_dask:
        return inputs.run(_in_input_order(tests, list(map(with_sklearn_config, methods))))
    parts = [apply(test.containers()["X"]) for apply, (_, test) in zip(methods, folds.sides, strict=True)]
    return _merged(list(zip(tests, parts, strict=True)))


def _is_partition(tests: list[Any], n_rows: int) -> bool:
    if isinstance(tests[0], Table):  # The test rows of dimbal's splitters never overlap.
        return sum(test.n_rows for test in tests) == n_rows
    return np.array_equal(np.sort(np.concatenate(tests)), np.arange(n_rows))


def _comparable_methods(fitted: list[Any], name: str) -> list[Method]:
    """Each fold's method, with the same columns even if a class was missing from its training rows."""
    methods = [getattr(one, name) for one in fitted]
    if name not in ("predict_proba", "predict_log_proba", "decision_function"):
        return methods
    known = [getattr(one, "classes_", np.empty(0)) for one in fitted]
    classes = np.unique(np.concatenate(known))
    if all(len(its) == len(classes) for its in known):
        return methods
    if name != "predict_proba":
        raise DataError(f"A fold's training rows lack a class, so its {name} has other columns. Stratify.")
    return [partial(_widened, one, np.isin(classes, its)) for one, its in zip(methods, known, strict=True)]


def _widened(predict_proba: Method, is_known: np.ndarray, X: Any) -> np.ndarray:
    probabilities = predict_proba(X)
    widened = np.zeros((len(probabilities), len(is_known)))
    widened[:, is_known] = probabilities
    return widened


async def _in_input_order(tests: list[Table], methods: list[Method]) -> Any:
    """Each block of a test fold is part of one block of the input, which its first row names."""
    firsts = await together(
        compute(test.without_features.reduce("validate-rows", _first_row, np.concatenate)) for test in tests
    )
    parts: dict[int, list[Lazy[Any]]] = {}
    sizes: dict[int, int] = {}
    for test, method, first_rows in zip(tests, map(Constant, methods), firsts, strict=True):
        filled = [
            (block, size) for block, size in zip(test.blocks, test.counts.sum(axis=1), strict=True) if size
        ]
        for (block, size), source in zip(filled, (first_rows // test.block_rows).tolist(), strict=True):
            parts.setdefault(source, []).append(call(_predicted, block, method))
            sizes[source] = sizes.get(source, 0) + size
    blocks = [task("validate-predict", _merged, parts[source]) for source in sorted(parts)]
    empty = await compute(task("validate-predict", take_rows, blocks[0], slice(0)))
    return as_collections({"X": blocks}, {"X": empty}, [sizes[source] for source in sorted(parts)], False)[
        "X"
    ]


def _first_row(block: Block) -> np.ndarray:
    return block.rows[:1]


def _predicted(block: Block, method: Method) -> tuple[np.ndarray, Any]:
    return block.rows, method(block.extras["X"])


def _merged(parts: list[tuple[Any, Any]]) -> np.ndarray:
    rows, predictions = map(np.concatenate, zip(*parts, strict=True))
    return predictions[np.argsort(rows)]

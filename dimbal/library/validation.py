"""Cross-validation with scikit-learn's scorer names and result keys."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import sklearn.model_selection
from sklearn.base import clone

from dimbal.containers.inputs import Inputs
from dimbal.containers.outputs import selected_containers
from dimbal.engine import compute, run, task
from dimbal.engine.backends import Threads
from dimbal.errors import JobError
from dimbal.library.fitting import classifies, fit
from dimbal.library.scoring import Scorer, check_scorer, default_scorer, scores
from dimbal.library.splitting import CrossValidator, KFold, StratifiedKFold
from dimbal.table.table import Table

Scoring = Scorer | Iterable[str] | Mapping[str, Scorer] | None
Rows = Callable[[], dict[str, Any]]  # one side of a fold, copied only when its turn comes


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Scoring = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    error_score: Literal["raise"] = "raise",
    params: Mapping[str, Any] | None = None,
    return_train_score: bool = False,
    return_estimator: bool = False,
) -> dict[str, Any]:
    """Fit a copy of the estimator on each fold, in parallel unless `n_jobs` is 1, and score the rest.

    It prints nothing, whatever `verbose` is, and a fold that fails raises its error.
    """
    scorers, options = _scorers(scoring, estimator), dict(params or {})
    # Weights for one step of a pipeline are rows too, and must be split with the others.
    key = next((key for key in options if key.endswith("sample_weight")), "sample_weight")
    folds = _folds(estimator, cv, X, y, groups, options.pop(key, None))

    def validate(train: Rows, test: Rows) -> dict[str, Any]:
        rows, started = {"train": train()}, time.perf_counter()
        own = rows["train"]
        weights = {key: own["sample_weight"]} if "sample_weight" in own else {}
        fitted = fit(clone(estimator), own["X"], own.get("y"), **weights, **options)
        result = {"fit_time": time.perf_counter() - started}
        for side, own in ({"test": test()} | (rows if return_train_score else {})).items():
            result |= {
                f"{side}_{name}": v for name, v in scores(fitted, own["X"], own.get("y"), scorers).items()
            }
            result.setdefault("score_time", time.perf_counter() - started - result["fit_time"])
        return result | ({"estimator": fitted} if return_estimator else {})

    # For Dask input these threads only steer: each fold's work goes to the cluster.
    results = run(compute(task("validate", validate, *fold) for fold in folds), Threads(n_jobs != 1))
    columns = {key: [result[key] for result in results] for key in results[0]}
    return {key: values if key == "estimator" else np.array(values) for key, values in columns.items()}


def cross_val_score(
    estimator: Any, X: Any, y: Any = None, *, scoring: Scorer | None = None, **options: Any
) -> np.ndarray:
    """One score for each fold. It takes the options of `cross_validate`."""
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise JobError("cross_val_score takes one scorer. For several, use cross_validate.")
    return cross_validate(estimator, X, y, scoring=scoring, **options)["test_score"]


def _scorers(scoring: Scoring, estimator: Any) -> dict[str, Scorer]:
    scoring = scoring or default_scorer(estimator)
    if isinstance(scoring, str) or callable(scoring):
        scoring = {"score": scoring}
    scorers: dict[str, Scorer] = (
        dict(scoring) if isinstance(scoring, Mapping) else {name: name for name in scoring}
    )
    for scorer in scorers.values():
        check_scorer(scorer)
    return scorers


def _folds(estimator: Any, cv: Any, X: Any, y: Any, groups: Any, weights: Any) -> list[list[Rows]]:
    if cv is None or isinstance(cv, int | np.integer):
        if groups is not None:
            raise JobError(
                "A number of folds ignores `groups`, and would put a group on both sides. Pass a splitter "
                "that uses them, such as cv=dimbal.StratifiedGroupKFold(5), or leave them out."
            )
        cv = (StratifiedKFold if classifies(estimator) else KFold)(5 if cv is None else cv)
    if isinstance(cv, CrossValidator):
        inputs = cv.inputs(X, y, groups, sample_weight=weights)
        folds = inputs.run(cv.folds(inputs, inputs.persist_if_fits))
        return [[partial(_selected, inputs, rows) for rows in (fold.train, fold.held_out)] for fold in folds]
    inputs = Inputs(X, y, sample_weight=weights)
    if inputs.is_dask:
        raise JobError("Dask input needs one of dimbal's splitters as cv, such as dimbal.StratifiedKFold(5).")
    splits = sklearn.model_selection.check_cv(cv).split(X, y, groups)
    positions = np.arange(len(inputs.containers["X"].values))  # A side may be given as a mask.
    return [[partial(inputs.taken, positions[np.asarray(rows)]) for rows in split] for split in splits]


def _selected(inputs: Inputs, rows: Table) -> dict[str, Any]:
    return inputs.run(selected_containers(inputs, rows))

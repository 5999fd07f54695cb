"""Cross-validation with scikit-learn's scorer names and result keys."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import sklearn.model_selection
from sklearn.base import clone

from dimbal.containers.execution import call_each, call_together
from dimbal.containers.inputs import Inputs
from dimbal.containers.outputs import selected_containers
from dimbal.errors import JobError
from dimbal.library.fitting import classifies, fit
from dimbal.library.scoring import Scorer, check_scorer, default_scorer, scores
from dimbal.library.splitting import CrossValidator, KFold, StratifiedKFold
from dimbal.table.table import Table

Scoring = Scorer | Iterable[str] | Mapping[str, Scorer] | None
Rows = Callable[[], dict[str, Any]]  # one side of a fold; its rows are copied only when it is called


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
    """Fit a copy of the estimator on each fold's training rows, and score it on the rest.

    On Dask input the folds run in step, so one pass over the data serves them all.

    Parameters
    ----------
    estimator : estimator
        A classifier, regressor or pipeline: dimbal's, scikit-learn's or dask-ml's.
    X : array or DataFrame, in memory or Dask
        The features.
    y : array or Series, in memory or Dask, default=None
        The target.
    groups : array or Series, in memory or Dask, default=None
        Each row's group, or its time for `TimeSplit`. It needs a splitter as ``cv``.
    scoring : str, callable, list of str or dict, default=None
        scikit-learn's scorers, or their names. None uses the estimator's ``score``.
    cv : int, splitter or iterable, default=None
        How to make the folds. A number gives that many, stratified for a classifier, and None gives 5.
        Dask input needs a number or one of dimbal's splitters.
    n_jobs : int, default=None
        1 runs one fold at a time, so that the folds share no passes. Any other value runs them in parallel.
    verbose : int, default=0
        Accepted as in scikit-learn. Nothing is printed.
    error_score : "raise", default="raise"
        Accepted as in scikit-learn. A fold that fails always raises its error.
    params : dict, default=None
        Options for the estimator's ``fit``. ``sample_weight`` is split with its rows.
    return_train_score : bool, default=False
        Whether to score each fold's training rows too.
    return_estimator : bool, default=False
        Whether to return the fitted copies.

    Returns
    -------
    dict
        A value for each fold under ``test_score``, or under ``test_<name>`` for several scorers.
        ``fit_time`` and ``score_time`` are in seconds, and include the time that a fold waits for the others.
        If asked for, there are also ``train_score`` or ``train_<name>``, and ``estimator``.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import LogisticRegression, cross_validate
    >>> X, y = map(da.from_array, make_classification(200, weights=[0.9], random_state=0))
    >>> results = cross_validate(LogisticRegression(), X, y, cv=3, scoring=["roc_auc", "recall"])
    >>> sorted(results)
    ['fit_time', 'score_time', 'test_recall', 'test_roc_auc']
    """
    scorers, options = _scorers(scoring, estimator), dict(params or {})
    # Weights for one step of a pipeline must be split with their rows too.
    weight_key = next((key for key in options if key.endswith("sample_weight")), "sample_weight")
    inputs, folds = _folds(estimator, cv, X, y, groups, options.pop(weight_key, None))

    def validate(train_rows: Rows, test_rows: Rows) -> dict[str, Any]:
        train, started = train_rows(), time.perf_counter()
        weights = {weight_key: train["sample_weight"]} if "sample_weight" in train else {}
        fitted = fit(clone(estimator), train["X"], train.get("y"), **weights, **options)
        result = {"fit_time": time.perf_counter() - started}
        for side, rows in ({"test": test_rows()} | ({"train": train} if return_train_score else {})).items():
            for name, score in scores(fitted, rows["X"], rows.get("y"), scorers).items():
                result[f"{side}_{name}"] = score
            result.setdefault("score_time", time.perf_counter() - started - result["fit_time"])
        return result | ({"estimator": fitted} if return_estimator else {})

    calls, parallel = [partial(validate, *fold) for fold in folds], n_jobs != 1
    results = call_together(calls) if inputs.is_dask and parallel else call_each("validate", calls, parallel)
    columns = {key: [result[key] for result in results] for key in results[0]}
    return {key: values if key == "estimator" else np.array(values) for key, values in columns.items()}


def cross_val_score(
    estimator: Any, X: Any, y: Any = None, *, scoring: Scorer | None = None, **options: Any
) -> np.ndarray:
    """Cross-validate with one scorer, and return each fold's score.

    Parameters
    ----------
    estimator, X : as in `cross_validate`
        What to fit, and the features.
    y : as in `cross_validate`, default=None
        The target.
    scoring : str or callable, default=None
        One of scikit-learn's scorers, or its name. None uses the estimator's ``score``.
    **options : any
        The other options of `cross_validate`, such as ``cv`` and ``groups``.

    Returns
    -------
    ndarray
        The score on each fold's test rows.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import LogisticRegression, cross_val_score
    >>> X, y = make_classification(200, weights=[0.9], random_state=0)
    >>> cross_val_score(LogisticRegression(), X, y, cv=3, scoring="average_precision").shape
    (3,)
    """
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


def _folds(
    estimator: Any, cv: Any, X: Any, y: Any, groups: Any, weights: Any
) -> tuple[Inputs, list[list[Rows]]]:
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
        sides = [(fold.train, fold.held_out) for fold in folds]
        return inputs, [[partial(_selected, inputs, rows) for rows in pair] for pair in sides]
    inputs = Inputs(X, y, sample_weight=weights)
    if inputs.is_dask:
        raise JobError("Dask input needs one of dimbal's splitters as cv, such as dimbal.StratifiedKFold(5).")
    splits = sklearn.model_selection.check_cv(cv).split(X, y, groups)
    positions = np.arange(len(inputs.containers["X"].values))  # A side may be given as a mask.
    chosen = [[positions[np.asarray(rows)] for rows in split] for split in splits]
    return inputs, [[partial(inputs.taken, rows) for rows in pair] for pair in chosen]


def _selected(inputs: Inputs, rows: Table) -> dict[str, Any]:
    return inputs.run(selected_containers(inputs, rows))

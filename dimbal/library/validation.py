"""Cross-validation with scikit-learn's scorer names and result keys."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import get_routing_for_object

from dimbal.errors import JobError
from dimbal.library.folds import Folds, Side
from dimbal.library.scoring import Scorer, check_scorer, default_scorer, scores

Scoring = Scorer | Iterable[str] | Mapping[str, Scorer] | None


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
        Options for the estimator's ``fit``. ``sample_weight`` is split with its rows. With metadata
        routing, it also goes to the scorers that request it.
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
    scorers, folds = named_scorers(scoring, estimator), Folds(estimator, cv, X, y, groups, params or {})
    weighted = requesting_weights(scorers if scoring else {"score": estimator})
    results = validate(estimator, folds, scorers, weighted, n_jobs, return_train_score, return_estimator)
    columns: dict[str, Any] = {
        key: np.array([one[key] for one in results]) for key in ("fit_time", "score_time")
    }
    for side in ("test", "train")[: 1 + return_train_score]:
        columns |= {
            f"{side}_{name}": np.array([one[f"{side}_scores"][name] for one in results]) for name in scorers
        }
    return columns | ({"estimator": [one["estimator"] for one in results]} if return_estimator else {})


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


def named_scorers(scoring: Scoring, estimator: Any) -> dict[str, Scorer]:
    scoring = scoring or default_scorer(estimator)
    if isinstance(scoring, str) or callable(scoring):
        scoring = {"score": scoring}
    scorers: dict[str, Scorer] = (
        dict(scoring) if isinstance(scoring, Mapping) else {name: name for name in scoring}
    )
    for scorer in scorers.values():
        check_scorer(scorer)
    return scorers


def requesting_weights(scorers: Mapping[str, Any]) -> list[str]:
    """The names of those that ask for `sample_weight` through metadata routing."""
    if not get_config()["enable_metadata_routing"]:
        return []
    requests = {name: get_routing_for_object(scorer) for name, scorer in scorers.items()}
    return [name for name, request in requests.items() if request.consumes("score", ["sample_weight"])]


def validate(
    estimator: Any,
    folds: Folds,
    scorers: Mapping[str, Scorer],
    weighted: Collection[str],
    n_jobs: int | None,
    scores_training_rows: bool,
    keeps_estimator: bool = False,
) -> list[dict[str, Any]]:
    """Each fold's times and scores, under the keys that scikit-learn's searches use.

    The scorers named in `weighted` get the rows' weights.
    """
    plain = {name: scorer for name, scorer in scorers.items() if name not in weighted}
    with_weights = {name: scorers[name] for name in weighted}

    def scores_on(rows: Mapping[str, Any], fitted: Any) -> dict[str, float]:
        score = partial(scores, fitted, rows["X"], rows.get("y"))
        return score(plain) | score(with_weights, rows.get("sample_weight"))

    def on_fold(train: Side, test: Side) -> dict[str, Any]:
        training_rows, started = train.containers(), time.perf_counter()
        fitted = folds.fit(estimator, training_rows)
        result: dict[str, Any] = {"fit_time": time.perf_counter() - started}
        result["test_scores"] = scores_on(test.containers(), fitted)
        result["score_time"] = time.perf_counter() - started - result["fit_time"]
        if scores_training_rows:
            result["train_scores"] = scores_on(training_rows, fitted)
        return result | ({"estimator": fitted} if keeps_estimator else {})

    return folds.each(on_fold, n_jobs)

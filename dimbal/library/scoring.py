"""scikit-learn's scorers, on any container. For Dask input the usual ones are merged exactly from blocks."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer, roc_curve

from dimbal.containers.inputs import Inputs, one_column
from dimbal.engine import Constant, compute, together
from dimbal.errors import DataError, JobError, did_you_mean
from dimbal.kernels.scores import outcome_sums
from dimbal.library.fitting import classifies, fitted_inner, on_all_rows, takes_dask, unwrapped
from dimbal.metrics.confusion import from_confusion
from dimbal.metrics.context import DEFAULT_FALSE_POSITIVE_RATE, MetricContext
from dimbal.metrics.evaluate import ranking
from dimbal.metrics.sweep import ROUNDING
from dimbal.table.block import WEIGHT, Block
from dimbal.table.encoding import encode_labels
from dimbal.table.table import Table

Scorer = str | Callable[..., float]

# Each scorer's name in a job's metrics. With more than two classes, those are macro averages.
_ANY_CLASSES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "f1_macro": "f1_macro",
    "f1_weighted": "f1_weighted",
    "matthews_corrcoef": "mcc",
}
_TWO_CLASSES = _ANY_CLASSES | {"precision": "precision", "recall": "recall", "f1": "f1"}
_MORE_CLASSES = _ANY_CLASSES | {"precision_macro": "precision", "recall_macro": "recall"}
_LOSSES = {"neg_log_loss", "neg_brier_score"}
_ERRORS = {"r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"}


def recall_at_fpr(
    y_true: Any,
    y_score: Any,
    *,
    false_positive_rate: float = DEFAULT_FALSE_POSITIVE_RATE,
    pos_label: Any = None,
    sample_weight: Any = None,
) -> float:
    """The most recall of any threshold whose false-positive rate is no more than the one given.

    It takes arrays in memory. At the default rate it is also the scorer ``"recall_at_fpr"`` of
    `cross_validate`, `cross_val_score` and `GridSearchCV`, which take Dask input too.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The labels, of two classes.
    y_score : array-like of shape (n_samples,)
        Scores that are higher for the positive class.
    false_positive_rate : float, default=0.01
        The highest share of the negatives that may raise an alert.
    pos_label : int, str or None, default=None
        The positive class. None is the one that sorts last, as for ROC AUC.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        Each row's weight.

    Returns
    -------
    float
        The recall, or NaN if either class has no rows.

    Examples
    --------
    >>> from dimbal import recall_at_fpr
    >>> recall_at_fpr([0, 0, 0, 1, 0, 1], [1, 2, 3, 4, 5, 6], false_positive_rate=0.25)
    1.0
    >>> from sklearn.metrics import make_scorer
    >>> scorer = make_scorer(recall_at_fpr, response_method="predict_proba", false_positive_rate=0.001)
    """
    if not 0 <= false_positive_rate <= 1:
        raise JobError(f"false_positive_rate must be a share from 0 to 1, not {false_positive_rate!r}.")
    if len(classes := np.unique(y_true)) > 2:
        raise DataError(f"recall_at_fpr needs two classes, not {len(classes)}. Score one against the rest.")
    positive = classes[-1] if pos_label is None else pos_label
    rates, recalls, _ = roc_curve(
        y_true, y_score, pos_label=positive, sample_weight=sample_weight, drop_intermediate=False
    )
    return float(max(recalls[rates <= false_positive_rate * (1 + ROUNDING)], default=np.nan))


_OWN_SCORERS = {
    "recall_at_fpr": make_scorer(recall_at_fpr, response_method=("decision_function", "predict_proba"))
}


def default_scorer(estimator: Any) -> Scorer:
    """A scorer for what the estimator's `score` measures. The usual accuracy and R² are given by name."""
    last = unwrapped(estimator)
    while hasattr(last, "steps"):
        last = unwrapped(last.steps[-1][1])
    has_usual_score = getattr(type(last), "score", None) in (ClassifierMixin.score, RegressorMixin.score)
    if takes_dask(last) or has_usual_score:
        return "accuracy" if classifies(last) else "r2"
    return _call_score_method


def default_score(estimator: Any, X: Any, y: Any, weights: Any = None) -> float:
    inputs, scorer = Inputs(X, y, sample_weight=weights), default_scorer(estimator)
    if not inputs.is_dask:
        return get_scorer(scorer)(estimator, X, y, sample_weight=weights)
    if isinstance(scorer, str):
        return inputs.run(_scores_from_blocks(estimator, inputs, {scorer}))[scorer]
    return on_all_rows("evaluate", partial(scorer, estimator), inputs)


def _call_score_method(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    return estimator.score(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))


def check_scorer(scorer: Scorer) -> None:
    if not callable(scorer) and scorer not in (names := [*get_scorer_names(), *_OWN_SCORERS]):
        raise JobError(f"There is no scorer {scorer!r}. {did_you_mean(scorer, names)}")


def for_sklearn(scorer: Any) -> Any:
    """The scorer, in a form that scikit-learn knows."""
    return _OWN_SCORERS.get(scorer, scorer) if isinstance(scorer, str) else scorer


def scores(
    estimator: Any, X: Any, y: Any, scorers: Mapping[str, Scorer], weights: Any = None
) -> dict[str, float]:
    inputs = Inputs(X, y, sample_weight=weights)
    if not inputs.is_dask:
        return _in_memory(estimator, scorers, X, y, weights)
    names = {one for one in scorers.values() if isinstance(one, str)}
    merged = inputs.run(_scores_from_blocks(estimator, inputs, names)) if names else {}
    rest = {key: one for key, one in scorers.items() if not isinstance(one, str) or one not in merged}
    gathered = on_all_rows("evaluate", partial(_in_memory, estimator, rest), inputs) if rest else {}
    return {key: gathered[key] if key in rest else merged[str(one)] for key, one in scorers.items()}


def _in_memory(estimator: Any, scorers: Mapping[str, Scorer], X: Any, y: Any, weights: Any) -> Any:
    options = {} if weights is None else {"sample_weight": weights}
    return {key: get_scorer(for_sklearn(one))(estimator, X, y, **options) for key, one in scorers.items()}


async def _scores_from_blocks(estimator: Any, inputs: Inputs, names: set[str]) -> dict[str, float]:
    """Those of the named scores that follow from per-block summaries."""
    rows = await inputs.table(classified=classifies(estimator))
    if not classifies(estimator):
        return await _errors(rows, estimator) if names & _ERRORS else {}
    wanted = [_decisions(rows, estimator)]
    if list(rows.classes) == list(estimator.classes_):
        wanted += [_losses(rows, estimator)] if names & _LOSSES else []
        if len(rows.classes) == 2 and names & {"roc_auc", "average_precision", "recall_at_fpr"}:
            ranked = await rows.map(_ranked, Constant(estimator)).persist("evaluate")
            wanted.append(ranking(ranked, MetricContext(positive=1)))
    merged = {name: value or 0.0 for part in await together(wanted) for name, value in part.items()}
    if rows.classes[-1] != 1:  # scikit-learn's positive class is the label 1. Leave other labels to it.
        merged.pop("average_precision", None)
    return merged


async def _decisions(rows: Table, estimator: Any) -> dict[str, Any]:
    classes = sorted({*rows.classes, *estimator.classes_.tolist()})
    confusion = await compute(rows.reduce("evaluate", _confusion, sum, Constant(estimator), tuple(classes)))
    metrics = from_confusion(confusion, classes, classes.index(1) if 1 in classes else 0)
    known = _MORE_CLASSES if len(classes) > 2 else _TWO_CLASSES if 1 in classes else _ANY_CLASSES
    return {name: metrics[metric] for name, metric in known.items()}


async def _losses(rows: Table, estimator: Any) -> dict[str, Any]:
    sums = await compute(rows.reduce("evaluate", _loss_sums, sum, Constant(estimator)))
    log_loss, squares = sums[:2] / sums[2]
    return {"neg_log_loss": -log_loss, "neg_brier_score": -squares / (2 if len(rows.classes) == 2 else 1)}


async def _errors(rows: Table, estimator: Any) -> dict[str, Any]:
    parts = await compute(rows.reduce("evaluate", _error_sums, np.concatenate, Constant(estimator)))
    weights, means, spreads, squares, sizes = parts.T
    spread = spreads.sum() + weights @ (means - np.average(means, weights=weights)) ** 2
    return {
        "r2": 1 - squares.sum() / spread if spread else float(not squares.any()),
        "neg_mean_squared_error": -squares.sum() / weights.sum(),
        "neg_root_mean_squared_error": -np.sqrt(squares.sum() / weights.sum()),
        "neg_mean_absolute_error": -sizes.sum() / weights.sum(),
    }


def _confusion(block: Block, estimator: Any, classes: tuple[Any, ...]) -> np.ndarray:
    size = len(classes)
    if not len(block):
        return np.zeros((size, size))
    truth = encode_labels(one_column(block.extras["y"]), classes).astype(np.int64)
    predicted = encode_labels(np.asarray(estimator.predict(block.extras["X"])), classes)
    return np.bincount(truth * size + predicted, block.weights, size * size).reshape(size, size)


def _loss_sums(block: Block, estimator: Any) -> np.ndarray:
    if not len(block):
        return np.zeros(3)
    probabilities = np.asarray(estimator.predict_proba(block.extras["X"]), float)
    *_, squares, log_loss = outcome_sums(probabilities, block.labels, block.labels, block.weights, 0)
    return np.array([log_loss, squares, block.weights.sum()])


def _ranked(block: Block, estimator: Any) -> Block:
    if not hasattr(inner := fitted_inner(estimator), "predict_proba"):
        estimator = inner  # dask-ml's wrappers have no `decision_function`.
    respond = getattr(estimator, "decision_function", None) or estimator.predict_proba
    response = np.asarray(respond(block.extras["X"]), float) if len(block) else np.empty(0)
    return replace(block.only_extras(WEIGHT), numbers=np.ascontiguousarray(np.c_[response][:, -1:]))


def _error_sums(block: Block, estimator: Any) -> np.ndarray:
    truth, weights = np.asarray(one_column(block.extras["y"]), float), block.weights
    if not weights.any():
        return np.zeros((1, 5))
    errors = np.ravel(estimator.predict(block.extras["X"])) - truth
    mean = np.average(truth, weights=weights)
    sums = weights @ np.column_stack([(truth - mean) ** 2, errors**2, np.abs(errors)])
    return np.array([[weights.sum(), mean, *sums]])

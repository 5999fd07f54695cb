"""The metrics that follow from a confusion matrix whose rows are the true classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def as_json(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Plain numbers, with None for those that are undefined."""
    return {name: float(value) if np.isfinite(value) else None for name, value in metrics.items()}


def from_confusion(confusion: np.ndarray, classes: Sequence[Any], positive: int) -> dict[str, Any]:
    counts = np.array([np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)])
    by_class = _by_class(counts)
    return {
        **as_json(from_margins(counts, positive)),
        "confusion": confusion.tolist(),
        "per_class": {
            str(label): as_json({name: values[i] for name, values in by_class.items()}) | {"support": rows}
            for i, (label, rows) in enumerate(zip(classes, counts[1].tolist(), strict=True))
        },
    }


@np.errstate(invalid="ignore", divide="ignore")
def from_margins(counts: np.ndarray, positive: int) -> dict[str, np.ndarray]:
    """`counts` has each class's correct, true and predicted weight, and may have a last axis of replicates.

    Undefined metrics are NaN. As in scikit-learn, averages leave out a class neither present nor predicted.
    """
    correct, support, predicted = counts
    total, n_present = support.sum(axis=0), np.count_nonzero(support, axis=0)
    by_class, n_seen = _by_class(counts), np.count_nonzero(support + predicted, axis=0)
    macro = {name: np.nansum(values, axis=0) / n_seen for name, values in by_class.items()}
    headline = macro if len(support) > 2 else {name: values[positive] for name, values in by_class.items()}
    accuracy = correct.sum(axis=0) / total
    return {
        **headline,
        "false_positive_rate": (predicted - correct)[positive] / (total - support[positive]),
        "f1_macro": macro["f1"],
        "f1_weighted": np.nansum(by_class["f1"] * support, axis=0) / total,
        "accuracy": accuracy,
        "balanced_accuracy": np.nansum(by_class["recall"], axis=0) / n_present,
        "geometric_mean": np.where(total, np.nanprod(by_class["recall"] ** (1 / n_present), axis=0), np.nan),
        "mcc": np.where(total, _mcc(accuracy, support / total, predicted / total), np.nan),
        "positive_rate": support[positive] / total,
    }


@np.errstate(invalid="ignore", divide="ignore")
def _by_class(counts: np.ndarray) -> dict[str, np.ndarray]:
    """As in scikit-learn, a class that is present but never predicted has precision 0."""
    correct, support, predicted = counts
    return {
        "precision": np.where(predicted, correct / predicted, 0 / support),
        "recall": correct / support,
        "f1": 2 * correct / (support + predicted),
    }


def _mcc(accuracy: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    spread = (truth * (1 - truth)).sum(axis=0) * (predicted * (1 - predicted)).sum(axis=0)
    correlation = (accuracy - (truth * predicted).sum(axis=0)) / np.sqrt(spread)
    return np.where(spread > 0, correlation.clip(-1, 1), 0)

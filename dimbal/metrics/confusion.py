"""The metrics that follow from a confusion matrix whose rows are the true classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def from_confusion(confusion: np.ndarray, classes: Sequence[Any], positive: int) -> dict[str, Any]:
    """As in scikit-learn, a class that is never predicted has precision 0, and averages leave out a class
    that is neither present nor predicted."""
    correct, support, predicted = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    present, seen = support > 0, support + predicted > 0
    recalls = correct / np.where(present, support, 1)
    by_class = {
        "precision": (correct / np.where(predicted > 0, predicted, 1), seen),
        "recall": (recalls, present),
        "f1": (2 * correct / np.where(seen, support + predicted, 1), seen),
    }
    per_class = [
        {name: values[i].item() if defined[i] else None for name, (values, defined) in by_class.items()}
        for i in range(len(classes))
    ]
    macro = {name: ratio(values.sum(), seen.sum()) for name, (values, _) in by_class.items()}
    total = support.sum()
    return {
        **(macro if len(classes) > 2 else per_class[positive]),
        "f1_macro": macro["f1"],
        "f1_weighted": ratio(by_class["f1"][0] @ support, total),
        "accuracy": ratio(correct.sum(), total),
        "balanced_accuracy": ratio(recalls.sum(), present.sum()),
        "geometric_mean": float(np.prod(recalls[present] ** (1 / present.sum()))) if total else None,
        "mcc": _mcc(correct.sum() / total, support / total, predicted / total) if total else None,
        "positive_rate": ratio(support[positive], total),
        "confusion": confusion.tolist(),
        "per_class": {
            str(label): {**values, "support": rows}
            for label, values, rows in zip(classes, per_class, support.tolist(), strict=True)
        },
    }


def _mcc(accuracy: float, truth: np.ndarray, predicted: np.ndarray) -> float:
    if min(np.count_nonzero(truth), np.count_nonzero(predicted)) < 2:
        return 0.0
    spread = (truth @ (1 - truth)) * (predicted @ (1 - predicted))
    return float(np.clip(ratio(accuracy - truth @ predicted, np.sqrt(spread)) or 0.0, -1, 1))

"""The metrics that can choose a candidate or gate a run."""

import math

TITLES = {
    "average_precision": "Average precision",
    "roc_auc": "ROC AUC",
    "recall_at_fpr": "Recall at a fixed false-positive rate",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "false_positive_rate": "False-positive rate",
    "f1_macro": "Macro F1",
    "f1_weighted": "Weighted F1",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "geometric_mean": "Geometric mean",
    "mcc": "MCC",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "precision_at_k": "Precision at the alert budget",
    "group_precision_at_k": "Card precision at the alert budget",
    "alerts_per_day": "Alerts per day",
    "amount_caught": "Share of amount caught",
    "mean_score": "Mean score",
    "positive_rate": "Positive rate",
}

HIGHER_IS_BETTER = {
    name: name not in ("log_loss", "brier", "alerts_per_day", "false_positive_rate")
    for name in TITLES
    if name not in ("mean_score", "positive_rate")  # Neither higher nor lower is better.
}

UNWEIGHTED = {"precision_at_k", "group_precision_at_k", "alerts_per_day"}  # These count rows and cards.

# With more than two classes. The metrics in neither set are of all the classes together.
CLASS_AVERAGES = {"average_precision", "roc_auc", "recall_at_fpr", "precision", "recall", "f1"}
OF_POSITIVE_CLASS = {*UNWEIGHTED, "false_positive_rate", "amount_caught", "mean_score", "positive_rate"}


def bounds_of(name: str) -> tuple[float, float]:
    """The lowest and highest value that a metric can have."""
    if name == "amount_caught":  # Refunds are negative amounts.
        return -math.inf, math.inf
    has_no_highest = name in ("log_loss", "brier", "alerts_per_day")
    return -1.0 if name == "mcc" else 0.0, math.inf if has_no_highest else 1.0

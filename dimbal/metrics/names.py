"""The metrics that can choose a candidate or gate a run."""

TITLES = {
    "average_precision": "Average precision",
    "roc_auc": "ROC AUC",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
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
    name: name not in ("log_loss", "brier", "alerts_per_day")
    for name in TITLES
    if name not in ("mean_score", "positive_rate")  # Neither higher nor lower is better.
}

"""From what models output to log odds."""

from typing import Any

import numpy as np

from dimbal.table.block import Block

_ABSENT_SHARE = 1e-12  # the share given to a class that has no training rows
SMOOTHING = 1e-6  # added to every probability, so that its logarithm is finite


def n_outputs(n_classes: int) -> int:
    return 1 if n_classes <= 2 else n_classes


def prior_margins(class_weights: np.ndarray) -> np.ndarray:
    """The margins of a model that knows only how common each class is."""
    logs = np.log(np.maximum(class_weights / max(class_weights.sum(), _ABSENT_SHARE), _ABSENT_SHARE))
    return logs[1:] - logs[0] if len(logs) == 2 else logs


def against_the_rest(margins: np.ndarray) -> np.ndarray:
    """Each class's log odds under a softmax of the margins. A single column is log odds already."""
    margins = margins.astype(np.float64, copy=False)
    if margins.shape[1] == 1:
        return margins
    leaders = np.arange(len(margins)), margins.argmax(axis=1)
    others = margins.copy()
    others[leaders] = -np.inf
    # Leaving the largest margin out of the sum keeps a near-certain row finite.
    second = others.max(axis=1, keepdims=True)
    shares = np.exp(others - second)
    total, lead = shares.sum(axis=1, keepdims=True), margins[leaders][:, None] - second
    rest = lead + np.log1p((total - shares) * np.exp(-lead))
    rest[leaders] = np.log(total[:, 0])
    return margins - second - rest


def class_losses(log_odds: np.ndarray, block: Block, n_classes: int) -> np.ndarray:
    """Two rows: each class's summed weighted cross-entropy, and its summed weight."""
    if log_odds.shape[1] == 1:
        of_label = np.where(block.labels == 1, log_odds[:, 0], -log_odds[:, 0])
    else:
        of_label = log_odds[np.arange(len(block)), block.labels]
    losses = np.maximum(-of_label, 0) + np.log1p(np.exp(-abs(of_label)))
    return np.array([np.bincount(block.labels, block.weights * part, n_classes) for part in (losses, 1)])


def from_probabilities(probabilities: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Log odds from a column for each class in `labels`. They are finite even at 0 and 1."""
    shares = np.full((len(probabilities), n_classes), SMOOTHING)
    shares[:, labels] += probabilities
    logs = np.log(shares)
    return logs[:, 1:] - logs[:, :1] if n_classes == 2 else against_the_rest(logs)


def from_estimator(estimator: Any, X: Any, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Log odds from a scikit-learn classifier that has an output for each class in `labels`."""
    from scipy.special import softmax

    has_probabilities = hasattr(estimator, "predict_proba")
    # Margins are preferred, because high probabilities round to 1 and tie.
    if hasattr(estimator, "decision_function") and (n_classes == 2 or not has_probabilities):
        margins = np.c_[estimator.decision_function(X)]
        if len(labels) == n_classes:
            return against_the_rest(margins)
        probabilities = softmax(np.pad(margins, ((0, 0), (len(labels) - margins.shape[1], 0))), axis=1)
        return from_probabilities(probabilities, labels, n_classes)
    if n_classes == 2 and hasattr(estimator, "predict_joint_log_proba"):
        return np.nan_to_num(np.diff(estimator.predict_joint_log_proba(X)), posinf=1e30, neginf=-1e30)
    return from_probabilities(estimator.predict_proba(X), labels, n_classes)

"""From a model's outputs to log odds, probabilities and classes, in a graph.

Each function follows its namesake in `models/scores.py` or `metrics/`.
"""

from collections.abc import Sequence

import numpy as np

from dimbal.export.graph import Tensor, side_by_side
from dimbal.metrics.calibration import LEAST_SLOPE, Calibration, Curve
from dimbal.metrics.threshold import Threshold
from dimbal.models.scores import SMOOTHING

# The threshold of a tree model is often exactly a leaf's score, which a runtime rounds to float32.
_TIE = 5e-7


def against_the_rest(margins: Tensor, n_outputs: int) -> Tensor:
    if n_outputs == 1:
        return margins
    others = margins.op("Unsqueeze", [1]) + np.diag(np.full(n_outputs, -1e300))
    return margins - others.op("ReduceLogSumExp", [2], keepdims=0)


def from_probabilities(probabilities: Tensor, labels: Sequence[int], n_classes: int) -> Tensor:
    logs = (probabilities @ np.eye(n_classes)[list(labels)] + SMOOTHING).op("Log")
    return logs.take([1]) - logs.take([0]) if n_classes == 2 else against_the_rest(logs, n_classes)


def log_sigmoid(margins: Tensor) -> Tensor:
    return margins.op("Min", 0.0) - ((-margins.op("Abs")).op("Exp") + 1.0).op("Log")


def calibrated(log_odds: Tensor, calibration: Calibration) -> Tensor:
    """Probabilities: one column, for the positive class, or with more than two classes a column for each."""
    if len(calibration.curves) == 1:
        return _probability(log_odds, calibration.curves[0])
    shares = side_by_side([_probability(log_odds.take([i]), one) for i, one in enumerate(calibration.curves)])
    return shares / shares.op("ReduceSum", [1])


def predict(log_odds: Tensor, probabilities: Tensor, positive: int, threshold: Threshold | None) -> Tensor:
    if threshold is None:
        return probabilities.op("ArgMax", axis=1, keepdims=0)
    lowest = threshold.log_odds - _TIE * max(1, abs(threshold.log_odds))
    return log_odds.take(0).op("GreaterOrEqual", lowest).op("Where", positive, 1 - positive)


def _probability(raw: Tensor, curve: Curve) -> Tensor:
    knots, heights = np.array(curve.knots), np.array(curve.heights)
    slopes = np.diff(heights) / np.diff(knots)
    # For one row, each operator costs about a microsecond. So a column of ones carries the intercept.
    clipped = raw.op("Max", np.append(knots[:-1], 1)).op("Min", np.append(knots[1:], 1))
    weights = np.append(slopes, heights[0] - slopes @ knots[:-1])[:, None]
    return clipped.op("Gemm", weights, raw / (raw.op("Abs") + 16.0), beta=LEAST_SLOPE).op("Sigmoid")

"""The loops over a block's scores that metrics and calibration repeat for every candidate and fold."""

import math

import numpy as np

from dimbal.kernels.jit import frozen, jit_in_place

_STRIP = 512
_BAND_EDGES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)
_SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn's log loss


def slots_among(pivots: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`2 * j + 1` for a score equal to `pivots[j]`, `2 * j` for one just below. Pivots are sorted."""
    slots = np.zeros(len(scores), np.int64)
    if len(pivots):
        _slots(frozen(pivots), frozen(scores), slots)
    return slots


def piecewise_linear(scores: np.ndarray, knots: np.ndarray, heights: np.ndarray, tilt: float) -> np.ndarray:
    """Straight lines through the knots, level outside them, plus `tilt * x / (16 + |x|)`."""
    out = np.empty(len(scores))
    _piecewise_linear(
        frozen(scores), frozen(knots), frozen(np.diff(heights) / np.diff(knots)), heights[0], tilt, out
    )
    return out


def outcome_sums(
    probabilities: np.ndarray, labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray, positive: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Weighted sums: the confusion matrix; for each band of the positive's probability, the negatives, the
    positives and that probability; the squared error; and the log loss."""
    n_classes = probabilities.shape[1]
    for classes in (labels, predicted, np.array([positive])):
        if len(classes) and not 0 <= classes.min() <= classes.max() < n_classes:
            raise ValueError(f"The rows have a class beyond the {n_classes} that have probabilities.")
    confusion, bands = np.zeros((n_classes, n_classes)), np.zeros((3, len(_BAND_EDGES) + 1))
    arrays = frozen(probabilities), frozen(labels), frozen(predicted), frozen(weights, np.float64)
    return confusion, bands, *_outcomes(*arrays, positive, confusion, bands)


@jit_in_place
def _slots(pivots: np.ndarray, scores: np.ndarray, slots: np.ndarray) -> None:
    # A strip of binary searches advances in step and without branches, so that their loads overlap.
    for start in range(0, len(scores), _STRIP):
        values, found = scores[start : start + _STRIP], slots[start : start + _STRIP]
        span = len(pivots)
        while span > 1:
            half = span // 2
            for i in range(len(values)):
                found[i] += half * (pivots[np.uint64(found[i] + half)] <= values[i])
            span -= half
        for i in range(len(values)):
            pivot = pivots[np.uint64(found[i])]
            found[i] = 2 * found[i] + (values[i] >= pivot) + (values[i] > pivot)


@jit_in_place
def _piecewise_linear(
    scores: np.ndarray, knots: np.ndarray, slopes: np.ndarray, lowest: float, tilt: float, out: np.ndarray
) -> None:
    for start in range(0, len(scores), _STRIP):
        values, sums = scores[start : start + _STRIP], out[start : start + _STRIP]
        for i in range(len(values)):
            sums[i] = lowest + tilt * values[i] / (16.0 + abs(values[i]))
        for j in range(len(slopes)):
            low, high, slope = knots[j], knots[j + 1], slopes[j]
            for i in range(len(values)):
                value = values[i] if values[i] > low else low
                sums[i] += slope * ((value if value < high else high) - low)


@jit_in_place
def _outcomes(
    probabilities: np.ndarray,
    labels: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    positive: int,
    confusion: np.ndarray,
    bands: np.ndarray,
) -> tuple[float, float]:
    squared_error = log_loss = 0.0
    for i in range(len(labels)):
        label, weight, score = labels[i], weights[i], probabilities[i, positive]
        confusion[label, predicted[i]] += weight
        band = 0
        for edge in _BAND_EDGES:
            band += score > edge
        bands[1 if label == positive else 0, band] += weight
        bands[2, band] += weight * score
        for j in range(probabilities.shape[1]):
            error = probabilities[i, j] - (j == label)
            squared_error += weight * error * error
        of_truth = probabilities[i, label]
        log_loss -= weight * math.log(of_truth if of_truth > _SMALLEST_PROBABILITY else _SMALLEST_PROBABILITY)
    return squared_error, log_loss

"""Decides in float64, from the original values, which references are a query's best."""

from typing import NamedTuple

import numpy as np

from dimbal.kernels.jit import jit_inlined, jit_step


class Rows(NamedTuple):
    points: np.ndarray  # float32: the numbers centred, scaled and rotated, then the category codes
    rows: np.ndarray
    labels: np.ndarray
    sources: np.ndarray  # each row's position in `numbers`, which is read too rarely to be worth sorting
    numbers: np.ndarray  # as the user gave them


class Metric(NamedTuple):
    fill: np.ndarray
    scale: np.ndarray
    penalty: float
    zoom: float  # the distance between two `points`, divided by the true distance
    farthest: bool


class Best(NamedTuple):
    """Each query's k best so far, in order of score and then of row number."""

    scores: np.ndarray  # squared distances, negated in a search for the farthest
    rows: np.ndarray
    labels: np.ndarray


class SearchData(NamedTuple):
    best: Best
    queries: Rows
    references: Rows
    metric: Metric


@jit_inlined
def measure_pair(data: SearchData, query: int, reference: int) -> None:
    """Measure one pair exactly, and insert the reference into the query's best if it belongs there."""
    best, queries, references, metric = data
    row = references.rows[reference]
    if row == queries.rows[query]:
        return
    our_numbers = queries.numbers[queries.sources[query]]
    their_numbers = references.numbers[references.sources[reference]]
    total, mismatches = 0.0, 0
    for column in range(len(metric.scale)):
        ours, theirs = np.float64(our_numbers[column]), np.float64(their_numbers[column])
        fill = metric.fill[column]
        gap = (ours if ours == ours else fill) - (theirs if theirs == theirs else fill)
        total += (gap * metric.scale[column]) * (gap * metric.scale[column])
    for column in range(len(metric.scale), queries.points.shape[1]):
        mismatches += queries.points[query, column] != references.points[reference, column]
    total += metric.penalty * mismatches if mismatches else 0.0
    total = total if total == total else np.inf  # NaN is never inserted, and k rows must be found.
    score = -total if metric.farthest else total
    scores, rows, labels = best.scores[query], best.rows[query], best.labels[query]
    place = len(scores)
    while place and (score < scores[place - 1] or (score == scores[place - 1] and row < rows[place - 1])):
        place -= 1
    if place == len(scores):
        return
    for i in range(len(scores) - 1, place, -1):
        scores[i], rows[i], labels[i] = scores[i - 1], rows[i - 1], labels[i - 1]
    scores[place], rows[place], labels[place] = score, row, references.labels[reference]


@jit_step
def limit_for(worst: float, length: float, width: int, metric: Metric) -> np.float32:
    """The k-th best score in the points' units, widened by the worst rounding error (docs/neighbours.md)."""
    square = min(max(-worst, 0.0), 1e308) if metric.farthest else worst
    distance = np.sqrt(square) * metric.zoom
    underflow = 1e-18 + 1e-150 * metric.zoom
    error = (distance * (width + 8) + 2 * length) * 2.0**-23 + underflow
    radius = max(0.0, distance - error) if metric.farthest else distance + error
    return np.float32(radius * radius)

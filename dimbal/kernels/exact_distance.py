"""Decides in float64, from the original values, which references are a query's best."""

from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.jit import frozen, jit_inlined
from dimbal.kernels.simd import lowest_bit


class Rows(NamedTuple):
    points: np.ndarray  # float32: the numbers centred, scaled and rotated, then the category codes
    rows: np.ndarray
    labels: np.ndarray
    folds: np.ndarray  # a bit for each fold that has the row
    sources: np.ndarray  # each row's position in `numbers`, which is read too rarely to be worth sorting
    numbers: Any  # as the user gave them; in a kernel, `in_both_types`


class Metric(NamedTuple):
    """Each fold's own distance. `points` lie in one space for all, where no distance is longer."""

    fill: np.ndarray  # (folds, numeric columns)
    scale: np.ndarray  # (folds, numeric columns)
    penalty: np.ndarray  # (folds,)
    zoom: float  # the distance between two `points`, divided by their distance in that space
    farthest: bool
    slack: float = 0.0  # how much longer a distance can be there after all, because the fills differ


class Best(NamedTuple):
    """Each query's k best so far in each fold, in order of score and then of row number."""

    scores: np.ndarray  # squared distances, negated for the farthest; -inf where the fold lacks the query
    rows: np.ndarray
    labels: np.ndarray


class SearchData(NamedTuple):
    best: Best
    queries: Rows
    references: Rows
    metric: Metric


def in_both_types(numbers: np.ndarray) -> tuple[np.ndarray, ...]:
    """A float32 and a float64 matrix, one of them empty, so that one compiled kernel serves both types."""
    own = np.float32 if numbers.dtype == np.float32 else np.float64
    return tuple(frozen(numbers if kind is own else numbers[:0], kind) for kind in (np.float32, np.float64))


@jit_inlined
def _number(rows: Rows, row: int, column: int) -> np.float64:
    (singles, doubles), source = rows.numbers, np.uint64(rows.sources[row])
    return doubles[source, column] if len(doubles) else np.float64(singles[source, column])


@jit_inlined
def measure_pair(data: SearchData, query: Any, reference: Any) -> bool:
    """Measure one pair in each fold that has both rows. Return whether the reference joined any best."""
    query, reference = np.uint64(query), np.uint64(reference)  # Unsigned, they skip the test for negatives.
    if data.references.rows[reference] == data.queries.rows[query]:
        return False
    if len(data.metric.penalty) == 1:  # The usual case is spared the reads of `folds`.
        return _measure_in_fold(data, query, reference, np.uint64(0))
    folds, has_joined = np.int64(data.references.folds[reference] & data.queries.folds[query]), False
    while folds:
        has_joined |= _measure_in_fold(data, query, reference, np.uint64(lowest_bit(folds)))
        folds &= folds - 1
    return has_joined


@jit_inlined
def _measure_in_fold(data: SearchData, query: int, reference: int, fold: Any) -> bool:
    best, queries, references, metric = data
    row, fills, scale = references.rows[reference], metric.fill[fold], metric.scale[fold]
    total, mismatches = 0.0, 0
    for column in range(len(scale)):
        ours, theirs = _number(queries, query, column), _number(references, reference, column)
        fill = fills[column]
        gap = (ours if ours == ours else fill) - (theirs if theirs == theirs else fill)
        total += (gap * scale[column]) * (gap * scale[column])
    for column in range(len(scale), queries.points.shape[1]):
        mismatches += queries.points[query, column] != references.points[reference, column]
    total += metric.penalty[fold] * mismatches if mismatches else 0.0
    total = total if total == total else np.inf  # NaN is never inserted, and k rows must be found.
    score = -total if metric.farthest else total
    scores, rows, labels = best.scores[query, fold], best.rows[query, fold], best.labels[query, fold]
    place = len(scores)
    while place and (score < scores[place - 1] or (score == scores[place - 1] and row < rows[place - 1])):
        place -= 1
    if place == len(scores):
        return False
    for i in range(len(scores) - 1, place, -1):
        scores[i], rows[i], labels[i] = scores[i - 1], rows[i - 1], labels[i - 1]
    scores[place], rows[place], labels[place] = score, row, references.labels[reference]
    return True


@jit_inlined
def worst_of(scores: np.ndarray) -> float:
    """The worst of a query's k-th best scores in all folds."""
    worst = scores[0, -1]
    for fold in range(1, len(scores)):
        worst = max(worst, scores[fold, -1])
    return worst


@jit_inlined
def limit_for(worst: float, length: float, width: int, metric: Metric) -> np.float32:
    """The k-th best score in the points' units, widened by the worst rounding error (docs/neighbours.md)."""
    square = min(max(-worst, 0.0), 1e308) if metric.farthest else max(worst, 0.0)
    distance = (np.sqrt(square) + metric.slack) * metric.zoom
    underflow = 1e-18 + 1e-150 * metric.zoom
    error = (distance * (width + 8) + 2 * length) * 2.0**-23 + underflow
    radius = max(0.0, distance - error) if metric.farthest else distance + error
    return np.float32(radius * radius)

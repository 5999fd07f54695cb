"""Compiles kernels that a first job needs late, by running them on two rows.

Another process compiles the search, which takes longest. The job compiles `OTHERS` while it waits for that.
"""

import gc

import numpy as np

from dimbal.kernels.boxes import Boxes
from dimbal.kernels.direction_filter import tiles_of
from dimbal.kernels.distances import Index, updated_best
from dimbal.kernels.exact_distance import Best, Metric, Rows
from dimbal.kernels.logistic import derivatives
from dimbal.kernels.scores import outcome_sums, piecewise_linear, slots_among


def search() -> None:
    positions, values = np.arange(2), np.arange(2.0)
    labels, numbers = positions.astype(np.int16), np.eye(2)
    points = numbers.astype(np.float32)
    nodes = np.array([[0, 2, 0, 0]])
    boxes = Boxes(nodes, points.min(axis=0)[None], points.max(axis=0)[None])
    rows = Rows(points, positions, labels, np.ones(2, np.int32), positions, numbers)
    best = Best(np.full((2, 1, 1), np.inf), np.zeros((2, 1, 1), np.int64), np.zeros((2, 1, 1), np.int16))
    metric = Metric(values[None], values[None], values[:1], 1.0, False)
    updated_best(best, rows, Index(rows, boxes, tiles_of(points, nodes, 2)), metric)


def _metrics() -> None:
    values, labels = np.arange(2.0), np.arange(2, dtype=np.int16)
    piecewise_linear(values, values, values, 0.0)
    slots_among(values, values)
    outcome_sums(np.eye(2), labels, labels, values, 1)


def _logistic() -> None:
    ones, labels = np.ones(2), np.arange(2, dtype=np.int16)
    derivatives(np.eye(2), np.arange(2), labels, ones, ones, ones, ones, np.zeros((1, 3)), 0.5)


OTHERS = _metrics, _logistic

if __name__ == "__main__":
    gc.disable()
    for step in (search, *OTHERS):
        step()

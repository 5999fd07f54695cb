"""Compiles the search and the metrics, by running them on two rows, while a first job does its other stages.

They are the kernels that a job needs late, and in the same form whatever its data.
"""

import gc

import numpy as np

from dimbal.kernels.boxes import Boxes
from dimbal.kernels.direction_filter import tiles_of
from dimbal.kernels.distances import Index, updated_best
from dimbal.kernels.exact_distance import Best, Metric, Rows
from dimbal.kernels.scores import outcome_sums, piecewise_linear, slots_among


def precompile() -> None:
    positions, values = np.arange(2), np.arange(2.0)
    labels, numbers = positions.astype(np.int16), np.eye(2)
    points = numbers.astype(np.float32)
    nodes = np.array([[0, 2, 0, 0]])
    boxes = Boxes(nodes, points.min(axis=0)[None], points.max(axis=0)[None])
    rows = Rows(points, positions, labels, np.ones(2, np.int32), positions, numbers)
    best = Best(np.full((2, 1, 1), np.inf), np.zeros((2, 1, 1), np.int64), np.zeros((2, 1, 1), np.int16))
    metric = Metric(values[None], values[None], values[:1], 1.0, False)
    updated_best(best, rows, Index(rows, boxes, tiles_of(points, nodes, 2)), metric)
    piecewise_linear(values, values, values, 0.0)
    slots_among(values, values)
    outcome_sums(numbers, labels, labels, values, 1)


if __name__ == "__main__":
    gc.disable()
    precompile()

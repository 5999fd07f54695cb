"""Exact Shapley values of a sum of decision trees, as TreeSHAP defines them (Lundberg and others, 2020).

Without a column, a row goes down both sides of each split on it, in the shares that the training rows did.
So a leaf adds its value times a product, with a factor for each column on its path: 1 or 0 if the column is
known, and a share if it is not. A Shapley value of such a product is an integral of a polynomial, which a
few Gauss-Legendre points give exactly.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from dimbal.kernels.jit import frozen, jit_in_place, jit_inlined

_ROWS_IN_TILE = 256


class FlatTree(NamedTuple):
    """Arrays by node, with the root first. A row goes left if its float32 value is at most the threshold."""

    left: np.ndarray  # -1 at a leaf
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    weight: np.ndarray  # of the training rows that reached the node
    value: np.ndarray  # read only for leaves


@dataclass(frozen=True, eq=False)
class TreeSum:
    """The nodes of all the trees side by side, linked from the leaves up."""

    parent: np.ndarray  # -1 at a root
    is_left: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    share: np.ndarray  # of its parent's weight
    leaf_value: np.ndarray  # 0 for other nodes

    @staticmethod
    def of(trees: Sequence[FlatTree]) -> TreeSum:
        left, right, feature, threshold, weight, value = map(np.concatenate, zip(*trees, strict=True))
        sizes = [len(tree.left) for tree in trees]
        splits = np.flatnonzero(left >= 0)
        roots = np.repeat(np.cumsum(sizes) - sizes, sizes)[splits]
        parent, is_left = np.full(len(left), -1), np.zeros(len(left), bool)
        parent[left[splits] + roots] = parent[right[splits] + roots] = splits
        is_left[left[splits] + roots] = True
        share = weight / np.maximum(weight[parent], np.finfo(float).tiny, dtype=float)
        numbers = (array.astype(float) for array in (threshold, share, np.where(left < 0, value, 0)))
        return TreeSum(parent, is_left, feature.astype(np.int64), *numbers)

    def shapley_values(self, matrix: np.ndarray) -> tuple[np.ndarray, float]:
        """(rows, columns), and the trees' mean sum. Together they add up to each row's sum."""
        values, mean = np.empty(matrix.shape), 0.0
        longest = min(matrix.shape[1], self._depth())
        scratch = np.empty(longest, np.int64), np.empty((3, longest)), np.empty(_ROWS_IN_TILE)
        shared = [*map(frozen, vars(self).values()), *_gauss_legendre((longest + 1) // 2), *scratch]
        for start in range(0, max(len(matrix), 1), _ROWS_IN_TILE):
            tile = frozen(matrix[start : start + _ROWS_IN_TILE].T.astype(np.float32), float)
            sums = np.zeros(tile.shape)
            mean = _add_leaves(tile, sums, *shared)
            values[start : start + _ROWS_IN_TILE] = sums.T
        return values, mean

    def _depth(self) -> int:
        nodes, depth = self.parent, 0
        while len(nodes := nodes[nodes >= 0]):
            nodes, depth = self.parent[nodes], depth + 1
        return depth


@cache
def _gauss_legendre(most: int) -> tuple[np.ndarray, np.ndarray]:
    """Row `n` has the points and weights of the rule with `n` points, from 0 to 1."""
    rules = np.zeros((2, most + 1, most))
    for n in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(n)
        rules[:, n, :n] = (points + 1) / 2, weights / 2
    return rules[0], rules[1]


@jit_inlined
def _is_between(low: float, value: float, high: float) -> bool:
    return (low < value) & (value <= high)  # Without a branch, the loops use vector instructions.


@jit_in_place
def _add_leaves(
    tile: np.ndarray,
    sums: np.ndarray,
    parent: np.ndarray,
    is_left: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    share: np.ndarray,
    leaf_value: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    on_path: np.ndarray,
    path: np.ndarray,
    product: np.ndarray,
) -> float:
    """`tile` and `sums` are (columns, rows). The last three arrays are scratch. Returns the mean."""
    lows, highs, shares = path[0], path[1], path[2]  # of each column on a leaf's path
    n_rows, mean = tile.shape[1], 0.0
    for leaf in range(len(parent)):
        if leaf_value[leaf] == 0:
            continue
        node, length, reach = leaf, 0, 1.0
        while parent[node] >= 0:
            split, j = parent[node], 0
            while j < length and on_path[j] != feature[split]:
                j += 1
            if j == length:
                on_path[j], lows[j], highs[j], shares[j] = feature[split], -np.inf, np.inf, 1.0
                length += 1
            if is_left[node]:
                highs[j] = min(highs[j], threshold[split])
            else:
                lows[j] = max(lows[j], threshold[split])
            shares[j] *= share[node]
            node, reach = split, reach * share[node]
        mean += reach * leaf_value[leaf]
        n_points = (length + 1) // 2
        for point in range(n_points):
            t, start = points[n_points, point], weights[n_points, point] * leaf_value[leaf]
            for i in range(n_rows):
                product[i] = start
            for j in range(length):
                values, low, high = tile[on_path[j]], lows[j], highs[j]
                outside = shares[j] * (1 - t)
                for i in range(n_rows):
                    product[i] *= outside + t if _is_between(low, values[i], high) else outside
            for j in range(length):
                values, totals, low, high = tile[on_path[j]], sums[on_path[j]], lows[j], highs[j]
                inside, outside = (1 - shares[j]) / (shares[j] * (1 - t) + t), -1 / (1 - t)
                for i in range(n_rows):
                    totals[i] += product[i] * (inside if _is_between(low, values[i], high) else outside)
    return mean

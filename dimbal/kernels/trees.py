"""Sums the leaves that rows reach in many decision trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dimbal.kernels.jit import frozen, jit, jit_inlined
from dimbal.kernels.simd import LANES, load, plus, store, where_below

_LEVELS_IN_REGISTERS = 4
_DEEPEST_TO_EXPAND = 7  # Beyond this, following one path is faster than testing every node.
_ROWS_IN_STEP = 64


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all the trees, side by side.

    A row goes left if its value, as float32, is below the threshold. A leaf is its own left and right child.
    """

    feature: np.ndarray  # (nodes,); any valid column for a leaf
    threshold: np.ndarray  # (nodes,), float32
    left: np.ndarray  # (nodes,)
    right: np.ndarray  # (nodes,)
    value: np.ndarray  # (nodes,), float32; read only for leaves
    roots: np.ndarray  # (trees,)
    outputs: np.ndarray  # (trees,): the column that each tree adds to
    base: np.ndarray  # (columns,), float32: where the sums start

    def sums(self, matrix: np.ndarray) -> np.ndarray:
        """(rows, columns) in float32, added in the trees' order. The matrix must have no NaN."""
        sums = np.empty((len(matrix), len(self.base)), np.float32)
        kernel: Any = _sum_expanded if self._expanded else _sum_paths
        kernel(frozen(matrix), *(self._expanded or self._flat), sums)
        return sums

    @cached_property
    def _flat(self) -> tuple[np.ndarray, ...]:
        children = np.column_stack([self.left, self.right]).ravel()
        positions = (frozen(array, np.uint32) for array in (self.feature, children, self.roots, self.outputs))
        return *positions, *(frozen(array, np.float32) for array in (self.threshold, self.value, self.base))

    @cached_property
    def _expanded(self) -> tuple[np.ndarray, ...] | None:
        """Full trees of one depth, in which node `i` has the children `2i + 1` and `2i + 2`."""
        levels = [self.roots[:, None]]
        while len(levels) <= _LEVELS_IN_REGISTERS or (self.left[levels[-1]] != levels[-1]).any():
            if len(levels) > _DEEPEST_TO_EXPAND:
                return None
            levels.append(
                np.dstack([self.left[levels[-1]], self.right[levels[-1]]]).reshape(len(self.roots), -1)
            )
        splits = np.hstack(levels[:-1])
        used, feature = np.unique(self.feature[splits], return_inverse=True)
        positions = (
            frozen(array, np.uint32) for array in (used, feature.reshape(splits.shape), self.outputs)
        )
        numbers = self.threshold[splits], self.value[levels[-1]], self.base
        return *positions, *(frozen(array, np.float32) for array in numbers)


@jit_inlined
def _split(tile: np.ndarray, tree: Any, node: int, left: Any, right: Any) -> Any:
    feature, threshold, _ = tree
    at = np.uint64(node)  # Unsigned, it skips the test for a negative index.
    return where_below(load(tile, feature[at]), threshold[at], left, right)


@jit_inlined
def _one_level(tile: np.ndarray, tree: Any, node: int) -> Any:
    feature, _, value = tree
    leaf = np.uint64(2 * node + 1 - len(feature))
    return _split(tile, tree, node, value[leaf], value[leaf + np.uint64(1)])


@jit_inlined
def _two_levels(tile: np.ndarray, tree: Any, node: int) -> Any:
    left, right = _one_level(tile, tree, 2 * node + 1), _one_level(tile, tree, 2 * node + 2)
    return _split(tile, tree, node, left, right)


@jit_inlined
def _three_levels(tile: np.ndarray, tree: Any, node: int) -> Any:
    left, right = _two_levels(tile, tree, 2 * node + 1), _two_levels(tile, tree, 2 * node + 2)
    return _split(tile, tree, node, left, right)


@jit_inlined
def _four_levels(tile: np.ndarray, tree: Any, node: int) -> Any:
    left, right = _three_levels(tile, tree, 2 * node + 1), _three_levels(tile, tree, 2 * node + 2)
    return _split(tile, tree, node, left, right)


@jit
def _sum_expanded(
    matrix: np.ndarray,
    used: np.ndarray,
    feature: np.ndarray,
    outputs: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
    base: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Tests every node for `LANES` rows at once, from the leaves up. That needs no branch and no gather."""
    n_top = (value.shape[1] >> _LEVELS_IN_REGISTERS) - 1  # nodes above the lowest four levels
    tile, totals = np.zeros((len(used), LANES), np.float32), np.empty((len(base), LANES), np.float32)
    reached = np.empty((2 * n_top + 1, LANES), np.float32)  # from each upper node, the leaf of each row
    for start in range(0, len(matrix), LANES):
        count = min(LANES, len(matrix) - start)
        for i in range(count):
            row = matrix[start + i]
            for j in range(len(used)):
                tile[j, i] = row[used[j]]
            for j in range(len(base)):
                totals[j, i] = base[j]
        for t in range(len(outputs)):
            tree = feature[t], threshold[t], value[t]
            for node in range(n_top, 2 * n_top + 1):
                store(reached, node, _four_levels(tile, tree, node))
            for node in range(n_top - 1, -1, -1):
                left, right = load(reached, 2 * node + 1), load(reached, 2 * node + 2)
                store(reached, node, _split(tile, tree, node, left, right))
            store(totals, outputs[t], plus(load(totals, outputs[t]), load(reached, 0)))
        for i in range(count):
            for j in range(len(base)):
                sums[start + i, j] = totals[j, i]


@jit
def _sum_paths(
    matrix: np.ndarray,
    feature: np.ndarray,
    children: np.ndarray,
    roots: np.ndarray,
    outputs: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
    base: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Several rows descend a tree in step, so that none waits for its own last load."""
    nodes = np.empty(_ROWS_IN_STEP, np.uint32)
    for start in range(0, len(matrix), _ROWS_IN_STEP):
        rows, totals = matrix[start : start + _ROWS_IN_STEP], sums[start : start + _ROWS_IN_STEP]
        for i in range(len(rows)):
            for j in range(len(base)):
                totals[i, j] = base[j]
        for t in range(len(roots)):
            nodes[:], moved = roots[t], True
            while moved:
                moved = False
                for i in range(len(rows)):
                    node = nodes[i]
                    goes_right = np.float32(rows[i, feature[node]]) >= threshold[node]
                    nodes[i] = children[np.uint64(2 * np.int64(node) + goes_right)]
                    moved |= nodes[i] != node
            for i in range(len(rows)):
                totals[i, outputs[t]] += value[nodes[i]]

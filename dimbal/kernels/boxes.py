"""A k-d tree: an order of the rows in which close ones lie together, and a bounding box for each node."""

from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.jit import frozen, jit_in_place, jit_step

_SAMPLED_PAIRS = 16
_POSITION = 2**32 - 1  # A key is a coordinate's bits above a row's position, so no two keys are equal.


class Boxes(NamedTuple):
    """A k-d tree. Node 0 is the root."""

    nodes: np.ndarray  # (nodes, 4): start, stop, first of two children (0 for a leaf), column split on
    low: np.ndarray  # (nodes, columns)
    high: np.ndarray


def tree_order(
    points: np.ndarray, n_numeric: int, penalty: float, leaf: int
) -> tuple[np.ndarray, np.ndarray]:
    """The order of the points, and the nodes that halve it down to runs of `leaf` rows."""
    keys = np.arange(len(points))
    nodes = np.zeros((2 * max(1, -(-len(points) // leaf)) - 1, 4), np.int64)
    spreads = np.empty(points.shape[1], np.float32)
    _split(frozen(points), frozen(points.view(np.int32)), n_numeric, penalty**0.5, leaf, keys, nodes, spreads)
    return keys & _POSITION, nodes


def boxes_around(points: np.ndarray, nodes: np.ndarray) -> Boxes:
    """The points must be in the tree's order."""
    low = np.full((len(nodes), points.shape[1]), np.inf, np.float32)
    high = -low
    _enclose(frozen(points), frozen(nodes), low, high)
    return Boxes(nodes, low, high)


def earlier_copies(words: np.ndarray) -> np.ndarray:
    """For each row of 32-bit words, how many equal rows come before it."""
    copies = np.zeros(len(words), np.int32)
    _count_copies(frozen(words), np.full(2 << len(words).bit_length(), -1, np.int32), copies)
    return copies


@jit_in_place
def _split(
    points: np.ndarray,
    bits: np.ndarray,
    n_numeric: int,
    mismatch: float,
    leaf: int,
    keys: np.ndarray,
    nodes: np.ndarray,
    spreads: np.ndarray,
) -> None:
    nodes[0, 1], count = len(keys), 1
    for node in range(len(nodes)):
        start, stop = nodes[node, 0], nodes[node, 1]
        if stop - start <= leaf:
            continue
        column = _widest_column(points, keys[start:stop], n_numeric, mismatch, spreads)
        for i in range(start, stop):
            position = keys[i] & _POSITION
            value = np.int64(bits[position, column])
            keys[i] = (value ^ (value >> 31 & 0x7FFFFFFF)) << 32 | position  # sorts as the float does
        middle = start + (stop - start + leaf - 1) // leaf // 2 * leaf
        _partition(keys, start, stop, middle)
        nodes[node, 2], nodes[node, 3] = count, column
        nodes[count, 0], nodes[count, 1] = start, middle
        nodes[count + 1, 0], nodes[count + 1, 1] = middle, stop
        count += 2


@jit_step
def _widest_column(
    points: np.ndarray, keys: np.ndarray, n_numeric: int, mismatch: float, spreads: np.ndarray
) -> int:
    """The column in which a few pairs of the rows are farthest apart."""
    for column in range(len(spreads)):
        spreads[column] = 0
    step = len(keys) // (2 * _SAMPLED_PAIRS)
    for pair in range(_SAMPLED_PAIRS):
        one, other = points[keys[pair * step] & _POSITION], points[keys[-1 - pair * step] & _POSITION]
        for column in range(n_numeric):
            spreads[column] += abs(one[column] - other[column])
        for column in range(n_numeric, len(spreads)):
            spreads[column] += mismatch * (one[column] != other[column])
    widest = 0
    for column in range(len(spreads)):
        widest = column if spreads[column] > spreads[widest] else widest
    return widest


@jit_step
def _partition(keys: np.ndarray, start: int, stop: int, middle: int) -> None:
    """Move the smallest keys before `middle`: quickselect, without branches that the CPU could mispredict."""
    while start < middle < stop:
        chosen = start + (keys[start] * 0x5851F42D4C957F2D >> 33 & _POSITION) % (stop - start)
        pivot = keys[chosen]
        keys[chosen] = keys[stop - 1]
        below = np.uint64(start)
        for i in range(np.uint64(start), np.uint64(stop - 1)):
            key = keys[i]
            keys[i], keys[below] = keys[below], key
            below += np.uint64(key < pivot)
        keys[stop - 1], keys[below] = keys[below], pivot
        place: Any = np.int64(below)
        start, stop = (place + 1, stop) if place < middle else (start, place)


@jit_in_place
def _enclose(points: np.ndarray, nodes: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, 2]
        for i in range(child if child else nodes[node, 0], child + 2 if child else nodes[node, 1]):
            for column in range(points.shape[1]):
                low[node, column] = min(low[node, column], low[i, column] if child else points[i, column])
                high[node, column] = max(high[node, column], high[i, column] if child else points[i, column])


@jit_in_place
def _count_copies(words: np.ndarray, latest: np.ndarray, copies: np.ndarray) -> None:
    """`latest` is a hash table of the last row seen with each content."""
    for i in range(len(words)):
        digest = 0
        for column in range(words.shape[1]):
            digest = (digest ^ digest >> 29 ^ words[i, column]) * 0x5851F42D4C957F2D
        slot = digest >> 32 & len(latest) - 1
        while latest[slot] >= 0:
            column = 0
            while column < words.shape[1] and words[i, column] == words[latest[slot], column]:
                column += 1
            if column == words.shape[1]:
                copies[i] = copies[latest[slot]] + 1
                break
            slot = slot + 1 & len(latest) - 1
        latest[slot] = i

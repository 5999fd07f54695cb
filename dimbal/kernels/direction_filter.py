"""Rules references out by where they lie along one line: from the centre of their leaf to that of a packet.

Two points are at least as far apart as they are along any line. Along this one, a leaf and a packet from
different clusters are far apart even if their boxes overlap. It costs one product for each reference and
column, for the whole packet.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.float32_filter import STRIP_ROWS
from dimbal.kernels.jit import frozen, jit_in_place, jit_inlined, jit_step
from dimbal.kernels.simd import LANES, least, load, not_above, plus_product, zeros

TILE_ROWS = 32  # Leaves start at multiples of this.
FEWEST_COLUMNS, _MOST_COLUMNS = 12, 32  # Boxes suffice for fewer, and the leading ones vary most.
_VECTORS_PER_TILE = TILE_ROWS // LANES


class Tiles(NamedTuple):
    """The references' leading columns. There are none where the filter is not used."""

    values: np.ndarray  # (tiles, columns, TILE_ROWS), with a spare tile so that any strip can be read whole
    centres: np.ndarray  # (nodes, columns), for the leaves


def tiles_of(points: np.ndarray, nodes: np.ndarray, n_numeric: int) -> Tiles:
    width = min(n_numeric, _MOST_COLUMNS) if n_numeric >= FEWEST_COLUMNS else 0
    values = np.zeros((len(points) // TILE_ROWS + 2, width, TILE_ROWS), np.float32)
    tiles = Tiles(values, np.zeros((len(nodes), width), np.float32))
    _fill(frozen(points), frozen(nodes), tiles)
    return tiles


@jit_in_place
def _fill(points: np.ndarray, nodes: np.ndarray, tiles: Tiles) -> None:
    for node in range(len(nodes)):
        start, stop, centre = nodes[node, 0], nodes[node, 1], tiles.centres[node]
        if nodes[node, 2] or start == stop:
            continue
        weight = np.float32(1 / (stop - start))
        for i in range(np.uint64(start), np.uint64(stop)):
            tile, place = tiles.values[i // TILE_ROWS], i % TILE_ROWS
            for column in range(len(centre)):
                tile[column, place] = points[i, column]
            for column in range(len(centre)):
                centre[column] += weight * points[i, column]


@jit_step
def radius_for(limit: Any, length: float) -> float:
    """A limit as a distance along a line, widened for the rounding of the products (docs/neighbours.md)."""
    return np.sqrt(max(limit, 0.0)) * 1.0001 + length * 1e-5 if length < 1e18 else np.inf


@jit_inlined
def aim(direction: np.ndarray, start: np.ndarray, end: np.ndarray, columns: np.ndarray, radii: Any) -> Any:
    """Set the direction from `start` to `end`, and return how far back along it any lane's radius reaches."""
    along, square = zeros(), np.float32(1e-30)  # Underflow must not shorten the direction's length.
    for column in range(np.uint64(len(start))):
        direction[column] = step = end[column] - start[column]
        along, square = plus_product(along, load(columns, column), step), square + step * step
    return least(plus_product(along, radii, -np.sqrt(square)))


@jit_inlined
def filter_by_direction(vectors: np.ndarray, first: int, direction: np.ndarray, floor: Any) -> int:
    """A bit for each point of the strip from `first` on that is not behind `floor` along the direction.

    `vectors` is `Tiles.values`, with `LANES` values in each row.
    """
    width, survivors = len(direction), 0
    for part in range(_VECTORS_PER_TILE):
        row = first // TILE_ROWS * width * _VECTORS_PER_TILE + part
        a = b = zeros()
        for column in range(np.uint64(width)):
            a = plus_product(a, load(vectors, row), direction[column])
            b = plus_product(b, load(vectors, row + width * _VECTORS_PER_TILE), direction[column])
            row += _VECTORS_PER_TILE
        survivors |= (not_above(floor, a) | not_above(floor, b) << STRIP_ROWS // 2) << part * LANES
    return survivors

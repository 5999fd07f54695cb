"""Rules references out on a grid of 16-bit integers, for data whose leading columns rule out too few.

On the grid `|q - r|² = |q|² + |r|² - 2 q·r` is exact, and the products take a third of the time of the
float32 filter's differences. Vectors hold float32, so integers are loaded through float32 views of them.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.float32_filter import next_four
from dimbal.kernels.jit import jit_inlined, jit_step
from dimbal.kernels.simd import LANES, any_at_least, load, plus_products, repeated

_HALF_WIDTH = 3.0  # of the grid, in units where a typical point's largest coordinate is 1
_LOWEST, _HIGHEST = -(2**31), 2**31 - 1


class Grid(NamedTuple):
    edge: np.float32  # the grid's largest coordinate, such that no sum overflows
    cells: np.ndarray  # (rows, columns padded to an even number), int16: the points last put on the grid
    starts: np.ndarray  # (rows,), int32: -|point|² / 2, from which its sums start
    cell_pairs: np.ndarray  # float32 views of `cells` and `starts`
    start_bits: np.ndarray
    query_pairs: np.ndarray  # (packets, pairs of columns, LANES)
    query_starts: np.ndarray  # (packets, LANES)
    floors: np.ndarray  # (1, LANES), int32: the least sum that may be within each lane's limit
    floor_bits: np.ndarray


def empty_grid(query_pairs: np.ndarray, n_rows: int) -> Grid:
    """A grid with space for the points of a leaf, `n_rows`, or of a packet."""
    n_packets, n_pairs, _ = query_pairs.shape
    n_rows, floors = max(n_rows, LANES), np.zeros((1, LANES), np.int32)
    cells, starts = np.zeros((n_rows, 2 * n_pairs), np.int16), np.zeros(n_rows, np.int32)
    edge = np.float32(math.isqrt(2**29 // n_pairs))
    views = cells.view(np.float32), starts.view(np.float32)
    query_starts = np.zeros((n_packets, LANES), np.int32)
    return Grid(edge, cells, starts, *views, query_pairs, query_starts, floors, floors.view(np.float32))


@jit_step
def put_on_grid(grid: Grid, points: np.ndarray) -> None:
    """Clip and round the points. Clipping never increases the distance between two of them."""
    edge = grid.edge
    scale = np.float32(edge / _HALF_WIDTH)
    for i in range(len(points)):
        point, cell = points[i], grid.cells[i]
        square = n_missing = np.int32(0)
        for column in range(len(point)):
            value = point[column] * scale
            n_missing = np.int32(n_missing + (value != value))
            value = value if value > -edge else -edge
            whole = np.int32(np.rint(value if value < edge else edge))
            cell[column], square = whole, np.int32(square + whole * whole)
        grid.starts[i] = -(square >> 1)
        if n_missing:  # A point with NaN always passes, to be measured in float64.
            for column in range(len(point)):
                cell[column] = 0
            grid.starts[i] = _HIGHEST


@jit_step
def set_queries(grid: Grid, queries: np.ndarray) -> None:
    for packet in range((len(queries) + LANES - 1) // LANES):
        members = queries[packet * LANES : (packet + 1) * LANES]
        put_on_grid(grid, members)
        for lane in range(len(members)):
            grid.query_starts[packet, lane] = grid.starts[lane]
            for pair in range(grid.query_pairs.shape[1]):
                grid.query_pairs[packet, pair, lane] = grid.cell_pairs[lane, pair]


@jit_inlined
def set_floors(grid: Grid, packet: int, limits: np.ndarray) -> None:
    """Convert the limits to sums, allowing each point to be rounded by half a step in every column."""
    rounding = 1.01 * math.sqrt(grid.cells.shape[1])
    for lane in range(LANES):
        radius = math.sqrt(limits[lane]) * grid.edge / _HALF_WIDTH * 1.001 + rounding
        floor = -np.float64(grid.query_starts[packet, lane]) - radius * radius / 2 - 1
        grid.floors[0, lane] = _HIGHEST if limits[lane] < 0 else floor if floor > _LOWEST else _LOWEST


@jit_inlined
def filter_on_grid(grid: Grid, packet: int, first: int, candidates: int) -> int:
    """A bit for each of the candidates, counted from `first` on the grid, that may be within a limit."""
    columns, theirs, starts = grid.query_pairs[packet], grid.cell_pairs[first:], grid.start_bits[first:]
    floors = load(grid.floor_bits, 0)
    survivors: Any = 0
    while candidates:
        p, q, r, s, candidates = next_four(candidates)
        a, b, c, d = repeated(starts[p]), repeated(starts[q]), repeated(starts[r]), repeated(starts[s])
        for pair in range(np.uint64(len(columns))):
            ours = load(columns, pair)
            a, b = plus_products(a, ours, theirs[p, pair]), plus_products(b, ours, theirs[q, pair])
            c, d = plus_products(c, ours, theirs[r, pair]), plus_products(d, ours, theirs[s, pair])
        for point, total in ((p, a), (q, b), (r, c), (s, d)):
            survivors |= np.int64(any_at_least(total, floors)) << np.int64(point)
    return survivors

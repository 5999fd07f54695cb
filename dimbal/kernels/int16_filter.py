"""Rules references out on a grid of 16-bit whole numbers, for data in which no few columns tell.

There `|q - r|² = |q|² + |r|² - 2 q·r` is exact, and the products take a third of the time of the sieve's
differences. Lanes hold float32, so whole numbers are loaded through float32 views of their bits.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.jit import jit_step
from dimbal.kernels.simd import LANES, any_at_least, load, plus_products, repeated

_REACH = 3.0  # of the grid, where a usual point's largest coordinate is 1
_LOWEST, _HIGHEST = -(2**31), 2**31 - 1


class Screen(NamedTuple):
    edge: np.float32  # the grid's largest coordinate, such that no sum overflows
    cells: np.ndarray  # (rows, columns made even), int16: the points last put on the grid
    starts: np.ndarray  # (rows,), int32: minus half of each one's square
    cell_pairs: np.ndarray  # views of those two
    start_bits: np.ndarray
    query_pairs: np.ndarray  # (packets, pairs of columns, LANES)
    query_starts: np.ndarray  # (packets, LANES)
    floors: np.ndarray  # (1, LANES), int32: the least sum that may be within each lane's limit
    floor_bits: np.ndarray


def screen_for(query_pairs: np.ndarray, n_rows: int) -> Screen:
    """Room for as many points as a leaf or a packet has."""
    n_packets, n_pairs, _ = query_pairs.shape
    n_rows, floors = max(n_rows, LANES), np.zeros((1, LANES), np.int32)
    cells, starts = np.zeros((n_rows, 2 * n_pairs), np.int16), np.zeros(n_rows, np.int32)
    edge = np.float32(math.isqrt(2**29 // n_pairs))
    views = cells.view(np.float32), starts.view(np.float32)
    query_starts = np.zeros((n_packets, LANES), np.int32)
    return Screen(edge, cells, starts, *views, query_pairs, query_starts, floors, floors.view(np.float32))


@jit_step
def put_on_grid(screen: Screen, points: np.ndarray) -> None:
    """Pulling points in to the grid's edge brings none of them further apart."""
    edge = screen.edge
    scale = np.float32(edge / _REACH)
    for i in range(len(points)):
        point, cell = points[i], screen.cells[i]
        square = gaps = np.int32(0)
        for column in range(len(point)):
            value = point[column] * scale
            gaps = np.int32(gaps + (value != value))
            value = value if value > -edge else -edge
            whole = np.int32(np.rint(value if value < edge else edge))
            cell[column], square = whole, np.int32(square + whole * whole)
        screen.starts[i] = -(square >> 1)
        if gaps:  # Only the judge can measure this point, so it passes.
            for column in range(len(point)):
                cell[column] = 0
            screen.starts[i] = _HIGHEST


@jit_step
def seat(screen: Screen, queries: np.ndarray) -> None:
    for packet in range((len(queries) + LANES - 1) // LANES):
        own = queries[packet * LANES : (packet + 1) * LANES]
        put_on_grid(screen, own)
        for lane in range(len(own)):
            screen.query_starts[packet, lane] = screen.starts[lane]
            for pair in range(screen.query_pairs.shape[1]):
                screen.query_pairs[packet, pair, lane] = screen.cell_pairs[lane, pair]


@jit_step
def set_floors(screen: Screen, packet: int, limits: np.ndarray) -> None:
    """Rounding moves each of two points by just over half a step in every column."""
    rounding = 1.01 * math.sqrt(screen.cells.shape[1])
    for lane in range(LANES):
        reach = math.sqrt(limits[lane]) * screen.edge / _REACH * 1.001 + rounding
        floor = -np.float64(screen.query_starts[packet, lane]) - reach * reach / 2 - 1
        screen.floors[0, lane] = _HIGHEST if limits[lane] < 0 else floor if floor > _LOWEST else _LOWEST


@jit_step
def screened(screen: Screen, packet: int, first: int, count: int) -> int:
    """A bit for each point of a strip, from `first` on the grid, that may be within a lane's limit."""
    columns, theirs, starts = screen.query_pairs[packet], screen.cell_pairs[first:], screen.start_bits[first:]
    floors, last = load(screen.floor_bits, 0), count - 1
    survivors: Any = 0
    for start in range(0, count, 4):
        p, q = np.uint64(start), np.uint64(min(start + 1, last))
        r, s = np.uint64(min(start + 2, last)), np.uint64(min(start + 3, last))
        a, b, c, d = repeated(starts[p]), repeated(starts[q]), repeated(starts[r]), repeated(starts[s])
        for pair in range(np.uint64(len(columns))):
            ours = load(columns, pair)
            a, b = plus_products(a, ours, theirs[p, pair]), plus_products(b, ours, theirs[q, pair])
            c, d = plus_products(c, ours, theirs[r, pair]), plus_products(d, ours, theirs[s, pair])
        for point, total in ((p, a), (q, b), (r, c), (s, d)):
            survivors |= np.int64(any_at_least(total, floors)) << np.int64(point)
    return survivors

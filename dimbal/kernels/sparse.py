"""Neighbours among the rows of a CSR matrix, and new rows between them. Columns must be sorted and unique."""

from typing import Any

import numpy as np

from dimbal.kernels.jit import frozen, jit_in_place, jit_step

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # a CSR matrix's indptr, indices and data


def as_rows(matrix: Any) -> Rows:
    return frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32), frozen(matrix.data, np.float64)


def nearest_rows(
    rows: Rows, transposed: Rows, norms: np.ndarray, span: range, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and positions of the `k` nearest other rows, for each in `span`. `norms` are squared."""
    longest = int(np.diff(rows[0]).max())
    rounding = 4 * np.finfo(float).eps * (longest + 2)
    squares, positions = np.empty((len(span), k)), np.empty((len(span), k), np.int64)
    scratch = np.empty(len(norms)), np.empty(2 * longest, np.int32), np.empty(2 * longest)
    _nearest(rows, transposed, frozen(norms), span.start, rounding, squares, positions, *scratch)
    return np.sqrt(squares), positions


def interpolated_rows(rows: Rows, starts: np.ndarray, ends: np.ndarray, steps: np.ndarray) -> Rows:
    """The point `steps[i]` of the way from row `starts[i]` to row `ends[i]`."""
    lengths = np.diff(rows[0])
    most = lengths[starts].sum() + lengths[ends].sum()
    bounds, columns, values = np.zeros(len(starts) + 1, np.int64), np.empty(most, np.int32), np.empty(most)
    _interpolate(
        rows, frozen(starts, np.int64), frozen(ends, np.int64), frozen(steps), bounds, columns, values
    )
    return bounds, columns[: bounds[-1]], values[: bounds[-1]]


@jit_in_place
def _nearest(
    rows: Rows,
    transposed: Rows,
    norms: np.ndarray,
    first: int,
    rounding: float,
    squares: np.ndarray,
    positions: np.ndarray,
    dots: np.ndarray,
    columns: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Dot products rule most pairs out. Those within rounding of the nearest so far are measured directly."""
    (bounds, indices, data), (column_bounds, holders, held) = rows, transposed
    k = squares.shape[1]
    for i in range(len(squares)):
        query, best, found, worst = first + i, squares[i], 0, np.inf
        dots[:], norm = 0, norms[query]
        for cell in range(bounds[query], bounds[query + 1]):
            value, start, stop = data[cell], column_bounds[indices[cell]], column_bounds[indices[cell] + 1]
            others, values = holders[start:stop], held[start:stop]
            for j in range(len(others)):
                dots[np.uint32(others[j])] += value * values[j]
        for row in range(len(norms)):
            square, dot = norm + norms[row], dots[row]  # With no dot product, this is the distance.
            least = square - 2 * dot - (dot != 0) * rounding * square
            if (least >= worst and found == k) or row == query:
                continue
            if dot != 0:
                square = 0.0
                for j in range(_combine(rows, query, row, 0.0, 1.0, columns, gaps, 0)):
                    square += gaps[j] * gaps[j]
            if found == k and not square < worst:
                continue
            found = min(found + 1, k)
            place = found - 1
            while place and square < best[place - 1]:
                best[place], positions[i, place] = best[place - 1], positions[i, place - 1]
                place -= 1
            best[place], positions[i, place] = square, row
            worst = best[found - 1]
            if found == k and worst == 0:
                break


@jit_in_place
def _interpolate(
    rows: Rows,
    starts: np.ndarray,
    ends: np.ndarray,
    steps: np.ndarray,
    bounds: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    for i in range(len(starts)):
        bounds[i + 1] = _combine(rows, starts[i], ends[i], 1.0, steps[i], columns, values, bounds[i])


@jit_step
def _combine(
    rows: Rows, a: int, b: int, kept: float, step: float, columns: np.ndarray, values: np.ndarray, at: int
) -> int:
    """Write `kept * a + step * (b - a)` from position `at`, for either row's columns. Returns the end."""
    bounds, indices, data = rows
    i, j, a_end, b_end = bounds[a], bounds[b], bounds[a + 1], bounds[b + 1]
    while i < a_end or j < b_end:
        in_a = j == b_end or (i < a_end and indices[i] <= indices[j])
        in_b = i == a_end or (j < b_end and indices[j] <= indices[i])
        start, end = data[i] if in_a else 0.0, data[j] if in_b else 0.0
        columns[at], values[at] = indices[i if in_a else j], kept * start + step * (end - start)
        i, j, at = i + in_a, j + in_b, at + 1
    return at

"""Column statistics, scaling and copying, each in one loop over the rows."""

from typing import Any

import numpy as np

from dimbal.kernels.jit import frozen, jit_in_place
from dimbal.kernels.prefetch import fetch_ahead


def column_moments(numbers: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Count, mean, summed squared deviation, minimum and maximum of each column in some rows, without NaN."""
    origin, count, total, squares, low, high = np.zeros((6, numbers.shape[1]))
    low[:], high[:] = np.inf, -np.inf
    _moments(frozen(numbers), frozen(rows), origin, count, total, squares, low, high)
    with np.errstate(all="ignore"):  # Infinite values are reported by whoever reads the result.
        drift = total / np.maximum(count, 1.0)
        return count, origin + drift, np.maximum(squares - total * drift, 0.0), low, high


def rescaled(
    numbers: np.ndarray,
    fill: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    rows: Any = None,
    dtype: Any = None,
) -> np.ndarray:
    """`(numbers[rows] - centre) * scale` with `fill` for NaN, in float64, stored as `dtype` or their type."""
    rows = np.arange(len(numbers)) if rows is None else rows
    out = np.empty((len(rows), numbers.shape[1]), dtype or numbers.dtype)
    _rescale(frozen(numbers), frozen(rows), frozen(fill), frozen(centre), frozen(scale), out)
    return out


def copy_rows(source: np.ndarray, rows: np.ndarray, target: np.ndarray, places: np.ndarray) -> None:
    """`target[places] = source[rows]`, with no copy in between if both hold numbers of one type."""
    if source.dtype != target.dtype or target.dtype.hasobject:
        target[places] = source[rows]
    elif target.size:
        word = f"u{target.itemsize}"  # Types of one size share a compiled kernel.
        _copy_rows(frozen(source).view(word), frozen(rows), target.view(word), frozen(places))


def transpose_into(by_column: np.ndarray, by_row: np.ndarray, limit: float) -> bool:
    """`by_row[:] = by_column.T`. Returns whether any value reaches ±`limit`, which NaN does not."""
    return _transpose(frozen(by_column), by_row, by_row.dtype.type(limit))


@jit_in_place
def _transpose(by_column: np.ndarray, by_row: np.ndarray, limit: float) -> bool:
    n_beyond = 0
    for i in range(len(by_row)):
        for j in range(len(by_column)):
            by_row[i, j] = value = by_column[j, i]
            n_beyond += abs(value) >= limit
    return n_beyond > 0


@jit_in_place
def _copy_rows(source: np.ndarray, rows: np.ndarray, target: np.ndarray, places: np.ndarray) -> None:
    for i in range(len(rows)):
        old, new = source[rows[i]], target[places[i]]
        for j in range(len(new)):
            new[j] = old[j]


@jit_in_place
def _moments(
    numbers: np.ndarray,
    rows: np.ndarray,
    origin: np.ndarray,
    count: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    width = numbers.shape[1]
    # Subtracting one of the column's own values keeps a large offset from costing digits.
    for j in range(width):
        for i in rows:
            if numbers[i, j] == numbers[i, j]:
                origin[j] = numbers[i, j]
                break
    for place in range(len(rows)):
        fetch_ahead(numbers, rows, place)
        i = np.uint64(rows[place])  # With no test for a negative index, the loop vectorises.
        for j in range(width):
            value = np.float64(numbers[i, j])
            gap = value - origin[j] if value == value else 0.0
            count[j] += 1.0 if value == value else 0.0
            total[j] += gap
            squares[j] += gap * gap
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]


@jit_in_place
def _rescale(
    numbers: np.ndarray,
    rows: np.ndarray,
    fill: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
) -> None:
    for place in range(len(rows)):
        fetch_ahead(numbers, rows, place)
        i = np.uint64(rows[place])
        for j in range(numbers.shape[1]):
            value = np.float64(numbers[i, j])
            out[place, j] = ((value if value == value else fill[j]) - centre[j]) * scale[j]

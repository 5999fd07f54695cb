"""Rules references out in float32, for a packet of queries at once: one in each lane of a SIMD vector.

A lane's limit is the squared distance beyond which no reference can be among its query's k best.
"""

from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.jit import jit_inlined, jit_step
from dimbal.kernels.simd import (
    clipped,
    count_bits,
    load,
    lowest_bit,
    not_above,
    plus_mismatch,
    plus_square,
    store,
    zeros,
)

STRIP_ROWS = 64  # references that are filtered at once, with one bit for each
_SURVIVING_SHARE = 0.2  # of the points, that should be left after the leading columns
_FEWEST_COLUMNS_PER_STEP = 8


class FilterSettings(NamedTuple):
    n_numeric: int  # category codes follow the numeric columns
    penalty: np.float32
    farthest: bool


@jit_inlined
def reaches_box(
    columns: np.ndarray, limits: Any, low: np.ndarray, high: np.ndarray, settings: FilterSettings
) -> bool:
    """Whether the closest point of the box is within any lane's limit."""
    total = zeros()
    for column in range(np.uint64(settings.n_numeric)):
        ours = load(columns, column)
        total = plus_square(total, ours, clipped(ours, low[column], high[column]))
    for column in range(np.uint64(settings.n_numeric), np.uint64(len(columns))):
        ours = load(columns, column)
        total = plus_mismatch(total, ours, clipped(ours, low[column], high[column]), settings.penalty)
    return not_above(total, limits) != 0


@jit_step
def lanes_within_limit(total: Any, limits: Any, settings: FilterSettings) -> int:
    """A bit for each lane whose squared distance is within its limit."""
    return not_above(limits, total) if settings.farthest else not_above(total, limits)


@jit_step
def filter_strip(
    columns: np.ndarray,
    limits: Any,
    points: np.ndarray,
    sums: np.ndarray,
    survivors: int,
    n_leading: float,
    settings: FilterSettings,
) -> tuple[int, float]:
    """A bit for each of `survivors` that is within some lane's limit. `sums` gets their squared distances.

    Sums only grow and the leading columns vary most, so summing `n_leading` columns rules out most points.
    That number adapts to the data: the second result is its value for the next strip.
    """
    width = len(columns)
    done: Any = np.int64(0)  # A literal would compile the callee twice.
    upto, n_given = int(n_leading), count_bits(survivors)
    while survivors and done < width:
        survivors = _add_columns(columns, limits, points, sums, survivors, done, upto, settings)
        if not done and not settings.farthest:
            excess = (count_bits(survivors) - _SURVIVING_SHARE * n_given) / len(points)
            n_leading = min(max(n_leading + 2 * excess, 1.0), float(width))
        done, upto = upto, min(width, upto + max(upto // 2, _FEWEST_COLUMNS_PER_STEP))
    return survivors, n_leading


@jit_inlined
def next_four(bits: int) -> tuple[Any, ...]:
    """The positions of the four lowest bits, with the first for any that is lacking, and the other bits."""
    second = bits & bits - 1
    third = second & second - 1
    fourth = third & third - 1
    p, q = np.uint64(lowest_bit(bits)), np.uint64(lowest_bit(second or bits))
    r, s = np.uint64(lowest_bit(third or bits)), np.uint64(lowest_bit(fourth or bits))
    return p, q, r, s, fourth & fourth - 1


@jit_step
def _add_columns(
    columns: np.ndarray,
    limits: Any,
    points: np.ndarray,
    sums: np.ndarray,
    survivors: int,
    done: int,
    upto: int,
    settings: FilterSettings,
) -> int:
    """Add more columns to the survivors' sums, four at a time, with no branch to mispredict."""
    border = np.uint64(min(max(settings.n_numeric, done), upto))
    remaining: Any = 0
    while survivors:
        p, q, r, s, survivors = next_four(survivors)
        a = b = c = d = zeros()
        if done:
            a, b, c, d = load(sums, p), load(sums, q), load(sums, r), load(sums, s)
        for column in range(np.uint64(done), border):
            ours = load(columns, column)
            a, b = plus_square(a, ours, points[p, column]), plus_square(b, ours, points[q, column])
            c, d = plus_square(c, ours, points[r, column]), plus_square(d, ours, points[s, column])
        for column in range(border, np.uint64(upto)):
            ours = load(columns, column)
            a = plus_mismatch(a, ours, points[p, column], settings.penalty)
            b = plus_mismatch(b, ours, points[q, column], settings.penalty)
            c = plus_mismatch(c, ours, points[r, column], settings.penalty)
            d = plus_mismatch(d, ours, points[s, column], settings.penalty)
        for point, total in ((p, a), (q, b), (r, c), (s, d)):
            store(sums, point, total)
            remaining |= np.int64(lanes_within_limit(total, limits, settings) != 0) << np.int64(point)
    return remaining

"""Rules references out in float32, for a packet of queries at once: one to each lane of a vector.

A lane's limit is the squared distance past which no reference can enter its best, whatever the rounding.
"""

from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.jit import jit_step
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

STRIP_ROWS = 64  # one bit each
_SHARE_PAST_A_GLANCE = 0.2
_FEWEST_COLUMNS_PER_LOOK = 8


class Sieve(NamedTuple):
    n_numeric: int  # category codes follow the numeric columns
    penalty: np.float32
    farthest: bool


@jit_step
def reaches_box(columns: np.ndarray, limits: Any, low: np.ndarray, high: np.ndarray, sieve: Sieve) -> bool:
    """Whether the closest point of the box is within any lane's limit."""
    total = zeros()
    for column in range(np.uint64(sieve.n_numeric)):
        ours = load(columns, column)
        total = plus_square(total, ours, clipped(ours, low[column], high[column]))
    for column in range(np.uint64(sieve.n_numeric), np.uint64(len(columns))):
        ours = load(columns, column)
        total = plus_mismatch(total, ours, clipped(ours, low[column], high[column]), sieve.penalty)
    return not_above(total, limits) != 0


@jit_step
def suited(total: Any, limits: Any, sieve: Sieve) -> int:
    """A bit for each lane that a reference at these squared distances may suit."""
    return not_above(limits, total) if sieve.farthest else not_above(total, limits)


@jit_step
def sifted(
    columns: np.ndarray,
    limits: Any,
    points: np.ndarray,
    sums: np.ndarray,
    survivors: int,
    glance: float,
    sieve: Sieve,
) -> tuple[int, float]:
    """A bit for each of a strip's survivors that may suit a lane, with its squared distances left in `sums`.

    Sums only grow, and the leading columns spread most, so a glance at those rules out most points.
    How many columns that takes is learnt on the way: the second result is the next strip's `glance`.
    """
    width = len(columns)
    done: Any = np.int64(0)  # A literal would compile the callee twice.
    upto = int(glance)
    while survivors and done < width:
        survivors = _narrowed(columns, limits, points, sums, survivors, done, upto, sieve)
        if not done and not sieve.farthest:
            excess = count_bits(survivors) / len(points) - _SHARE_PAST_A_GLANCE
            glance = min(max(glance + 2 * excess, 1.0), float(width))
        done, upto = upto, min(width, upto + max(upto // 2, _FEWEST_COLUMNS_PER_LOOK))
    return survivors, glance


@jit_step
def _narrowed(
    columns: np.ndarray,
    limits: Any,
    points: np.ndarray,
    sums: np.ndarray,
    survivors: int,
    done: int,
    upto: int,
    sieve: Sieve,
) -> int:
    """Add more columns to the survivors' sums, four at a time, with no branch for the CPU to guess."""
    border, remaining = np.uint64(min(max(sieve.n_numeric, done), upto)), 0
    while survivors:
        second = survivors & survivors - 1
        third = second & second - 1
        fourth = third & third - 1
        p = lowest_bit(survivors)
        q, r, s = (
            lowest_bit(second or survivors),
            lowest_bit(third or survivors),
            lowest_bit(fourth or survivors),
        )
        survivors = fourth & fourth - 1
        a = b = c = d = zeros()
        if done:
            a, b, c, d = load(sums, p), load(sums, q), load(sums, r), load(sums, s)
        for column in range(np.uint64(done), border):
            ours = load(columns, column)
            a, b = plus_square(a, ours, points[p, column]), plus_square(b, ours, points[q, column])
            c, d = plus_square(c, ours, points[r, column]), plus_square(d, ours, points[s, column])
        for column in range(border, np.uint64(upto)):
            ours = load(columns, column)
            a = plus_mismatch(a, ours, points[p, column], sieve.penalty)
            b = plus_mismatch(b, ours, points[q, column], sieve.penalty)
            c = plus_mismatch(c, ours, points[r, column], sieve.penalty)
            d = plus_mismatch(d, ours, points[s, column], sieve.penalty)
        for point, total in ((p, a), (q, b), (r, c), (s, d)):
            store(sums, point, total)
            remaining |= np.int64(suited(total, limits, sieve) != 0) << point
    return remaining

"""Count, mean, spread and range of each numeric column, merged exactly from blocks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dimbal.engine import Lazy, compute
from dimbal.kernels.columns import column_moments
from dimbal.table.block import Block
from dimbal.table.table import Table

# How far apart rounding may put equal values, as a share of their size. float64 allows for many steps.
_FLOAT64_ROUNDING = 64 * 2.0**-52
_FLOAT32_ROUNDING = 2 * 2.0**-23
_SMALLEST_SPREAD = 1e-100  # Dividing by less could overflow a square.


@dataclass(frozen=True)
class Moments:
    """Missing values are skipped. A column without values has mean 0 and no spread."""

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # summed squared distances from the mean
    low: np.ndarray
    high: np.ndarray

    @property
    def is_constant(self) -> np.ndarray:
        # Judged by the range, because rounding errors add up in a long column's variance.
        return (self.count == 0) | within_rounding(self.low, self.high)

    @property
    def std(self) -> np.ndarray:
        return np.where(self.is_constant, 0.0, np.sqrt(self.squares / np.maximum(self.count, 1)))

    @staticmethod
    def of(block: Block) -> Moments:
        return Moments(*column_moments(*block.row_view()))

    @staticmethod
    def merge(parts: list[Moments]) -> Moments:
        counts, means = np.array([part.count for part in parts]), np.array([part.mean for part in parts])
        count = counts.sum(axis=0)
        mean = (counts * means).sum(axis=0) / np.maximum(count, 1)
        squares = sum(part.squares for part in parts) + (counts * (means - mean) ** 2).sum(axis=0)
        low = np.min([part.low for part in parts], axis=0)
        high = np.max([part.high for part in parts], axis=0)
        return Moments(count, mean, squares, low, high)


@np.errstate(over="ignore")
def within_rounding(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether two values are the same but for rounding, as 0.3 and 0.1 + 0.2 are."""
    ends = np.array([low, high])
    # A fraction that float32 holds exactly was probably stored as float32.
    is_float32 = (ends == ends.astype(np.float32)).all(axis=0) & (ends != np.floor(ends)).any(axis=0)
    rounding = np.where(is_float32, _FLOAT32_ROUNDING, _FLOAT64_ROUNDING) * abs(ends).max(axis=0)
    return high - low <= np.maximum(rounding, _SMALLEST_SPREAD)


def moments(name: str, table: Table) -> Lazy[Moments]:
    return table.reduce(name, Moments.of, Moments.merge)


async def means_for_gaps(name: str, table: Table) -> np.ndarray:
    """Each column's mean, to fill gaps with. If there are none, zeros, which saves a pass."""
    sums = await compute(table.reduce(name, _column_sums, sum))
    return (await compute(moments(name, table))).mean if np.isnan(sums).any() else np.zeros(len(sums))


def _column_sums(block: Block) -> np.ndarray:
    return np.ones(len(block), block.to_numpy().dtype) @ block.to_numpy()

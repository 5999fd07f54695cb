"""Count, mean, spread and range of each numeric column, merged exactly from blocks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dimbal.kernels.columns import column_moments
from dimbal.table.block import Block
from dimbal.table.lazy import Lazy
from dimbal.table.rounds import compute
from dimbal.table.table import Table


@dataclass(frozen=True)
class Moments:
    """Missing values are skipped. A column that has nothing else has mean 0 and no spread."""

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # summed squared distances from the mean
    low: np.ndarray
    high: np.ndarray

    @property
    def std(self) -> np.ndarray:
        # Rounding leaves a trace of variance in a constant column; the range does not.
        return np.where(self.high > self.low, np.sqrt(self.squares / np.maximum(self.count, 1)), 0.0)

    @staticmethod
    def of(block: Block) -> Moments:
        return Moments(*column_moments(*block.picked))

    @staticmethod
    def merge(parts: list[Moments]) -> Moments:
        counts, means = np.array([part.count for part in parts]), np.array([part.mean for part in parts])
        count = counts.sum(axis=0)
        mean = (counts * means).sum(axis=0) / np.maximum(count, 1)
        squares = sum(part.squares for part in parts) + (counts * (means - mean) ** 2).sum(axis=0)
        low, high = (
            np.min([part.low for part in parts], axis=0),
            np.max([part.high for part in parts], axis=0),
        )
        return Moments(count, mean, squares, low, high)


def moments(name: str, table: Table) -> Lazy[Moments]:
    return table.reduce(name, Moments.of, Moments.merge)


async def means_for_gaps(name: str, table: Table) -> np.ndarray:
    """Each column's mean or, where nothing is missing and so any value will do, zeros."""
    sums = await compute(table.reduce(name, _column_sums, sum))
    return (await compute(moments(name, table))).mean if np.isnan(sums).any() else np.zeros(len(sums))


def _column_sums(block: Block) -> np.ndarray:
    return np.ones(len(block), block.numbers.dtype) @ block.numbers

"""Finds time windows and ranks in a table, without sorting it.

Each block's earliest and latest time is known. Data mostly arrives in time order, so a window or a rank then
needs only a block or two to be read.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dimbal.engine import call, compute, visit
from dimbal.statistics.moments import Moments
from dimbal.statistics.ranked import ranked_values
from dimbal.table.block import TIME, Block
from dimbal.table.table import Table


class Point(NamedTuple):
    """A place in time order. Equal times keep row order."""

    time: float
    row: int = 0

    def reached_by(self, block: Block) -> np.ndarray:
        times = block.extras[TIME]
        return (times > self.time) | ((times == self.time) & (block.rows >= self.row))


@dataclass(frozen=True, eq=False)
class Timeline:
    table: Table
    earliest: np.ndarray  # of each block
    latest: np.ndarray

    @staticmethod
    async def of(table: Table) -> Timeline:
        unknown = np.full(len(table.blocks), np.inf)
        return await Timeline(table, -unknown, unknown).between(Point(-np.inf), Point(np.inf))

    async def between(self, start: Point, end: Point) -> Timeline:
        """The rows from `start` up to but not including `end`."""
        table, earliest, latest = self.table, self.earliest.copy(), self.latest.copy()
        touching = (latest >= start.time) & (earliest <= end.time)
        counts, blocks = table.counts * touching[:, None], list(table.blocks)
        partial = np.flatnonzero(touching & ((earliest <= start.time) | (latest >= end.time)))
        if len(partial):
            rows, n_classes = self._blocks(partial), len(table.classes)
            new = await compute(rows.reduce("split", _span_and_counts, np.concatenate, start, end, n_classes))
            earliest[partial], latest[partial], counts[partial] = new[:, 0], new[:, 1], new[:, 2:]
        kept = np.flatnonzero(counts.any(axis=1)).tolist() or [0]
        for i in kept:
            if (counts[i] < table.counts[i]).any():
                blocks[i] = call(_take_between, blocks[i], start, end)
        rows = replace(table, blocks=[blocks[i] for i in kept], counts=counts[kept])
        return Timeline(rows, earliest[kept], latest[kept])

    async def at(self, rank: int) -> Point:
        """The point that has `rank` rows before it."""
        sizes = self.table.counts.sum(axis=1)
        low, high = _weighted_rank(self.earliest, sizes, rank), _weighted_rank(self.latest, sizes, rank)
        near = np.flatnonzero((self.latest >= low) & (self.earliest <= high))
        rank -= sizes[self.latest < low].sum()
        rows = self._blocks(near)
        span = _span(rows.n_rows, self.earliest[near].min(), self.latest[near].max())
        [[time]] = await ranked_values("split", rows.map(time_as_number), span, np.array([[rank]]))
        earlier, tied = (await compute(rows.reduce("split", _earlier_and_tied, np.concatenate, time))).T
        if not (ties_before := rank - earlier.sum()):
            return Point(float(time))
        index = np.searchsorted(np.cumsum(tied), ties_before, side="right")
        row = visit("split", _tied_row, rows.blocks[index], time, ties_before - tied[:index].sum())
        return Point(float(time), await compute(row))

    def _blocks(self, which: np.ndarray) -> Table:
        blocks = [self.table.blocks[i] for i in which]
        return replace(self.table, blocks=blocks, counts=self.table.counts[which]).without_features


def _weighted_rank(times: np.ndarray, sizes: np.ndarray, rank: int) -> float:
    """The time at a rank, if all of each block's rows had the same one."""
    order = np.argsort(times)
    return times[order[np.searchsorted(np.cumsum(sizes[order]), rank, side="right")]]


def _span(n_rows: int, low: float, high: float) -> Moments:
    return Moments(*np.array([[n_rows], [0], [0], [low], [high]]))


def _is_between(block: Block, start: Point, end: Point) -> np.ndarray:
    return start.reached_by(block) & ~end.reached_by(block)


def _take_between(block: Block, start: Point, end: Point) -> Block:
    return block.take(_is_between(block, start, end))


def _span_and_counts(block: Block, start: Point, end: Point, n_classes: int) -> np.ndarray:
    inside = _is_between(block, start, end)
    times, counts = block.extras[TIME][inside], np.bincount(block.labels[inside], minlength=n_classes)
    return np.array([[times.min(initial=np.inf), times.max(initial=-np.inf), *counts]])


def time_as_number(block: Block) -> Block:
    return replace(block, numbers=block.extras[TIME][:, None])


def _earlier_and_tied(block: Block, time: float) -> np.ndarray:
    return np.array([[(block.extras[TIME] < time).sum(), (block.extras[TIME] == time).sum()]])


def _tied_row(block: Block, time: float, position: int) -> int:
    return int(block.rows[block.extras[TIME] == time][position])

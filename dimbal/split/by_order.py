"""Splits that hold out the last rows, or the rows that the user has marked."""

from dataclasses import dataclass

import numpy as np

from dimbal.engine import compute, together
from dimbal.errors import DataError
from dimbal.split.at_random import Unstratified
from dimbal.split.base import Fold, Order, Persist, Size, Splitter, as_is, equal_parts, fold_of, with_parts
from dimbal.split.timeline import Point, Timeline, time_as_number
from dimbal.statistics.moments import Moments, moments
from dimbal.table.block import PART, Block
from dimbal.table.table import Table


@dataclass(frozen=True)
class Ordered(Splitter):
    """Consecutive parts, in time order (ties keep row order) or row order. A fold trains on earlier parts."""

    by_time: bool

    @property
    def order(self) -> Order:
        return "time" if self.by_time else "row"

    async def folds(self, table: Table, n_folds: int, persist: Persist = as_is) -> tuple[Table, list[Fold]]:
        if not n_folds:
            return await super().folds(table, 0, persist)
        labelled = await persist(await self.label(table, equal_parts(table.n_rows, n_folds + 1)))
        return labelled, await together(_expanding_fold(labelled, part) for part in range(1, n_folds + 1))

    async def label(self, table: Table, sizes: np.ndarray) -> Table:
        if not self.by_time:
            return await Unstratified(None).label(table, sizes)
        timeline = await Timeline.of(table)
        return table.map(_label_by_time, await together(map(timeline.at, np.cumsum(sizes)[:-1])))


@dataclass(frozen=True)
class Marked(Splitter):
    """The test rows already have `PART` 1. `inner` makes the folds of the other rows."""

    inner: Splitter

    @property
    def order(self) -> Order:
        return self.inner.order

    async def hold_out(self, table: Table, size: Size) -> Fold:
        fold = await fold_of(table, 1)
        if not fold.train.n_rows or not fold.held_out.n_rows:
            raise DataError(
                f"split.column marks {'every' if fold.held_out.n_rows else 'no'} row as a test row. "
                "Set split.test_values to the values that mark one."
            )
        return fold

    async def folds(self, table: Table, n_folds: int, persist: Persist = as_is) -> tuple[Table, list[Fold]]:
        return await self.inner.folds(table, n_folds, persist)


async def time_span(table: Table) -> Moments:
    return await compute(moments("split-times", table.without_features.map(time_as_number)))


async def _expanding_fold(labelled: Table, part: int) -> Fold:
    spans = (0, part), (part, part + 1)
    train, held_out = await together(labelled.where("split", _in_parts, *span) for span in spans)
    return Fold(train, held_out)


def _in_parts(block: Block, start: int, stop: int) -> np.ndarray:
    return (block.extras[PART] >= start) & (block.extras[PART] < stop)


def _label_by_time(block: Block, starts: list[Point]) -> Block:
    return with_parts(block, sum((start.reached_by(block) for start in starts), np.zeros(len(block), int)))

"""Keeps the first rows, whose history features are incomplete, out of training."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dimbal import events
from dimbal.errors import DataError
from dimbal.split.base import Fold, Order, Persist, Size, Splitter, as_is
from dimbal.table.block import TIME, Block
from dimbal.table.clock import Clock
from dimbal.table.table import Table


@dataclass(frozen=True)
class WarmUp:
    """The time from the data's start until the history windows fit inside the data."""

    end: float
    clock: Clock

    def __str__(self) -> str:
        return (
            f"Rows before {self.clock.spelt(self.end)} count as history but are not trained on, since their "
            "windows reach back before the data's start."
        )

    def too_long(self, problem: str) -> DataError:
        return DataError(
            f"{problem} {self} To free more rows, shorten the test or the windows in [[history]], leave out "
            "the statistics of labels, or add earlier data."
        )


@dataclass(frozen=True)
class AfterWarmUp(Splitter):
    """Splits only the later rows. A split by time does not need this: see `Timed.warm_up`."""

    splitter: Splitter
    warm_up: WarmUp

    @property
    def order(self) -> Order:
        return self.splitter.order

    async def hold_out(self, table: Table, size: Size) -> Fold:
        later = await table.where("split", _is_from, self.warm_up.end)
        if not later.n_rows:
            raise self.warm_up.too_long("No rows are left to split.")
        events.note(str(self.warm_up))
        return await self.splitter.hold_out(later, size)

    async def folds(self, table: Table, n_folds: int, persist: Persist = as_is) -> tuple[Table, list[Fold]]:
        return await self.splitter.folds(table, n_folds, persist)


def _is_from(block: Block, time: float) -> np.ndarray:
    return block.extras[TIME] >= time

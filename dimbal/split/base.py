"""The base class of the splitters, and the folds that they make."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from dimbal.engine import together
from dimbal.errors import DataError
from dimbal.kernels.draws import derive_seed
from dimbal.table.block import PART, Block
from dimbal.table.table import Table

Order = Literal["time", "row"] | None
Size = int | float  # a row count, or a share below 1
Persist = Callable[[Table], Awaitable[Table]]  # applied to a table that several folds are views of

VALIDATION_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Window:
    """A period of time whose rows are all held out."""

    start: float
    end: float
    rows: Table  # including those of groups that are left out of the evaluation


@dataclass(frozen=True, eq=False)
class Fold:
    train: Table
    held_out: Table
    window: Window | None = None


async def as_is(table: Table) -> Table:
    return table


class Splitter:
    """A subclass implements `label`, which assigns each row to a part."""

    @property
    def order(self) -> Order:
        """What puts a fold's training rows before its held-out rows, if anything does."""
        return None

    async def hold_out(self, table: Table, size: Size) -> Fold:
        n_held = rows_of(size, table.n_rows)
        return await fold_of(await self.label(table, np.array([table.n_rows - n_held, n_held])), 1)

    async def folds(self, table: Table, n_folds: int, persist: Persist = as_is) -> tuple[Table, list[Fold]]:
        """The persisted table and its folds. With `n_folds` 0 there is one validation hold-out."""
        if not n_folds:
            persisted = await persist(table)
            return persisted, [await self.hold_out(persisted, VALIDATION_SHARE)]
        labelled = await persist(await self.label(table, equal_parts(table.n_rows, n_folds)))
        return labelled, await together(fold_of(labelled, part) for part in range(n_folds))

    async def split(
        self, table: Table, size: Size, n_folds: int, persist: Persist
    ) -> tuple[Fold, list[Fold]]:
        """The training and test rows, and the folds of the training rows."""
        final = await self.hold_out(table, size)
        train, folds = await self.folds(final.train, n_folds, persist)
        return Fold(train, await persist(final.held_out)), folds

    async def label(self, table: Table, sizes: np.ndarray) -> Table:
        """The table with each row's `PART`, part `p` having as close to `sizes[p]` rows as possible."""
        raise NotImplementedError


async def fold_of(labelled: Table, part: int) -> Fold:
    """One part, held out from all the others."""
    held_out, train = await labelled.split_by("split", _in_part, part)
    return Fold(train, held_out)


async def part_of(labelled: Table, part: int) -> Table:
    return await labelled.where("split", _in_part, part)


def rows_of(size: Size, n_rows: int) -> int:
    count = math.ceil(Fraction(str(size)) * n_rows) if size < 1 else int(size)
    if not 0 < count < n_rows:
        raise DataError(
            f"Cannot hold out {count:,} of {n_rows:,} rows: both sides need some. Change the size."
        )
    return count


def equal_parts(n_rows: int, n_parts: int) -> np.ndarray:
    if n_parts > n_rows:
        raise DataError(f"Cannot make {n_parts} parts of {n_rows} rows. Ask for fewer folds.")
    return n_rows // n_parts + (np.arange(n_parts) < n_rows % n_parts)


def seed_for(seed: int, table: Table) -> int:
    """Depends on the row count, so that the folds do not reuse the test split's random numbers."""
    return derive_seed(seed, "split", table.n_rows)


def with_parts(block: Block, parts: np.ndarray) -> Block:
    return block.with_extras(**{PART: parts.astype(np.int16)})


def _in_part(block: Block, part: int) -> np.ndarray:
    return block.extras[PART] == part

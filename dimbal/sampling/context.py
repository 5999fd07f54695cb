"""What a sampler needs besides the rows: the seed, the distance measure, and how to report problems."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dimbal import events
from dimbal.engine import Batches, Once, compute
from dimbal.errors import DataError
from dimbal.kernels.draws import derive_seed
from dimbal.statistics.moments import moments
from dimbal.table.space import Space
from dimbal.table.table import Table, most_rows_per_block


@dataclass(frozen=True)
class SharedSearches:
    """Lets the folds of one table search as one. See docs/neighbours.md."""

    tables: set[Table] = field(default_factory=set)  # each fold's real rows
    batches: Batches = field(default_factory=Batches)
    once: Once = field(default_factory=Once)


@dataclass(frozen=True)
class SamplingContext:
    """The `space` in which a sampler measures distances, and the `seed` of its random draws."""

    space: Space
    seed: int
    n_categorical: int = 0
    unattended: bool = False  # True in a job, which logs a note where the library would raise or warn
    once: Once = field(default_factory=Once)  # shared by all samplers of the same rows
    shared: SharedSearches | None = None
    fitted: dict[str, Any] = field(default_factory=dict)  # attributes that the library's sampler then gets

    @property
    def width(self) -> int:
        return len(self.space.scale) + self.n_categorical

    def branch(self, *purpose: int | str) -> SamplingContext:
        """The same, with an independent seed."""
        return replace(self, seed=derive_seed(self.seed, *purpose))

    def sharing(self, shared: SharedSearches, rows: Table) -> SamplingContext:
        """The same, for a fold with these real rows, whose searches may serve other folds too."""
        shared.tables.add(rows)
        return replace(self, shared=shared)

    def warn(self, message: str) -> None:
        if self.unattended:
            events.note(message)
        else:
            warnings.warn(message, UserWarning, stacklevel=2)

    def refuse(self, problem: str, remedy: str) -> None:
        """Raise, as imbalanced-learn does. A job leaves the class as it is, and says so."""
        if not self.unattended:
            raise DataError(f"{problem}. {remedy}")
        events.note(f"{problem}, so it is left as it is.")

    async def members(self, table: Table, label: int) -> Table:
        return await members_of(table, label, self.width, self.once)

    async def space_of(self, table: Table, label: int) -> Space:
        """As in SMOTENC, a mismatched category costs the class's median standard deviation."""
        if not self.n_categorical or not len(self.space.scale):
            return self.space
        spread = await compute(moments("resample-spread", await self.members(table, label)))
        return replace(self.space, penalty=float(np.median(spread.std * self.space.scale)) ** 2)


async def members_of(table: Table, label: int, width: int, once: Once) -> Table:
    """One class's rows, in full blocks on the workers."""
    size = most_rows_per_block(width)
    key = "members", table, label
    return await once(key, lambda: table.of_class("resample-gather", label, size).persist("resample"))

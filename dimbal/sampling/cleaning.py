"""Dropping the rows whose neighbours are of another class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from dimbal.engine import Constant, Lazy, compute, task
from dimbal.neighbors import Neighbors, features_only, nearest
from dimbal.parameters import Count
from dimbal.sampling.base import TakesNJobs
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.polls import Poll
from dimbal.sampling.row_numbers import rows_numbered, without_rows
from dimbal.sampling.searches import ClassSearch, PlannedSearch, Side
from dimbal.sampling.strategy import minority_of
from dimbal.table.block import Block
from dimbal.table.table import Table


class Cleaner(TakesNJobs):
    _sampling_type = "clean-sampling"


class TomekLinks(Cleaner):
    """Drop rows that are in a pair of mutual nearest neighbours of different classes."""

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        outward = PlannedSearch(self._outward(counts), counts)
        return [outward, outward._replace(is_shared=False)]  # The way back has no more queries.

    def _outward(self, counts: np.ndarray) -> ClassSearch:
        """A link joins two classes, so at least one of its rows is not in the largest class."""
        others = tuple(label for label in range(len(counts)) if label != counts.argmax())
        return ClassSearch("tomek", Side(others, gathered=True), Side.all_of(counts), 1)

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        counts, all_rows = table.class_counts, features_only(table)
        space = await context.space_of(table, minority_of(counts))
        search = self._outward(counts)
        starts = await search.queries.of(table, context)
        outward = await _crossings(starts, await search.neighbors(table, space, context))
        if not len(outward):
            return table
        reached = await rows_numbered("tomek", all_rows, np.unique(outward["to"]))
        back = await _crossings(reached, await nearest("tomek", reached, all_rows, 1, space))
        there, returning = _pairs(outward["from"], outward["to"]), _pairs(back["to"], back["from"])
        _, mutual_outward, mutual_back = np.intersect1d(there, returning, return_indices=True)
        ends = np.concatenate([outward[mutual_outward], back[mutual_back]])
        dropped = np.unique(ends["from"][np.isin(ends["label"], list(wanted))])
        return await without_rows("tomek-drop", table, Constant(dropped))


class EditedNearestNeighbours(Cleaner):
    """Drop rows whose nearest neighbours are of other classes.

    Parameters
    ----------
    n_neighbors : int
        How many of a row's nearest neighbours are looked at.
    kind_sel : {"all", "mode"}
        A row stays if all of those neighbours are of its class or, with ``"mode"``, if its class is the
        commonest among them.
    """

    n_neighbors: Count = 3
    kind_sel: Literal["all", "mode"] = "all"

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        return self.poll(counts, classes).searches(counts)

    def poll(self, counts: np.ndarray, classes: Sequence[Any]) -> Poll:
        """The vote that decides which rows are dropped."""
        return Poll(tuple(self._changes(counts, classes)), self.n_neighbors, self.kind_sel == "all")

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts.sum(), self.n_neighbors + 1, "any class", "n_neighbors")

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        space = await context.space_of(table, minority_of(table.class_counts))
        result = await self.poll(table.class_counts, table.classes).of(table, space, context)
        return await without_rows("enn-drop", table, result.losers)


async def _crossings(queries: Table, neighbors: list[Lazy[Neighbors]]) -> np.ndarray:
    """The queries whose nearest neighbour is of another class."""
    searched = zip(queries.blocks, neighbors, strict=True)
    return np.concatenate(await compute(task("tomek", _crossing, block, near) for block, near in searched))


def _crossing(block: Block, neighbors: Neighbors) -> np.ndarray:
    steps = np.rec.fromarrays([block.rows, neighbors.rows[:, 0], block.labels], names=["from", "to", "label"])  # type: ignore[call-overload]
    return steps[neighbors.labels[:, 0] != block.labels]


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two row numbers as one sortable value; exact below 2**53."""
    return first + 1j * second

"""Dropping the rows whose neighbours are of another class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from dimbal.engine import Constant, compute, persist, task, tree_reduce
from dimbal.neighbors import Neighbors, nearest, outvoted
from dimbal.parameters import Count
from dimbal.sampling.base import TakesNJobs
from dimbal.sampling.context import SamplingContext, features_only
from dimbal.sampling.row_numbers import rows_numbered, without_rows
from dimbal.sampling.strategy import minority_of
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table


class Cleaner(TakesNJobs):
    _sampling_type = "clean-sampling"


class TomekLinks(Cleaner):
    """Drop rows that are in a pair of mutual nearest neighbours of different classes."""

    def distances_needed(self, counts: np.ndarray, classes: Sequence[Any]) -> int:
        return 2 * int(counts.sum() - counts.max()) * int(counts.sum())

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        counts, all_rows = table.class_counts, features_only(table)
        space = await context.space_of(table, minority_of(counts))
        # A link joins two classes, so at least one of its rows is not in the largest class.
        others = [label for label in range(len(counts)) if label != counts.argmax()]
        starts = await all_rows.only_classes(others).compacted("tomek").persist("tomek")
        outward = await _crossings(starts, all_rows, space)
        if not len(outward):
            return table
        reached = await rows_numbered("tomek", all_rows, np.unique(outward["to"]))
        back = await _crossings(reached, all_rows, space)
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

    def distances_needed(self, counts: np.ndarray, classes: Sequence[Any]) -> int:
        return int(counts[list(self._changes(counts, classes))].sum()) * int(counts.sum())

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts.sum(), self.n_neighbors + 1, "any class", "n_neighbors")

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        all_rows = features_only(table)
        queries = all_rows if len(wanted) == len(table.classes) else all_rows.only_classes(list(wanted))
        space = await context.space_of(table, minority_of(table.class_counts))
        unanimous = self.kind_sel == "all"
        by_block = await outvoted("enn", queries, all_rows, self.n_neighbors, space, unanimous=unanimous)
        dropped = await persist(tree_reduce("enn", np.concatenate, by_block))
        return await without_rows("enn-drop", table, dropped)


async def _crossings(queries: Table, all_rows: Table, space: Space) -> np.ndarray:
    """The queries whose nearest neighbour is of another class."""
    searched = zip(queries.blocks, await nearest("tomek", queries, all_rows, 1, space), strict=True)
    return np.concatenate(await compute(task("tomek", _crossing, block, near) for block, near in searched))


def _crossing(block: Block, neighbors: Neighbors) -> np.ndarray:
    steps = np.rec.fromarrays([block.rows, neighbors.rows[:, 0], block.labels], names=["from", "to", "label"])  # type: ignore[call-overload]
    return steps[neighbors.labels[:, 0] != block.labels]


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two row numbers as one sortable value; exact below 2**53."""
    return first + 1j * second

"""Keeping the rows that lie closest to the smallest class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from dimbal.engine import Constant, compute, task, together
from dimbal.neighbors import Neighbors, nearest
from dimbal.parameters import Count
from dimbal.sampling.base import TakesNJobs
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.row_numbers import rows_numbered, thinned
from dimbal.sampling.searches import ClassSearch, PlannedSearch, Side
from dimbal.sampling.strategy import minority_of
from dimbal.table.block import ORDER, Block
from dimbal.table.space import Space
from dimbal.table.table import Table


class NearMiss(TakesNJobs):
    """Keep rows by their mean distance to rows of the smallest class.

    Parameters
    ----------
    version : {1, 2, 3}
        Version 1 keeps the rows with the smallest mean distance to their nearest minority rows, and
        version 2 to their farthest. Version 3 shortlists the neighbours of each minority row, and keeps
        those with the largest mean distance to their nearest minority rows.
    n_neighbors : int
        How many minority rows the mean distance is taken over.
    n_neighbors_ver3 : int
        How many neighbours of each minority row version 3 shortlists.
    """

    version: Literal[1, 2, 3] = 1
    n_neighbors: Count = 3
    n_neighbors_ver3: Count = 3

    _sampling_type = "under-sampling"

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        return [
            PlannedSearch(self._search(counts, label), counts, None if self.version == 3 else count)
            for label, count in self._changes(counts, classes).items()
            if count
        ]

    def _search(self, counts: np.ndarray, label: int) -> ClassSearch:
        # New row numbers let a minority row be its own neighbour, when that class is undersampled too.
        minority, candidates = Side((minority_of(counts),), gathered=True, renumbered=True), Side((label,))
        if self.version == 3:
            return ClassSearch("nearmiss", minority, candidates, self.n_neighbors_ver3)
        return ClassSearch("nearmiss", candidates, minority, self.n_neighbors, farthest=self.version == 2)

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        smallest = int(counts.argmin())
        self._require(counts[smallest], self.n_neighbors, f"class {classes[smallest]!r}", "n_neighbors")
        if self.version == 3:
            of_class = f"class {classes[label]!r}"
            self._require(counts[label], self.n_neighbors_ver3, of_class, "n_neighbors_ver3")

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        space = await context.space_of(table, minority_of(table.class_counts))
        picks = await together(self._best_first(table, *pair, space, context) for pair in wanted.items())
        for (label, count), rows in zip(wanted.items(), picks, strict=True):
            if len(rows) < count:
                context.warn(
                    f"NearMiss-3 was asked for {count:,} rows of class {table.classes[label]!r} but delivers "
                    f"{len(rows):,}, which is its whole shortlist. Raise n_neighbors_ver3 for a longer one."
                )
        best_first = np.concatenate(picks)
        places = np.argsort(best_first)
        kept = Constant(best_first[places])
        result = await thinned("nearmiss-keep", table, list(wanted), kept)
        return result.map(_ordered, kept, Constant(places))

    async def _best_first(
        self, table: Table, label: int, count: int, space: Space, context: SamplingContext
    ) -> np.ndarray:
        if not count:
            return np.empty(0, np.int64)
        search = self._search(table.class_counts, label)
        if self.version != 3:
            return await search.closest_rows(table, count, space, context)
        closest = await search.neighbors(table, space, context)
        minority, candidates = await search.sides(table, context)
        rows = np.unique(np.concatenate([neighbors.rows for neighbors in await compute(closest)]))
        shortlist = await rows_numbered("nearmiss-shortlist", candidates, rows)
        nearby = await nearest("nearmiss", shortlist, minority, self.n_neighbors, space)
        totals = await compute(task("nearmiss", _total_distance, neighbors) for neighbors in nearby)
        return rows[np.argsort(-np.concatenate(totals), kind="stable")[:count]]


def _total_distance(neighbors: Neighbors) -> np.ndarray:
    return neighbors.distances.sum(axis=1)


def _ordered(block: Block, rows: np.ndarray, places: np.ndarray) -> Block:
    picked, order = block.among(rows), np.zeros(len(block), np.int64)
    order[picked] = places[np.searchsorted(rows, block.rows[picked])]
    return block.with_extras(**{ORDER: order})

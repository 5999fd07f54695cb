"""Searches among a table's classes. Folds that ask for the same one at the same time get one for all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dimbal.engine import Algorithm, Lazy, together
from dimbal.neighbors import Neighbors, features_only, nearest, smallest_mean_distance
from dimbal.neighbors.closest import Quota, smallest_mean_distance_in_folds
from dimbal.neighbors.folds import alike, union_of
from dimbal.neighbors.search import nearest_in_folds
from dimbal.sampling.context import SamplingContext
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table

T = TypeVar("T")

_PAIRS_PER_ROW = 1000  # Reading or indexing a row takes about as long as comparing this many pairs.
_MOST_WORK_TO_SHARE = 0.7  # of the folds' own searches together


@dataclass(frozen=True)
class Side:
    """The queries or the references of a search: the rows of some classes.

    Few rows are best `gathered` into full blocks on the workers. A `renumbered` row can be its own neighbour.
    """

    labels: tuple[int, ...]
    gathered: bool = False
    renumbered: bool = False

    @staticmethod
    def all_of(counts: np.ndarray) -> Side:
        return Side(tuple(range(len(counts))))

    def size(self, counts: np.ndarray) -> int:
        return int(counts[list(self.labels)].sum())

    async def of(self, table: Table, context: SamplingContext) -> Table:
        rows = table if len(self.labels) == len(table.classes) else table.only_classes(self.labels)
        if self.gathered and len(self.labels) == 1:
            rows = await context.members(table, self.labels[0])
        elif self.gathered:
            compact = features_only(rows).compacted("resample-gather")
            rows = await context.once(("members", table, self.labels), lambda: compact.persist("resample"))
        return features_only(rows.map(_renumbered, table.row_limit) if self.renumbered else rows)


@dataclass(frozen=True)
class ClassSearch:
    """Each query's k nearest, or farthest, references. Its `name` labels its tasks and its progress."""

    name: str
    queries: Side
    references: Side
    k: int
    farthest: bool = False

    def n_pairs(self, counts: np.ndarray) -> int:
        return self.queries.size(counts) * self.references.size(counts)

    async def sides(self, table: Table, context: SamplingContext) -> tuple[Table, Table]:
        return await self.queries.of(table, context), await self.references.of(table, context)

    async def neighbors(self, table: Table, space: Space, context: SamplingContext) -> list[Lazy[Neighbors]]:
        """For each block of `queries.of(table)`, what `nearest` gives."""

        async def alone(queries: Table, references: Table) -> list[Lazy[Neighbors]]:
            return await nearest(self.name, queries, references, self.k, space, farthest=self.farthest)

        sizes = (await self.queries.of(table, context)).counts.sum(axis=1)
        return await self._run(_Request(table, space, context, alone, sizes), nearest_in_folds)

    async def closest_rows(
        self, table: Table, count: int, space: Space, context: SamplingContext
    ) -> np.ndarray:
        """What `smallest_mean_distance` gives for the queries. `count` must be at least 1."""

        async def alone(queries: Table, references: Table) -> np.ndarray:
            return await smallest_mean_distance(
                self.name, queries, references, self.k, count, space, farthest=self.farthest
            )

        quota = Quota(count, self.queries.size(table.class_counts))
        return await self._run(_Request(table, space, context, alone, quota), smallest_mean_distance_in_folds)

    async def _run(self, request: _Request, in_folds: Callable[..., Algorithm[list[T]]]) -> T:
        table, shared = request.table, request.context.shared
        # Only real rows are the same in every fold.
        if not shared or table not in shared.tables or not self._is_worth_sharing(table):
            return await self._alone(request)

        async def in_groups(requests: list[_Request]) -> list[T]:
            groups = alike([one.space for one in requests])
            found = await together(self._for_all([requests[i] for i in group], in_folds) for group in groups)
            by_position = dict(zip(chain(*groups), chain(*found), strict=True))
            return [by_position[i] for i in range(len(requests))]

        return await shared.batches((self, in_folds), request, in_groups)

    async def _alone(self, request: _Request) -> Any:
        return await request.alone(*await self.sides(request.table, request.context))

    async def _for_all(
        self, requests: Sequence[_Request], in_folds: Callable[..., Algorithm[list[T]]]
    ) -> list[T]:
        tables, context = tuple(one.table for one in requests), requests[0].context
        if len(tables) > 1 and context.shared:
            context = replace(context, once=context.shared.once)
            union = await context.once(("union", tables), lambda: union_of(self.name, tables))
            if union and self._work(union) <= _MOST_WORK_TO_SHARE * sum(map(self._work, tables)):
                spaces, details = [one.space for one in requests], [one.detail for one in requests]
                return await in_folds(self.name, *await self.sides(union, context), self.k, spaces, details)
        return await together(map(self._alone, requests))

    def _is_worth_sharing(self, table: Table) -> bool:
        """Sharing costs a pass over the table, and the farthest are found about that fast."""
        return not self.farthest and 2 * self._work(table) >= _PAIRS_PER_ROW * table.n_rows

    def _work(self, table: Table) -> int:
        """In pairs."""
        n_queries, n_references = (side.size(table.class_counts) for side in (self.queries, self.references))
        return n_queries * n_references + _PAIRS_PER_ROW * (n_queries + n_references)


class PlannedSearch(NamedTuple):
    """A search that a sampler will make, on a table with these class counts."""

    search: ClassSearch
    counts: np.ndarray
    kept: int | None = None  # how many `closest_rows` it asks for, if not all `neighbors`
    is_shared: bool = True  # among folds

    @property
    def n_pairs(self) -> int:
        return self.search.n_pairs(self.counts)


class _Request(NamedTuple):
    """One fold's part in a search."""

    table: Table
    space: Space
    context: SamplingContext
    alone: Callable[..., Algorithm[Any]]  # its own search, given its queries and references
    detail: Any  # what the search for all folds needs to know of it


def _renumbered(block: Block, offset: int) -> Block:
    return replace(block, rows=block.rows + offset)

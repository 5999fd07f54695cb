"""Takes searches past every part of the references, with only a few parts in memory at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dimbal.engine import Lazy, call, capacity, memory, persist, task
from dimbal.neighbors.projection import Projection
from dimbal.neighbors.steps import Index, Search, advanced, indexed
from dimbal.table.block import Block
from dimbal.table.table import Table, most_rows_per_block

_BLOCKS_PER_INDEX = 2
_LOPSIDED = 16
_INDEXES_PER_ROUND = 2


def grouped(name: str, table: Table, n_rows: int) -> Table:
    """The features alone, in blocks of about this many rows: tasks then follow the data, not its blocking."""
    bare = replace(table.map(Block.only_extras), block_rows=n_rows)
    return bare.compacted(name) if len(table.blocks) > 1 else bare


def indexes_of(
    name: str, references: Table, projection: Projection, k: int, n_queries: int
) -> list[Lazy[Index]]:
    size = _BLOCKS_PER_INDEX * most_rows_per_block(projection.width)
    if references.n_rows > _LOPSIDED * n_queries:  # Arranging is most of the work, so every thread does some.
        size = min(size, -(-references.n_rows // capacity().threads))
    groups = grouped(name, references, size)
    return [task(f"{name}-index", indexed, group, projection, k, n_queries) for group in groups.blocks]


def rows_that_fit(projection: Projection, k: int = 0) -> int:
    """How many rows of one side may stay on the workers."""
    row_bytes = 12 * projection.width + 18 * (k + 1)
    return memory.room(capacity(), memory.ONE_SEARCH_SIDE) // row_bytes


async def swept(
    name: str, searches: list[Lazy[Search]], routes: Sequence[Sequence[Lazy[Index]]], projection: Projection
) -> list[Lazy[Search]]:
    """Each search after the indexes on its route. The last step is left for whichever task needs it."""
    for turn in range(max(map(len, routes))):
        if turn and turn % _INDEXES_PER_ROUND == 0:
            searches = await persist(search.as_task(name) for search in searches)
        searches = [
            call(advanced, search.as_task(name) if turn else search, route[turn], projection)
            if turn < len(route)
            else search
            for search, route in zip(searches, routes, strict=True)
        ]
    return searches

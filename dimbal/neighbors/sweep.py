"""Runs searches against every index of the references, with only a few indexes in memory at a time."""

from collections.abc import Sequence
from dataclasses import replace

from dimbal.engine import Lazy, call, capacity, memory, persist, task
from dimbal.neighbors.projection import Projection
from dimbal.neighbors.steps import Index, Search, build_index, search_index
from dimbal.table.block import Block
from dimbal.table.table import Table, most_rows_per_block

_BLOCKS_PER_INDEX = 2
_MANY_REFERENCES_PER_QUERY = 16
_INDEXES_PER_ROUND = 2


def in_groups(name: str, table: Table, n_rows: int) -> Table:
    """The table without its extras, with small blocks joined into blocks of about this many rows."""
    bare = replace(table.map(Block.only_extras), block_rows=n_rows)
    return bare.compacted(name) if len(table.blocks) > 1 else bare


def build_indexes(
    name: str, references: Table, projection: Projection, k: int, n_queries: int, group_rows: int | None
) -> list[Lazy[Index]]:
    size = _BLOCKS_PER_INDEX * (group_rows or most_rows_per_block(projection.width))
    if references.n_rows > _MANY_REFERENCES_PER_QUERY * n_queries:  # Indexing is then most of the work.
        size = min(size, -(-references.n_rows // capacity().threads))
    groups = in_groups(name, references, size)
    return [task(f"{name}-index", build_index, group, projection, k, n_queries) for group in groups.blocks]


def rows_that_fit(projection: Projection, k: int = 0) -> int:
    """How many rows of one side may stay on the workers."""
    row_bytes = 12 * projection.width + 18 * (k + 1)
    return memory.room(capacity(), memory.ONE_SEARCH_SIDE) // row_bytes


async def search_indexes(
    name: str, searches: list[Lazy[Search]], routes: Sequence[Sequence[Lazy[Index]]], projection: Projection
) -> list[Lazy[Search]]:
    """Run each search against the indexes on its route. The last step runs in the task that uses it."""
    for step in range(max(map(len, routes))):
        if step and step % _INDEXES_PER_ROUND == 0:
            searches = await persist(search.as_task(name) for search in searches)
        searches = [
            call(search_index, search.as_task(name) if step else search, route[step], projection)
            if step < len(route)
            else search
            for search, route in zip(searches, routes, strict=True)
        ]
    return searches

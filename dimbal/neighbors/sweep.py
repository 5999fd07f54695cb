"""Runs searches against every index of the references, with only a few indexes in memory at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dimbal.engine import Lazy, call, capacity, memory, persist, task
from dimbal.neighbors.folds import features_only
from dimbal.neighbors.projection import Projection
from dimbal.neighbors.steps import References, Search, build_index, search_index
from dimbal.table.table import Table, most_rows_per_block

BLOCKS_PER_INDEX = 2
_MANY_REFERENCES_PER_QUERY = 16
_INDEXES_PER_ROUND = 2


def in_groups(name: str, table: Table, n_rows: int) -> Table:
    """The table without its extras, with small blocks joined into blocks of about this many rows."""
    bare = replace(features_only(table), block_rows=n_rows)
    return bare.compacted(name) if len(table.blocks) > 1 else bare


def are_few(n_queries: int, n_references: int) -> bool:
    """Whether indexing is much of the work, so that joining blocks for larger indexes would not pay."""
    return n_references > _MANY_REFERENCES_PER_QUERY * n_queries


def build_indexes(
    name: str, references: Table, projection: Projection, k: int, n_queries: int, group_rows: int | None
) -> list[Lazy[References]]:
    size = group_rows or most_rows_per_block(projection.width)
    if are_few(n_queries, references.n_rows):
        size = min(size // 2, -(-references.n_rows // capacity().threads))  # Full blocks stay apart.
    else:
        size *= BLOCKS_PER_INDEX
    groups = in_groups(name, references, size)
    return [task(f"{name}-index", build_index, group, projection, k, n_queries) for group in groups.blocks]


def rows_that_fit(projection: Projection, k: int = 0) -> int:
    """How many rows of one side may stay on the workers."""
    row_bytes = 16 * projection.width + 18 * (k * projection.n_folds + 1)
    return memory.room(capacity(), memory.ONE_SEARCH_SIDE) // row_bytes


async def search_indexes(
    name: str,
    searches: list[Lazy[Search]],
    routes: Sequence[Sequence[Lazy[References]]],
    projection: Projection,
    on_round: Callable[[float], None],
) -> list[Lazy[Search]]:
    """Run each search against the indexes on its route. The last step runs in the task that uses it.

    `on_round` is told the share of the steps that is done.
    """
    for step in range(n_steps := max(map(len, routes))):
        if step and step % _INDEXES_PER_ROUND == 0:
            searches = await persist(search.as_task(name) for search in searches)
            on_round(step / n_steps)
        searches = [
            call(search_index, search.as_task(name) if step else search, route[step], projection)
            if step < len(route)
            else search
            for search, route in zip(searches, routes, strict=True)
        ]
    return searches

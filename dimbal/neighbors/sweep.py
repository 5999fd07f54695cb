"""Takes searches past every part of the references, with only a few parts in memory at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dimbal.neighbors.frame import Frame
from dimbal.neighbors.steps import Index, Search, advanced, indexed
from dimbal.table import memory
from dimbal.table.block import Block
from dimbal.table.lazy import Lazy, as_task, call, task
from dimbal.table.rounds import capacity, keep_all
from dimbal.table.table import Table, most_rows_per_block

_BLOCKS_PER_INDEX = 2
_LOPSIDED = 16
_INDEXES_PER_ROUND = 2


def grouped(name: str, table: Table, n_rows: int) -> Table:
    """The features alone, in blocks of about this many rows: tasks then follow the data, not its blocking."""
    bare = replace(table.map(Block.only_extras), block_rows=n_rows)
    return bare.compacted(name) if len(table.blocks) > 1 else bare


def indexes_of(name: str, references: Table, frame: Frame, k: int, n_queries: int) -> list[Lazy[Index]]:
    size = _BLOCKS_PER_INDEX * most_rows_per_block(frame.width)
    if references.n_rows > _LOPSIDED * n_queries:  # Arranging is most of the work, so every thread does some.
        size = min(size, -(-references.n_rows // capacity().threads))
    groups = grouped(name, references, size)
    return [task(f"{name}-index", indexed, group, frame, k, n_queries) for group in groups.blocks]


def rows_that_fit(frame: Frame, k: int = 0) -> int:
    """How many rows of one side may stay on the workers."""
    row_bytes = 12 * frame.width + 18 * (k + 1)
    return memory.room(capacity(), memory.ONE_SEARCH_SIDE) // row_bytes


async def swept(
    name: str, searches: list[Lazy[Search]], routes: Sequence[Sequence[Lazy[Index]]], frame: Frame
) -> list[Lazy[Search]]:
    """Each search after the indexes on its route. The last step is left for whichever task needs it."""
    for turn in range(max(map(len, routes))):
        if turn and turn % _INDEXES_PER_ROUND == 0:
            searches = await keep_all(as_task(name, search) for search in searches)
        searches = [
            call(advanced, as_task(name, search) if turn else search, route[turn], frame)
            if turn < len(route)
            else search
            for search, route in zip(searches, routes, strict=True)
        ]
    return searches

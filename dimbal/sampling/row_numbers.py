"""Choosing rows by their numbers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimbal.engine import Constant, Lazy, tree_reduce
from dimbal.sampling.oversampling import with_origins
from dimbal.table.block import Block
from dimbal.table.table import Table


async def rows_numbered(name: str, table: Table, rows: np.ndarray) -> Table:
    """A few rows, given by sorted numbers, gathered into full blocks on the workers."""
    return await (await table.where(name, Block.among, Constant(rows))).compacted(name).persist(name)


async def without_rows(name: str, table: Table, rows: Lazy[np.ndarray]) -> Table:
    """The table without some rows, given by sorted numbers."""
    _, others = await table.split_by(name, Block.among, rows)
    return others


async def thinned(name: str, table: Table, labels: list[int], rows: Lazy[np.ndarray]) -> Table:
    """The table in which some classes keep only the rows with these sorted numbers."""
    return await table.where(name, _is_kept, rows, labels)


def union(name: str, rows: Sequence[Lazy[np.ndarray]]) -> Lazy[np.ndarray]:
    """The row numbers in any of some arrays, sorted."""
    return tree_reduce(name, _union, rows)


def renumbered(table: Table) -> Table:
    """For a table that repeats rows. A later sampler tells rows apart by number, so each needs its own."""
    numbered = table.map(_numbered_from, each=table.first_ranks.sum(axis=1).tolist())
    return replace(numbered, row_limit=max(table.row_limit, table.n_rows))


def _is_kept(block: Block, rows: np.ndarray, labels: list[int]) -> np.ndarray:
    return ~np.isin(block.labels, labels) | block.among(rows)


def _union(rows: list[np.ndarray]) -> np.ndarray:
    ordered = np.sort(np.concatenate([np.empty(0, np.int64), *rows]))
    return ordered[np.diff(ordered, prepend=-1) > 0]


def _numbered_from(block: Block, first: int) -> Block:
    return replace(with_origins(block), rows=np.arange(first, first + len(block)))

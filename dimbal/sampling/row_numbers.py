"""Choosing rows by their numbers."""

from dataclasses import replace

import numpy as np

from dimbal.engine import Constant, Lazy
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


def renumbered(table: Table) -> Table:
    """For a table that repeats rows. A later sampler tells rows apart by number, so each needs its own."""
    numbered = table.map(_numbered_from, each=table.first_ranks.sum(axis=1).tolist())
    return replace(numbered, row_limit=max(table.row_limit, table.n_rows))


def _numbered_from(block: Block, first: int) -> Block:
    return replace(with_origins(block), rows=np.arange(first, first + len(block)))

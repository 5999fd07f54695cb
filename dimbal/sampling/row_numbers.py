"""Choosing rows by their numbers."""

import numpy as np

from dimbal.engine import Constant, Lazy
from dimbal.table.block import Block
from dimbal.table.table import Table


async def rows_numbered(name: str, table: Table, rows: np.ndarray) -> Table:
    """A few rows, given by sorted numbers, gathered into full blocks on the workers."""
    return await (await table.where(name, Block.among, Constant(rows))).compacted(name).persist(name)


async def without_rows(name: str, table: Table, rows: Lazy[np.ndarray]) -> Table:
    """The table without some rows, given by sorted numbers."""
    _, others = await table.split_by(name, Block.among, rows)
    return others

"""The input's own columns for the rows of a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dimbal.engine import Lazy, call, compute, visit
from dimbal.read.dataset import Dataset
from dimbal.table.block import Block, concat_rows
from dimbal.table.table import Table


async def source_rows(
    name: str, table: Table, dataset: Dataset, columns: Sequence[str]
) -> list[Lazy[pd.DataFrame]]:
    """For each block, these columns of its rows. The table must hold real rows of the dataset, in order."""
    frames, size = dataset.frames(columns), dataset.block_rows
    sources = await compute(
        visit(name, _source_blocks, block, size) for block in table.without_features.blocks
    )
    return [
        call(concat_rows, [call(_rows_in, block, frames[i], i * size) for i in positions])
        for block, positions in zip(table.blocks, sources, strict=True)
    ]


def _source_blocks(block: Block, block_rows: int) -> list[int]:
    return pd.unique(block.rows // block_rows).tolist()


def _rows_in(block: Block, frame: pd.DataFrame, first_row: int) -> pd.DataFrame:
    start, stop = np.searchsorted(block.rows, [first_row, first_row + len(frame)])
    return frame.take(block.rows[start:stop] - first_row)

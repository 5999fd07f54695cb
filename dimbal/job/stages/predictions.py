"""Scores as Parquet: a run's test rows, or new rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from dimbal.engine import call, compute, task, tree_reduce, visit
from dimbal.read.dataset import Dataset
from dimbal.serving.decision import Decision
from dimbal.storage import Location
from dimbal.table.block import Block
from dimbal.table.table import Table


def part_name(index: int) -> str:
    return f"part-{index:06}.parquet"


async def write_test_scores(folder: Location, scores: Table, dataset: Dataset, decision: Decision) -> None:
    frames, size = dataset.frames([*dataset.declared.id, dataset.declared.target]), dataset.block_rows
    homes = await compute(visit("publish-locate", _homes, block, size) for block in scores.blocks)
    parts = []
    for index, (block, own) in enumerate(zip(scores.blocks, homes, strict=True)):
        carried = [call(_rows_in, block, frames[home], home * size) for home in own]
        parts.append(task("publish-predictions", _write, block, carried, decision, folder / part_name(index)))
    await compute(tree_reduce("publish-predictions", sum, parts))


def _homes(block: Block, frame_rows: int) -> list[int]:
    """The frames that its rows came from."""
    return pd.unique(block.rows // frame_rows).tolist()


def _rows_in(block: Block, frame: pd.DataFrame, first_row: int) -> pd.DataFrame:
    start, stop = np.searchsorted(block.rows, [first_row, first_row + len(frame)])
    return frame.take(block.rows[start:stop] - first_row)


def _write(scores: Block, carried: list[pd.DataFrame], decision: Decision, file: Location) -> int:
    file.write_parquet(decision.table(scores.rows, pd.concat(carried), scores.to_numpy()))
    return len(scores)

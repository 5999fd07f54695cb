"""The scores of a run's test rows, as Parquet."""

import pandas as pd

from dimbal.engine import compute, task, tree_reduce
from dimbal.job.stages.source_rows import source_rows
from dimbal.read.dataset import Dataset
from dimbal.serving.decision import Decision
from dimbal.storage import Location
from dimbal.table.block import Block
from dimbal.table.table import Table


def part_name(index: int) -> str:
    return f"part-{index:06}.parquet"


async def write_test_scores(folder: Location, scores: Table, dataset: Dataset, decision: Decision) -> None:
    columns = [*dataset.declared.id, dataset.declared.target]
    carried = await source_rows("publish-locate", scores, dataset, columns)
    parts = [
        task("publish-predictions", _write, block, carried[index], decision, folder / part_name(index))
        for index, block in enumerate(scores.blocks)
    ]
    await compute(tree_reduce("publish-predictions", sum, parts))


def _write(scores: Block, carried: pd.DataFrame, decision: Decision, file: Location) -> int:
    file.write_parquet(decision.table(scores.rows, carried, scores.to_numpy()))
    return len(scores)

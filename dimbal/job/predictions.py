"""Scores as Parquet: a run's test rows, or new rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.metrics.calibration import Calibration
from dimbal.metrics.threshold import Cut, predict
from dimbal.read.dataset import Dataset
from dimbal.storage import Location
from dimbal.table.block import Block
from dimbal.table.lazy import call, task, tree, visit
from dimbal.table.rounds import compute, compute_all
from dimbal.table.table import Table


@dataclass(frozen=True)
class Decision:
    """From raw scores to the columns that users read."""

    calibration: Calibration
    cut: Cut | None
    labels: pa.Array

    def table(self, rows: np.ndarray, carried: pd.DataFrame, log_odds: np.ndarray) -> pa.Table:
        probabilities = self.calibration.probabilities(log_odds)
        columns = {"_row": rows, **{name: pa.array(column) for name, column in carried.items()}}
        own = {"score": probabilities[:, self.calibration.positive]}
        own["prediction"] = self.labels.take(predict(log_odds, self.calibration, self.cut))
        if len(self.labels) > 2:
            own |= {f"score_{label}": probabilities[:, i] for i, label in enumerate(self.labels.to_pylist())}
        # An id or a target that is itself called `score` must not be written over.
        return pa.table(
            {f"input_{name}" if name in own else name: value for name, value in columns.items()} | own
        )


def part_name(index: int) -> str:
    return f"part-{index:06}.parquet"


async def write_test_scores(folder: Location, scores: Table, dataset: Dataset, decision: Decision) -> None:
    frames, size = dataset.frames([*dataset.declared.id, dataset.declared.target]), dataset.block_rows
    homes = await compute_all(visit("publish-locate", _homes, block, size) for block in scores.blocks)
    parts = []
    for index, (block, own) in enumerate(zip(scores.blocks, homes, strict=True)):
        carried = [call(_rows_in, block, frames[home], home * size) for home in own]
        parts.append(task("publish-predictions", _write, block, carried, decision, folder / part_name(index)))
    await compute(tree("publish-predictions", sum, parts))


def _homes(block: Block, frame_rows: int) -> list[int]:
    """The frames that its rows came from."""
    return pd.unique(block.rows // frame_rows).tolist()


def _rows_in(block: Block, frame: pd.DataFrame, first_row: int) -> pd.DataFrame:
    start, stop = np.searchsorted(block.rows, [first_row, first_row + len(frame)])
    return frame.take(block.rows[start:stop] - first_row)


def _write(scores: Block, carried: list[pd.DataFrame], decision: Decision, file: Location) -> int:
    file.write_parquet(decision.table(scores.rows, pd.concat(carried), scores.numbers))
    return len(scores)

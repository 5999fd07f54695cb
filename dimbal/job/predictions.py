"""Scores as Parquet: a run's test rows, or new rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.metrics.calibration import Calibration
from dimbal.metrics.threshold import Cut, predict
from dimbal.read.dataset import Dataset
from dimbal.storage import Location
from dimbal.table.block import Block
from dimbal.table.lazy import Lazy, call, task, tree
from dimbal.table.rounds import compute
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


async def frames_behind(table: Table, dataset: Dataset, columns: Sequence[str]) -> list[Lazy[pd.DataFrame]]:
    """For each block of a view of the dataset, its source frame, indexed by row number."""
    frames, size = dataset.frames(columns), dataset.block_rows
    homes = await compute(table.reduce("publish-locate", _first_row, np.concatenate)) // size
    return [call(_numbered, frames[home], home * size) for home in homes.tolist()]


async def write_test_scores(
    folder: Location, rows: Table, scores: Table, dataset: Dataset, decision: Decision
) -> None:
    frames = await frames_behind(rows, dataset, [*dataset.declared.id, dataset.declared.target])
    parts = [
        task("publish-predictions", _write, block, frame, decision, folder / part_name(index))
        for index, (block, frame) in enumerate(zip(scores.blocks, frames, strict=True))
    ]
    await compute(tree("publish-predictions", sum, parts))


def _first_row(block: Block) -> np.ndarray:
    return block.rows[:1]


def _numbered(frame: pd.DataFrame, first_row: int) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(first_row, first_row + len(frame)))


def _write(scores: Block, frame: pd.DataFrame, decision: Decision, file: Location) -> int:
    file.write_parquet(decision.table(scores.rows, frame.take(scores.rows - frame.index[0]), scores.numbers))
    return len(scores)

"""Recognises the rows that an oversampler appended, which reach a classifier with nothing to mark them."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from dimbal.engine import compute
from dimbal.table.block import SYNTHETIC, Block
from dimbal.table.table import Table

_LEAST_CHANCE = 1e-9

_Runs = list[tuple[int, int, int]]  # of consecutive rows of one class: its label, first row and length


async def with_added_rows_marked(table: Table) -> Table:
    """Oversamplers append a run of rows for each smaller class, far longer than chance would give."""
    counts, first_added = table.class_counts, None
    runs = await compute(table.without_features.reduce("prepare-added", _last_runs, _join, len(counts)))
    for label, first_row, length in reversed(runs):
        counts[label] -= length
        if not 0 < counts[label] < counts.max() or (counts[label] / counts.sum()) ** length > _LEAST_CHANCE:
            break
        first_added = first_row
    return table if first_added is None else table.map(_marked, first_added)


def _last_runs(block: Block, n_classes: int) -> _Runs:
    starts = np.flatnonzero(np.diff(block.labels, prepend=-1))[-n_classes - 1 :]
    columns = block.labels[starts], block.rows[starts], np.diff(starts, append=len(block))
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _join(parts: list[_Runs]) -> _Runs:
    by_label = (
        list(runs) for _, runs in groupby((run for part in parts for run in part), lambda run: run[0])
    )
    return [(runs[0][0], runs[0][1], sum(run[2] for run in runs)) for runs in by_label]


def _marked(block: Block, first_added: int) -> Block:
    return block.with_extras(**{SYNTHETIC: block.rows >= first_added})

"""Recognises the rows that an oversampler appended, which reach a classifier with nothing to mark them."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from dimbal.engine import compute
from dimbal.table.block import SYNTHETIC, Block
from dimbal.table.table import Table

_LEAST_CHANCE = 1e-9
_LEAST_RESAMPLED_RATIO = 0.1

_Runs = list[tuple[int, int, int]]  # of consecutive rows of one class: its label, first row and length


async def mark_added_rows(table: Table) -> tuple[Table, bool]:
    """The table with its added rows marked, and whether it may hold others that cannot be told apart.

    Oversamplers append a run of rows for each smaller class, far longer than chance would give. Shuffling
    hides those runs, and so does an undersampler, which sorts the rows by class.
    """
    counts, first_added = table.class_counts, None
    second, largest = np.sort(counts)[-2:]
    runs = await compute(table.without_features.reduce("prepare-added", _last_runs, _join, len(counts)))
    for label, first_row, length in reversed(runs):
        counts[label] -= length
        if not 0 < counts[label] < counts.max() or (counts[label] / counts.sum()) ** length > _LEAST_CHANCE:
            break
        first_added = first_row
    if first_added is not None:
        return table.map(_marked, first_added), False
    is_sorted = len(runs) <= len(counts)
    return table, bool(second == largest or (is_sorted and second >= _LEAST_RESAMPLED_RATIO * largest))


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

"""The row weights that a classifier trains on."""

from __future__ import annotations

import numpy as np

from dimbal.errors import DataError
from dimbal.table.block import WEIGHT, Block
from dimbal.table.rounds import compute
from dimbal.table.table import Table


async def checked_weights(rows: Table, rescale: bool) -> Table:
    """The rows, if their weights can be trained on. With `rescale`, the weights get a mean of 1."""
    totals = await compute(rows.reduce("prepare-weights", _class_totals, sum, len(rows.classes)))
    if np.count_nonzero(totals) < 2:
        raise DataError("sample_weight is zero for all classes, or all but one. Give two some weight.")
    return rows.map(_scaled, rows.n_rows / totals.sum()) if rescale else rows


def _class_totals(block: Block, n_classes: int) -> np.ndarray:
    if (block.weights < 0).any():
        raise DataError("sample_weight has negative values. Give every row a weight of zero or more.")
    return np.bincount(block.labels, block.weights, n_classes)


def _scaled(block: Block, factor: float) -> Block:
    return block.with_extras(**{WEIGHT: block.weights * factor})

"""The row weights that a classifier trains on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dimbal.errors import DataError, JobError
from dimbal.statistics.weights import class_weights, reweighted
from dimbal.table.block import Block
from dimbal.table.table import Table


async def checked_weights(rows: Table, rescale: bool) -> Table:
    """The rows, if their weights can be trained on. With `rescale`, the weights get a mean of 1."""
    totals = await class_weights("prepare-weights", rows.map(_refuse_negative))
    if np.count_nonzero(totals) < 2:
        raise DataError("sample_weight is zero for all classes, or all but one. Give two some weight.")
    return rows.map(reweighted, np.full(len(totals), rows.n_rows / totals.sum())) if rescale else rows


def with_class_weights(rows: Table, by_class: Mapping[Any, float]) -> Table:
    # As in scikit-learn, a class that a fold lacks may have a weight, but only if every other class has one.
    unknown = [label for label in by_class if label not in rows.classes]
    if unknown and not all(label in by_class for label in rows.classes):
        raise JobError(f"class_weight names {unknown[0]!r}, but the classes are {list(rows.classes)}.")
    return rows.map(reweighted, np.array([by_class.get(label, 1.0) for label in rows.classes], float))


def _refuse_negative(block: Block) -> Block:
    if (block.weights < 0).any():
        raise DataError("sample_weight has negative values. Give every row a weight of zero or more.")
    return block

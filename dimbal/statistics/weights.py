"""Row weights, summed and scaled by class."""

import numpy as np

from dimbal.engine import compute
from dimbal.table.block import WEIGHT, Block
from dimbal.table.table import Table


async def class_weights(name: str, table: Table) -> np.ndarray:
    """The total weight of each class."""
    return await compute(table.reduce(name, Block.class_weights, sum, len(table.classes)))


def reweighted(block: Block, by_class: np.ndarray) -> Block:
    """The block with each row's weight multiplied by its class's factor."""
    return block.with_extras(**{WEIGHT: block.weights * by_class[block.labels]})

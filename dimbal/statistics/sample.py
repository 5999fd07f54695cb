"""Small, repeatable samples.

By default a sample is read from only a few blocks, so it depends on how the rows are divided into blocks.
One that shapes a model must not, and is read from `all_blocks`.
"""

from dataclasses import replace

import numpy as np

from dimbal.engine import Lazy
from dimbal.kernels.draws import uniform
from dimbal.table.block import Block
from dimbal.table.table import Table

_FEWEST_BLOCKS = 16


def evenly_spaced(name: str, table: Table, per_class: int, *, all_blocks: bool = False) -> Lazy[Block]:
    """At most `per_class` rows of each class, spread over the whole table."""
    if not all_blocks:
        table = _enough_blocks(table, np.full(len(table.classes), per_class))
    strides = np.maximum(1, -(-table.class_counts // per_class))
    return table.reduce(name, _every_nth, Block.concat, strides, each=list(table.first_ranks))


def proportional(name: str, table: Table, size: int, *, all_blocks: bool = False) -> Lazy[Block]:
    """About `size` rows drawn at random, with the classes in their natural ratio."""
    wanted = table.class_counts * (size / table.n_rows)
    if not all_blocks:
        table = _enough_blocks(table, np.maximum(wanted, 1).astype(np.int64))
    return table.reduce(name, _at_random, Block.concat, wanted / np.maximum(table.class_counts, 1))


def _enough_blocks(table: Table, wanted: np.ndarray) -> Table:
    """Only as many blocks as the sample needs, which saves a full pass over a large table."""
    chosen = np.zeros(len(table.blocks), bool)
    for counts, per_class in zip(table.counts.T, wanted, strict=True):
        holders = np.flatnonzero(counts)
        chosen[holders[:: max(1, min(len(holders) // _FEWEST_BLOCKS, counts.sum() // per_class))]] = True
    return replace(table, counts=table.counts * chosen[:, None]).without_empty_blocks()


def _at_random(block: Block, chances: np.ndarray) -> Block:
    return block.take(uniform(0, block.rows) < chances[block.labels])


def _every_nth(block: Block, first_ranks: np.ndarray, strides: np.ndarray) -> Block:
    picks = [
        np.flatnonzero(block.labels == label)[-first % stride :: stride]
        for label, (first, stride) in enumerate(zip(first_ranks, strides, strict=True))
    ]
    return block.take(np.sort(np.concatenate(picks)))

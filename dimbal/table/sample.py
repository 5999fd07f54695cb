"""A small, repeatable sample that has enough of every class."""

from dataclasses import replace

import numpy as np

from dimbal.table.block import Block
from dimbal.table.lazy import Lazy
from dimbal.table.table import Table

_FEWEST_BLOCKS = 16


def evenly_spaced(name: str, table: Table, per_class: int) -> Lazy[Block]:
    """At most `per_class` rows of each class, spread over the whole table."""
    table = _enough_blocks(table, per_class)
    strides = np.maximum(1, -(-table.class_counts // per_class))
    return table.reduce(name, _every_nth, Block.concat, strides, each=list(table.first_ranks))


def _enough_blocks(table: Table, per_class: int) -> Table:
    """A sample is not worth a pass over a large table."""
    chosen = np.zeros(len(table.blocks), bool)
    for counts in table.counts.T:
        holders = np.flatnonzero(counts)
        chosen[holders[:: max(1, min(len(holders) // _FEWEST_BLOCKS, counts.sum() // per_class))]] = True
    return replace(table, counts=table.counts * chosen[:, None]).without_empty_blocks()


def _every_nth(block: Block, first_ranks: np.ndarray, strides: np.ndarray) -> Block:
    picks = [
        np.flatnonzero(block.labels == label)[-first % stride :: stride]
        for label, (first, stride) in enumerate(zip(first_ranks, strides, strict=True))
    ]
    return block.take(np.sort(np.concatenate(picks)))

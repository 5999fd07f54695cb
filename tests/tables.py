"""Tables from plain arrays and back, for testing one stage at a time."""

import numpy as np

from dimbal.engine import Constant, compute, run
from dimbal.engine.backends import Threads
from dimbal.table.block import Block
from dimbal.table.table import Table


def table_of(numbers, labels, block_rows=64, codes=None, n_classes=None, **extras):
    size = len(labels)
    codes = np.zeros((size, 0)) if codes is None else codes
    whole = Block(
        np.ascontiguousarray(numbers),
        np.asarray(codes, np.int32),
        np.asarray(labels, np.int16),
        np.arange(size),
        extras,
    )
    n_classes = n_classes or int(whole.labels.max()) + 1
    blocks = [whole.take(slice(start, start + block_rows)) for start in range(0, size, block_rows)]
    counts = np.array([block.class_counts(n_classes) for block in blocks])
    return Table([Constant(block) for block in blocks], counts, list(range(n_classes)), block_rows, size)


class Claiming(Threads):
    """Runs in the calling thread, but tells algorithms that it has this capacity."""

    def __init__(self, capacity):
        super().__init__(parallel=False)
        self._capacity = capacity

    def capacity(self):
        return self._capacity


def finish(algorithm):
    return run(algorithm, Threads(parallel=False))


def blocks_of(table):
    return finish(compute(table.blocks))


def collect(table):
    return Block.concat(blocks_of(table))

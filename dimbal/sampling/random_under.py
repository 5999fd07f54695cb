"""A random choice of rows, made without a pass over the data."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dimbal.kernels.draws import apportion, derive_seed
from dimbal.sampling.base import RandomSampler
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.row_numbers import renumbered
from dimbal.table.block import Block
from dimbal.table.table import Table

_STRATUM_ROWS = 2**17


class RandomUnderSampler(RandomSampler):
    """Keep rows drawn at random.

    Parameters
    ----------
    replacement : bool
        Whether a row may be drawn more than once.
    """

    replacement: bool = False

    _sampling_type = "under-sampling"

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        draws = {
            label: Draw(derive_seed(context.seed, label), self.replacement, total, count)
            for label, count in wanted.items()
            if (total := int(table.class_counts[label]))
        }
        counts, firsts = table.counts.copy(), table.first_ranks
        for label, draw in draws.items():
            by_block = zip(firsts[:, label], table.counts[:, label], strict=True)
            counts[:, label] = [len(draw.positions(first, size)) for first, size in by_block]
        drawn = replace(table.map(_drawn, draws, each=list(firsts)), counts=counts).without_empty_blocks()
        return renumbered(drawn) if self.replacement else drawn


@dataclass(frozen=True)
class Draw:
    """A draw of `count` from a class's `total` rows. Fixed strata make it independent of the blocks."""

    seed: int
    replacement: bool
    total: int
    count: int
    stratum_rows: int = _STRATUM_ROWS

    def positions(self, first: int, size: int) -> np.ndarray:
        """The chosen positions among a block's `size` rows of the class, which start at rank `first`."""
        if self.count == self.total and not self.replacement:
            return np.arange(size)
        step = self.stratum_rows
        sizes = np.minimum(self.total - np.arange(0, self.total, step), step)
        shares = apportion(self.seed, self.count, sizes) if len(sizes) > 1 else [self.count]
        drawn = [np.empty(0, np.int64)]
        for stratum in range(first // step, -(-(first + size) // step)):
            random = np.random.default_rng([self.seed, stratum])
            ranks = random.choice(sizes[stratum], shares[stratum], self.replacement, shuffle=False)
            drawn.append(ranks + (stratum * step - first))
        positions = np.concatenate(drawn)
        return positions[(positions >= 0) & (positions < size)]


def _drawn(block: Block, first_ranks: np.ndarray, draws: dict[int, Draw]) -> Block:
    untouched = np.ones(len(block), bool)
    chosen = []
    for label, draw in draws.items():
        in_class = np.flatnonzero(block.labels == label)
        untouched[in_class] = False
        chosen.append(in_class[draw.positions(first_ranks[label], len(in_class))])
    return block.take(np.sort(np.concatenate([np.flatnonzero(untouched), *chosen])))

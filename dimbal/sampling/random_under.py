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
        draws: list[dict[int, _Draw]] = [{} for _ in table.blocks]
        counts = table.counts.copy()
        for label, count in wanted.items():
            total, seed = int(table.class_counts[label]), derive_seed(context.seed, label)
            if not total:
                continue
            sizes = np.diff(np.arange(0, total, _STRATUM_ROWS), append=total)
            shares = apportion(seed, count, sizes)
            by_block = zip(table.first_ranks[:, label], table.counts[:, label], strict=True)
            for index, (first, size) in enumerate(by_block):
                overlapping = range(first // _STRATUM_ROWS, -(-(first + size) // _STRATUM_ROWS))
                strata = tuple((stratum, sizes[stratum], shares[stratum]) for stratum in overlapping)
                draws[index][label] = _Draw(seed, self.replacement, first, size, strata)
                counts[index, label] = len(draws[index][label].positions())
        drawn = replace(table.map(_drawn, each=draws), counts=counts).without_empty_blocks()
        return renumbered(drawn) if self.replacement else drawn


@dataclass(frozen=True)
class _Draw:
    """One block's part of a class's draw. Fixed strata make the draw independent of the blocks."""

    seed: int
    replacement: bool
    first_rank: int
    size: int
    strata: tuple[tuple[int, int, int], ...]  # each stratum's number, its rows, and how many to draw

    def positions(self) -> np.ndarray:
        """The chosen rows' positions among the block's rows of the class."""
        drawn = [np.empty(0, np.int64)]
        for stratum, rows, share in self.strata:
            random = np.random.default_rng([self.seed, stratum])
            ranks = random.choice(rows, share, self.replacement, shuffle=False)
            drawn.append(ranks + (stratum * _STRATUM_ROWS - self.first_rank))
        positions = np.concatenate(drawn)
        return positions[(positions >= 0) & (positions < self.size)]


def _drawn(block: Block, draws: dict[int, _Draw]) -> Block:
    untouched = np.ones(len(block), bool)
    chosen = []
    for label, draw in draws.items():
        in_class = block.labels == label
        untouched &= ~in_class
        chosen.append(np.flatnonzero(in_class)[draw.positions()])
    return block.take(np.sort(np.concatenate([np.flatnonzero(untouched), *chosen])))

"""The few candidates that are closest to the references on average, as NearMiss asks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dimbal.engine import Lazy, call, capacity, compute, persist, task, tree_reduce, visit
from dimbal.neighbors.projection import Projection, projection_for
from dimbal.neighbors.steps import NO_ROW, Index, Search, nothing_found, started
from dimbal.neighbors.sweep import indexes_of, rows_that_fit, swept
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table

_WAVE_GROWTH = 3
_BLOCKS_PER_THREAD = 16
_SAMPLED_BLOCKS = 4
_SAMPLED_LEADERS = 40
_LEAST_STRIDE = 16
_ROUNDING = 1 + 1e-9  # A rounded mean can fall just below the least of its terms.


class _Leaders(NamedTuple):
    means: np.ndarray
    rows: np.ndarray


async def smallest_mean_distance(
    name: str,
    candidates: Table,
    references: Table,
    k: int,
    count: int,
    space: Space,
    *,
    farthest: bool = False,
) -> np.ndarray:
    """The row numbers of the `count` candidates with the smallest mean distance to their k neighbours.

    They come in rising order of that mean, with ties to the lower row. A cut-off on the mean spares most
    candidates a full search. It is guessed from a sample; if too few rows meet it, a second pass has none.
    """
    if not count:
        return np.empty(0, np.int64)
    projection = await projection_for(name, candidates, references, space, farthest)
    indexes = indexes_of(name, references, projection, k, candidates.n_rows)
    if references.n_rows <= rows_that_fit(projection):
        indexes = await persist(indexes)
    contest = _Contest(name, candidates.map(Block.only_extras), indexes, projection, k)
    guess = await contest.guessed_cutoff(count)
    leaders = await contest.in_waves(count, guess)
    if len(leaders.rows) < count and guess < np.inf:
        leaders = await contest.in_waves(count, np.inf)
    return leaders.rows


@dataclass(frozen=True)
class _Contest:
    name: str
    candidates: Table
    indexes: list[Lazy[Index]]
    projection: Projection
    k: int

    async def guessed_cutoff(self, count: int) -> float:
        """A mean that about twice `count` candidates are within, or infinity where no sample would help."""
        table = self.candidates
        chosen = np.unique(np.linspace(0, len(table.blocks) - 1, _SAMPLED_BLOCKS).astype(int))
        expected = table.counts[chosen].sum() * count / max(table.n_rows, 1)
        stride = max(int(expected / _SAMPLED_LEADERS), _LEAST_STRIDE)
        if self.projection.metric.farthest or 4 * count > table.n_rows:
            return np.inf
        rank = int(2 * expected / stride) + 8
        samples = [visit(self.name, _every, table.blocks[i], stride) for i in chosen]
        means = (await self.leaders([call(Block.concat, samples)], rank, np.inf)).means
        return means[-1] if len(means) == rank else np.inf

    async def in_waves(self, count: int, cutoff: float) -> _Leaders:
        """The leaders among all candidates. Once there are `count`, the last of them sets the cut-off."""
        threads = capacity().threads
        blocks = self._at_least(threads)
        # Against one index, a block takes one task. Against more, the whole wave waits on the workers.
        room = _BLOCKS_PER_THREAD * threads
        if len(self.indexes) > 1:
            room = max(threads, rows_that_fit(self.projection, self.k) // self.candidates.block_rows)
        growing = cutoff == np.inf and not self.projection.metric.farthest
        leaders, done = _Leaders(np.empty(0), np.empty(0, np.int64)), 0
        while done < len(blocks):
            size = min(max(threads, _WAVE_GROWTH * done), room) if growing else room
            leaders = _ranked([leaders, await self.leaders(blocks[done : done + size], count, cutoff)], count)
            cutoff = leaders.means[-1] if len(leaders.rows) == count else cutoff
            done += size
        return leaders

    async def leaders(self, blocks: list[Lazy[Block]], count: int, cutoff: float) -> _Leaders:
        """The best `count` rows of some blocks, of those within the cut-off."""
        name, projection, routes = self.name, self.projection, [self.indexes] * len(blocks)
        if projection.metric.farthest or cutoff == np.inf:
            searches = [call(started, block, projection, self.k) for block in blocks]
        else:
            # A mean is no less than its first term, and one neighbour inside a tight limit is quick to find.
            screens = [call(started, block, projection, 1, cutoff * _ROUNDING) for block in blocks]
            searches = [
                call(_hopeful, screen, self.k, cutoff * _ROUNDING)
                for screen in await swept(name, screens, routes, projection)
            ]
        ends = await swept(name, searches, routes, projection)
        parts = [visit(name, _contenders, end, cutoff, count) for end in ends]
        return await compute(tree_reduce(name, partial(_ranked, count=count), parts))

    def _at_least(self, n_blocks: int) -> list[Lazy[Block]]:
        """The candidates' blocks, dealt into several each if there are too few."""
        blocks = self.candidates.blocks
        step = n_blocks // len(blocks)
        if step <= 1:
            return list(blocks)
        return [
            task(self.name, Block.take, block, slice(i, None, step)) for block in blocks for i in range(step)
        ]


def _every(block: Block, stride: int) -> Block:
    return block.take(np.arange(0, len(block), stride))


def _hopeful(screen: Search, k: int, cutoff: float) -> Search:
    """The queries that passed. The k-th neighbour may be only as far as the nearest leaves room for."""
    hopeful = screen.take(np.flatnonzero(screen.best.rows[:, 0] != NO_ROW))
    room = k * cutoff - (k - 1) * np.sqrt(hopeful.best.scores)
    return hopeful._replace(best=nothing_found(len(room), k, room))


def _contenders(search: Search, cutoff: float, count: int) -> _Leaders:
    means = np.sqrt(np.abs(search.best.scores)).mean(axis=1)
    within = (means <= cutoff) & (search.best.rows[:, -1] != NO_ROW)
    return _ranked([_Leaders(means[within], search.queries.rows[within])], count)


def _ranked(parts: list[_Leaders], count: int) -> _Leaders:
    means, rows = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((rows, means))[:count]
    return _Leaders(means[order], rows[order])

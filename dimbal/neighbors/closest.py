"""The few candidates that are closest to the references on average, as NearMiss asks."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dimbal.engine import Lazy, call, capacity, compute, persist, task, tree_reduce, visit
from dimbal.neighbors.projection import Projection, projection_for
from dimbal.neighbors.steps import NO_ROW, Index, Search, empty_best, start_search
from dimbal.neighbors.sweep import build_indexes, rows_that_fit, search_indexes
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table

_BATCH_GROWTH = 3
_BLOCKS_PER_THREAD = 16
_SAMPLED_BLOCKS = 4
_SAMPLED_WINNERS = 40
_LEAST_STRIDE = 16
_ROUNDING = 1 + 1e-9  # A rounded mean can fall just below the least of its terms.


class _Ranking(NamedTuple):
    """The best candidates so far, best first."""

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
    group_rows: int | None = None,
) -> np.ndarray:
    """The row numbers of the `count` candidates with the smallest mean distance to their k neighbours.

    They come in rising order of that mean, with ties to the lower row. A cut-off on the mean saves the full
    search for most candidates. It is estimated from a sample. If too few rows meet it, the search is repeated
    without one. `group_rows` is as in `nearest`.
    """
    if not count:
        return np.empty(0, np.int64)
    projection = await projection_for(name, candidates, references, space, farthest)
    indexes = build_indexes(name, references, projection, k, candidates.n_rows, group_rows)
    if references.n_rows <= rows_that_fit(projection):
        indexes = await persist(indexes)
    ranker = _Ranker(name, candidates.map(Block.only_extras), indexes, projection, k)
    estimate = await ranker.estimate_cutoff(count)
    best = await ranker.best_in_batches(count, estimate)
    if len(best.rows) < count and estimate < np.inf:
        best = await ranker.best_in_batches(count, np.inf)
    return best.rows


@dataclass(frozen=True)
class _Ranker:
    name: str
    candidates: Table
    indexes: list[Lazy[Index]]
    projection: Projection
    k: int

    async def estimate_cutoff(self, count: int) -> float:
        """A mean that about twice `count` candidates are within, or infinity where no sample would help."""
        table = self.candidates
        chosen = np.unique(np.linspace(0, len(table.blocks) - 1, _SAMPLED_BLOCKS).astype(int))
        expected = table.counts[chosen].sum() * count / max(table.n_rows, 1)
        stride = max(int(expected / _SAMPLED_WINNERS), _LEAST_STRIDE)
        if self.projection.metric.farthest or 4 * count > table.n_rows:
            return np.inf
        rank = int(2 * expected / stride) + 8
        samples = [visit(self.name, _every_nth, table.blocks[i], stride) for i in chosen]
        means = (await self.best_of([call(Block.concat, samples)], rank, np.inf)).means
        return means[-1] if len(means) == rank else np.inf

    async def best_in_batches(self, count: int, cutoff: float) -> _Ranking:
        """The best of all candidates. Once `count` are known, the worst of them is the next cut-off."""
        threads = capacity().threads
        blocks = self._candidate_blocks(threads)
        # Against one index, a block takes one task. Against more, the whole batch must fit in memory.
        largest_batch = _BLOCKS_PER_THREAD * threads
        if len(self.indexes) > 1:
            largest_batch = max(threads, rows_that_fit(self.projection, self.k) // self.candidates.block_rows)
        growing = cutoff == np.inf and not self.projection.metric.farthest
        best, done = _Ranking(np.empty(0), np.empty(0, np.int64)), 0
        while done < len(blocks):
            size = min(max(threads, _BATCH_GROWTH * done), largest_batch) if growing else largest_batch
            of_batch = await self.best_of(blocks[done : done + size], count, cutoff)
            best = _merge_rankings([best, of_batch], count)
            cutoff = best.means[-1] if len(best.rows) == count else cutoff
            done += size
        return best

    async def best_of(self, blocks: list[Lazy[Block]], count: int, cutoff: float) -> _Ranking:
        """The best `count` rows of some blocks, of those within the cut-off."""
        name, projection, routes = self.name, self.projection, [self.indexes] * len(blocks)
        if projection.metric.farthest or cutoff == np.inf:
            searches = [call(start_search, block, projection, self.k) for block in blocks]
        else:
            # A mean is at least the nearest distance, which is quick to check against a tight limit.
            limit = cutoff * _ROUNDING
            checks = [call(start_search, block, projection, 1, limit) for block in blocks]
            checked = await search_indexes(name, checks, routes, projection)
            searches = [call(_within_cutoff, check, self.k, limit) for check in checked]
        finished = await search_indexes(name, searches, routes, projection)
        parts = [visit(name, _rank_block, search, cutoff, count) for search in finished]
        return await compute(tree_reduce(name, partial(_merge_rankings, count=count), parts))

    def _candidate_blocks(self, n_blocks: int) -> list[Lazy[Block]]:
        """The candidates' blocks, each divided into several if there are too few."""
        blocks = self.candidates.blocks
        step = n_blocks // len(blocks)
        if step <= 1:
            return list(blocks)
        parts = [slice(start, None, step) for start in range(step)]
        return [task(self.name, Block.take, block, part) for block in blocks for part in parts]


def _every_nth(block: Block, stride: int) -> Block:
    return block.take(np.arange(0, len(block), stride))


def _within_cutoff(search: Search, k: int, cutoff: float) -> Search:
    """The queries whose nearest is within the cut-off, each limited to distances that keep its mean so."""
    passed = search.take(np.flatnonzero(search.best.rows[:, 0] != NO_ROW))
    limits = k * cutoff - (k - 1) * np.sqrt(passed.best.scores)
    return passed._replace(best=empty_best(len(limits), k, limits))


def _rank_block(search: Search, cutoff: float, count: int) -> _Ranking:
    means = np.sqrt(np.abs(search.best.scores)).mean(axis=1)
    within = (means <= cutoff) & (search.best.rows[:, -1] != NO_ROW)
    return _merge_rankings([_Ranking(means[within], search.queries.rows[within])], count)


def _merge_rankings(parts: list[_Ranking], count: int) -> _Ranking:
    means, rows = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((rows, means))[:count]
    return _Ranking(means[order], rows[order])

"""The few candidates that are closest to the references on average, as NearMiss asks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dimbal.engine import Lazy, call, capacity, compute, persist, task, together, tree_reduce, visit
from dimbal.neighbors.folds import features_only, folds_of, is_in_fold
from dimbal.neighbors.progress import Progress
from dimbal.neighbors.projection import Projection, projection_for
from dimbal.neighbors.steps import NO_ROW, References, Search, empty_best, start_search
from dimbal.neighbors.sweep import build_indexes, rows_that_fit, search_indexes
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table, most_rows_per_block

_BATCH_GROWTH = 3
_BLOCKS_PER_THREAD = 16
_SAMPLED_BLOCKS = 4
_SAMPLED_WINNERS = 25
_LEAST_STRIDE = 16
_ROUNDING = 1 + 1e-9  # A rounded mean can fall just below the least of its terms.


class Quota(NamedTuple):
    """How many rows a fold keeps, which is at least one, and how many candidates it has."""

    kept: int
    n_candidates: int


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
    quotas = [Quota(count, candidates.n_rows)]
    by_fold = await smallest_mean_distance_in_folds(
        name, candidates, references, k, [space], quotas, farthest=farthest, group_rows=group_rows
    )
    return by_fold[0]


async def smallest_mean_distance_in_folds(
    name: str,
    candidates: Table,
    references: Table,
    k: int,
    spaces: Sequence[Space],
    quotas: Sequence[Quota],
    *,
    farthest: bool = False,
    group_rows: int | None = None,
) -> list[np.ndarray]:
    """For each fold of a `union_of` tables, what `smallest_mean_distance` gives for its own rows and space.

    With `farthest` there must be one fold only.
    """
    projection = await projection_for(name, candidates, references, spaces, farthest)
    indexes = build_indexes(name, references, projection, k, candidates.n_rows, group_rows)
    if references.n_rows <= rows_that_fit(projection):
        indexes = await persist(indexes)
    ranker = _Ranker(name, features_only(candidates), indexes, projection, k)
    counts, sizes = np.transpose(quotas)
    estimates = await ranker.estimate_cutoffs(counts, sizes)
    best = await ranker.best_in_batches(counts, estimates)
    is_short = ([len(ranking.rows) for ranking in best] < counts) & (estimates < np.inf)
    if is_short.any():
        again = await ranker.best_in_batches(counts, np.where(is_short, np.inf, -np.inf))
        best = [new if short else old for old, new, short in zip(best, again, is_short, strict=True)]
    return [ranking.rows for ranking in best]


@dataclass(frozen=True)
class _Ranker:
    """Counts, cut-offs and rankings come with one for each fold."""

    name: str
    candidates: Table
    indexes: list[Lazy[References]]
    projection: Projection
    k: int

    async def estimate_cutoffs(self, counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A mean that about twice the count are within, or infinity where no sample would help."""
        table, shares, none = self.candidates, counts / np.maximum(sizes, 1), np.full(len(counts), np.inf)
        if self.projection.metric.farthest or 4 * shares.min() > 1:
            return none
        chosen = np.unique(np.linspace(0, len(table.blocks) - 1, _SAMPLED_BLOCKS).astype(int))
        n_chosen = table.counts[chosen].sum()
        stride = max(int(n_chosen * shares.min() / _SAMPLED_WINNERS), _LEAST_STRIDE)
        samples = [visit(self.name, _every_nth, table.blocks[i], stride) for i in chosen]
        work: list[Any] = [
            self.best_of(samples, _rank(shares, n_chosen // stride + len(chosen)), none),
            compute(task(self.name, _fold_sizes, samples, len(counts))),
        ]
        best, sampled = await together(work)
        return np.array(list(map(_mean_at, best, _rank(shares, sampled), none)))

    async def best_in_batches(self, counts: np.ndarray, cutoffs: np.ndarray) -> list[_Ranking]:
        """The best of all candidates. Once enough are known, the worst of them is the next cut-off."""
        threads = capacity().threads
        growing = cutoffs.max() == np.inf and not self.projection.metric.farthest
        # Without a cut-off every candidate has its k best in every fold, which can outweigh its numbers.
        most_rows = most_rows_per_block(self.projection.width + 2 * self.k * len(counts))
        blocks = self._candidate_blocks(max(threads, growing * self.candidates.n_rows // most_rows))
        # Against one index, a block takes one task. Against more, the whole batch must fit in memory.
        largest_batch = _BLOCKS_PER_THREAD * threads
        if len(self.indexes) > 1:
            largest_batch = max(threads, rows_that_fit(self.projection, self.k) // self.candidates.block_rows)
        best, done = [_Ranking(np.empty(0), np.empty(0, np.int64))] * len(counts), 0
        progress, block_rows = (
            Progress(self.name, self.candidates.n_rows),
            self.candidates.n_rows / len(blocks),
        )
        while done < len(blocks):
            size = min(max(threads, _BATCH_GROWTH * done), largest_batch) if growing else largest_batch
            batch = blocks[done : done + size]
            report = partial(progress.report, done * block_rows, len(batch) * block_rows)
            best = _merge_rankings([best, await self.best_of(batch, counts, cutoffs, report)], counts)
            cutoffs = np.array(list(map(_mean_at, best, counts, cutoffs)))
            done += size
            report(1)
        return best

    async def best_of(
        self,
        blocks: list[Lazy[Block]],
        counts: np.ndarray,
        cutoffs: np.ndarray,
        on_round: Callable[[float], None] = lambda share: None,
    ) -> list[_Ranking]:
        """The best rows of some blocks, of those within the cut-off."""
        name, projection, routes = self.name, self.projection, [self.indexes] * len(blocks)
        if projection.metric.farthest or cutoffs.min() == np.inf:
            searches = [call(start_search, block, projection, self.k) for block in blocks]
            finished = await search_indexes(name, searches, routes, projection, on_round)
        else:
            # A mean is at least the nearest distance, which is quick to check against a tight limit.
            limits = cutoffs * _ROUNDING
            checks = [call(start_search, block, projection, 1, limits) for block in blocks]
            checked = await search_indexes(
                name, checks, routes, projection, lambda share: on_round(share / 2)
            )
            searches = [call(within_cutoff, check, self.k, limits) for check in checked]
            finished = await search_indexes(
                name, searches, routes, projection, lambda share: on_round((1 + share) / 2)
            )
        parts = [visit(name, _rank_block, search, cutoffs, counts) for search in finished]
        return await compute(tree_reduce(name, partial(_merge_rankings, counts=counts), parts))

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


def _fold_sizes(blocks: list[Block], n_folds: int) -> np.ndarray:
    return is_in_fold(np.concatenate(list(map(folds_of, blocks))), n_folds).sum(axis=0)


def _rank(shares: np.ndarray, n_sampled: np.ndarray | int) -> np.ndarray:
    """The rank in a sample that is safely past those that will be kept."""
    return (2 * shares * n_sampled).astype(int) + 8


def _mean_at(ranking: _Ranking, rank: int, otherwise: float) -> float:
    return ranking.means[rank - 1] if len(ranking.means) >= rank else otherwise


@np.errstate(invalid="ignore")
def within_cutoff(search: Search, k: int, cutoffs: np.ndarray) -> Search:
    """The queries whose nearest is within a cut-off, each limited to distances that keep its mean so."""
    passed = search.take(np.unique(np.flatnonzero(search.best.rows != NO_ROW) // len(cutoffs)))
    scores, rows, _ = (array[..., 0] for array in passed.best)
    limits = np.where(cutoffs < np.inf, k * cutoffs - (k - 1) * np.sqrt(scores), np.inf)
    return passed._replace(
        best=empty_best(passed.queries, len(cutoffs), k, np.where(rows != NO_ROW, limits, -np.inf))
    )


def _rank_block(search: Search, cutoffs: np.ndarray, counts: np.ndarray) -> list[_Ranking]:
    means = np.sqrt(np.abs(search.best.scores)).mean(axis=2)
    within = (means <= cutoffs) & (search.best.rows[..., -1] != NO_ROW)
    rankings = [_Ranking(means[kept, fold], search.queries.rows[kept]) for fold, kept in enumerate(within.T)]
    return _merge_rankings([rankings], counts)


def _merge_rankings(parts: list[list[_Ranking]], counts: np.ndarray) -> list[_Ranking]:
    merged = []
    for count, *of_fold in zip(counts, *parts, strict=True):
        means, rows = map(np.concatenate, zip(*of_fold, strict=True))
        order = np.lexsort((rows, means))[:count]
        merged.append(_Ranking(means[order], rows[order]))
    return merged

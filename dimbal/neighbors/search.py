"""The k nearest, or farthest, references of every query."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dimbal.engine import Lazy, call, capacity, persist, task, tree_reduce
from dimbal.kernels.exact_distance import Best
from dimbal.neighbors.projection import Projection, projection_for
from dimbal.neighbors.steps import PACKET_ROWS, Index, Search, start_search
from dimbal.neighbors.sweep import build_indexes, in_groups, rows_that_fit, search_indexes
from dimbal.table.space import Space
from dimbal.table.table import Table, most_rows_per_block

_FEWEST_PAIRS_PER_TASK = 2**22
_TASKS_PER_THREAD = 4


@dataclass(frozen=True)
class Neighbors:
    """For each query, best first."""

    distances: np.ndarray  # (n, k), float64
    rows: np.ndarray  # (n, k), int64
    labels: np.ndarray  # (n, k), int16

    def __sizeof__(self) -> int:
        return self.distances.nbytes + self.rows.nbytes + self.labels.nbytes


async def nearest(
    name: str,
    queries: Table,
    references: Table,
    k: int,
    space: Space,
    *,
    farthest: bool = False,
    group_rows: int | None = None,
) -> list[Lazy[Neighbors]]:
    """The neighbours of each query block's rows, persisted on the workers.

    A reference with the query's own row number is left out, and ties go to the lower row number.
    There must be k references besides that one. A task works on about `group_rows` rows of each side,
    which by default is as many as the largest block holds.
    """
    projection = await projection_for(name, queries, references, space, farthest)
    indexes = build_indexes(name, references, projection, k, queries.n_rows, group_rows)
    group_rows = group_rows or most_rows_per_block(projection.width + 2 * k)
    groups = in_groups(name, queries, group_rows)
    sizes = groups.counts.sum(axis=1)
    slices = _block_slices(queries.counts.sum(axis=1), sizes)
    batch_size = max(capacity().threads, rows_that_fit(projection, k) // group_rows)
    if len(sizes) > batch_size and references.n_rows <= rows_that_fit(projection):
        indexes = await persist(indexes)
    neighbors: list[Lazy[Neighbors]] = []
    for first in range(0, len(sizes), batch_size):
        batch = slice(first, first + batch_size)
        starts = [task(f"{name}-start", start_search, block, projection, k) for block in groups.blocks[batch]]
        bests = await _finish(name, starts, sizes[batch], indexes, references.n_rows, projection, group_rows)
        pairs = zip(bests, slices[batch], strict=True)
        by_block = [task(name, _neighbors, best, part) for best, parts in pairs for part in parts]
        neighbors += await persist(by_block)
    return neighbors


async def _finish(
    name: str,
    searches: list[Lazy[Search]],
    sizes: np.ndarray,
    indexes: list[Lazy[Index]],
    n_references: int,
    projection: Projection,
    group_rows: int,
) -> list[Lazy[Best]]:
    """Finish some searches, with work for every thread however few they are.

    Many queries are divided into parts. Few are copied, and each copy takes one route: a share of the
    indexes.
    """
    n_queries, threads = int(sizes.sum()), capacity().threads
    n_routes = max(1, min(len(indexes), threads // len(searches), n_references // max(n_queries, 1)))
    fewest_pairs = min(_FEWEST_PAIRS_PER_TASK, group_rows**2)
    part_rows = max(n_queries * n_routes / (_TASKS_PER_THREAD * threads), fewest_pairs / max(n_references, 1))
    step = int(np.ceil(part_rows / PACKET_ROWS)) * PACKET_ROWS
    parts = [
        [call(Search.take, search, slice(start, start + step)) for start in range(0, max(size, 1), step)]
        for search, size in zip(searches, sizes, strict=True)
    ]
    copies = [part for of_search in parts for part in of_search for _ in range(n_routes)]
    routes = [indexes[i % n_routes :: n_routes] for i in range(len(copies))]
    finished = iter(await search_indexes(name, copies, routes, projection))
    merged = [
        [tree_reduce(name, _merge_copies, [next(finished) for _ in range(n_routes)]) for _ in of_search]
        for of_search in parts
    ]
    return [task(name, _in_block_order, of_search) for of_search in merged]


def _block_slices(block_sizes: np.ndarray, group_sizes: np.ndarray) -> list[list[slice]]:
    """For each group, where the blocks that it was joined from lie in it."""
    starts = np.cumsum(group_sizes) - group_sizes
    slices: list[list[slice]] = [[] for _ in starts]
    for start, stop in pairwise([0, *np.cumsum(block_sizes)]):
        group = np.searchsorted(starts, start, "right") - 1
        slices[group].append(slice(start - starts[group], stop - starts[group]))
    return slices


def _merge_copies(copies: list[Search]) -> Search:
    if len(copies) == 1:
        return copies[0]
    pooled = Best(*map(np.hstack, zip(*(copy.best for copy in copies), strict=True)))
    chosen = np.lexsort((pooled.rows, pooled.scores))[:, : copies[0].best.rows.shape[1]]
    return copies[0]._replace(best=Best(*(np.take_along_axis(array, chosen, axis=1) for array in pooled)))


def _in_block_order(parts: list[Search]) -> Best:
    positions = np.concatenate([part.positions for part in parts])
    order = np.empty_like(positions)
    order[positions] = np.arange(len(positions))
    by_field = zip(*(part.best for part in parts), strict=True)
    return Best(*(np.concatenate(arrays).take(order, axis=0) for arrays in by_field))


def _neighbors(best: Best, part: slice) -> Neighbors:
    return Neighbors(np.sqrt(np.abs(best.scores[part])), best.rows[part], best.labels[part])

"""The k nearest, or farthest, references of every query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from dimbal.engine import Lazy, call, capacity, compute, persist, task, tree_reduce
from dimbal.kernels.exact_distance import Best
from dimbal.neighbors.progress import Progress
from dimbal.neighbors.projection import Projection, projection_for
from dimbal.neighbors.steps import NO_ROW, PACKET_ROWS, References, Search, start_few, start_search
from dimbal.neighbors.sweep import are_few, build_indexes, in_groups, rows_that_fit, search_indexes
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

    def __len__(self) -> int:
        return len(self.rows)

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
    return (await _search(name, queries, references, k, [space], farthest, group_rows))[0]


async def nearest_in_folds(
    name: str,
    queries: Table,
    references: Table,
    k: int,
    spaces: Sequence[Space],
    block_sizes: Sequence[np.ndarray],
    *,
    group_rows: int | None = None,
) -> list[list[Lazy[Neighbors]]]:
    """For each fold of a `union_of` tables, what `nearest` gives for its own rows in its own space.

    `block_sizes` has, for each fold, the sizes of the blocks of its own table of queries.
    """
    by_fold = await _search(name, queries, references, k, spaces, False, group_rows)
    found = await compute(task(name, len, part) for parts in by_fold for part in parts)
    blocks = [
        task(name, _joined, [parts[i] for i in pieces], list(pieces.values()))
        for parts, sizes, wanted in zip(
            by_fold, np.reshape(found, (len(spaces), -1)), block_sizes, strict=True
        )
        for pieces in _pieces(wanted, sizes)
    ]
    persisted = iter(await persist(blocks))
    return [[next(persisted) for _ in sizes] for sizes in block_sizes]


async def _search(
    name: str,
    queries: Table,
    references: Table,
    k: int,
    spaces: Sequence[Space],
    farthest: bool,
    group_rows: int | None,
) -> list[list[Lazy[Neighbors]]]:
    """For each fold and query block, the neighbours of the rows that the fold has."""
    projection, folds = await projection_for(name, queries, references, spaces, farthest), range(len(spaces))
    indexes = build_indexes(name, references, projection, k, queries.n_rows, group_rows)
    group_rows = group_rows or most_rows_per_block(projection.width + 2 * k * len(folds))
    groups = in_groups(name, queries, group_rows)
    sizes = groups.counts.sum(axis=1)
    slices = _block_slices(queries.counts.sum(axis=1), sizes)
    batch_size = max(capacity().threads, rows_that_fit(projection, k) // group_rows)
    if len(sizes) > batch_size and references.n_rows <= rows_that_fit(projection):
        indexes = await persist(indexes)
    neighbors: list[Lazy[Neighbors]] = []
    progress = Progress(name, queries.n_rows)
    start = start_few if are_few(queries.n_rows, references.n_rows) else start_search
    for first in range(0, len(sizes), batch_size):
        batch = slice(first, first + batch_size)
        starts = [task(f"{name}-start", start, block, projection, k) for block in groups.blocks[batch]]
        report = partial(progress.report, sizes[:first].sum(), sizes[batch].sum())
        bests = await _finish(
            name, starts, sizes[batch], indexes, references.n_rows, projection, group_rows, report
        )
        blocks = [(best, part) for best, parts in zip(bests, slices[batch], strict=True) for part in parts]
        neighbors += await persist(task(name, _neighbors, *block, fold) for block in blocks for fold in folds)
        report(1)
    return [neighbors[fold :: len(folds)] for fold in folds]


async def _finish(
    name: str,
    searches: list[Lazy[Search]],
    sizes: np.ndarray,
    indexes: list[Lazy[References]],
    n_references: int,
    projection: Projection,
    group_rows: int,
    on_round: Callable[[float], None],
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
    finished = iter(await search_indexes(name, copies, routes, projection, on_round))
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


def _pieces(wanted: np.ndarray, sizes: np.ndarray) -> list[dict[int, slice]]:
    """For each block of a wanted size, its slices of the blocks that hold the same rows in these sizes."""
    ends = np.cumsum(sizes)
    starts, pieces = ends - sizes, []
    for low, high in pairwise([0, *np.cumsum(wanted)]):
        holders = np.flatnonzero((ends > low) & (starts < high)).tolist() or [0]
        pieces.append({i: slice(max(low - starts[i], 0), high - starts[i]) for i in holders})
    return pieces


def _joined(parts: list[Neighbors], slices: list[slice]) -> Neighbors:
    pieces = [
        [array[which] for array in vars(part).values()] for part, which in zip(parts, slices, strict=True)
    ]
    return Neighbors(*map(np.concatenate, zip(*pieces, strict=True)))


def _merge_copies(copies: list[Search]) -> Search:
    if len(copies) == 1:
        return copies[0]
    pooled = Best(*map(np.dstack, zip(*(copy.best for copy in copies), strict=True)))
    chosen = np.lexsort((pooled.rows, pooled.scores))[..., : copies[0].best.rows.shape[2]]
    return copies[0]._replace(best=Best(*(np.take_along_axis(array, chosen, axis=2) for array in pooled)))


def _in_block_order(parts: list[Search]) -> Best:
    positions = np.concatenate([part.positions for part in parts])
    order = np.empty_like(positions)
    order[positions] = np.arange(len(positions))
    by_field = zip(*(part.best for part in parts), strict=True)
    return Best(*(np.concatenate(arrays).take(order, axis=0) for arrays in by_field))


def _neighbors(best: Best, part: slice, fold: int) -> Neighbors:
    scores, rows, labels = (array[part, fold] for array in best)
    if best.rows.shape[1] > 1:
        scores, rows, labels = (array[rows[:, 0] != NO_ROW] for array in (scores, rows, labels))
    return Neighbors(np.sqrt(np.abs(scores)), rows, labels)

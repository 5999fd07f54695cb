"""How long a search will take. Pruning depends on the data, so the real steps are timed on a sample."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dimbal.engine import Lazy, compute, task, visit
from dimbal.neighbors.closest import within_cutoff
from dimbal.neighbors.projection import Projection, projection_for
from dimbal.neighbors.steps import References, Search, build_index, empty_best, search_index, start_search
from dimbal.neighbors.sweep import BLOCKS_PER_INDEX
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table, most_rows_per_block

_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 32
_RUNS, _RUN_ROWS = 8, 256  # Queries are timed in runs of close ones, as they are searched.
_SMALLER = 4  # A second index, this many times smaller, shows how the time grows.


def some_blocks(table: Table, n_rows: int) -> Table:
    """A few evenly spaced blocks, with about this many rows in all if that takes no more than a few."""
    needed = np.clip(math.ceil(n_rows * len(table.blocks) / table.n_rows), _FEWEST_BLOCKS, _MOST_BLOCKS)
    chosen = np.unique(np.linspace(0, len(table.blocks) - 1, needed).astype(int))
    return replace(table, blocks=[table.blocks[i] for i in chosen], counts=table.counts[chosen])


async def thread_seconds(
    name: str,
    queries: Table,
    references: Table,
    k: int,
    space: Space,
    sizes: tuple[int, int],
    *,
    kept: int | None = None,
    farthest: bool = False,
) -> float:
    """About how long one thread needs for `sizes` queries and references that are like those in the tables.

    The search is `nearest` or, if a number of rows is `kept`, `smallest_mean_distance`.
    """
    projection = await projection_for(name, queries, references, [space], farthest)
    samples = [_sample(name, side, most_rows_per_block(projection.width)) for side in (queries, references)]
    return await compute(task(name, _extrapolate, *samples, projection, k, *sizes, kept))


def _sample(name: str, table: Table, n_rows: int) -> Lazy[Block]:
    some = some_blocks(table, n_rows)
    every = slice(None, None, -(-some.n_rows // n_rows))
    return task(name, Block.concat, [visit(name, _features, block, every) for block in some.blocks])


def _features(block: Block, which: slice) -> Block:
    return block.only_extras().take(np.arange(len(block))[which])


def _extrapolate(
    queries: Block,
    references: Block,
    projection: Projection,
    k: int,
    n_queries: int,
    n_references: int,
    kept: int | None,
) -> float:
    share = 1.0 if kept is None or projection.metric.farthest else min(2 * kept / n_queries, 1.0)
    search = start_search(queries, projection, k)
    runs = np.linspace(0, max(len(queries) - _RUN_ROWS, 0), _RUNS).astype(int) // _RUN_ROWS * _RUN_ROWS
    search = search.take(np.intersect1d(runs[:, None] + np.arange(_RUN_ROWS), np.arange(len(queries))))
    small = build_index(_features(references, slice(None, None, _SMALLER)), projection, k, n_queries)
    search_index(search, small, projection)  # By now the kernels are compiled.
    to_start, _ = _timed(start_search, queries, projection, k)
    to_index, large = _timed(build_index, references, projection, k, n_queries)
    less, more = (_seconds_to_search(search, index, projection, share) for index in (small, large))
    exponent = np.clip(math.log(more / less, _SMALLER), 0, 1)
    index_rows = min(n_references, BLOCKS_PER_INDEX * most_rows_per_block(projection.width))
    per_index = more / len(search.positions) * (index_rows / len(references)) ** exponent
    per_query = to_start / len(queries) + per_index * n_references / index_rows
    return float(n_queries * per_query + n_references * to_index / len(references))


@np.errstate(all="ignore")
def _seconds_to_search(search: Search, index: References, projection: Projection, share: float) -> float:
    """With a cut-off that this share of the queries meets."""
    seconds, found = _timed(search_index, search, index, projection)
    if share == 1:
        return seconds
    cutoffs = np.quantile(np.sqrt(found.best.scores).mean(axis=2), share, axis=0, method="higher")
    check = search._replace(best=empty_best(search.queries, 1, 1, cutoffs))
    to_check, checked = _timed(search_index, check, index, projection)
    passed = within_cutoff(checked, found.best.rows.shape[2], cutoffs)
    return to_check + _timed(search_index, passed, index, projection)[0]


def _timed(function: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    """This thread's own time, which other work on the machine does not lengthen. It is never 0."""
    started = time.thread_time()
    result = function(*args)
    return max(time.thread_time() - started, 1e-6), result

"""Dividing the rows among tasks, so that a key's rows meet and no task gets too many.

A shard is a range of (key, time) pairs, chosen from a sample. Only a key with very many rows is divided by
time, and each of its shards also reads the earlier ones that its windows reach. No feature depends on this.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from dimbal.engine import capacity, memory
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.kernels.grouping import find_ranges
from dimbal.kernels.jit import frozen

ROWS_PER_SAMPLE = 2048

_PIECE_ROWS = 8192  # Fewer rows from one task to another would take longer to ask for than to send.
_FEWEST_ROWS = 2**17
_MOST_REREAD = 4  # times a shard's own rows, so that the time taken does not grow with the windows
_WORK_BYTES = 80  # per row, for sorting and for the kernels


def rows_per_task(n_rows: int, recipe: Recipe) -> int:
    """How many rows a frame or a shard should have. Call it from an algorithm."""
    have = capacity()
    row_bytes = _WORK_BYTES + 16 * len(recipe.columns) + 16 * len(recipe.names)
    most = memory.room(have, memory.WORK) // have.threads // row_bytes
    return max(min(math.isqrt(n_rows * _PIECE_ROWS), most), _FEWEST_ROWS)


@dataclass(frozen=True, eq=False)
class Shards:
    first_keys: np.ndarray
    first_times: np.ndarray
    first_read: list[int]  # for each shard, the earliest one that its windows reach

    def __len__(self) -> int:
        return len(self.first_keys)

    def find(self, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        return find_ranges(*map(frozen, (keys, times, self.first_keys, self.first_times)))


def plan_shards(
    keys: np.ndarray, times: np.ndarray, shard_rows: int, recipe: Recipe, table: HistoryOptions
) -> Shards:
    """From the keys and times of a sample of the rows."""
    order = np.lexsort((times, keys))
    keys, times = keys[order], times[order]
    size, lookback = max(shard_rows // ROWS_PER_SAMPLE, 1), recipe.lookback_of(table)
    firsts, places, n_reread = [(np.iinfo(np.int64).min, -np.inf)], [0], 0
    while (place := places[-1] + max(size, n_reread // _MOST_REREAD)) < len(keys):
        start, stop = (int(keys.searchsorted(keys[place], side)) for side in ("left", "right"))
        own = times[start:stop]
        if start > places[-1]:
            place, time = start, -np.inf
        elif (place := start + int(own.searchsorted(times[place - 1], "right"))) < stop:
            time = times[place]
        elif place < len(keys):
            start, time = place, -np.inf
        else:
            break
        n_reread = place - start - int(own.searchsorted(time - lookback))
        firsts.append((keys[place], time))
        places.append(place)
    first_keys, first_times = map(np.array, zip(*firsts, strict=True))
    first_read = Shards(first_keys, first_times, []).find(first_keys, first_times - lookback)
    bounds = ROWS_PER_SAMPLE * np.array([*places, len(keys)])
    _check_memory(np.diff(bounds), bounds[1:] - bounds[first_read], recipe, table)
    return Shards(first_keys, first_times, first_read.tolist())


def _check_memory(n_own: np.ndarray, n_read: np.ndarray, recipe: Recipe, table: HistoryOptions) -> None:
    n_inputs = len(table.of or ()) + len(table.distinct)
    task_bytes = n_read * (_WORK_BYTES + 16 * n_inputs) + n_own * 8 * len(recipe.features(table))
    have = capacity()
    memory.check_limit(
        f"History by {' and '.join(table.by)}, with about {n_read.max():,} rows in one key's windows,",
        memory.limit_needed(have, 1, 0, int(task_bytes.max())),
        have.worker_memory,
        ", or shorten the windows",
    )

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
_WORK_BYTES = 44  # per row, for its key, time and label while they are sorted


def rows_per_task(n_rows: int, recipe: Recipe) -> int:
    """How many rows a frame or a shard should have. Call it from an algorithm."""
    have = capacity()
    row_bytes = sum(map(_work_bytes, recipe.tables)) + 16 * len(recipe.names)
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
    """From the keys and times of a sample of the rows. Short of memory, shards reread more rows."""
    order, have = np.lexsort((times, keys)), capacity()
    size, lookback = max(shard_rows // ROWS_PER_SAMPLE, 1), recipe.lookback_of(table)
    for most_reread in _MOST_REREAD, len(keys) + 1:
        shards, bounds = _divided(keys[order], times[order], size, lookback, most_reread)
        n_own, n_read = (
            ROWS_PER_SAMPLE * np.diff(bounds),
            ROWS_PER_SAMPLE * (bounds[1:] - bounds[shards.first_read]),
        )
        task_bytes = n_read * _work_bytes(table) + n_own * 8 * len(recipe.features(table))
        needed = memory.limit_needed(have, len(shards), int(task_bytes.max()))
        if needed <= have.worker_memory or n_read.max() <= 2 * shard_rows:
            return shards
    what = f"History by {' and '.join(table.by)}, with about {n_read.max():,} rows in one key's windows,"
    memory.check_limit(what, needed, have.worker_memory, ", or shorten the windows")
    return shards


def _divided(
    keys: np.ndarray, times: np.ndarray, size: int, lookback: float, most_reread: int
) -> tuple[Shards, np.ndarray]:
    """Shards of about `size` of the sorted sample's rows, and their bounds in it."""
    firsts, bounds, n_reread = [(np.iinfo(np.int64).min, -np.inf)], [0], 0
    while (bound := bounds[-1] + max(size, n_reread // most_reread)) < len(keys):
        start, stop = (int(keys.searchsorted(keys[bound], side)) for side in ("left", "right"))
        if start > bounds[-1]:  # The key goes to the next shard, whole if it can.
            bound = start
        else:  # The key fills a shard alone. Its rows with the same time stay together.
            bound = start + int(times[start:stop].searchsorted(times[bound - 1], "right"))
        if bound == len(keys):
            break
        time = times[bound] if start < bound < stop else -np.inf
        n_reread = int(np.sum(times[start:bound] >= time - lookback)) if bound < stop else 0
        firsts.append((keys[bound], time))
        bounds.append(bound)
    first_keys, first_times = map(np.array, zip(*firsts, strict=True))
    first_read = Shards(first_keys, first_times, []).find(first_keys, first_times - lookback)
    return Shards(first_keys, first_times, first_read.tolist()), np.array([*bounds, len(keys)])


def _work_bytes(table: HistoryOptions) -> int:
    """For each row that a shard reads."""
    return _WORK_BYTES + 24 * bool(table.of) + 16 * (len(table.of or ()) + len(table.distinct))

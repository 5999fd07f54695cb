"""Finds the rows that are the first with their features and label.

Rows are compared by 128-bit hashes, which are shuffled into buckets. A run is a few consecutive blocks,
and no task holds the hashes of many more rows than one run has.
"""

from dataclasses import dataclass
from operator import getitem

import numpy as np

from dimbal.engine import Lazy, persist, task
from dimbal.kernels.hashing import row_hashes
from dimbal.table.block import Block
from dimbal.table.table import Table

_RUN_ROWS = 2**21
_MOST_BLOCKS_IN_A_RUN = 64
_HIGH, _LOW, _ROW = range(3)  # the columns of an array of hashed rows


@dataclass(frozen=True)
class Originals:
    """A bit for each row of a run of blocks, set unless an earlier row has the same features and label."""

    first_row: int
    bits: np.ndarray

    def among(self, block: Block) -> Block:
        places = block.rows - self.first_row
        return block.take((self.bits[places >> 3] >> (places & 7) & 1).astype(bool))


async def find_originals(table: Table, run_rows: int = _RUN_ROWS) -> list[Lazy[Originals]]:
    """For each block, the `Originals` of its run. Block `i` must start at row `i * table.block_rows`."""
    per_run = min(_MOST_BLOCKS_IN_A_RUN, max(1, run_rows // table.block_rows))
    hashed = [task("read-copies", _hashed, block) for block in table.blocks]
    runs = [hashed[start : start + per_run] for start in range(0, len(hashed), per_run)]
    bounds = np.arange(len(runs) + 1) * per_run * table.block_rows
    by_hash = _transposed([task("read-copies-split", _by_hash, run, len(runs)) for run in runs])
    by_run = _transposed([task("read-copies-compare", _by_run, bucket, bounds) for bucket in by_hash])
    marks = await persist(
        task("read-copies-mark", _as_bits, rows, *bounds[i : i + 2].tolist()) for i, rows in enumerate(by_run)
    )
    return [marks[index // per_run] for index in range(len(hashed))]


def _transposed(lists: list[Lazy[list[np.ndarray]]]) -> list[list[Lazy[np.ndarray]]]:
    """Regroup the items by position. Each gets a task, so that it moves between workers without its list."""
    return [[task("read-copies-piece", getitem, items, i) for items in lists] for i in range(len(lists))]


def _hashed(block: Block) -> np.ndarray:
    codes = np.column_stack([block.codes, block.labels])
    hashes = [row_hashes(seed, *block.row_view(), codes).view(np.int64) for seed in (_HIGH, _LOW)]
    return np.column_stack([*hashes, block.rows])


def _firsts(parts: list[np.ndarray]) -> np.ndarray:
    """The first row with each hash, sorted by hash. Earlier parts must hold earlier rows."""
    hashed = np.concatenate(parts)
    hashed = hashed[np.lexsort((hashed[:, _LOW], hashed[:, _HIGH]))]
    is_first = np.ones(len(hashed), bool)
    is_first[1:] = (hashed[1:, :_ROW] != hashed[:-1, :_ROW]).any(axis=1)
    return hashed[is_first]


def _by_hash(run: list[np.ndarray], n_buckets: int) -> list[np.ndarray]:
    hashed = _firsts(run)
    bounds = np.array([2**64 * i // n_buckets - 2**63 for i in range(1, n_buckets)], np.int64)
    return [part.copy() for part in np.split(hashed, np.searchsorted(hashed[:, _HIGH], bounds))]


def _by_run(bucket: list[np.ndarray], bounds: np.ndarray) -> list[np.ndarray]:
    rows = np.sort(_firsts(bucket)[:, _ROW])
    return [part.copy() for part in np.split(rows, np.searchsorted(rows, bounds[1:-1]))]


def _as_bits(rows: list[np.ndarray], start: int, stop: int) -> Originals:
    mask = np.zeros(stop - start, bool)
    mask[np.concatenate(rows) - start] = True
    return Originals(start, np.packbits(mask, bitorder="little"))

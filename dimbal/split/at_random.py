"""Random splits. A row's part follows from its rank and the seed, so counts are exact without a shuffle."""

from dataclasses import dataclass

import numpy as np

from dimbal.engine import compute
from dimbal.kernels.draws import derive_seed, permuted
from dimbal.split.base import Splitter, seed_for, with_parts
from dimbal.table.block import Block
from dimbal.table.table import Table

_MOST_PARTS_TO_SCAN = 16


@dataclass(frozen=True)
class Unstratified(Splitter):
    """Rows at random or, without a seed, in consecutive parts."""

    seed: int | None

    async def label(self, table: Table, sizes: np.ndarray) -> Table:
        firsts = table.first_ranks.sum(axis=1).tolist()
        seed = None if self.seed is None else seed_for(self.seed, table)
        return table.map(_label_unstratified, np.cumsum(sizes), seed, each=firsts)


@dataclass(frozen=True)
class Stratified(Splitter):
    """As `Unstratified` within each class, so that every part has its share of each."""

    seed: int | None

    async def label(self, table: Table, sizes: np.ndarray) -> Table:
        counts = table.class_counts
        if np.ptp(sizes) > 1 or sizes[0] < sizes[-1]:
            shares = _largest_remainders(counts, sizes)
        else:
            order = np.arange(len(counts))
            if self.seed is None:  # scikit-learn takes the classes in the order that they first appear.
                order = np.argsort(await compute(table.reduce("split", _first_rows, _minimum, len(counts))))
            shares = _round_robin(counts, order, len(sizes))
        seed = None if self.seed is None else seed_for(self.seed, table)
        return table.map(_label_stratified, shares.cumsum(axis=1), seed, each=list(table.first_ranks))


def _largest_remainders(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(classes, parts): each class's rows in each part, in proportion to `sizes`."""
    left, shares = counts.copy(), []
    for size in sizes[:0:-1]:
        exact = left * (size / left.sum())
        share = np.floor(exact).astype(np.int64)
        share[np.argsort(share - exact, kind="stable")[: size - share.sum()]] += 1
        left -= share
        shares.append(share)
    return np.column_stack([left, *shares[::-1]])


def _round_robin(counts: np.ndarray, order: np.ndarray, n_parts: int) -> np.ndarray:
    """(classes, parts): the counts if rows go to each part in turn, one class after another."""
    ends = np.empty_like(counts)
    ends[order] = np.cumsum(counts[order])
    behind = n_parts - 1 - np.arange(n_parts)
    return (ends[:, None] + behind) // n_parts - ((ends - counts)[:, None] + behind) // n_parts


def _parts(ranks: np.ndarray, ends: np.ndarray, seed: int | None) -> np.ndarray:
    places = ranks if seed is None else permuted(seed, ranks, ends[-1])
    if len(ends) > _MOST_PARTS_TO_SCAN:
        return np.searchsorted(ends, places, side="right")
    return (places >= ends[:, None]).sum(axis=0, dtype=np.int16)


def _label_unstratified(block: Block, first: int, ends: np.ndarray, seed: int | None) -> Block:
    return with_parts(block, _parts(np.arange(first, first + len(block)), ends, seed))


def _label_stratified(block: Block, first_ranks: np.ndarray, ends: np.ndarray, seed: int | None) -> Block:
    parts = np.empty(len(block), np.int16)
    for label in np.flatnonzero(block.class_counts(len(ends))):
        positions = np.flatnonzero(block.labels == label)
        ranks = first_ranks[label] + np.arange(len(positions))
        parts[positions] = _parts(ranks, ends[label], seed and derive_seed(seed, int(label)))
    return with_parts(block, parts)


def _first_rows(block: Block, n_classes: int) -> np.ndarray:
    firsts = np.full(n_classes, np.inf)
    labels, positions = np.unique(block.labels, return_index=True)
    firsts[labels] = block.rows[positions]
    return firsts


def _minimum(parts: list[np.ndarray]) -> np.ndarray:
    return np.min(parts, axis=0)

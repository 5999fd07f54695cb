"""Splits that keep each card or customer on one side."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dimbal.engine import persist, task
from dimbal.errors import DataError
from dimbal.kernels.draws import uniform
from dimbal.kernels.group_assignment import assign_groups
from dimbal.split.base import Splitter, seed_for, with_parts
from dimbal.table.block import GROUP, Block
from dimbal.table.table import Table

_MOST_GROUPS_DEALT = 100_000


@dataclass(frozen=True)
class Grouped(Splitter):
    """Groups are dealt out largest first, so as to even out every class, and the rarest most. When there
    are very many, those with only the commonest class are drawn by lot, which evens out by itself."""

    seed: int

    async def label(self, table: Table, sizes: np.ndarray) -> Table:
        counts, shares = table.class_counts, sizes / sizes.sum()
        seed = seed_for(self.seed, table)
        by_rarity = np.argsort(np.argsort(counts, kind="stable")).astype(np.int16)
        tally = table.without_features.reduce("split-groups", _Tally.of, _Tally.merge, by_rarity)
        dealt = await persist(task("split-groups", _dealt, tally, shares, seed))
        return table.map(_labelled, dealt, shares, seed)


@dataclass(frozen=True)
class _Tally:
    groups: np.ndarray  # sorted
    counts: np.ndarray  # (groups, classes), rarest class first
    complete: bool = True  # false once the commonest class has been dropped

    @staticmethod
    def of(block: Block, by_rarity: np.ndarray) -> _Tally:
        groups, local = np.unique(block.extras[GROUP], return_inverse=True)
        cells = np.bincount(
            local * len(by_rarity) + by_rarity[block.labels], minlength=len(groups) * len(by_rarity)
        )
        return _Tally(groups, cells.reshape(-1, len(by_rarity)))

    @staticmethod
    def merge(parts: list[_Tally]) -> _Tally:
        groups, local = np.unique(np.concatenate([part.groups for part in parts]), return_inverse=True)
        counts = np.zeros((len(groups), parts[0].counts.shape[1]), np.int64)
        np.add.at(counts, local, np.concatenate([part.counts for part in parts]))
        if len(groups) <= _MOST_GROUPS_DEALT and all(part.complete for part in parts):
            return _Tally(groups, counts)
        counts[:, -1] = 0
        return _Tally(groups[counts.any(axis=1)], counts[counts.any(axis=1)], complete=False)


def _dealt(tally: _Tally, shares: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if tally.complete and len(tally.groups) < len(shares):
        raise DataError(
            f"Cannot make {len(shares)} parts of {len(tally.groups)} groups. Ask for fewer folds."
        )
    rarest = (tally.counts > 0).argmax(axis=1)
    sizes = tally.counts[np.arange(len(rarest)), rarest]
    order = np.lexsort((uniform(seed, tally.groups), -sizes, rarest))
    parts = np.empty(len(order), np.int16)
    parts[order] = assign_groups(tally.counts[order], shares)
    return tally.groups, parts


def _labelled(block: Block, dealt: tuple[np.ndarray, np.ndarray], shares: np.ndarray, seed: int) -> Block:
    groups, (listed, listed_parts) = block.extras[GROUP], dealt
    parts = np.searchsorted(np.cumsum(shares)[:-1], uniform(seed, groups), side="right")
    if len(listed):
        at = np.searchsorted(listed, groups).clip(max=len(listed) - 1)
        parts = np.where(listed[at] == groups, listed_parts[at], parts)
    return with_parts(block, parts)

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

_MOST_GROUPS_LISTED = 100_000


@dataclass(frozen=True)
class Grouped(Splitter):
    """Assigns groups to parts, largest first, so that each part gets its share of every class, rarest first.

    With very many groups, those that hold only the commonest class are assigned at random.
    """

    seed: int

    async def label(self, table: Table, sizes: np.ndarray) -> Table:
        counts, shares = table.class_counts, sizes / sizes.sum()
        seed = seed_for(self.seed, table)
        by_rarity = np.argsort(np.argsort(counts, kind="stable")).astype(np.int16)
        rows = table.without_features
        by_group = rows.reduce("split-groups", _GroupCounts.of, _GroupCounts.merge, by_rarity)
        assigned = await persist(task("split-groups", _parts_of_groups, by_group, shares, seed))
        return table.map(_label_rows, assigned, shares, seed)


@dataclass(frozen=True)
class _GroupCounts:
    groups: np.ndarray  # sorted
    counts: np.ndarray  # (groups, classes), rarest class first
    complete: bool = True  # false once the commonest class has been dropped

    @staticmethod
    def of(block: Block, by_rarity: np.ndarray) -> _GroupCounts:
        groups, local = np.unique(block.extras[GROUP], return_inverse=True)
        n_classes = len(by_rarity)
        cells = np.bincount(local * n_classes + by_rarity[block.labels], minlength=len(groups) * n_classes)
        return _GroupCounts(groups, cells.reshape(-1, n_classes))

    @staticmethod
    def merge(parts: list[_GroupCounts]) -> _GroupCounts:
        groups, local = np.unique(np.concatenate([part.groups for part in parts]), return_inverse=True)
        counts = np.zeros((len(groups), parts[0].counts.shape[1]), np.int64)
        np.add.at(counts, local, np.concatenate([part.counts for part in parts]))
        if len(groups) <= _MOST_GROUPS_LISTED and all(part.complete for part in parts):
            return _GroupCounts(groups, counts)
        counts[:, -1] = 0
        return _GroupCounts(groups[counts.any(axis=1)], counts[counts.any(axis=1)], complete=False)


def _parts_of_groups(by_group: _GroupCounts, shares: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if by_group.complete and len(by_group.groups) < len(shares):
        raise DataError(
            f"Cannot make {len(shares)} parts of {len(by_group.groups)} groups. Ask for fewer folds."
        )
    rarest = (by_group.counts > 0).argmax(axis=1)
    sizes = by_group.counts[np.arange(len(rarest)), rarest]
    order = np.lexsort((uniform(seed, by_group.groups), -sizes, rarest))
    parts = np.empty(len(order), np.int16)
    parts[order] = assign_groups(by_group.counts[order], shares)
    return by_group.groups, parts


def _label_rows(
    block: Block, assigned: tuple[np.ndarray, np.ndarray], shares: np.ndarray, seed: int
) -> Block:
    groups, (listed, listed_parts) = block.extras[GROUP], assigned
    parts = np.searchsorted(np.cumsum(shares)[:-1], uniform(seed, groups), side="right")
    if len(listed):
        at = np.searchsorted(listed, groups).clip(max=len(listed) - 1)
        parts = np.where(listed[at] == groups, listed_parts[at], parts)
    return with_parts(block, parts)

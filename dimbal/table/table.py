"""Blocks that are not computed yet, and how many rows of each class are in each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from dimbal.engine import (
    Lazy,
    call,
    compute,
    fits_in_memory,
    identity,
    memory,
    persist,
    task,
    tree_reduce,
    visit,
)
from dimbal.kernels.draws import derive_seed
from dimbal.table.block import Block
from dimbal.table.joining import Piece, joined, piece_of

T = TypeVar("T")

_BLOCK_CELLS = 4_000_000  # As float64, just under the 32 MiB up to which malloc reuses memory.
_FEWEST_BLOCK_ROWS = 8192
_BLOCKS_TO_SHARE_OUT = 4  # On small data, more tasks cost more than they share out.


def rows_per_block(n_rows: int, n_columns: int) -> int:
    """Follows from the data's shape alone, so that files, partitions and workers cannot change a result."""
    return min(most_rows_per_block(n_columns), max(_FEWEST_BLOCK_ROWS, -(-n_rows // _BLOCKS_TO_SHARE_OUT)))


def most_rows_per_block(n_columns: int) -> int:
    return max(1024, _BLOCK_CELLS // max(n_columns, 16))


@dataclass(frozen=True, eq=False)
class Table:
    """Row numbers rise through the blocks, except after `shuffled`. There is always at least one block."""

    blocks: Sequence[Lazy[Block]]
    counts: np.ndarray  # (blocks, classes)
    classes: Sequence[Any]  # the sorted labels, as plain Python values
    block_rows: int  # how many rows a full block has
    row_limit: int  # above every row number; new rows are numbered from here

    @property
    def class_counts(self) -> np.ndarray:
        return self.counts.sum(axis=0)

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def first_ranks(self) -> np.ndarray:
        """For each block, how many rows of each class come before it."""
        return np.cumsum(self.counts, axis=0) - self.counts

    @property
    def without_features(self) -> Table:
        """For passes that look at no feature. Where the blocks come from files, those are then not read."""
        return replace(self, blocks=[block.without_features() for block in self.blocks])

    def map(self, function: Callable[..., Block], *args: Any, each: Sequence[Any] | None = None) -> Table:
        """Apply `function(block, *args)` whenever a block is used. It must keep the rows and labels.

        With `each`, the call is `function(block, each[i], *args)`; `reduce` and `where` take it too.
        """
        return replace(self, blocks=[call(function, *own, *args) for own in self._arguments(each)])

    def reduce(
        self,
        name: str,
        function: Callable[..., T],
        combine: Callable[..., Any],
        *args: Any,
        each: Sequence[Any] | None = None,
    ) -> Lazy[T]:
        """`function(block, *args)` for every block, combined into one. Blocks may be empty."""
        return tree_reduce(
            name, combine, [visit(name, function, *own, *args) for own in self._arguments(each)]
        )

    async def where(
        self, name: str, mask_of: Callable[..., np.ndarray], *args: Any, each: Sequence[Any] | None = None
    ) -> Table:
        """The rows for which `mask_of(block, *args)` holds. It must not look at the features.

        One pass counts them; nothing is copied.
        """
        return (await self.split_by(name, mask_of, *args, each=each))[0]

    async def split_by(
        self, name: str, mask_of: Callable[..., np.ndarray], *args: Any, each: Sequence[Any] | None = None
    ) -> tuple[Table, Table]:
        """The rows that `where` gives, and the others."""
        arguments, n_classes = [(*own, *args) for own in self._arguments(each)], len(self.classes)
        parts = [
            visit(name, _count_where, block.without_features(), n_classes, mask_of, *own)
            for block, *own in arguments
        ]
        counts = await compute(tree_reduce(name, np.concatenate, parts))

        def side(inside: bool) -> Table:
            blocks = [call(_take_where, block, inside, mask_of, *own) for block, *own in arguments]
            return replace(self, blocks=blocks, counts=counts if inside else self.counts - counts)

        return side(True).without_empty_blocks(), side(False).without_empty_blocks()

    def only_classes(self, labels: Sequence[int]) -> Table:
        """The rows of some classes, left in their blocks."""
        wanted = np.isin(np.arange(len(self.classes)), labels)
        blocks = [call(_take_classes, block, wanted) for block in self.blocks]
        return replace(self, blocks=blocks, counts=self.counts * wanted).without_empty_blocks()

    async def persist(self, name: str) -> Table:
        """The same table, computed once and left on the workers."""
        return replace(self, blocks=await persist(block.as_task(name) for block in self.blocks))

    async def persist_if_fits(self, name: str, n_bytes: float, share: float = memory.TABLE) -> Table:
        """`persist` if that many bytes fit in this share of the workers' memory, and else `as_tasks`."""
        return await self.persist(name) if fits_in_memory(n_bytes, share) else self.as_tasks(name)

    def as_tasks(self, name: str) -> Table:
        """The same table, with each block computed once per graph rather than once per use."""
        return replace(self, blocks=[block.as_task(name) for block in self.blocks])

    def without_empty_blocks(self) -> Table:
        filled = np.flatnonzero(self.counts.any(axis=1)).tolist() or [0]
        return replace(self, blocks=[self.blocks[i] for i in filled], counts=self.counts[filled])

    def compacted(self, name: str) -> Table:
        """The same rows in the same order, with neighbouring small blocks joined."""
        sizes = self.counts.sum(axis=1)
        starts = np.unique((np.cumsum(sizes) - sizes) // self.block_rows, return_index=True)[1]
        blocks = [
            task(name, Block.concat, [visit(name, identity, self.blocks[i]) for i in members])
            for members in np.split(np.arange(len(sizes)), starts[1:])
        ]
        return replace(self, blocks=blocks, counts=np.add.reduceat(self.counts, starts))

    def of_class(self, name: str, label: int, block_rows: int | None = None) -> Table:
        """One class's rows in order, in full blocks: block `j` starts at rank `j * block_rows`."""
        size, total = block_rows or self.block_rows, self.class_counts[label]
        cuts = np.zeros((max(1, -(-total // size)) + 1, len(self.classes)), np.int64)
        cuts[:, label] = np.minimum(np.arange(len(cuts)) * size, total)
        blocks = [task(name, joined, pieces or self._no_rows()) for pieces in self._pieces(visit, name, cuts)]
        return replace(self, blocks=blocks, counts=np.diff(cuts, axis=0))

    def shuffled(self, name: str, seed: int) -> Table:
        """The same rows, with every block shuffled and holding its share of every class.

        Block `j` takes the `j`-th slice of each class, so even input sorted by label needs no all-to-all.
        """
        n_blocks = max(1, -(-self.n_rows // self.block_rows))
        cuts = -(-np.outer(np.arange(n_blocks + 1), self.class_counts) // n_blocks)
        # New rows come in blocks of one class. Sliced with them, the real ones would all land in the first.
        is_pure = np.count_nonzero(self.counts, axis=1) == 1
        pure_counts = self.counts[is_pure].sum(axis=0)
        pure_cuts = (cuts.astype(object) * pure_counts // np.maximum(self.class_counts, 1)).astype(np.int64)
        shared, pieces = self.as_tasks(name), []
        for chosen, own_cuts in ((~is_pure, cuts - pure_cuts), (is_pure, pure_cuts)):
            # A task for each piece, or a few rows would travel with all the others of their block.
            pieces.append(replace(shared, counts=self.counts * chosen[:, None])._pieces(task, name, own_cuts))
        blocks = [
            task(name, joined, first + second or self._no_rows(), derive_seed(seed, "mix", index))
            for index, (first, second) in enumerate(zip(*pieces, strict=True))
        ]
        return replace(self, blocks=blocks, counts=np.diff(cuts, axis=0))

    def _pieces(self, make: Callable[..., Any], name: str, cuts: np.ndarray) -> list[list[Lazy[Piece]]]:
        """List `j` holds each class's ranks from `cuts[j]` up to `cuts[j + 1]`."""
        firsts = self.first_ranks
        sources: list[set[int]] = [set() for _ in cuts[1:]]
        for label in np.flatnonzero(cuts[-1]):
            holders = np.flatnonzero(self.counts[:, label])
            lows = np.searchsorted(firsts[holders, label], cuts[:-1, label], side="right") - 1
            highs = np.searchsorted(firsts[holders, label], cuts[1:, label])
            for index in np.flatnonzero(np.diff(cuts[:, label])):
                sources[index].update(holders[lows[index] : highs[index]].tolist())
        return [
            [
                make(name, _take_ranks, self.blocks[i], low - firsts[i], high - firsts[i])
                for i in sorted(members)
            ]
            for low, high, members in zip(cuts[:-1], cuts[1:], sources, strict=True)
        ]

    def _no_rows(self) -> list[Lazy[Piece]]:
        return [call(piece_of, self.blocks[0], np.empty(0, np.int64))]

    def _arguments(self, each: Sequence[Any] | None) -> list[tuple[Any, ...]]:
        return list(zip(self.blocks, *([] if each is None else [each]), strict=True))

    @staticmethod
    def concat(tables: Sequence[Table]) -> Table:
        return replace(
            tables[0],
            blocks=[block for table in tables for block in table.blocks],
            counts=np.concatenate([table.counts for table in tables]),
            row_limit=max(table.row_limit for table in tables),
        )


def _count_where(block: Block, n_classes: int, mask_of: Callable[..., np.ndarray], *args: Any) -> np.ndarray:
    return np.bincount(block.labels[mask_of(block, *args)], minlength=n_classes)[None]


def _take_where(block: Block, inside: bool, mask_of: Callable[..., np.ndarray], *args: Any) -> Block:
    return block.view(mask_of(block, *args) == inside)


def _take_classes(block: Block, wanted: np.ndarray) -> Block:
    return block.view(wanted[block.labels])


def _take_ranks(block: Block, lows: np.ndarray, highs: np.ndarray) -> Piece:
    wanted = np.zeros(len(block), bool)
    for label in np.flatnonzero(highs > np.maximum(lows, 0)):
        wanted[np.flatnonzero(block.labels == label)[max(lows[label], 0) : highs[label]]] = True
    return piece_of(block, np.flatnonzero(wanted))

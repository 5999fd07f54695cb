"""Blocks that are not computed yet, and how many rows of each class are in each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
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
from dimbal.table.joining import Selection, join_selections, select_rows

T = TypeVar("T")

_BLOCK_CELLS = 4_000_000  # As float64, just under the 32 MiB up to which malloc reuses memory.
_FEWEST_BLOCK_ROWS = 8192
_FEWEST_BLOCKS = 4  # On small data, more tasks cost more time than they save.


def rows_per_block(n_rows: int, n_columns: int) -> int:
    """It depends only on the data's shape, so that files, partitions and workers cannot change a result."""
    return min(most_rows_per_block(n_columns), max(_FEWEST_BLOCK_ROWS, -(-n_rows // _FEWEST_BLOCKS)))


def most_rows_per_block(n_columns: int) -> int:
    return max(1024, _BLOCK_CELLS // max(n_columns, 16))


@dataclass(frozen=True, eq=False)
class Table:
    """Rows in lazy blocks, with the count of each class in each block. Methods return new tables.

    The driver holds no rows. To learn something from them, `reduce` the table and await `compute`: that is
    one pass. To change features, `map` it. To drop rows, await `where`. To add rows, `concat` a table of new
    ones, numbered from `row_limit`.

    The functions that you pass run on workers, and get a `Block`, which may be empty. Their other arguments
    may be plain or `Lazy` values; wrap a large one in `Constant`. A `name` labels the tasks on the dashboard.

    Attributes
    ----------
    blocks : sequence of Lazy[Block]
        At least one. Row numbers rise through them, except after `shuffled`.
    counts : ndarray of shape (blocks, classes)
        How many rows of each class each block has.
    classes : sequence
        The sorted labels, as plain Python values. A block's `labels` are positions in this list.
    block_rows : int
        How many rows a full block has.
    row_limit : int
        A number above every row number.

    Examples
    --------
    Keep the rows above the mean. One pass finds the mean, and a second finds the rows.

    >>> from dimbal.engine import Constant, compute, run
    >>> def total(block):
    ...     return block.to_numpy().sum()
    >>> def rows_above(block, mean):
    ...     return block.rows[block.to_numpy()[:, 0] > mean]
    >>> async def above_the_mean(table):
    ...     mean = await compute(table.reduce("mean", total, sum)) / table.n_rows
    ...     rows = await compute(table.reduce("above", rows_above, np.concatenate, mean))
    ...     return await table.where("keep", Block.among, Constant(rows))
    >>> numbers, no_codes = np.array([[1.0], [2.0], [8.0], [9.0]]), np.zeros((4, 0), np.int32)
    >>> block = Block(numbers, no_codes, labels=np.array([0, 0, 0, 1]), rows=np.arange(4))
    >>> table = Table([Constant(block)], np.array([[3, 1]]), ["no", "yes"], block_rows=4, row_limit=4)
    >>> run(above_the_mean(table)).class_counts
    array([1, 1])
    """

    blocks: Sequence[Lazy[Block]]
    counts: np.ndarray
    classes: Sequence[Any]
    block_rows: int
    row_limit: int

    @property
    def class_counts(self) -> np.ndarray:
        """How many rows each class has. Like all counts, it is known without a pass."""
        return self.counts.sum(axis=0)

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def first_ranks(self) -> np.ndarray:
        """(blocks, classes): how many rows of each class come before each block."""
        return np.cumsum(self.counts, axis=0) - self.counts

    @property
    def without_features(self) -> Table:
        """The table for a pass that needs no features, which are then not read from the files."""
        return replace(self, blocks=[block.without_features() for block in self.blocks])

    def map(self, function: Callable[..., Block], *args: Any, each: Sequence[Any] | None = None) -> Table:
        """A table whose blocks are `function(block, *args)`, which must keep the rows and their labels.

        It takes no pass, because the function runs again whenever a block is used.
        `each` has one value for each block, and makes the call `function(block, each[i], *args)`.
        """
        return replace(self, blocks=[call(function, *arguments) for arguments in self._arguments(each, args)])

    def reduce(
        self,
        name: str,
        function: Callable[..., T],
        combine: Callable[..., Any],
        *args: Any,
        each: Sequence[Any] | None = None,
    ) -> Lazy[T]:
        """One lazy value from `function(block, *args)` of every block. Computing it is one pass.

        `combine` merges a list of results, in block order, and must accept its own results too, as `sum`
        and `np.concatenate` do. `each` is as in `map`.
        """
        parts = [visit(name, function, *arguments) for arguments in self._arguments(each, args)]
        return tree_reduce(name, combine, parts)

    async def where(
        self, name: str, mask_of: Callable[..., np.ndarray], *args: Any, each: Sequence[Any] | None = None
    ) -> Table:
        """The rows for which the boolean array `mask_of(block, *args)` is true. `each` is as in `map`.

        The mask may use labels, row numbers and extras, but not features: the pass that counts the rows does
        not read those. To choose by features, `reduce` to sorted row numbers, and pass `Block.among` here.
        Nothing is copied, so the mask is computed again whenever a block is used.
        """
        return (await self.split_by(name, mask_of, *args, each=each))[0]

    async def split_by(
        self, name: str, mask_of: Callable[..., np.ndarray], *args: Any, each: Sequence[Any] | None = None
    ) -> tuple[Table, Table]:
        """The rows that `where` gives, and the other rows, from the same pass."""
        count = partial(_count_where, mask_of, len(self.classes))
        counts = await compute(self.without_features.reduce(name, count, np.concatenate, *args, each=each))

        def side(inside: bool) -> Table:
            rows = self.map(partial(_take_where, mask_of, inside), *args, each=each)
            return replace(rows, counts=counts if inside else self.counts - counts)

        return side(True).without_empty_blocks(), side(False).without_empty_blocks()

    def only_classes(self, labels: Sequence[int]) -> Table:
        """The rows of some classes, given by their positions in `classes`. It takes no pass."""
        wanted = np.isin(np.arange(len(self.classes)), labels)
        return replace(self.map(_take_classes, wanted), counts=self.counts * wanted).without_empty_blocks()

    async def persist(self, name: str) -> Table:
        """The same table, computed now and left on the workers. Use it for few rows that many passes need."""
        return replace(self, blocks=await persist(block.as_task(name) for block in self.blocks))

    async def persist_if_fits(self, name: str, n_bytes: float, share: float = memory.TABLE) -> Table:
        """`persist` if that many bytes fit in this share of the workers' memory, and else `as_tasks`."""
        return await self.persist(name) if fits_in_memory(n_bytes, share) else self.as_tasks(name)

    def as_tasks(self, name: str) -> Table:
        """The same table, with each block computed once per round, not once per use. For a costly `map`."""
        return replace(self, blocks=[block.as_task(name) for block in self.blocks])

    def without_empty_blocks(self) -> Table:
        filled = np.flatnonzero(self.counts.any(axis=1)).tolist() or [0]
        return replace(self, blocks=[self.blocks[i] for i in filled], counts=self.counts[filled])

    def compacted(self, name: str) -> Table:
        """The same rows in the same order, with small blocks joined. Use it after dropping most rows."""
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
        bounds = np.zeros((max(1, -(-total // size)) + 1, len(self.classes)), np.int64)
        bounds[:, label] = np.minimum(np.arange(len(bounds)) * size, total)
        by_block = self._selections(visit, name, bounds)
        blocks = [task(name, join_selections, selections or self._no_rows()) for selections in by_block]
        return replace(self, blocks=blocks, counts=np.diff(bounds, axis=0))

    def shuffled(self, name: str, seed: int) -> Table:
        """The same rows, with every block shuffled and holding its share of every class.

        Block `j` takes the `j`-th slice of each class, so even input sorted by label needs no full shuffle.
        """
        n_blocks = max(1, -(-self.n_rows // self.block_rows))
        bounds = -(-np.outer(np.arange(n_blocks + 1), self.class_counts) // n_blocks)
        # Synthetic rows come in blocks of one class. Slice those apart, or real rows would all come first.
        is_pure = np.count_nonzero(self.counts, axis=1) == 1
        pure_counts, totals = self.counts[is_pure].sum(axis=0), np.maximum(self.class_counts, 1)
        pure_bounds = (bounds.astype(object) * pure_counts // totals).astype(np.int64)
        table, selections = self.as_tasks(name), []
        for chosen, part_bounds in ((~is_pure, bounds - pure_bounds), (is_pure, pure_bounds)):
            part = replace(table, counts=self.counts * chosen[:, None])
            # Select in a task of its own, or the whole block would be sent to another worker.
            selections.append(part._selections(task, name, part_bounds))
        blocks = [
            task(name, join_selections, first + second or self._no_rows(), derive_seed(seed, "mix", index))
            for index, (first, second) in enumerate(zip(*selections, strict=True))
        ]
        return replace(self, blocks=blocks, counts=np.diff(bounds, axis=0))

    def _selections(
        self, make: Callable[..., Any], name: str, bounds: np.ndarray
    ) -> list[list[Lazy[Selection]]]:
        """List `j` selects each class's rows from rank `bounds[j]` up to `bounds[j + 1]`."""
        firsts = self.first_ranks
        sources: list[set[int]] = [set() for _ in bounds[1:]]
        for label in np.flatnonzero(bounds[-1]):
            holders = np.flatnonzero(self.counts[:, label])
            lows = np.searchsorted(firsts[holders, label], bounds[:-1, label], side="right") - 1
            highs = np.searchsorted(firsts[holders, label], bounds[1:, label])
            for index in np.flatnonzero(np.diff(bounds[:, label])):
                sources[index].update(holders[lows[index] : highs[index]].tolist())
        return [
            [make(name, _take_ranks, self.blocks[i], low - firsts[i], high - firsts[i]) for i in sorted(ids)]
            for low, high, ids in zip(bounds[:-1], bounds[1:], sources, strict=True)
        ]

    def _no_rows(self) -> list[Lazy[Selection]]:
        return [call(select_rows, self.blocks[0], np.empty(0, np.int64))]

    def _arguments(self, each: Sequence[Any] | None, args: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        return [(*first, *args) for first in zip(self.blocks, *([] if each is None else [each]), strict=True)]

    @staticmethod
    def concat(tables: Sequence[Table]) -> Table:
        """The blocks of several tables, which must have the same classes and different row numbers."""
        return replace(
            tables[0],
            blocks=[block for table in tables for block in table.blocks],
            counts=np.concatenate([table.counts for table in tables]),
            row_limit=max(table.row_limit for table in tables),
        )


def _count_where(mask_of: Callable[..., np.ndarray], n_classes: int, block: Block, *args: Any) -> np.ndarray:
    return np.bincount(block.labels[mask_of(block, *args)], minlength=n_classes)[None]


def _take_where(mask_of: Callable[..., np.ndarray], inside: bool, block: Block, *args: Any) -> Block:
    return block.view(mask_of(block, *args) == inside)


def _take_classes(block: Block, wanted: np.ndarray) -> Block:
    return block.view(wanted[block.labels])


def _take_ranks(block: Block, lows: np.ndarray, highs: np.ndarray) -> Selection:
    wanted = np.zeros(len(block), bool)
    for label in np.flatnonzero(highs > np.maximum(lows, 0)):
        wanted[np.flatnonzero(block.labels == label)[max(lows[label], 0) : highs[label]]] = True
    return select_rows(block, np.flatnonzero(wanted))

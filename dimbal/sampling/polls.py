"""Which rows their nearest neighbours outvote, found without searching the neighbours of most.

More rows of a row's own class can only push other classes out of its k nearest. So a row of the largest class
that wins the vote among all the other classes and a sample of its own also wins it among all rows. Only
those that lose are searched again, against a larger sample, and in the end against every row.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dimbal.engine import Lazy, persist, task, together, tree_reduce, visit
from dimbal.kernels.draws import uniform
from dimbal.neighbors import Neighbors, features_only, nearest, outvoted
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.row_numbers import union
from dimbal.sampling.searches import ClassSearch, PlannedSearch, Side
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table

_SMALLEST_SAMPLE, _GROWTH = 1024, 6
_LEAST_SAVING = 4  # A sample must make the references this many times fewer.
_FEWEST_QUERIES = 2048  # Fewer are searched in about the time that a sample takes to index.

Voters = tuple[np.ndarray, np.ndarray]  # some rows' numbers, and for each those of the k rows that voted


class Result(NamedTuple):
    losers: Lazy[np.ndarray]  # sorted row numbers
    voters: list[Lazy[Voters]]  # of every search, and not persisted yet


@dataclass(frozen=True)
class Poll:
    """A vote of each row's k nearest neighbours, for the rows of some classes. See `outvoted`."""

    labels: tuple[int, ...]
    k: int
    unanimous: bool

    def searches(self, counts: np.ndarray) -> list[PlannedSearch]:
        largest, sizes = int(counts.argmax()), self._sample_sizes(counts)
        whole = [PlannedSearch(search, counts) for search in self._whole_classes(counts)]
        if not sizes:
            return whole
        # If the classes overlap completely, each further sample costs as much as this many references.
        is_other = np.arange(len(counts)) != largest
        n_others = counts[is_other].sum()
        references = min(n_others + sizes[0] + len(sizes) * _GROWTH * self.k * n_others, counts.sum())
        search = ClassSearch("enn", Side((largest,)), Side(tuple(np.flatnonzero(is_other).tolist())), self.k)
        as_if = np.where(is_other, counts * references // max(n_others, 1), counts)
        return [*whole, PlannedSearch(search, as_if, is_shared=False)]

    async def of(self, table: Table, space: Space, context: SamplingContext) -> Result:
        """The vote on every row of the classes."""

        async def of_whole(search: ClassSearch) -> Result:
            queries = await search.queries.of(table, context)
            return await self._count(queries, await search.neighbors(table, space, context))

        counts = table.class_counts
        work: list[Any] = [of_whole(search) for search in self._whole_classes(counts)]
        if sizes := self._sample_sizes(counts):
            work.append(self._in_samples(table.only_classes([int(counts.argmax())]), table, sizes, space))
        return await _joined(await together(work))

    async def again(self, table: Table, space: Space, voters: list[Lazy[Voters]], gone: Lazy[Any]) -> Result:
        """The vote on the table's rows that had a voter which is `gone`. No other row's vote can change."""
        changed = union("enn", [visit("enn", _with_voter_among, some, gone) for some in voters])
        queries = await table.where("enn", Block.among, await persist(changed))
        is_largest = queries.class_counts[table.class_counts.argmax()] == queries.n_rows
        sizes = self._sample_sizes(table.class_counts) if is_largest else []
        return await self._in_samples(queries, table, sizes, space)

    def _whole_classes(self, counts: np.ndarray) -> list[ClassSearch]:
        """The search for the classes that samples would not speed up, if there are any."""
        sampled = counts.argmax() if self._sample_sizes(counts) else None
        labels = tuple(label for label in self.labels if label != sampled and counts[label])
        return [ClassSearch("enn", Side(labels), Side.all_of(counts), self.k)] if labels else []

    def _sample_sizes(self, counts: np.ndarray) -> list[int]:
        n_others, sizes = int(counts.sum() - counts.max()), []
        size = max(self.k * max(n_others, 8), _SMALLEST_SAMPLE)
        while counts.argmax() in self.labels and _LEAST_SAVING * (size + n_others) <= counts.sum():
            sizes.append(size)
            size *= _GROWTH
        return sizes

    async def _in_samples(self, queries: Table, table: Table, sizes: list[int], space: Space) -> Result:
        queries, table, counts = features_only(queries), features_only(table), table.class_counts
        voters: list[Lazy[Voters]] = []
        for size in sizes:
            if queries.n_rows < _FEWEST_QUERIES:
                break
            sample = await table.where("enn-sample", _in_sample, counts.argmax(), size / counts.max())
            result = await self._among(queries, sample, space)
            queries, voters = await queries.where("enn", Block.among, result.losers), voters + result.voters
        result = await self._among(queries, table, space)
        return Result(result.losers, voters + result.voters)

    async def _among(self, queries: Table, references: Table, space: Space) -> Result:
        if not queries.n_rows:
            return await _joined([])
        return await self._count(queries, await nearest("enn", queries, references, self.k, space))

    async def _count(self, queries: Table, neighbors: list[Lazy[Neighbors]]) -> Result:
        by_block = await outvoted("enn", queries, neighbors, unanimous=self.unanimous)
        searched = zip(queries.without_features.blocks, neighbors, strict=True)
        voters = [task("enn", _voters, block, near) for block, near in searched]
        return Result(await persist(tree_reduce("enn", np.concatenate, by_block)), voters)


async def _joined(results: list[Result]) -> Result:
    if len(results) == 1:
        return results[0]
    losers = await persist(union("enn", [result.losers for result in results]))
    return Result(losers, [some for result in results for some in result.voters])


def _in_sample(block: Block, label: int, share: float) -> np.ndarray:
    return (block.labels != label) | (uniform(0, block.rows) < share)


def _voters(block: Block, neighbors: Neighbors) -> Voters:
    return block.rows, neighbors.rows


def _with_voter_among(voters: Voters, gone: np.ndarray) -> np.ndarray:
    rows, neighbors = voters
    return rows[np.isin(neighbors, gone).any(axis=1)]

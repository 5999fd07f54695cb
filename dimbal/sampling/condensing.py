"""Keeping only the rows that a nearest-neighbour classifier needs to tell a class from the minority."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dimbal.engine import Lazy, call, compute, persist, task, together
from dimbal.neighbors import Neighbors, features_only, nearest, outvoted
from dimbal.parameters import Count
from dimbal.sampling.base import RandomSampler
from dimbal.sampling.cleaning import Cleaner, TomekLinks
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.points import distances_within
from dimbal.sampling.random_under import RandomUnderSampler
from dimbal.sampling.row_numbers import thinned, union
from dimbal.sampling.searches import ClassSearch, PlannedSearch, Side
from dimbal.sampling.strategy import minority_of
from dimbal.table.block import ORDER, Block
from dimbal.table.gathering import check_room, gather
from dimbal.table.space import Space
from dimbal.table.table import Table

_MOST_CANDIDATES = 1024  # of one batch, which are compared with each other
_BYTES_PER_STORED_CELL = 40  # two versions of the store, and the search's index


class _Condenser(Cleaner, RandomSampler):
    """Starts a store with the minority and a few seeds, and adds the rows that the store misclassifies.

    Parameters
    ----------
    n_neighbors : int or None
        How many of the nearest stored rows classify a row. None is 1.
    n_seeds_S : int
        How many rows of the class, drawn at random, the store starts with.
    """

    n_neighbors: Count | None = None
    n_seeds_S: Count = 1

    @property
    def _k(self) -> int:
        return self.n_neighbors or 1

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        minority, need = minority_of(counts), self._k - min(self.n_seeds_S, counts[label])
        self._require(counts[minority], need, f"class {classes[minority]!r}", "n_neighbors")

    def _search(self, counts: np.ndarray, label: int, n_stored: int) -> PlannedSearch:
        minority = minority_of(counts)
        search = ClassSearch("condense", Side((label,)), Side((minority,)), self._k)
        return PlannedSearch(
            search, np.where(np.arange(len(counts)) == minority, n_stored, counts), None, False
        )

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        counts, minority = table.class_counts, minority_of(table.class_counts)
        space = await context.space_of(table, minority)
        n_seeds = {label: min(self.n_seeds_S, int(counts[label])) for label in wanted}
        drawn = await RandomUnderSampler(sampling_strategy=_by_name(n_seeds, table)).resample(table, context)
        seeds = (
            await features_only(drawn.only_classes(list(wanted))).compacted("condense").persist("condense")
        )
        of_minority = features_only(await context.members(table, minority))

        async def needed(label: int) -> list[Lazy[np.ndarray]]:
            store = Table.concat([of_minority, seeds.only_classes([label])])
            return await self._misclassified(features_only(table.only_classes([label])), store, space)

        found = await together(needed(label) for label in wanted if label != minority and counts[label])
        seed_rows = await persist(seeds.reduce("condense", _row_numbers, np.concatenate))
        kept = await persist(union("condense", [seed_rows, *(rows for some in found for rows in some)]))
        result = await thinned("condense-keep", table, list(wanted), kept)
        return result.map(_seeds_first, seed_rows)

    async def _misclassified(self, rows: Table, store: Table, space: Space) -> list[Lazy[np.ndarray]]:
        """The numbers of those of a class's rows that join the store. They may include the seeds."""
        raise NotImplementedError


class OneSidedSelection(_Condenser):
    """Keep the rows that the minority and a few seeds misclassify, and then drop those in Tomek links."""

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        planned = [self._search(counts, one, counts.min()) for one in self._changes(counts, classes)]
        return planned + [one._replace(is_shared=False) for one in TomekLinks().searches(counts, classes)]

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        condensed = await super()._resample(table, wanted, context)
        cleaned = [table.classes[label] for label in wanted]
        return await TomekLinks(sampling_strategy=cleaned).resample(condensed, context)

    async def _misclassified(self, rows: Table, store: Table, space: Space) -> list[Lazy[np.ndarray]]:
        neighbors = await nearest("condense", rows, store, self._k, space)
        return await outvoted("condense", rows, neighbors, unanimous=False)


class CondensedNearestNeighbour(_Condenser):
    """Keep, in turn, each row of a class that the minority and the rows kept so far misclassify."""

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        """Where classes overlap completely, m minority rows make the store take about √(2 m n) of n rows."""
        return [
            self._search(counts, label, int(counts.min() + np.sqrt(2.0 * counts.min() * counts[label])))
            for label in self._changes(counts, classes)
        ]

    async def _misclassified(self, rows: Table, store: Table, space: Space) -> list[Lazy[np.ndarray]]:
        """Rows that the store gets right stay so as their class joins, so a batch is searched at once."""
        label, size = int(rows.class_counts.argmax()), _MOST_CANDIDATES
        counts, one_row = store.class_counts, np.arange(len(store.classes)) == label
        self._check_room(store.n_rows, space)
        stored = await persist(task("condense", Block.concat, gather("condense", store)))
        for lazy_block, n_rows in zip(rows.blocks, rows.counts[:, label].tolist(), strict=True):
            block, start = await persist(lazy_block.as_task("condense")), 0
            while start < n_rows:
                batch = call(Block.take, block, slice(start, start + size))
                queries = replace(rows, blocks=[batch], counts=one_row[None] * min(size, n_rows - start))
                references = replace(store, blocks=[stored], counts=counts[None])
                [near] = await nearest("condense", queries, references, self._k, space)
                step = task("condense", _joining, batch, near, stored, space)
                work: list[Any] = [
                    persist(task("condense", _joined, stored, step)),
                    compute(task("condense", _sizes, step)),
                ]
                stored, (n_joined, n_done) = await together(work)
                # A batch that ends early had too many candidates.
                size = 2 * size if n_done == queries.n_rows else n_done
                counts, start, size = counts + n_joined * one_row, start + n_done, min(size, rows.block_rows)
                self._check_room(int(counts.sum()), space)
        return [task("condense", _rows_of_class, stored, label)]

    def _check_room(self, n_rows: int, space: Space) -> None:
        size = n_rows * _BYTES_PER_STORED_CELL * (len(space.scale) + 2)
        check_room(f"{type(self).__name__} keeps its store", n_rows, size, "or use OneSidedSelection (oss)")


def _joining(batch: Block, neighbors: Neighbors, store: Block, space: Space) -> tuple[Block, int]:
    """The rows that join the store if they are taken in turn, and how many of the batch that decides."""
    label, minority, k = batch.labels[0], store.labels[0], neighbors.rows.shape[1]
    to_lose = k // 2 + 1 if label < minority else (k + 1) // 2  # The lower label wins a tied vote.
    against = np.cumsum(neighbors.labels == minority, axis=1)
    is_seed = batch.among(np.sort(store.rows[(store.labels == label) & (store.rows >= batch.rows[0])]))
    losing = np.flatnonzero((against[:, -1] >= to_lose) & ~is_seed)
    n_done = int(losing[_MOST_CANDIDATES]) if len(losing) > _MOST_CANDIDATES else len(batch)
    losing = losing[:_MOST_CANDIDATES]
    # A row wins after all if enough rows join that are closer than its deciding minority neighbour.
    deciding, candidates = (against[losing] >= to_lose).argmax(axis=1), batch.take(losing)
    limits, distances = neighbors.distances[losing, deciding], distances_within(candidates, space)
    wins_tie = candidates.rows[:, None] < neighbors.rows[losing, deciding]
    is_closer, lacking = (distances < limits) | ((distances == limits) & wins_tie), k - deciding
    joins = np.zeros(len(losing), bool)
    for position in range(len(losing)):
        if lacking[position] > 0:
            joins[position] = True
            lacking -= is_closer[position]
    return candidates.take(joins), n_done


def _joined(store: Block, step: tuple[Block, int]) -> Block:
    return Block.concat([store, step[0]])


def _sizes(step: tuple[Block, int]) -> tuple[int, int]:
    return len(step[0]), step[1]


def _by_name(counts: dict[int, int], table: Table) -> dict[Any, int]:
    return {table.classes[label]: count for label, count in counts.items()}


def _row_numbers(block: Block) -> np.ndarray:
    return block.rows


def _rows_of_class(block: Block, label: int) -> np.ndarray:
    return block.rows[block.labels == label]


def _seeds_first(block: Block, seeds: np.ndarray) -> Block:
    return block.with_extras(**{ORDER: np.where(block.among(seeds), -1, block.rows)})

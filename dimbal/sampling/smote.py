"""SMOTE, and its forms for categorical columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from dimbal.engine import Lazy, capacity, compute, persist, task
from dimbal.errors import DataError
from dimbal.neighbors import Neighbors, nearest
from dimbal.parameters import Count
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.neighborhoods import Neighborhoods, gather_neighborhood, interpolate_rows, n_parents
from dimbal.sampling.oversampling import OverSampler, synthetic_table
from dimbal.sampling.searches import ClassSearch, PlannedSearch, Side
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table


class Interpolator(OverSampler):
    """Makes rows between parents and their neighbours. Subclasses choose both."""

    _parent_votes: ClassVar[bool] = False
    _why_no_parents: ClassVar[str] = ""

    async def _neighborhoods(self, table: Table, label: int, context: SamplingContext) -> Neighborhoods:
        raise NotImplementedError

    async def _new_rows(
        self, table: Table, label: int, rows: range, context: SamplingContext
    ) -> Table | None:
        # Each neighbourhood reads every block of its class. Computing a few at a time keeps the graph small.
        waiting, sources = iter(await self._neighborhoods(table, label, context)), Neighborhoods()
        while batch := await persist(islice(waiting, capacity().threads)):
            sources += batch
        sizes = (task("smote-neighborhoods", n_parents, source) for source in sources)
        weights = np.array(await compute(sizes))
        if not weights.any():
            context.warn(
                f"{type(self).__name__} adds no rows of class {table.classes[label]!r}, because "
                f"{self._why_no_parents}. SMOTE has no such condition."
            )
            return None
        return synthetic_table(
            table, label, rows, context, interpolate_rows, sources, weights, self._parent_votes
        )


def search_from_class(label: int, k: int, among: Side | None = None) -> ClassSearch:
    """For the k nearest neighbours of each row of a class, within the class or `among` other rows."""
    members = Side((label,), gathered=True)
    return ClassSearch("smote-neighbors", members, among or members, k)


async def neighbors_of_class(
    table: Table, search: ClassSearch, context: SamplingContext
) -> list[Lazy[Neighbors]]:
    """The result of a `search_from_class`, which is made once for all samplers of these rows."""

    async def neighbors() -> list[Lazy[Neighbors]]:
        return await search.neighbors(table, await context.space_of(table, *search.queries.labels), context)

    return await context.once((search, table), neighbors)


class SMOTE(Interpolator):
    """Add rows between a row and one of its nearest neighbours in the same class.

    Parameters
    ----------
    k_neighbors : int
        How many of a row's nearest neighbours in its class a new row may lie towards.
    """

    k_neighbors: Count = 5

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        labels = self._changes(counts, classes)
        return [PlannedSearch(search_from_class(label, self.k_neighbors), counts) for label in labels]

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts[label], self.k_neighbors + 1, f"class {classes[label]!r}", "k_neighbors")

    async def _neighborhoods(self, table: Table, label: int, context: SamplingContext) -> Neighborhoods:
        members = await context.members(table, label)
        searched = zip(members.blocks, await self._neighbors(table, label, context), strict=True)
        return [gather_neighborhood(block, near, self.k_neighbors, members, None) for block, near in searched]

    async def _neighbors(self, table: Table, label: int, context: SamplingContext) -> list[Lazy[Neighbors]]:
        return await neighbors_of_class(table, search_from_class(label, self.k_neighbors), context)


class SMOTEN(SMOTE):
    """SMOTE for categorical columns alone, which compares levels by their shares of each class."""

    _parent_votes = True

    async def _neighbors(self, table: Table, label: int, context: SamplingContext) -> list[Lazy[Neighbors]]:
        if len(context.space.scale):
            raise DataError("smoten takes categorical features only. Use smote, which takes both kinds.")
        n_classes = len(table.classes)
        counting = table.reduce("smote-levels", _level_counts, _sum_level_counts, n_classes)
        level_counts = await persist(counting)
        members = (await context.members(table, label)).map(_as_class_shares, level_counts)
        width = context.n_categorical * (1 if n_classes == 2 else n_classes)
        space = Space(np.zeros(width), np.ones(width))
        return await nearest("smote-neighbors", members, members, self.k_neighbors, space)


def _level_counts(block: Block, n_classes: int) -> list[np.ndarray]:
    """For each column, a row count by level and class."""
    by_column = []
    for codes in block.codes.T.astype(np.int64):
        n_cells = (codes.max(initial=0) + 1) * n_classes
        counts = np.bincount(codes * n_classes + block.labels, minlength=n_cells)
        by_column.append(counts.reshape(-1, n_classes))
    return by_column


def _sum_level_counts(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
    sums = []
    for level_counts in zip(*parts, strict=True):
        sums.append(np.zeros_like(max(level_counts, key=len)))
        for counts in level_counts:
            sums[-1][: len(counts)] += counts
    return sums


def _as_class_shares(block: Block, level_counts: list[np.ndarray]) -> Block:
    shares = [counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) for counts in level_counts]
    shares = [share[:, :1] if share.shape[1] == 2 else share for share in shares]  # Two shares sum to 1.
    numbers = np.hstack([share[codes] for share, codes in zip(shares, block.codes.T, strict=True)])
    return replace(block.only_extras(), numbers=numbers, codes=block.codes[:, :0])

"""Cleaning that builds on edited nearest neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from dimbal.engine import Lazy, persist, together, visit
from dimbal.neighbors import Neighbors
from dimbal.neighbors.votes import commonest
from dimbal.parameters import Count, Positive
from dimbal.sampling.cleaning import Cleaner, EditedNearestNeighbours
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.polls import Voters
from dimbal.sampling.row_numbers import union, without_rows
from dimbal.sampling.searches import ClassSearch, PlannedSearch, Side
from dimbal.sampling.strategy import minority_of
from dimbal.table.space import Space
from dimbal.table.table import Table


class _InRounds(EditedNearestNeighbours):
    """Edits what the round before it left, until the rounds run out or a class has shrunk too far."""

    def _neighbors_by_round(self) -> Sequence[int]:
        raise NotImplementedError

    def _has_shrunk_too_far(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Whether a class has gone, or is smaller than the minority was."""
        minority = minority_of(before)
        others = np.delete(after, minority)[np.delete(before, minority) > 0]
        return not after[minority] or bool((others < before[minority]).any())

    async def _edit(self, table: Table, context: SamplingContext) -> tuple[Table, int]:
        """The rows that stay, and the number of rounds."""
        space, rounds = (
            await context.space_of(table, minority_of(table.class_counts)),
            self._neighbors_by_round(),
        )
        left, last_poll, dropped, voters = table, None, list[Lazy[np.ndarray]](), list[Lazy[Voters]]()
        for k in rounds:
            if left.n_rows <= k:
                break
            poll, n_before = replace(self.poll(left.class_counts, left.classes), k=k), left.n_rows
            if poll == last_poll:
                voters = await persist(voters)
                result = await poll.again(left, space, voters, dropped[-1])
            else:
                voters, result = [], await poll.of(left, space, context)
            last_poll, voters, dropped = poll, voters + result.voters, [*dropped, result.losers]
            left = await without_rows("enn-drop", table, await persist(union("enn-drop", dropped)))
            is_settled = left.n_rows == n_before and k == rounds[-1]
            if is_settled or self._has_shrunk_too_far(table.class_counts, left.class_counts):
                break
        return left, len(dropped)


class RepeatedEditedNearestNeighbours(_InRounds):
    """Edited nearest neighbours, repeated until it drops nothing or a class is smaller than the minority.

    Parameters
    ----------
    max_iter : int
        The most rounds.
    """

    max_iter: Count = 100

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        """Later rounds search only the rows that lost a neighbour. Together they count as one more."""
        first = super().searches(counts, classes)
        return first + [one._replace(is_shared=False) for one in first if self.max_iter > 1]

    def _neighbors_by_round(self) -> Sequence[int]:
        return [self.n_neighbors] * self.max_iter

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        left, context.fitted["n_iter_"] = await self._edit(table, context)
        return left


class AllKNN(_InRounds):
    """Edited nearest neighbours with one neighbour, then two, and so on.

    Parameters
    ----------
    n_neighbors : int
        How many neighbours the last round looks at.
    allow_minority : bool
        Whether the rounds go on once a class is smaller than the minority.
    """

    allow_minority: bool = False

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        return [
            one._replace(is_shared=one.is_shared and k == 1)
            for k in self._neighbors_by_round()
            for one in replace(self.poll(counts, classes), k=k).searches(counts)
        ]

    def _neighbors_by_round(self) -> Sequence[int]:
        return range(1, self.n_neighbors + 1)

    def _has_shrunk_too_far(self, before: np.ndarray, after: np.ndarray) -> bool:
        if self.allow_minority:
            return bool(np.count_nonzero(after) < np.count_nonzero(before))
        return super()._has_shrunk_too_far(before, after)

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        return (await self._edit(table, context))[0]


class NeighbourhoodCleaningRule(Cleaner):
    """Drop the rows that their neighbours outvote, and the neighbours that outvote a minority row.

    Parameters
    ----------
    edited_nearest_neighbours : EditedNearestNeighbours or None
        Finds the outvoted rows. None is one with ``kind_sel="mode"``, and with this sampler's
        ``sampling_strategy`` and ``n_neighbors``.
    n_neighbors : int
        How many of a row's nearest neighbours are looked at.
    threshold_cleaning : float
        A class loses the neighbours of minority rows only if it has more than this many times the minority's
        rows.
    """

    edited_nearest_neighbours: EditedNearestNeighbours | None = None
    n_neighbors: Count = 3
    threshold_cleaning: Positive = 0.5

    @classmethod
    def from_job(cls, parameters: dict[str, Any]) -> Self:
        """The inner sampler is a table of its own parameters."""
        if isinstance(inner := parameters.get("edited_nearest_neighbours"), dict):
            parameters = parameters | {"edited_nearest_neighbours": EditedNearestNeighbours.from_job(inner)}
        return super().from_job(parameters)

    def check_parameters(self) -> None:
        super().check_parameters()
        self._enn().check_parameters()

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        return [*self._enn().searches(counts, classes), PlannedSearch(self._from_minority(counts), counts)]

    def _enn(self) -> EditedNearestNeighbours:
        return self.edited_nearest_neighbours or EditedNearestNeighbours(
            sampling_strategy=self.sampling_strategy, n_neighbors=self.n_neighbors, kind_sel="mode"
        )

    def _from_minority(self, counts: np.ndarray) -> ClassSearch:
        minority = Side((minority_of(counts),), gathered=True)
        return ClassSearch("ncr", minority, Side.all_of(counts), self.n_neighbors)

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts.sum(), self.n_neighbors + 1, "any class", "n_neighbors")
        self._enn().expected_counts(counts, classes)

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        counts, classes = table.class_counts, table.classes
        least = counts[minority_of(counts)] * self.threshold_cleaning
        cleaned = [label for label in wanted if counts[label] > least]
        context.fitted["classes_to_clean_"] = [classes[label] for label in cleaned]
        space = await context.space_of(table, minority_of(counts))
        work: list[Any] = [
            self._enn().resample(table, replace(context, fitted={})),
            self._misleading(table, cleaned, space, context),
        ]
        edited, misleading = await together(work)
        return await without_rows("ncr-drop", edited, await persist(union("ncr", misleading)))

    async def _misleading(
        self, table: Table, cleaned: list[int], space: Space, context: SamplingContext
    ) -> list[Lazy[np.ndarray]]:
        counts = table.class_counts
        found = await self._from_minority(counts).neighbors(table, space, context)
        return [visit("ncr", _around_misclassified, near, minority_of(counts), cleaned) for near in found]


def _around_misclassified(neighbors: Neighbors, minority: int, cleaned: list[int]) -> np.ndarray:
    """As in imbalanced-learn, a minority row casts one of the k votes on itself."""
    votes = np.column_stack([np.full(len(neighbors), minority), neighbors.labels[:, :-1]])
    is_misclassified = commonest(votes) != minority
    return neighbors.rows[is_misclassified[:, None] & np.isin(neighbors.labels, cleaned)]

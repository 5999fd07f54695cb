"""SMOTE that favours the rows nearest to other classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from dimbal.engine import call
from dimbal.neighbors import Neighbors
from dimbal.parameters import Count
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.neighborhoods import Neighborhoods, gather_neighborhood
from dimbal.sampling.smote import SMOTE, Interpolator, neighbors_of_class
from dimbal.table.table import Table

Weigh = Callable[[Neighbors, int, int], np.ndarray]


class _NearOtherClasses(Interpolator):
    def distances_needed(self, counts: np.ndarray, classes: Sequence[Any]) -> int:
        return sum(int(counts[label]) * int(counts.sum()) for label in self._changes(counts, classes))


class BorderlineSMOTE(_NearOtherClasses, SMOTE):
    """SMOTE from the rows on a border between classes.

    Parameters
    ----------
    m_neighbors : int
        How many neighbours, of any class, decide whether a row is on a border. It is if at least half of
        them, but not all, are of other classes.
    kind : {"borderline-1", "borderline-2"}
        Whether a new row lies towards a neighbour of the same class (1) or of any class (2).
        A job file calls this key ``variant``.
    """

    m_neighbors: Count = 10
    kind: Literal["borderline-1", "borderline-2"] = "borderline-1"

    _why_no_parents = "none of them lies on a border with another class"

    @classmethod
    def from_job(cls, parameters: dict[str, Any]) -> BorderlineSMOTE:
        """In a job `kind` names the sampler, so the parameter of that name is spelt `variant`."""
        return super().from_job({"kind" if name == "variant" else name: v for name, v in parameters.items()})

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        super()._check_counts(counts, classes, label)
        self._require(counts.sum(), self.m_neighbors + 1, "any class", "m_neighbors")

    async def _neighborhoods(self, table: Table, label: int, context: SamplingContext) -> Neighborhoods:
        k, m = self.k_neighbors, self.m_neighbors
        return await _weighted(table, label, context, _is_on_border, k, m, self.kind == "borderline-2")


class ADASYN(_NearOtherClasses):
    """SMOTE that makes more rows from those with more neighbours of other classes.

    Parameters
    ----------
    n_neighbors : int
        How many neighbours of any class decide a row's share of the new rows, and how many in its own
        class a new row may lie towards.
    """

    n_neighbors: Count = 5

    _why_no_parents = "none of them has a neighbour of another class"

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts[label], self.n_neighbors + 1, f"class {classes[label]!r}", "n_neighbors")

    async def _neighborhoods(self, table: Table, label: int, context: SamplingContext) -> Neighborhoods:
        return await _weighted(table, label, context, _n_of_other_classes, self.n_neighbors, self.n_neighbors)


async def _weighted(
    table: Table, label: int, context: SamplingContext, weigh: Weigh, k: int, m: int, any_class: bool = False
) -> Neighborhoods:
    """Each row with its `k` nearest neighbours, weighted as a parent by its `m` nearest of any class."""
    members = await context.members(table, label)
    around = await neighbors_of_class(table, label, max(k, m) if any_class else m, context, among_all=True)
    partners = around if any_class else await neighbors_of_class(table, label, k, context)
    return [
        gather_neighborhood(block, near, k, table if any_class else members, call(weigh, nearby, m, label))
        for block, near, nearby in zip(members.blocks, partners, around, strict=True)
    ]


def _n_of_other_classes(neighbors: Neighbors, count: int, label: int) -> np.ndarray:
    return (neighbors.labels[:, :count] != label).sum(axis=1)


def _is_on_border(neighbors: Neighbors, count: int, label: int) -> np.ndarray:
    n_others = _n_of_other_classes(neighbors, count, label)
    return ((2 * n_others >= count) & (n_others < count)).astype(np.int64)

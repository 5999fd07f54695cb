"""SMOTE that favours the rows nearest to other classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from dimbal.engine import call
from dimbal.neighbors import Neighbors
from dimbal.parameters import Count
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.neighborhoods import Neighborhoods, gather_neighborhood
from dimbal.sampling.searches import ClassSearch, PlannedSearch, Side
from dimbal.sampling.smote import SMOTE, Interpolator, neighbors_of_class, search_from_class
from dimbal.table.table import Table


class _Weighting(NamedTuple):
    """A row's partners are its `k` nearest. Its `m` nearest of any class weigh it as a parent."""

    weigh: Callable[[Neighbors, int, int], np.ndarray]
    k: int
    m: int
    any_class: bool = False  # whether a partner may be of another class

    def searches(self, label: int, counts: np.ndarray) -> list[ClassSearch]:
        """The one for the weights, and then the one for the partners if that is another."""
        if self.any_class:
            return [search_from_class(label, max(self.k, self.m), Side.all_of(counts))]
        return [search_from_class(label, self.m, Side.all_of(counts)), search_from_class(label, self.k)]


class _NearOtherClasses(Interpolator):
    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        weighting, labels = self._weighting(), self._changes(counts, classes)
        return [PlannedSearch(one, counts) for label in labels for one in weighting.searches(label, counts)]

    def _weighting(self) -> _Weighting:
        raise NotImplementedError

    async def _neighborhoods(self, table: Table, label: int, context: SamplingContext) -> Neighborhoods:
        weigh, k, m, any_class = weighting = self._weighting()
        members, searches = await context.members(table, label), weighting.searches(label, table.class_counts)
        found = [await neighbors_of_class(table, search, context) for search in searches]
        return [
            gather_neighborhood(
                block, near, k, table if any_class else members, call(weigh, around, m, label)
            )
            for block, around, near in zip(members.blocks, found[0], found[-1], strict=True)
        ]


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

    def _weighting(self) -> _Weighting:
        return _Weighting(_is_on_border, self.k_neighbors, self.m_neighbors, self.kind == "borderline-2")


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

    def _weighting(self) -> _Weighting:
        return _Weighting(_n_of_other_classes, self.n_neighbors, self.n_neighbors)


def _n_of_other_classes(neighbors: Neighbors, count: int, label: int) -> np.ndarray:
    return (neighbors.labels[:, :count] != label).sum(axis=1)


def _is_on_border(neighbors: Neighbors, count: int, label: int) -> np.ndarray:
    n_others = _n_of_other_classes(neighbors, count, label)
    return ((2 * n_others >= count) & (n_others < count)).astype(np.int64)

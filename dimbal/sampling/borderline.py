"""SMOTE that favours the rows nearest to other classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from dimbal.engine import Lazy, call
from dimbal.neighbors import Neighbors
from dimbal.parameters import Count
from dimbal.sampling import families
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.families import Family
from dimbal.sampling.smote import Interpolator, neighbors_of_class
from dimbal.table.table import Table


class _NearOtherClasses(Interpolator):
    def distances_needed(self, counts: np.ndarray, classes: Sequence[Any]) -> int:
        return sum(int(counts[label]) * int(counts.sum()) for label in self._changes(counts, classes))


class BorderlineSMOTE(_NearOtherClasses):
    """SMOTE from the rows in danger: at least half of their `m_neighbors`, but not all, are of other classes.

    With `kind="borderline-2"` the other parent may be of any class.
    """

    k_neighbors: Count = 5
    m_neighbors: Count = 10
    kind: Literal["borderline-1", "borderline-2"] = "borderline-1"

    _no_parents = "none of them lies on a border with another class"

    @classmethod
    def from_job(cls, parameters: dict[str, Any]) -> BorderlineSMOTE:
        """In a job `kind` names the sampler, so the parameter of that name is spelt `variant`."""
        return super().from_job({"kind" if name == "variant" else name: v for name, v in parameters.items()})

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts[label], self.k_neighbors + 1, f"class {classes[label]!r}", "k_neighbors")
        self._require(counts.sum(), self.m_neighbors + 1, "any class", "m_neighbors")

    async def _families(self, table: Table, label: int, context: SamplingContext) -> list[Lazy[Family]]:
        k, m, any_class = self.k_neighbors, self.m_neighbors, self.kind == "borderline-2"
        members = await context.members(table, label)
        around = await neighbors_of_class(
            table, label, max(k, m) if any_class else m, context, among_all=True
        )
        partners = around if any_class else await neighbors_of_class(table, label, k, context)
        return [
            families.family(
                block, near, k, table if any_class else members, call(_in_danger, crowd, m, label)
            )
            for block, near, crowd in zip(members.blocks, partners, around, strict=True)
        ]


class ADASYN(_NearOtherClasses):
    """SMOTE with each row a parent in proportion to how many of its `n_neighbors` are of other classes."""

    n_neighbors: Count = 5

    _no_parents = "none of them has a neighbour of another class"

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts[label], self.n_neighbors + 1, f"class {classes[label]!r}", "n_neighbors")

    async def _families(self, table: Table, label: int, context: SamplingContext) -> list[Lazy[Family]]:
        k = self.n_neighbors
        members = await context.members(table, label)
        around = await neighbors_of_class(table, label, k, context, among_all=True)
        partners = await neighbors_of_class(table, label, k, context)
        return [
            families.family(block, near, k, members, call(_strangers, crowd, k, label))
            for block, near, crowd in zip(members.blocks, partners, around, strict=True)
        ]


def _strangers(neighbors: Neighbors, count: int, label: int) -> np.ndarray:
    return (neighbors.labels[:, :count] != label).sum(axis=1)


def _in_danger(neighbors: Neighbors, count: int, label: int) -> np.ndarray:
    strangers = _strangers(neighbors, count, label)
    return ((2 * strangers >= count) & (strangers < count)).astype(np.int64)

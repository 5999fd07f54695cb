"""SMOTE from the support vectors of an SVM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dimbal.engine import Constant, call, compute, persist, task
from dimbal.errors import JobError
from dimbal.neighbors import Neighbors
from dimbal.parameters import Count, Share
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.estimators import FitsEstimator, Gathered
from dimbal.sampling.neighborhoods import Neighborhoods, gather_neighborhood, interpolate_rows, n_parents
from dimbal.sampling.oversampling import synthetic_table
from dimbal.sampling.searches import PlannedSearch, Side
from dimbal.sampling.smote import SMOTE, neighbors_of_class, search_from_class
from dimbal.table.block import Block
from dimbal.table.table import Table


class SVMSMOTE(FitsEstimator, SMOTE):
    """SMOTE from a class's support vectors: inwards from those in danger, and outwards from the safe ones.

    Parameters
    ----------
    m_neighbors : int
        How many neighbours, of any class, decide whether a support vector is in danger. It is if at least
        half of them are of other classes. If all are, it counts as noise and is not used.
    svm_estimator : estimator or None
        Finds the support vectors, which it must list in ``support_``. None is ``SVC()``.
    out_step : float
        How far a new row may lie from a safe support vector, as a share of the distance to its neighbour.
    """

    m_neighbors: Count = 10
    svm_estimator: Any = None
    out_step: Share = 0.5

    _estimator_parameter, _estimator_needs = "svm_estimator", "predict"

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        around = [
            search_from_class(one, self.m_neighbors, Side.all_of(counts))
            for one in self._changes(counts, classes)
        ]
        return super().searches(counts, classes) + [PlannedSearch(search, counts) for search in around]

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        super()._check_counts(counts, classes, label)
        self._require(counts.sum(), self.m_neighbors + 1, "any class", "m_neighbors")

    def _default_estimator(self) -> Any:
        from sklearn.svm import SVC

        return SVC()

    async def _new_rows(
        self, table: Table, label: int, rows: range, context: SamplingContext
    ) -> Table | None:
        (endangered, n_endangered), (safe, n_safe) = await self._support_vectors(table, label, context)
        if not n_endangered.any() and not n_safe.any():
            context.warn(
                f"SVMSMOTE adds no rows of class {table.classes[label]!r}, because none of its "
                "support vectors has a neighbour of the class. SMOTE has no such condition."
            )
            return None
        inwards = np.random.default_rng(context.seed).beta(10, 10) if n_safe.any() else 1
        split = int(inwards * (len(rows) + 1)) if n_endangered.any() else 0
        kinds = (rows[:split], endangered, n_endangered, 1.0), (rows[split:], safe, n_safe, -self.out_step)
        return Table.concat(
            [
                synthetic_table(table, label, span, context, interpolate_rows, sources, sizes, False, reach)
                for span, sources, sizes, reach in kinds
                if span
            ]
        )

    async def _support_vectors(
        self, table: Table, label: int, context: SamplingContext
    ) -> list[tuple[Neighborhoods, np.ndarray]]:
        """Those in danger, and then the safe ones: each block's neighbourhood, and its number of them."""
        counts, found = table.class_counts, []
        settings = self._estimator(context), table, context, list(self._changes(counts, table.classes))
        support = Constant(
            await context.once((self, table), lambda: self._on_one_worker(_support, *settings))
        )
        members, partners = await context.members(table, label), await self._neighbors(table, label, context)
        search = search_from_class(label, self.m_neighbors, Side.all_of(counts))
        searched = list(
            zip(members.blocks, partners, await neighbors_of_class(table, search, context), strict=True)
        )
        for in_danger in (True, False):
            sources = await persist(
                gather_neighborhood(
                    block,
                    near,
                    self.k_neighbors,
                    members,
                    call(_is_parent, block, around, support, in_danger),
                )
                for block, near, around in searched
            )
            sizes = await compute(task("smote-neighborhoods", n_parents, source) for source in sources)
            found.append((sources, np.array(sizes)))
        return found


def _support(rows: Gathered, estimator: Any, labels: list[int]) -> np.ndarray:
    """The sorted numbers of some classes' support vectors."""
    if (support := getattr(estimator.fit(rows.points, rows.block.labels), "support_", None)) is None:
        raise JobError(f"SVMSMOTE needs an svm_estimator with support_, which {estimator} lacks.")
    return np.sort(rows.block.rows[support[np.isin(rows.block.labels[support], labels)]])


def _is_parent(block: Block, around: Neighbors, support: np.ndarray, in_danger: bool) -> np.ndarray:
    others = (around.labels != block.labels[:, None]).mean(axis=1)
    return (block.among(support) & (others < 1) & ((others >= 0.5) == in_danger)).astype(np.int64)

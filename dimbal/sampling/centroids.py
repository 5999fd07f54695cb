"""Replacing a class by the centres of its clusters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from dimbal.engine import Constant, persist, task
from dimbal.errors import JobError
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.estimators import FitsEstimator, Gathered
from dimbal.sampling.oversampling import as_synthetic, with_origins
from dimbal.sampling.row_numbers import renumbered
from dimbal.table.block import Block
from dimbal.table.gathering import gather
from dimbal.table.table import Table


class ClusterCentroids(FitsEstimator):
    """Divide a class into as many clusters as it is to have rows, and give one row for each.

    Parameters
    ----------
    estimator : estimator or None
        Finds the clusters. It must have ``n_clusters`` and ``cluster_centers_``. None is ``KMeans()``.
    voting : {"auto", "soft", "hard"}
        ``"soft"`` gives the cluster's centre, and ``"hard"`` the row nearest to it. ``"auto"`` is ``"hard"``
        for sparse input, and else ``"soft"``.
    """

    estimator: Any = None
    voting: Literal["auto", "soft", "hard"] = "auto"

    _sampling_type = "under-sampling"
    _estimator_parameter, _estimator_needs = "estimator", "n_clusters"

    def rows_gathered(self, counts: np.ndarray, classes: Sequence[Any]) -> int:
        return int(counts[list(self._changes(counts, classes))].max(initial=0))

    def _default_estimator(self) -> Any:
        from sklearn.cluster import KMeans

        return KMeans()

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        untouched = [label for label in range(len(table.classes)) if label not in wanted]
        parts = [table.only_classes(untouched).map(with_origins)]
        for label, count in wanted.items():
            if count:
                rows = range(parts[-1].row_limit, parts[-1].row_limit + count)
                parts.append(await self._of_class(table, label, rows, context))
        result = Table.concat(parts).without_empty_blocks()
        return renumbered(replace(result, row_limit=table.row_limit)) if self.voting == "hard" else result

    async def _of_class(self, table: Table, label: int, rows: range, context: SamplingContext) -> Table:
        members, estimator = (
            table.only_classes([label]),
            self._estimator(context).set_params(n_clusters=len(rows)),
        )
        centres, nearest = await self._on_one_worker(_centres, estimator, members, context)
        parents = gather(
            "centroids", await members.where("centroids", Block.among, Constant(np.unique(nearest)))
        )
        made = task(
            "centroids", _rows_for, parents, nearest, None if self.voting == "hard" else centres, rows
        )
        counts = (np.arange(len(table.classes)) == label)[None] * len(rows)
        return replace(table, blocks=[await persist(made)], counts=counts, row_limit=rows.stop)


def _centres(rows: Gathered, estimator: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each centre's numbers in the input's units, and the number of the row nearest to it."""
    from sklearn.metrics import pairwise_distances_argmin

    if (centres := getattr(estimator.fit(rows.points), "cluster_centers_", None)) is None:
        raise JobError(f"ClusterCentroids needs an estimator with cluster_centers_, which {estimator} lacks.")
    scale = rows.space.scale
    numbers = centres[:, : len(scale)] / np.where(scale, scale, np.inf) + rows.origin
    return numbers, rows.block.rows[pairwise_distances_argmin(centres, rows.points)]


def _rows_for(blocks: list[Block], nearest: np.ndarray, centres: np.ndarray | None, span: range) -> Block:
    """A centre takes all but its numbers from the nearest row."""
    found = Block.concat(blocks)
    parents = found.take(np.searchsorted(found.rows, nearest))
    if centres is None:
        return with_origins(parents)
    made = as_synthetic(parents, np.arange(span.start, span.stop))
    return replace(made, numbers=centres.astype(parents.to_numpy().dtype))

"""SMOTE within the clusters where a class is common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from dimbal.engine import persist, together
from dimbal.errors import JobError
from dimbal.neighbors import nearest
from dimbal.parameters import Count
from dimbal.sampling.base import TakesNJobs
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.estimators import FitsEstimator, Gathered
from dimbal.sampling.neighborhoods import Neighborhoods, gather_neighborhood, interpolate_rows
from dimbal.sampling.oversampling import synthetic_table
from dimbal.sampling.row_numbers import rows_numbered
from dimbal.sampling.smote import SMOTE
from dimbal.table.space import Space
from dimbal.table.table import Table

_MEGABYTES_OF_DISTANCES = 32


class _Cluster(NamedTuple):
    """One class's part of a cluster."""

    rows: np.ndarray
    mean_distance: float  # between two of them


class KMeansSMOTE(TakesNJobs, FitsEstimator, SMOTE):
    """Cluster all rows, and use SMOTE within the clusters where the class is common, most where it is sparse.

    Parameters
    ----------
    k_neighbors : int
        How many of a row's nearest neighbours, in its class and cluster, a new row may lie towards.
    kmeans_estimator : int, estimator or None
        Finds the clusters. A number is ``MiniBatchKMeans`` with that many, and None is 8.
    cluster_balance_threshold : "auto" or float
        The least share of a cluster's rows that the class must have. ``"auto"`` is half the class's share of
        all the new rows, which is 0.5 for two classes.
    density_exponent : "auto" or float
        A cluster's share of the new rows goes with the mean distance between its rows of the class, to this
        power, divided by their number. ``"auto"`` grows with that number.
    """

    k_neighbors: Count = 2
    kmeans_estimator: Any = None
    cluster_balance_threshold: Literal["auto"] | float = "auto"
    density_exponent: Literal["auto"] | float = "auto"

    _estimator_parameter, _estimator_needs = "kmeans_estimator", "n_clusters"

    def check_parameters(self) -> None:
        super().check_parameters()
        if self._n_clusters() < 1:
            raise JobError(
                f"KMeansSMOTE cannot take kmeans_estimator={self.kmeans_estimator!r}. Give 1 or more."
            )

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        super()._check_counts(counts, classes, label)
        self._require(counts.sum(), self._n_clusters(), "any class", "kmeans_estimator")

    def _n_clusters(self) -> int:
        given = self.kmeans_estimator
        return 8 if given is None else getattr(given, "n_clusters", given) or 0

    def _given_estimator(self) -> Any:
        return None if isinstance(self.kmeans_estimator, int | np.integer) else self.kmeans_estimator

    def _default_estimator(self) -> Any:
        from sklearn.cluster import MiniBatchKMeans

        return MiniBatchKMeans(self._n_clusters())

    def _least_shares(self, table: Table) -> dict[int, float]:
        counts, given = table.class_counts, self.cluster_balance_threshold if self._n_clusters() > 1 else 0.0
        added = {
            label: count - counts[label] for label, count in self._changes(counts, table.classes).items()
        }
        return {
            label: n / sum(added.values()) / 2 if given == "auto" else given for label, n in added.items()
        }

    async def _new_rows(
        self, table: Table, label: int, rows: range, context: SamplingContext
    ) -> Table | None:
        least_shares = self._least_shares(table)
        settings = self._estimator(context), table, context, least_shares, self.k_neighbors
        clusters = (await context.once((self, table), lambda: self._on_one_worker(_clusters, *settings)))[
            label
        ]
        if not clusters:
            context.warn(
                f"KMeansSMOTE adds no rows of class {table.classes[label]!r}, because in no cluster "
                f"does it have {self.k_neighbors + 1} rows and a share of {least_shares[label]:.3g}. "
                "Lower cluster_balance_threshold, or ask for more clusters with kmeans_estimator."
            )
            return None
        members, space = await context.members(table, label), await context.space_of(table, label)
        found = await together(self._within(members, cluster.rows, space) for cluster in clusters)
        sources = [source for of_cluster, _ in found for source in of_cluster]
        weights = [share * weight for (_, share), weight in zip(found, self._weights(clusters), strict=True)]
        return synthetic_table(
            table, label, rows, context, interpolate_rows, sources, np.hstack(weights), False
        )

    async def _within(
        self, members: Table, rows: np.ndarray, space: Space
    ) -> tuple[Neighborhoods, np.ndarray]:
        """For each block of a cluster, its neighbourhood and its share of the cluster's rows."""
        k, cluster = self.k_neighbors, await rows_numbered("smote-cluster", members, rows)
        searched = zip(
            cluster.blocks, await nearest("smote-neighbors", cluster, cluster, k, space), strict=True
        )
        sources = await persist(
            gather_neighborhood(block, near, k, cluster, None) for block, near in searched
        )
        return sources, cluster.counts.sum(axis=1) / cluster.n_rows

    def _weights(self, clusters: list[_Cluster]) -> np.ndarray:
        """The powers are taken as logarithms, because they overflow in large clusters."""
        sizes = np.array([len(cluster.rows) for cluster in clusters])
        distances = np.maximum([cluster.mean_distance for cluster in clusters], np.finfo(float).tiny)
        automatic = 0.16 * (np.log(sizes) / math.log(1.6)) ** 1.8
        exponents = automatic if self.density_exponent == "auto" else self.density_exponent
        logarithms = exponents * np.log(distances) - np.log(sizes)
        return np.exp(logarithms - logarithms.max())


def _clusters(
    rows: Gathered, estimator: Any, least_shares: dict[int, float], k: int
) -> dict[int, list[_Cluster]]:
    """For each class, its parts of the clusters in which it has its least share, and more than k rows."""
    assigned, found = estimator.fit_predict(rows.points), dict[int, list[_Cluster]]()
    sizes = np.bincount(assigned)
    for label, least in least_shares.items():
        members = np.flatnonzero(rows.block.labels == label)
        own = np.bincount(assigned[members], minlength=len(sizes))
        chosen = np.flatnonzero((own > k) & (own / np.maximum(sizes, 1) >= least))
        parts = (members[assigned[members] == cluster] for cluster in chosen)
        found[label] = [_Cluster(rows.block.rows[part], _mean_distance(rows.points[part])) for part in parts]
    return found


def _mean_distance(points: np.ndarray) -> float:
    from sklearn.metrics import pairwise_distances_chunked

    strips = pairwise_distances_chunked(points, working_memory=_MEGABYTES_OF_DISTANCES)
    return sum(float(strip.sum()) for strip in strips) / (len(points) * (len(points) - 1))

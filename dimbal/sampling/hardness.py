"""Keeping the rows that a classifier is surest of."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from dimbal.engine import Constant
from dimbal.sampling.base import TakesNJobs
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.estimators import FitsEstimator, Gathered
from dimbal.sampling.row_numbers import thinned
from dimbal.table.table import Table

_ROWS_WORTH_THREADS = 2_000


class InstanceHardnessThreshold(TakesNJobs, FitsEstimator):
    """Keep the rows whose own class gets the highest cross-validated probability.

    Parameters
    ----------
    estimator : classifier or None
        Gives the probabilities. None is a random forest of 100 trees.
    cv : int
        The number of stratified folds.
    """

    estimator: Any = None
    cv: Annotated[int, Field(ge=2)] = 5

    _sampling_type = "under-sampling"
    _estimator_parameter, _estimator_needs = "estimator", "predict_proba"

    def expected_counts(self, counts: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        """Rows that tie with the last one are kept too, and all may."""
        super().expected_counts(counts, classes)
        return counts

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts.max(), self.cv, "the largest class", "cv")

    def _default_estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier()

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        settings = wanted, self.cv, context.seed % 2**32, self.estimator is None
        kept = await self._on_one_worker(_easiest, self._estimator(context), table, context, *settings)
        return await thinned("hardness-keep", table, list(wanted), Constant(kept))


def _easiest(
    rows: Gathered, estimator: Any, wanted: dict[int, int], n_folds: int, seed: int, is_forest: bool
) -> np.ndarray:
    """The sorted numbers of the rows that stay, of the classes in `wanted`."""
    from sklearn.base import clone
    from sklearn.model_selection import StratifiedKFold

    points, labels, of_own_class = rows.points, rows.block.labels, np.zeros(len(rows.block))
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # A class may be missing from a fold.
        folds = list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(points, labels))
    for train, held_out in folds:
        model = clone(estimator)
        if is_forest and len(points) > _ROWS_WORTH_THREADS:
            # Threads would add the trees' predictions in any order, which rounds differently.
            model.set_params(n_jobs=rows.threads).fit(points[train], labels[train]).set_params(n_jobs=None)
        else:
            model.fit(points[train], labels[train])
        is_own = labels[held_out, None] == model.classes_
        of_own_class[held_out] = (model.predict_proba(points[held_out]) * is_own).sum(axis=1)
    stays = np.zeros(len(labels), bool)
    for label, count in wanted.items():
        if len(scores := of_own_class[labels == label]):
            stays[labels == label] = scores >= np.percentile(scores, (1 - count / len(scores)) * 100)
    return rows.block.rows[stays]

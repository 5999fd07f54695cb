"""The baselines that samplers are compared with, and a chain of samplers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dimbal.sampling.base import Step
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.searches import PlannedSearch
from dimbal.statistics.weights import class_weights, reweighted
from dimbal.table.table import Table


class NoResampling(Step):
    """The rows as they are."""

    async def resample(self, table: Table, context: SamplingContext) -> Table:
        return table


class ClassWeight(Step):
    """The rows as they are, weighted so that every class counts the same."""

    async def resample(self, table: Table, context: SamplingContext) -> Table:
        totals = await class_weights("resample-weights", table)
        factors = totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))
        return table.map(reweighted, factors)


class Chain(Step):
    """Each step resamples the result of the step before it."""

    steps: Sequence[Step]

    def expected_counts(self, counts: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        for step in self.steps:
            counts = step.expected_counts(counts, classes)
        return counts

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        planned = []
        for position, step in enumerate(self.steps):
            planned += [
                one._replace(is_shared=False) if position else one for one in step.searches(counts, classes)
            ]
            counts = step.expected_counts(counts, classes)
        return planned

    async def resample(self, table: Table, context: SamplingContext) -> Table:
        for position, step in enumerate(self.steps):
            table = await step.resample(table, context.branch("then", position) if position else context)
        return table

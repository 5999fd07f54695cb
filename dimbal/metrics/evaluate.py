"""Every metric of a scored table, in two passes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dimbal.engine import together
from dimbal.metrics.confusion import ratio
from dimbal.metrics.context import MetricContext
from dimbal.metrics.daily import DailyPrecision
from dimbal.metrics.outcomes import Sums, View, from_outcomes, outcomes
from dimbal.metrics.passes import Measure
from dimbal.metrics.sweep import Steps, sweep
from dimbal.table.table import Table


async def ranking(scored: Table, context: MetricContext) -> dict[str, float | None]:
    """Average precision and ROC AUC of the raw scores."""
    return (await _ranking(scored, context, []))[0]


async def evaluate(scored: Table, context: MetricContext, views: Sequence[View]) -> list[dict[str, Any]]:
    """For each way of reading the scores, the metrics as JSON values. An undefined one is None."""
    scored = scored.as_tasks("evaluate-score")
    work: list[Any] = [Ranked.of(scored, context), outcomes(scored, views)]
    ranked, by_view = await together(work)
    return [ranked.with_outcomes(sums) for sums in by_view]


@dataclass(frozen=True)
class Ranked:
    """What follows from the order of the scores alone, and so need not wait for a calibration or a cut."""

    classes: Sequence[Any]
    context: MetricContext
    metrics: dict[str, float | None]

    @staticmethod
    async def of(scored: Table, context: MetricContext) -> Ranked:
        daily: dict[str, Measure] = {}
        if context.has_days and (budget := context.alerts_per_day):
            by_row = DailyPrecision(context.positive, budget, context.day_shares, by_group=False)
            daily["precision_at_k"] = by_row
            if context.has_groups:
                daily["group_precision_at_k"] = replace(by_row, by_group=True)
        areas, results = await _ranking(scored, context, list(daily.values()))
        return Ranked(scored.classes, context, areas | dict(zip(daily, results, strict=True)))

    def with_outcomes(self, sums: Sums) -> dict[str, Any]:
        return self.metrics | from_outcomes(sums, self.classes, self.context)


async def _ranking(
    scored: Table, context: MetricContext, others: Sequence[Measure]
) -> tuple[dict[str, float | None], list[Any]]:
    labels = context.scored_classes(len(scored.classes))
    by_class, results = await sweep("evaluate", scored, labels, _areas, others)
    areas = np.minimum([np.sum(ranges, axis=0) for ranges in by_class], 1)
    means = [ratio(np.nansum(column), np.isfinite(column).sum()) for column in areas.T]
    return dict(zip(("average_precision", "roc_auc"), means, strict=True)), results


def _areas(steps: Steps) -> tuple[float, float]:
    """This range's part of the average precision and of the ROC AUC, or NaN."""
    negatives, positives = steps.gained
    outranked = negatives @ (steps.true_alerts - positives / 2)  # A tie counts half.
    with np.errstate(invalid="ignore"):
        return positives @ steps.precision / steps.positives, outranked / (steps.positives * steps.negatives)

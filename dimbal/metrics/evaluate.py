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
from dimbal.metrics.outcomes import DecisionRule, Sums, from_outcomes, outcomes
from dimbal.metrics.sweep import OperatingPoints, sweep
from dimbal.metrics.two_pass import Measure
from dimbal.table.table import Table


async def ranking(scored: Table, context: MetricContext, **others: Measure) -> dict[str, float | None]:
    """Average precision and ROC AUC of the raw scores, and any other measures from the same two passes."""
    labels = context.scored_classes(len(scored.classes))
    by_class, results = await sweep("evaluate", scored, labels, _areas, list(others.values()))
    areas = np.minimum([np.sum(ranges, axis=0) for ranges in by_class], 1)
    means = [ratio(np.nansum(column), np.isfinite(column).sum()) for column in areas.T]
    return dict(zip(("average_precision", "roc_auc", *others), means + results, strict=True))


async def evaluate(
    scored: Table, context: MetricContext, rules: Sequence[DecisionRule]
) -> list[dict[str, Any]]:
    """For each decision rule, the metrics as JSON values. An undefined one is None."""
    scored = scored.as_tasks("evaluate-score")
    work: list[Any] = [RankingMetrics.of(scored, context), outcomes(scored, rules)]
    ranked, by_rule = await together(work)
    return [ranked.with_outcomes(sums) for sums in by_rule]


@dataclass(frozen=True)
class RankingMetrics:
    """The metrics that depend only on the order of the scores, and so need no calibration or threshold."""

    classes: Sequence[Any]
    context: MetricContext
    metrics: dict[str, float | None]

    @staticmethod
    async def of(scored: Table, context: MetricContext) -> RankingMetrics:
        daily: dict[str, Measure] = {}
        if context.has_days and (budget := context.alerts_per_day):
            by_row = DailyPrecision(context.positive, budget, context.day_shares, by_group=False)
            daily["precision_at_k"] = by_row
            if context.has_groups:
                daily["group_precision_at_k"] = replace(by_row, by_group=True)
        return RankingMetrics(scored.classes, context, await ranking(scored, context, **daily))

    def with_outcomes(self, sums: Sums) -> dict[str, Any]:
        return self.metrics | from_outcomes(sums, self.classes, self.context)


def _areas(points: OperatingPoints) -> tuple[float, float]:
    """This range's part of the average precision and of the ROC AUC, or NaN."""
    negatives, positives = points.gained
    outranked = negatives @ (points.true_alerts - positives / 2)  # A tie counts half.
    n_pairs = points.positives * points.negatives
    with np.errstate(invalid="ignore"):
        return positives @ points.precision / points.positives, outranked / n_pairs

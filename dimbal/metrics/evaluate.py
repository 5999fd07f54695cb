"""Every metric of a scored table, in two passes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dimbal.engine import together
from dimbal.metrics.confusion import ratio
from dimbal.metrics.context import MetricContext
from dimbal.metrics.daily import DailyPrecision
from dimbal.metrics.outcomes import DecisionRule, from_outcomes, outcomes
from dimbal.metrics.sweep import OperatingPoints, sweep
from dimbal.table.table import Table


async def evaluate(
    scored: Table, context: MetricContext, rules: Sequence[DecisionRule]
) -> list[dict[str, Any]]:
    """For each decision rule, the metrics as JSON values. An undefined one is None."""
    scored = scored.as_tasks("evaluate-score")
    work: list[Any] = [ranking(scored, context), outcomes(scored, rules)]
    ranked, by_rule = await together(work)
    return [ranked | from_outcomes(sums, scored.classes, context) for sums in by_rule]


async def ranking(scored: Table, context: MetricContext) -> dict[str, float | None]:
    """The metrics that depend only on the order of the scores, and so need no calibration or threshold."""
    daily = {}
    if context.has_days and (budget := context.alerts_per_day):
        by_row = DailyPrecision(context.positive, budget, context.day_shares, by_group=False)
        daily["precision_at_k"] = by_row
        if context.has_groups:
            daily["group_precision_at_k"] = replace(by_row, by_group=True)
    labels = context.scored_classes(len(scored.classes))
    by_class, precisions = await sweep("evaluate", scored, labels, _areas, list(daily.values()))
    areas = np.minimum([np.sum(ranges, axis=0) for ranges in by_class], 1)
    means = [ratio(np.nansum(column), np.isfinite(column).sum()) for column in areas.T]
    return dict(zip(("average_precision", "roc_auc", *daily), means + precisions, strict=True))


def _areas(points: OperatingPoints) -> tuple[float, float]:
    """This range's part of the average precision and of the ROC AUC, or NaN."""
    negatives, positives = points.gained
    outranked = negatives @ (points.true_alerts - positives / 2)  # A tie counts half.
    n_pairs = points.positives * points.negatives
    with np.errstate(invalid="ignore"):
        return positives @ points.precision / points.positives, outranked / n_pairs

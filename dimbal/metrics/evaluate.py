"""Every metric of a scored table, in two passes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dimbal.engine import together
from dimbal.metrics.confusion import as_json
from dimbal.metrics.context import MetricContext
from dimbal.metrics.daily import daily_precisions
from dimbal.metrics.outcomes import DecisionRule, from_outcomes, outcomes
from dimbal.metrics.sweep import ROUNDING, OperatingPoints, sweep
from dimbal.table.table import Table

_RANKING = ("average_precision", "roc_auc", "recall_at_fpr")


async def evaluate(
    scored: Table, context: MetricContext, rules: Sequence[DecisionRule]
) -> list[dict[str, Any]]:
    """For each decision rule, the metrics as JSON values. An undefined one is None."""
    scored = scored.as_tasks("evaluate-score")
    work: list[Any] = [ranking(scored, context), outcomes(scored, rules)]
    ranked, by_rule = await together(work)
    return [merged(ranked, from_outcomes(sums, scored.classes, context)) for sums in by_rule]


async def ranking(scored: Table, context: MetricContext) -> dict[str, Any]:
    """The metrics that depend only on the order of the scores, and so need no calibration or threshold."""
    daily, labels = daily_precisions(context), context.scored_classes(len(scored.classes))
    summarise = partial(summarised, context.false_positive_rate)
    ranges, precisions = await sweep("evaluate", scored, labels, summarise, list(daily.values()))
    return from_ranges(ranges, scored.classes) | dict(zip(daily, precisions, strict=True))


def merged(metrics: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Both sets of metrics, with the figures that each has for the classes. `more` wins a clash."""
    ours = metrics.get("per_class", {})
    return {
        **metrics,
        **more,
        "per_class": {key: ours.get(key, {}) | own for key, own in more["per_class"].items()},
    }


@np.errstate(invalid="ignore")
def summarised(false_positive_rate: float, points: OperatingPoints) -> tuple[float, ...]:
    """This range's part of each ranking metric, or NaN."""
    negatives, positives = points.gained
    outranked = negatives @ (points.true_alerts - positives / 2)  # A tie counts half.
    caught = positives @ (points.false_alerts <= false_positive_rate * points.negatives * (1 + ROUNDING))
    return (
        positives @ points.precision / points.positives,
        outranked / (points.positives * points.negatives),
        caught / points.positives if points.negatives else np.nan,
    )


def from_ranges(ranges: Sequence[Sequence[tuple[float, ...]]], classes: Sequence[Any]) -> dict[str, Any]:
    """The ranking metrics, from what `summarised` gave for each range of each scored class."""
    by_class = [dict(zip(_RANKING, np.sum(parts, axis=0).clip(max=1), strict=True)) for parts in ranges]
    metrics = as_json(class_means(by_class))
    if len(classes) > 2:
        metrics["per_class"] = dict(zip(map(str, classes), map(as_json, by_class), strict=True))
    return metrics


@np.errstate(invalid="ignore")
def class_means(by_class: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each metric's mean over the classes for which it is defined."""
    columns = {name: np.array([one[name] for one in by_class]) for name in by_class[0]}
    return {name: np.nansum(each, axis=0) / np.isfinite(each).sum(axis=0) for name, each in columns.items()}

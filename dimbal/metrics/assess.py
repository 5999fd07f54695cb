"""A candidate's calibration, threshold, metrics and curves, from a few passes over its scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dimbal.engine import together
from dimbal.metrics.calibration import Calibration, calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.curves import CurvePoints
from dimbal.metrics.evaluate import ranking
from dimbal.metrics.outcomes import add_sums, from_outcomes, outcomes
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.threshold import Threshold, find_threshold
from dimbal.table.table import Table


@dataclass(frozen=True)
class Validation:
    calibration: Calibration
    threshold: Threshold | None
    folds: list[dict[str, Any]]  # each fold's metrics
    curves: dict[str, Any]  # of all folds pooled


@dataclass(frozen=True)
class FoldScores:
    raw: Table
    mapped: Table  # the same rows, after quantile mapping to the scale that all folds share
    context: MetricContext


async def assess_folds(by_fold: Sequence[FoldScores], rule: ThresholdRule) -> Validation:
    """Two passes rank the scores and find the calibration and the threshold. A third counts the outcomes."""
    pooled, day_shares = Table.concat([fold.mapped for fold in by_fold]), Counter[int]()
    for fold in by_fold:
        day_shares.update(fold.context.day_shares)
    context = replace(by_fold[0].context, day_shares=day_shares)
    work: list[Any] = [
        calibrate(pooled, context),
        find_threshold(pooled, context, rule),
        CurvePoints.of(pooled, context),
    ]
    work += [ranking(fold.raw, fold.context) for fold in by_fold]
    calibration, threshold_given, points, *ranked = await together(work)
    threshold = threshold_given(calibration)
    rules = [(calibration, threshold)]
    sums = [fold_sums for [fold_sums] in await together(outcomes(fold.mapped, rules) for fold in by_fold)]
    folds = [
        fold_ranking | from_outcomes(fold_sums, pooled.classes, fold.context)
        for fold, fold_ranking, fold_sums in zip(by_fold, ranked, sums, strict=True)
    ]
    return Validation(calibration, threshold, folds, points.curves(calibration, add_sums(sums)))


async def assess_test(
    scored: Table, context: MetricContext, calibration: Calibration, threshold: Threshold | None
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """From two passes: the metrics, the same for the uncalibrated model at 0.5, and the curves."""
    identity = Calibration.identity(len(scored.classes), context.positive)
    rules = [(calibration, threshold), (identity, threshold and Threshold(0.0, 0.5))]
    work: list[Any] = [ranking(scored, context), CurvePoints.of(scored, context), outcomes(scored, rules)]
    ranked, points, (sums, raw) = await together(work)
    metrics, uncalibrated = (ranked | from_outcomes(each, scored.classes, context) for each in (sums, raw))
    return metrics, uncalibrated, points.curves(calibration, sums)

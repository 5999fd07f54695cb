"""A candidate's calibration, threshold, metrics and curves, from a few passes over its scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dimbal.engine import together
from dimbal.metrics.calibration import Calibration, calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.curves import CurvePoints
from dimbal.metrics.estimates import Estimate, estimate
from dimbal.metrics.evaluate import merged, ranking
from dimbal.metrics.outcomes import add_sums, from_outcomes, outcomes
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.threshold import Threshold, find_threshold
from dimbal.metrics.validation_points import ValidationPoints, highest_scores
from dimbal.table.table import Table


@dataclass(frozen=True)
class Validation:
    calibration: Calibration
    threshold: Threshold | None
    folds: list[dict[str, Any]]  # each fold's metrics
    pooled: dict[str, Any]  # the metrics at the threshold, of all folds together
    curves: dict[str, Any]  # of all folds together
    points: ValidationPoints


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
        highest_scores(pooled, context),
    ]
    work += [ranking(fold.raw, fold.context) for fold in by_fold]
    calibration, threshold_given, points, highest, *ranked = await together(work)
    threshold = threshold_given(calibration)
    rules = [(calibration, threshold)]
    sums = [fold_sums for [fold_sums] in await together(outcomes(fold.mapped, rules) for fold in by_fold)]
    folds = [
        merged(fold_ranking, from_outcomes(fold_sums, pooled.classes, fold.context))
        for fold, fold_ranking, fold_sums in zip(by_fold, ranked, sums, strict=True)
    ]
    total = add_sums(sums)
    metrics = from_outcomes(total, pooled.classes, context)
    curves = points.curves(calibration, threshold, total)
    kept = ValidationPoints.of(points.at_positives, highest, context)
    return Validation(calibration, threshold, folds, metrics, curves, kept)


async def assess_test(
    scored: Table, context: MetricContext, calibration: Calibration, threshold: Threshold | None, seed: int
) -> tuple[Estimate, dict[str, Any], dict[str, Any]]:
    """From two passes: the metrics with intervals, those of the uncalibrated model at 0.5, and the curves."""
    identity = Calibration.identity(len(scored.classes), context.positive)
    work: list[Any] = [
        estimate(scored, context, (calibration, threshold), seed),
        CurvePoints.of(scored, context),
        outcomes(scored, [(identity, threshold and Threshold(0.0, 0.5))]),
    ]
    tested, points, [raw] = await together(work)
    uncalibrated = merged(tested.metrics, from_outcomes(raw, scored.classes, context))
    return tested, uncalibrated, points.curves(calibration, threshold, tested.sums)

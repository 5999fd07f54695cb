"""All that a job learns from a candidate's scores, in as few passes as exactness allows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dimbal.engine import together
from dimbal.metrics.calibration import Calibration, calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.curves import Trace
from dimbal.metrics.evaluate import Ranked
from dimbal.metrics.outcomes import added, outcomes
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.threshold import Threshold, search_cut
from dimbal.table.table import Table


@dataclass(frozen=True)
class Validation:
    calibration: Calibration
    threshold: Threshold | None
    folds: list[dict[str, Any]]  # each fold's metrics
    curves: dict[str, Any]  # of all folds as one


@dataclass(frozen=True)
class FoldScores:
    raw: Table
    mapped: Table  # the same, on the scale that all folds share
    context: MetricContext


async def assess_folds(by_fold: Sequence[FoldScores], rule: ThresholdRule) -> Validation:
    """Two passes rank the scores and find the calibration and the cut; a third counts what those do."""
    pooled, day_shares = Table.concat([fold.mapped for fold in by_fold]), Counter[int]()
    for fold in by_fold:
        day_shares.update(fold.context.day_shares)
    context = replace(by_fold[0].context, day_shares=day_shares)
    work: list[Any] = [
        calibrate(pooled, context),
        search_cut(pooled, context, rule),
        Trace.of(pooled, context),
    ]
    work += [Ranked.of(fold.raw, fold.context) for fold in by_fold]
    calibration, cut_under, trace, *ranked = await together(work)
    cut = cut_under(calibration)
    sums = [own for [own] in await together(outcomes(fold.mapped, [(calibration, cut)]) for fold in by_fold)]
    folds = list(map(Ranked.with_outcomes, ranked, sums))
    return Validation(calibration, cut, folds, trace.curves(calibration, added(sums)))


async def assess_test(
    scored: Table, context: MetricContext, calibration: Calibration, cut: Threshold | None
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """From two passes: the metrics, the same for the raw model cut at 0.5, and the curves."""
    textbook = Calibration.identity(len(scored.classes), context.positive), cut and Threshold(0.0, 0.5)
    views = [(calibration, cut), textbook]
    work: list[Any] = [Ranked.of(scored, context), Trace.of(scored, context), outcomes(scored, views)]
    ranked, trace, (ours, raw) = await together(work)
    return ranked.with_outcomes(ours), ranked.with_outcomes(raw), trace.curves(calibration, ours)

"""The precision, recall, cost and calibration curves, with a bounded number of points."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dimbal.engine import compute
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.context import MetricContext
from dimbal.metrics.histogram import log_odds_of
from dimbal.metrics.outcomes import Sums
from dimbal.metrics.sweep import OperatingPoints, sweep
from dimbal.metrics.threshold import Threshold
from dimbal.metrics.validation_points import AtPositives, at_positives
from dimbal.table.block import Block
from dimbal.table.table import Table

_POINTS = 150


@dataclass(frozen=True)
class CurvePoints:
    """The curves' points by raw score, so that they can be computed alongside the calibration."""

    log_odds: np.ndarray  # each point's threshold
    just_above: np.ndarray  # whether the point leaves out the rows that score exactly its threshold
    lists: dict[str, list[float | None]]
    context: MetricContext
    at_positives: Sequence[AtPositives]  # finer points from the same sweep, for `ValidationPoints`

    @staticmethod
    async def of(scored: Table, context: MetricContext) -> CurvePoints:
        [ranges], _ = await sweep("evaluate-curves", scored, [context.positive], _coarse_and_fine)
        coarse, fine = zip(*ranges, strict=True)
        points = np.concatenate(coarse, axis=1)
        points = points[1:, _thinned(points[0])]
        log_odds, just_above, precision, recall, false_rate, alerts, missed, caught = points
        lists = {"precision": precision, "recall": recall, "false_positive_rate": false_rate}
        if context.has_days:
            rows = alerts
            if context.has_weights:  # The workload counts rows, whatever they weigh.
                lowest = np.where(just_above, np.nextafter(log_odds, np.inf), log_odds)
                counts = scored.reduce("evaluate-curves", _count_at_or_above, sum, context.positive, lowest)
                rows = await compute(counts)
            lists["alerts_per_day"] = rows / context.n_days
        if context.has_amounts:
            lists |= {"missed_amount": missed, "amount_caught": caught}
        rounded = {name: _rounded(values) for name, values in lists.items()}
        return CurvePoints(log_odds, just_above, {"alerts": _rounded(alerts, 12), **rounded}, context, fine)

    def curves(self, calibration: Calibration, threshold: Threshold | None, sums: Sums) -> dict[str, Any]:
        """Parallel lists by falling threshold, each point exact, for the positive class against the rest.

        The chosen threshold, whose outcomes are `sums`, is among the points.
        """
        thresholds = calibration.against_rest(self.log_odds, calibration.positive)
        negatives, positives, scores = sums["bands"][:, sums["bands"].any(axis=0)]
        rows = negatives + positives
        # Not rounded: where the calibration is nearly flat, only the last digits tell thresholds apart.
        thresholds = np.where(self.just_above, np.nextafter(thresholds, 1), thresholds)
        lists = {"threshold": thresholds.tolist(), **self.lists}
        if threshold:
            chosen = {"threshold": threshold.probability, **self._point(sums)}
            start = np.count_nonzero(thresholds > threshold.probability)
            stop = np.count_nonzero(thresholds >= threshold.probability)
            lists = {name: [*each[:start], chosen[name], *each[stop:]] for name, each in lists.items()}
        return {
            **lists,
            "calibration": {
                "mean_score": _rounded(scores / rows),
                "positive_rate": _rounded(positives / rows),
                "rows": _rounded(rows, 12),
            },
        }

    @np.errstate(invalid="ignore", divide="ignore")
    def _point(self, sums: Sums) -> dict[str, float | None]:
        order = [1 - self.context.positive, self.context.positive]
        (passed, false_alerts), (missed, caught) = sums["confusion"][order][:, order]
        point = {
            "precision": caught / (caught + false_alerts),
            "recall": caught / (caught + missed),
            "false_positive_rate": false_alerts / (false_alerts + passed),
            "alerts_per_day": np.divide(sums["alerts"], self.context.n_days),
            "missed_amount": round(sums.get("amount", 0) - sums.get("caught", 0), 6),
            "amount_caught": np.divide(sums.get("caught", 0), sums.get("amount", 0)),
        }
        [alerts] = _rounded([caught + false_alerts], 12)
        return {"alerts": alerts, **dict(zip(point, _rounded(point.values()), strict=True))}


def _count_at_or_above(block: Block, label: int, thresholds: np.ndarray) -> np.ndarray:
    return len(block) - np.searchsorted(np.sort(log_odds_of(block, label)), thresholds)


def _coarse_and_fine(points: OperatingPoints) -> tuple[np.ndarray, AtPositives]:
    return _choose_points(points), at_positives(points)


def _choose_points(points: OperatingPoints) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        caught = points.caught_amount / points.amount
        recall, false_rate = points.true_alerts / points.positives, points.false_alerts / points.negatives
    # The log of the alerts is part of `progress`, to keep many points where alerts are few.
    depth = np.log1p(points.alerts) / np.log1p(points.positives + points.negatives)
    progress = (2 * np.nan_to_num(recall) + np.nan_to_num(false_rate) + depth) / 4
    missed = (points.amount - points.caught_amount).round(6)
    # Calibration would round a threshold just above a positive's score onto it, so `curves` raises it after.
    just_above = np.diff(np.sign(points.gained[1]), append=0) > 0
    thresholds = np.where(just_above, np.roll(points.thresholds, -1), points.thresholds)
    columns = progress, thresholds, just_above, points.precision, recall, false_rate, points.alerts, missed
    chosen = _thinned(progress)
    return np.array([column[chosen] for column in (*columns, caught)])


def _thinned(progress: np.ndarray) -> np.ndarray:
    """Marks the first point in each of `_POINTS` equal steps of progress from 0 to 1, and the last point."""
    chosen = np.diff(np.floor(progress * _POINTS), prepend=-1) > 0
    chosen[-1:] = True
    return chosen


def _rounded(values: Iterable[float], digits: int = 5) -> list[float | None]:
    return [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in values]

"""What each threshold would do, and how honest the scores are, at a size that the data cannot change."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dimbal.engine import compute, together
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.context import MetricContext
from dimbal.metrics.outcomes import Sums, outcomes
from dimbal.metrics.sweep import Steps, sweep
from dimbal.metrics.tally import log_odds_of
from dimbal.table.block import Block
from dimbal.table.table import Table

_POINTS = 150


async def curves(scored: Table, context: MetricContext, calibration: Calibration) -> dict[str, Any]:
    """Parallel lists by falling threshold, each point exact, for the positive class against the rest."""
    work: list[Any] = [Trace.of(scored, context), outcomes(scored, [(calibration, None)])]
    trace, [sums] = await together(work)
    return trace.curves(calibration, sums)


@dataclass(frozen=True)
class Trace:
    """The curves' points by raw score, which need not wait for the calibration."""

    cuts: np.ndarray
    just_above: np.ndarray  # whether the point leaves out the rows that score exactly its cut
    lists: dict[str, list[float | None]]

    @staticmethod
    async def of(scored: Table, context: MetricContext) -> Trace:
        [ranges], _ = await sweep("evaluate-curves", scored, [context.positive], _points)
        points = np.concatenate(ranges, axis=1)
        cuts, just_above, precision, recall, false_rate, alerts, missed = points[1:, _spread(points[0])]
        lists = {"precision": precision, "recall": recall, "false_positive_rate": false_rate}
        if context.has_days:
            rows = alerts
            if context.has_weights:  # The workload counts rows, whatever they weigh.
                lowest = np.where(just_above, np.nextafter(cuts, np.inf), cuts)
                rows = await compute(
                    scored.reduce("evaluate-curves", _rows_from, sum, context.positive, lowest)
                )
            lists["alerts_per_day"] = rows / context.n_days
        if context.has_amounts:
            lists["missed_amount"] = missed
        rounded = {name: _rounded(values) for name, values in lists.items()}
        return Trace(cuts, just_above, {"alerts": _rounded(alerts, 12), **rounded})

    def curves(self, calibration: Calibration, sums: Sums) -> dict[str, Any]:
        thresholds = calibration.against_rest(self.cuts, calibration.positive)
        negatives, positives, scores = sums["bands"][:, sums["bands"].any(axis=0)]
        rows = negatives + positives
        return {
            # Not rounded: where the calibration is nearly level, only the last digits tell thresholds apart.
            "threshold": np.where(self.just_above, np.nextafter(thresholds, 1), thresholds).tolist(),
            **self.lists,
            "calibration": {
                "mean_score": _rounded(scores / rows),
                "positive_rate": _rounded(positives / rows),
                "rows": _rounded(rows, 12),
            },
        }


def _rows_from(block: Block, label: int, cuts: np.ndarray) -> np.ndarray:
    return len(block) - np.searchsorted(np.sort(log_odds_of(block, label)), cuts)


def _points(steps: Steps) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        recall, false_positive_rate = (
            steps.true_alerts / steps.positives,
            steps.false_alerts / steps.negatives,
        )
    # Counting alerts on a log scale too puts points among the first few, where thresholds are chosen.
    depth = np.log1p(steps.alerts) / np.log1p(steps.positives + steps.negatives)
    progress = (2 * np.nan_to_num(recall) + np.nan_to_num(false_positive_rate) + depth) / 4
    missed = (steps.amount - steps.caught_amount).round(6)
    # A cut just above a positive's score would round onto it when calibrated, so it is nudged afterwards.
    just_above = np.diff(np.sign(steps.gained[1]), append=0) > 0
    cuts = np.where(just_above, np.roll(steps.cuts, -1), steps.cuts)
    columns = progress, cuts, just_above, steps.precision, recall, false_positive_rate, steps.alerts, missed
    chosen = _spread(progress)
    return np.array([column[chosen] for column in columns])


def _spread(progress: np.ndarray) -> np.ndarray:
    """The first point in each equal stretch of progress from 0 to 1, and the last point."""
    chosen = np.diff(np.floor(progress * _POINTS), prepend=-1) > 0
    chosen[-1:] = True
    return chosen


def _rounded(values: Iterable[float], digits: int = 5) -> list[float | None]:
    return [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in values]

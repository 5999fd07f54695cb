"""What a run keeps of its validation scores, so that any rule's threshold can be found later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from dimbal.engine import compute
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.context import MetricContext
from dimbal.metrics.histogram import Histogram, log_odds_of
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.sweep import ROUNDING, OperatingPoints
from dimbal.metrics.threshold import Threshold, at_log_odds, best_point, within_budget
from dimbal.table.block import Block
from dimbal.table.table import Table

MOST_POSITIVE_SCORES, MOST_HIGH_SCORES = 10_000, 50_000

AtPositives = tuple[np.ndarray, tuple[float, float, float]]  # one range's points, and the table's totals


@dataclass(frozen=True, eq=False)
class ValidationPoints:
    """Within the limits above, which allow 0.7 MB, they give the very threshold that a job would choose."""

    at_positives: np.ndarray  # (4, points): falling raw scores; the false alerts, true ones and amount caught
    highest: np.ndarray  # the highest raw scores, of any class
    totals: np.ndarray  # of the negatives, the positives, the amount (NaN if there is none) and the days

    @staticmethod
    def of(ranges: Sequence[AtPositives], highest: np.ndarray, context: MetricContext) -> ValidationPoints:
        negatives, positives, amount = ranges[0][1]
        points = _thinned(np.concatenate([points for points, _ in ranges], axis=1), positives)
        totals = [negatives, positives, amount if context.has_amounts else np.nan, context.n_days]
        return ValidationPoints(points, highest, np.array(totals))

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(one) for name, one in vars(self).items()})

    @staticmethod
    def from_bytes(content: bytes) -> ValidationPoints:
        return ValidationPoints(**safetensors.numpy.load(content))

    def threshold(self, rule: ThresholdRule, value: float, calibration: Calibration) -> Threshold | None:
        """None if the data lacked the rule's column, or for a budget beyond the scores that were kept."""
        negatives, positives, amount, n_days = self.totals.tolist()
        if rule.rule == "alerts":
            if not 0 < value * n_days * (1 + ROUNDING) < MOST_HIGH_SCORES:
                return None
            scores, counts = np.unique(self.highest.astype(float), return_counts=True)
            rows = Histogram(scores, np.outer([1.0, 0, 0], counts))
            return at_log_odds(*within_budget(rows, value, n_days), calibration)
        if rule.rule == "cost" and np.isnan(amount):
            return None
        scores, false, true, caught = self.at_positives
        gained = np.diff([false, true], prepend=0)
        points = OperatingPoints(scores, gained, false, true, caught, negatives, positives, amount)
        return at_log_odds(*best_point(rule.rule, value, points)[-1], calibration)


def at_positives(points: OperatingPoints) -> AtPositives:
    """A threshold that adds only negatives is never a rule's best, unless the rule is a budget."""
    columns = points.thresholds, points.false_alerts, points.true_alerts, points.caught_amount
    kept = np.array([column[points.gained[1] > 0] for column in columns])
    return _thinned(kept, points.positives), (points.negatives, points.positives, points.amount)


def _thinned(points: np.ndarray, positives: float) -> np.ndarray:
    """If there are too many, the first point in each of equal steps of recall, and the last point."""
    if points.shape[1] <= MOST_POSITIVE_SCORES:
        return points
    is_first = np.diff(np.floor(points[2] / positives * MOST_POSITIVE_SCORES), prepend=-1) > 0
    is_first[-1] = True
    return points[:, is_first]


async def highest_scores(scored: Table, context: MetricContext) -> np.ndarray:
    """Rising. Without days there is no budget to spend on them, so there are none."""
    if not context.has_days:
        return np.zeros(0)
    return np.sort(await compute(scored.reduce("threshold", _highest_in, _highest_of, context.positive)))


def _highest_in(block: Block, label: int) -> np.ndarray:
    return _highest_of([log_odds_of(block, label)])


def _highest_of(parts: Sequence[np.ndarray]) -> np.ndarray:
    scores = np.concatenate(parts)
    if len(scores) <= MOST_HIGH_SCORES:
        return scores
    return np.partition(scores, -MOST_HIGH_SCORES)[-MOST_HIGH_SCORES:].copy()

"""A rule's threshold from a run's validation curves, where `ValidationPoints` are lacking or fall short."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dimbal.errors import JobError
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.context import MetricContext
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.sweep import OperatingPoints
from dimbal.metrics.threshold import BUDGET_TOLERANCE, Threshold, at_log_odds, at_probability, best_point

Curves = Mapping[str, Any]  # as `CurvePoints.curves` gives them


def threshold_from_curves(
    curves: Curves, calibration: Calibration, rule: ThresholdRule, alerts_per_day: float | None
) -> Threshold:
    """The rule's best point on the curves. For an alert budget, a threshold between two of them."""
    has_days, has_amounts = "alerts_per_day" in curves, "missed_amount" in curves
    context = MetricContext(calibration.positive, alerts_per_day, has_days=has_days, has_amounts=has_amounts)
    try:
        rule.check(context)
    except JobError as error:
        raise JobError(
            f"{error} Keys other than the threshold's go in the job, which must run again."
        ) from None
    value = rule.value_in(context) or 0
    if rule.rule == "fixed":
        return at_probability(value, calibration)
    points = _operating_points(curves)
    if rule.rule == "alerts":
        return _within_budget(points.thresholds, _column(curves, "alerts_per_day"), value, calibration)
    probability, note = best_point(rule.rule, value, points)[-1]
    return replace(at_probability(probability, calibration), probability=min(probability, 1.0), note=note)


def _column(curves: Curves, name: str) -> np.ndarray:
    """At the points that raise an alert."""
    return np.nan_to_num(np.array(curves[name], float))[np.array(curves["alerts"]) > 0]


def _operating_points(curves: Curves) -> OperatingPoints:
    """Their thresholds are calibrated scores."""
    alerts = _column(curves, "alerts")
    true = alerts * _column(curves, "precision")
    if (alerts % 1 == 0).all():  # Unweighted rows: undo the rounding of the stored precision.
        true = np.maximum.accumulate(_column(curves, "recall") * true[-1].round()).round()
    false = alerts - true
    missed = _column(curves, "missed_amount") if "missed_amount" in curves else np.zeros(len(alerts))
    # The curves lack the amount that their first point catches, so its positives get the others' mean.
    amount = missed[0] * true[-1] / (true[-1] - true[0]) if true[-1] > true[0] else 0.0
    gained = np.diff([false, true], prepend=0)
    thresholds = _column(curves, "threshold")
    return OperatingPoints(thresholds, gained, false, true, amount - missed, false[-1], true[-1], amount)


def _within_budget(
    thresholds: np.ndarray, per_day: np.ndarray, budget: float, calibration: Calibration
) -> Threshold:
    last = np.searchsorted(per_day, budget, "right") - 1  # the last point within the budget
    if last < 0:
        note = f"The curves' highest threshold raises {per_day[0]:.3g} alerts a day, over the budget."
        return replace(at_probability(thresholds[0], calibration), note=note)
    above = at_probability(thresholds[last], calibration)
    if last == len(per_day) - 1:
        return above
    below, (fewer, more) = at_probability(thresholds[last + 1], calibration), per_day[last : last + 2]
    # Among high scores, the number of alerts falls about exponentially with the raw score.
    log_odds = np.interp(np.log(budget), np.log([fewer, more]), [above.log_odds, below.log_odds])
    note = (
        f"The curves have no point between {fewer:.3g} and {more:.3g} alerts a day, so the threshold for "
        f"{budget:g} is an estimate. For an exact one, put the rule in the job."
    )
    is_far = more - fewer > 4 * BUDGET_TOLERANCE * budget
    return at_log_odds(float(log_odds), note if is_far else None, calibration)

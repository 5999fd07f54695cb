"""Chooses the score from which a row raises an alert."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimbal.engine import compute, task
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.context import MetricContext
from dimbal.metrics.histogram import Histogram, log_odds_of
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.sweep import ROUNDING, UNREACHABLE, OperatingPoints, sweep
from dimbal.table.block import Block
from dimbal.table.table import Table

BUDGET_TOLERANCE = 0.15  # the share by which the alerts may miss their budget


@dataclass(frozen=True)
class Threshold:
    """Alert where the raw score is at least `log_odds`."""

    log_odds: float
    probability: float  # the same point, calibrated
    note: str | None = None


def predict(log_odds: np.ndarray, calibration: Calibration, threshold: Threshold | None) -> np.ndarray:
    """Each row's class, as a position: by the threshold, or else the most probable."""
    if threshold is None:
        return calibration.probabilities(log_odds).argmax(axis=1).astype(np.int16)
    return ((log_odds[:, 0] >= threshold.log_odds) == bool(calibration.positive)).astype(np.int16)


async def find_threshold(
    scored: Table, context: MetricContext, rule: ThresholdRule
) -> Callable[[Calibration], Threshold | None]:
    """The rule's best threshold on these rows; ties go to the highest. More than two classes have none.

    The result takes the calibration later, so that the search can share the calibration's passes.
    """
    if len(scored.classes) > 2:
        return lambda calibration: None
    rule.check(context)
    value = rule.value_in(context) or 0
    if rule.rule == "fixed":
        return partial(at_probability, value)
    if rule.rule == "alerts":
        budget = value * context.n_days * (1 + ROUNDING)
        merge = partial(_merge_highest, budget)
        highest = scored.reduce("threshold", _highest, merge, context.positive, budget)
        chosen = await compute(task("threshold", within_budget, highest, value, context.n_days))
    else:
        [ranges], _ = await sweep(
            "threshold", scored, [context.positive], partial(best_point, rule.rule, value)
        )
        chosen = max(ranges)[-1]
    return partial(at_log_odds, *chosen)


def at_log_odds(log_odds: float, note: str | None, calibration: Calibration) -> Threshold:
    return Threshold(log_odds, _calibrated(log_odds, calibration), note)


def _calibrated(log_odds: float, calibration: Calibration) -> float:
    return calibration.against_rest(np.array([log_odds]), calibration.positive).item()


def at_probability(probability: float, calibration: Calibration) -> Threshold:
    low, high = -1e9, 1e9
    if (highest := _calibrated(high, calibration)) < probability:
        note = f"No calibrated score reaches {probability:g} (the highest is {highest:.3g}): nothing alerts."
        return Threshold(UNREACHABLE, probability, note)
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (low, middle) if _calibrated(middle, calibration) >= probability else (middle, high)
    return Threshold(high, probability)


def best_point(
    rule: str, value: float, points: OperatingPoints
) -> tuple[bool, float, tuple[float, str | None]]:
    """One range's best, as (meets the rule, merit, (threshold, note)), so that `max` picks among ranges."""
    at = np.flatnonzero(points.gained[1])  # A threshold that adds only negatives is never better.
    if not len(at):
        return False, -np.inf, _never("No positive row was held out to set the threshold on")
    true, alerts = points.true_alerts[at], points.alerts[at]
    met = np.ones(len(at), bool)
    if rule == "f1":
        merit = true / (alerts + points.positives)
    elif rule == "cost":
        merit = points.caught_amount[at] - value * alerts
        if merit.max() <= 0:
            return False, 0, _never(f"At a fee of {value:g} no threshold saves what it costs")
    elif rule == "false_positive_rate":
        met, merit = points.false_alerts[at] <= value * points.negatives * (1 + ROUNDING), true
        if not met.any():
            return False, 0, _never(f"No positive row is caught at a false-positive rate of {value:g}")
    elif rule == "recall":
        met, merit = true >= value * points.positives * (1 - ROUNDING), points.thresholds[at]
    else:
        met, merit = true >= value * alerts * (1 - ROUNDING), true
    if met.any():
        best = np.where(met, merit, -np.inf).argmax()
        return True, merit[best], (float(points.thresholds[at[best]]), None)
    precision = true / alerts
    best = len(at) - 1 - precision[::-1].argmax()
    note = f"No threshold reaches a {rule} of {value:g}; using the most precise one ({precision[best]:.3g})."
    merit = precision[best] + ROUNDING * true[best] / points.positives  # Recall breaks ties.
    return False, merit, (float(points.thresholds[at[best]]), note)


def _never(reason: str) -> tuple[float, str]:
    return UNREACHABLE, f"{reason}: nothing alerts."


def _highest(block: Block, label: int, budget: float) -> Histogram:
    """A budget counts rows, whatever they weigh."""
    block, scores = block.only_extras(), log_odds_of(block, label)
    if len(block) > budget + 1:  # Sort only the rows that can matter.
        block = block.take(scores >= np.partition(scores, -int(budget) - 1)[-int(budget) - 1])
    return _merge_highest(budget, [Histogram.of(block, label, log_odds_of(block, label))])


def _merge_highest(budget: float, parts: Sequence[Histogram]) -> Histogram:
    """The highest scores, down to the first that exceeds the budget."""
    histogram = Histogram.merge(parts)
    within = np.count_nonzero(np.cumsum(histogram.weights[::-1]) <= budget)
    return histogram[np.arange(len(histogram.keys))[-within - 1 :]]


def within_budget(highest: Histogram, per_day: float, n_days: float) -> tuple[float, str | None]:
    """The lowest threshold that stays within `per_day` alerts on the average day."""
    highest = _merge_highest(per_day * n_days * (1 + ROUNDING), [highest])
    if not len(highest.keys):
        return _never("No row was held out to set the threshold on")
    if highest.weights.sum() <= per_day * n_days * (1 + ROUNDING):
        return float(highest.keys[0]), None
    if len(highest.keys) > 1:
        within, tied = highest.weights[1:].sum() / n_days, highest.weights[0] / n_days
        note = (
            f"Many rows share one score, so the threshold raises {within:.3g} alerts a day for a budget of "
            f"{per_day:g}. The next one down would raise {within + tied:.3g}."
        )
        is_short = highest.weights[0] > 1 and within < (1 - BUDGET_TOLERANCE) * per_day
        return float(highest.keys[1]), note if is_short else None
    fewest = highest.weights[0] / n_days
    note = f"The highest score alone raises {fewest:.3g} alerts a day, over the budget of {per_day:g}."
    return float(highest.keys[0]), note

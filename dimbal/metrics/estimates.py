"""Metrics with 95% intervals, for all rows of a scored table or for each segment, day or week.

Estimates made on the same rows with the same seed share their bootstrap draws, so they can be subtracted.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from dimbal.engine import together
from dimbal.metrics.bootstrap import DailyReplicates, OutcomeReplicates, RankingReplicates, Replicates, Units
from dimbal.metrics.context import MetricContext
from dimbal.metrics.daily import daily_precisions
from dimbal.metrics.evaluate import class_means, from_ranges, merged, ranking, summarised
from dimbal.metrics.intervals import Interval, difference_interval, metric_interval
from dimbal.metrics.names import TITLES
from dimbal.metrics.outcomes import DecisionRule, Outcomes, Sums, from_outcomes
from dimbal.metrics.sweep import Gathered, by_size
from dimbal.metrics.two_pass import ByKey, Measure, Several, measure
from dimbal.table.block import DAY, Block
from dimbal.table.table import Table

Period = Literal["day", "week"]

SMALL_BELOW = 20  # positives, or negatives

_MOST_DAYS = 35
_EPOCH = dt.date(1970, 1, 1)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The exact metrics of some rows, and the errors that a bootstrap finds in them."""

    metrics: dict[str, Any]  # as JSON values
    errors: Replicates  # each replicate's distance from the metric; NaN where it is undefined
    sums: Sums
    units: Units
    days: float | None = None  # that the rows cover, if they are those of a period

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        return {
            name: metric_interval(name, self.metrics[name], self.errors[name], self.units)
            for name in TITLES
            if name in self.errors
        }

    def minus(self, other: Estimate) -> dict[str, dict[str, Any]]:
        """For each metric, this model's figure less the other's on the same rows, and its interval."""
        differences = {}
        for name in (name for name in self.intervals if name in other.errors):
            ours, theirs = self.metrics[name], other.metrics[name]
            difference = None if ours is None or theirs is None else ours - theirs
            interval = difference_interval(
                name, difference, self.errors[name] - other.errors[name], self.units
            )
            differences[name] = {"difference": difference, "interval": interval}
        return differences

    def summary(self) -> dict[str, Any]:
        """The counts, metrics and intervals of a segment or a period, as JSON values."""
        counts = {name: int(self.sums[name]) for name in ("rows", "positives", "alerts")}
        return {
            **counts,
            **({} if self.days is None else {"days": self.days}),
            "small": min(counts["positives"], counts["rows"] - counts["positives"]) < SMALL_BELOW,
            **{name: self.metrics[name] for name in self.intervals},
            "intervals": self.intervals,
        }


async def estimate(scored: Table, context: MetricContext, rule: DecisionRule, seed: int) -> Estimate:
    """Every metric of the table, in two passes. Whole cards are resampled if the rows have a `GROUP`."""
    work: list[Any] = [
        _by_key(scored, None, partial(_same, context), rule, seed),
        _caught_by_day(scored, context, seed),
    ]
    by_key, caught = await together(work)
    return _with_daily(by_key[0], caught, context)


async def estimate_by_segment(
    scored: Table, context: MetricContext, rule: DecisionRule, seed: int, extra: str
) -> dict[int, Estimate]:
    """For each whole number in this extra of the rows. The alert budget is not shared out among them."""
    return await _by_key(scored, partial(_extra, extra), partial(_same, context), rule, seed)


async def estimate_by_period(
    scored: Table, context: MetricContext, rule: DecisionRule, seed: int, period: Period
) -> dict[str, Estimate]:
    """For each day, or each week from Monday, that has rows; by its first date, in order."""
    context_of = partial(_within, context, period)
    work: list[Any] = [
        _by_key(scored, partial(_period_starts, period), context_of, rule, seed),
        _caught_by_day(scored, context, seed),
    ]
    by_start, caught = await together(work)
    return _by_date(by_start, caught, context_of)


async def estimate_with_periods(
    scored: Table, context: MetricContext, rule: DecisionRule, seed: int, period: Period
) -> tuple[Estimate, dict[str, Estimate]]:
    """`estimate` and `estimate_by_period`, with each day's rows ranked only once."""
    context_of = partial(_within, context, period)
    work: list[Any] = [
        _by_key(scored, None, partial(_same, context), rule, seed),
        _by_key(scored, partial(_period_starts, period), context_of, rule, seed),
        _caught_by_day(scored, context, seed),
    ]
    by_key, by_start, caught = await together(work)
    return _with_daily(by_key[0], caught, context), _by_date(by_start, caught, context_of)


def _by_date(
    by_start: Mapping[int, Estimate],
    caught: Mapping[str, Mapping[int, np.ndarray]],
    context_of: Callable[[int], MetricContext],
) -> dict[str, Estimate]:
    return {
        str(_EPOCH + dt.timedelta(start)): replace(
            _with_daily(found, caught, context_of(start)), days=context_of(start).n_days
        )
        for start, found in by_start.items()
    }


def period_starts(period: Period, days: np.ndarray) -> np.ndarray:
    """The first day of each day's period."""
    return days - (days + _EPOCH.weekday()) % 7 if period == "week" else days


def default_period(days: Collection[int]) -> Period:
    """Days, unless these span more than five weeks."""
    return "day" if max(days, default=0) - min(days, default=0) < _MOST_DAYS else "week"


async def _by_key(
    scored: Table,
    keys_of: Callable[[Block], np.ndarray] | None,
    context_of: Callable[[int], MetricContext],
    rule: DecisionRule,
    seed: int,
) -> dict[int, Estimate]:
    """All but the daily precisions, for the rows of each key. Without `keys_of`, all rows have the key 0."""
    context, classes = replace(context_of(0), alerts_per_day=None), scored.classes
    labels = context.scored_classes(len(classes))
    _, too_large = by_size(scored, labels)
    measures_of = partial(_measures, context_of, rule, seed, labels, [] if too_large else labels)
    [found] = await measure("evaluate", scored, [ByKey(keys_of, measures_of) if keys_of else measures_of(0)])
    estimates = {}
    for key, (sums, (replicates, units), by_class, ranges) in (found if keys_of else {0: found}).items():
        if too_large:  # One key at a time, because each sorts its scores on the cluster.
            rows = await scored.where("evaluate", _has_key, keys_of, key) if keys_of else scored
            ranked = await ranking(rows, context)
        else:
            ranked = from_ranges(ranges, classes)
        errors = {name: _errors(values) for name, values in (replicates | class_means(by_class)).items()}
        if not (context.has_groups or context.has_weights):  # Then the exact numbers are known.
            n_rows, positives = int(sums["rows"]), int(sums["positives"])
            units = Units(n_rows, positives, n_rows - positives, int(sums["alerts"]))
        metrics = merged(ranked, from_outcomes(sums, classes, context_of(key)))
        estimates[key] = Estimate(metrics, errors, sums, units)
    return estimates


def _measures(
    context_of: Callable[[int], MetricContext],
    rule: DecisionRule,
    seed: int,
    labels: Sequence[int],
    gathered: Sequence[int],
    key: int,
) -> Measure:
    rate = (context := context_of(key)).false_positive_rate
    replicates = Several([RankingReplicates(label, len(labels), rate, seed) for label in labels])
    exact = Several([Gathered(label, partial(summarised, rate)) for label in gathered])
    return Several([Outcomes(rule), OutcomeReplicates(rule, context, seed), replicates, exact])


async def _caught_by_day(
    scored: Table, context: MetricContext, seed: int
) -> dict[str, dict[int, np.ndarray]]:
    daily = {name: DailyReplicates(**vars(one), seed=seed) for name, one in daily_precisions(context).items()}
    return dict(zip(daily, await measure("evaluate", scored, list(daily.values())), strict=True))


def _with_daily(
    found: Estimate, caught: Mapping[str, Mapping[int, np.ndarray]], context: MetricContext
) -> Estimate:
    metrics, errors = dict(found.metrics), dict(found.errors)
    budget = (context.alerts_per_day or 0) * sum(context.day_shares.values())
    for name, by_day in caught.items():
        days = [by_day[day] for day in context.day_shares if day in by_day]
        precision = sum(days, np.zeros(1 + len(errors["recall"]))) / (budget or np.nan)
        metrics[name], errors[name] = float(precision[0]) if budget else None, _errors(precision)
    return replace(found, metrics=metrics, errors=errors)


def _errors(replicates: np.ndarray) -> np.ndarray:
    """Binning shifts all the replicates alike, so only their distances from the first are used."""
    return replicates[1:] - replicates[0]


def _same(context: MetricContext, key: int) -> MetricContext:
    return context


def _period_starts(period: Period, block: Block) -> np.ndarray:
    return period_starts(period, block.extras[DAY])


def _within(context: MetricContext, period: Period, start: int) -> MetricContext:
    days = range(start, start + (7 if period == "week" else 1))
    return replace(
        context, day_shares={day: context.day_shares[day] for day in days if day in context.day_shares}
    )


def _extra(name: str, block: Block) -> np.ndarray:
    return block.extras[name]


def _has_key(block: Block, keys_of: Callable[[Block], np.ndarray], key: int) -> np.ndarray:
    return keys_of(block) == key

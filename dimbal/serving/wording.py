"""A feature's value in plain words."""

from __future__ import annotations

import calendar
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dimbal.history.recipe import Feature, Recipe

Wording = Callable[[float], str]

_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_MICROSECONDS = 1e6

# `key` is as in "the card", `window` as in "7 days", and `span` as in "7-day".
_STATISTICS = {
    "count": "{key} has {transactions} in {window}",
    "sum": "{key}'s {span} total {column} is {value}",
    "mean": "{key}'s {span} mean {column} is {value}",
    "max": "{key}'s highest earlier {column} in {window} is {value}",
    "ratio": "{column} is {rounded} times {key}'s {span} mean",
    "zscore": "{column} is {size} standard deviations {side} {key}'s {span} mean",
    "distinct": "{key} has {value} different {column} in {window}",
    "since_last": "{key}'s previous transaction was {time} earlier",
    "labelled": "{key} has {transactions} with a known label over {window}",
    "positive_rate": "{percent}% of {key}'s known labels over {window} are positive",
    "since_positive": "{key}'s last known positive was {time} earlier",
    "since_negative": "{key}'s last known negative was {time} earlier",
    "positive_run": "{key}'s known labels have all been positive for {time}",
}
# For when the window held nothing to go on.
_EMPTY_WINDOWS = {
    "mean": "{key} has no {column} in {window}",
    "max": "{key} has no earlier {column} in {window}",
    "ratio": "{column} cannot be compared with {key}'s {span} mean",
    "zscore": "{column} cannot be compared with {key}'s {span} spread",
    "since_last": "{key} has no earlier transaction in {window}",
    "positive_rate": "{key} has no known positive over {window}",
    "since_positive": "{key} has no known positive in {time}",
    "since_negative": "{key} has no known negative in {time}",
    "positive_run": "{key} has no current run of known positives",
}


def of_level(name: str, level: object) -> str:
    """None is a missing value."""
    if level is None:
        return f"{name} is missing"
    if isinstance(level, bool):
        level = str(level).lower()
    return f"{name} = {int(level) if isinstance(level, float) and level.is_integer() else level}"


def of_number(name: str, value: float) -> str:
    return of_level(name, None if math.isnan(value) else _spelt(value))


def history_wordings(recipe: Recipe) -> dict[str, Wording]:
    """By the feature's name."""
    wordings: dict[str, Wording] = {
        feature.name: _HistoryWording(recipe, table.by, feature)
        for table in recipe.tables
        for feature in recipe.features(table)
    }
    for name, wording in zip(recipe.calendar_names, (_of_hour, _of_weekday), strict=False):
        wordings[name] = partial(wording, recipe.time)
    return wordings


@dataclass(frozen=True)
class _HistoryWording:
    recipe: Recipe
    by: list[str]
    feature: Feature

    def __call__(self, value: float) -> str:
        feature, is_empty = self.feature, self._is_empty(value)
        if math.isnan(value) and not (is_empty and feature.statistic in _EMPTY_WINDOWS):
            return of_number(feature.name, value)
        window = self._duration(feature.length / self._unit)
        return (_EMPTY_WINDOWS if is_empty else _STATISTICS)[feature.statistic].format(
            key=f"the {' and '.join(self.by)}{' pair' * (len(self.by) == 2)}",
            column=feature.column,
            window=window,
            span=window.removesuffix("s").replace(" ", "-"),
            value=_spelt(value),
            transactions=f"{value:.0f} transaction{'s' * (value != 1)}",
            rounded=_spelt(value, 1),
            size=_spelt(abs(value), 1),
            side="below" if value < 0 else "above",
            percent=_spelt(100 * value, 0),
            time=self._duration(value),
        )

    @property
    def _unit(self) -> float:
        """Lengths are in microseconds, and the features' times in seconds."""
        return _MICROSECONDS if self.recipe.clock.calendar else 1

    def _is_empty(self, value: float) -> bool:
        feature = self.feature
        if feature.statistic in ("positive_rate", "positive_run"):
            return value == 0
        if feature.is_duration:
            return value >= (feature.length + self.recipe.delay * feature.uses_labels) / self._unit
        return math.isnan(value)

    def _duration(self, length: float) -> str:
        unit = "time unit"
        if self.recipe.clock.calendar:
            unit = next((name for name, seconds in _UNITS.items() if length >= seconds), "second")
            length /= _UNITS[unit]
        number = _spelt(length, 1)
        return f"{number} {unit}{'s' * (number != '1')}"


def _of_hour(time: str, hour: float) -> str:
    return f"{time} is between {hour:02.0f}:00 and {hour:02.0f}:59" if hour >= 0 else of_number(time, hour)


def _of_weekday(time: str, day: float) -> str:
    return f"{time} is on a {calendar.day_name[int(day)]}" if day in range(7) else of_number(time, day)


def _spelt(number: float, decimals: int = 2) -> str:
    """A number below 1 keeps its first digits instead."""
    if not 1 <= abs(number) < 1e15:
        return f"{number + 0:.{decimals + 1}g}"
    return f"{round(number, decimals):.15g}"

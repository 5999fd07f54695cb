"""A chart's axes and coordinates. `templates/parts.html` draws the result as SVG."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from dimbal.report.numbers import compact

Values = Sequence[float | None]  # None is undefined, and is not drawn

# Distinguishable with the common kinds of colour blindness. The first is the winner's.
COLOURS = ("#1f5fbf", "#e07b00", "#009e73", "#c4488f", "#56b4e9", "#8c6d31", "#6f4bb8", "#333c48")
GREY, RED = "#7c8796", "#d1342f"


@dataclass(frozen=True)
class Axis:
    """Runs from its first tick to its last."""

    title: str
    ticks: Sequence[float] = (0, 0.2, 0.4, 0.6, 0.8, 1)
    is_log: bool = False
    unit: str = ""  # of the ticks: "share", "date" for a date's ordinal, or none

    @staticmethod
    def linear(title: str, values: Iterable[float | None], least_step: float = 1e-4) -> Axis:
        known = defined(values) or [0, 1]
        low, high = min(known), max(known)
        rough = max((high - low) / 5, least_step)
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return Axis(title, [index * step for index in range(first, last + 1)])

    @staticmethod
    def log(title: str, values: Iterable[float | None]) -> Axis:
        powers = [math.log10(value) for value in defined(values) if value > 0] or [0]
        last = math.ceil(max(powers))
        first = max(min(math.floor(min(powers)), last - 1), last - 7)
        return Axis(title, [10.0**power for power in range(first, last + 1)], is_log=True)

    @staticmethod
    def dates(title: str, days: Sequence[int], step: int = 1) -> Axis:
        """At most five ticks, a whole number of `step` days apart."""
        length = max(days[-1] - days[0], step)
        step *= math.ceil(length / step / 4)
        return Axis(title, range(days[0], days[0] + length + step, step), unit="date")

    def label(self, tick: float) -> str:
        if self.unit == "date":
            return f"{dt.date.fromordinal(round(tick)):%d %b}".lstrip("0")
        return f"{100 * tick:g}%" if self.unit == "share" else compact(tick)

    def position(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last."""
        low, high = self.ticks[0], self.ticks[-1]
        if self.is_log:
            return math.log(max(value, low / 10) / low) / math.log(high / low)
        return (value - low) / (high - low)


@dataclass(frozen=True)
class Line:
    name: str
    x: Values
    y: Values
    colour: str = COLOURS[0]
    style: str = "solid"  # a class in style.css: solid, dashed or dotted
    intervals: Sequence[Sequence[float] | None] = ()  # the low and high y of each point
    hollow: Sequence[bool] = ()  # for each point of a dotted line


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    mark: float | None = None  # an x value to mark with a vertical line

    width, height = 300, 200  # of the area inside the axes

    def pixel_x(self, x: float) -> float:
        return round(self.x.position(x) * self.width, 1)

    def pixel_y(self, y: float) -> float:
        return round((1 - self.y.position(y)) * self.height, 1)

    def points(self, line: Line) -> list[tuple[float, float]]:
        pairs = [defined(pair) for pair in zip(line.x, line.y, strict=True)]
        return [(self.pixel_x(pair[0]), self.pixel_y(pair[1])) for pair in pairs if len(pair) == 2]

    def dots(self, line: Line) -> list[tuple[float, float, bool]]:
        """Each defined point of a dotted line, and whether it is hollow."""
        marks = zip_longest(line.x, line.y, line.hollow) if line.style == "dotted" else ()
        known = [(*defined([x, y]), hollow) for x, y, hollow in marks if len(defined([x, y])) == 2]
        return [(self.pixel_x(x), self.pixel_y(y), bool(hollow)) for x, y, hollow in known]

    def whiskers(self, line: Line) -> str:
        """The intervals, as an SVG path."""
        spans = [(x, ends) for x, ends in zip(line.x, line.intervals, strict=False) if x is not None and ends]
        return "".join(f"M{self.pixel_x(x)} {self.pixel_y(a)}V{self.pixel_y(b)}" for x, (a, b) in spans)


def defined(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]

"""Candidates in order of their fold scores, and the few that get a colour and a place in the charts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dimbal.metrics.names import HIGHER_IS_BETTER
from dimbal.report.charts import COLOURS, GREY, Axis

MOST_LEADERS = 14


@dataclass(eq=False)
class Standing:
    name: str
    cv: Mapping[str, Any]  # the mean, std and folds of cv.select_by
    metrics: Mapping[str, Any] = field(default_factory=dict)  # its entry in metrics.json
    diagnostics: Mapping[str, Any] = field(default_factory=dict)  # and in diagnostics.json, for a finalist
    colour: str = GREY


@dataclass(frozen=True)
class Standings:
    """Each list is best first."""

    drawn: Sequence[Standing]
    leaders: Sequence[Standing]  # the drawn ones and the best of the others
    rest: Sequence[Standing]
    finalists: Sequence[Standing]

    @staticmethod
    def of(metrics: Mapping[str, Any], diagnostics: Mapping[str, Any]) -> Standings:
        metric, curves = metrics["select_by"], diagnostics["candidates"]
        entries = metrics["candidates"]
        everyone = ranked(
            (Standing(one["name"], one["cv"][metric], one, curves.get(one["name"], {})) for one in entries),
            metric,
        )
        everyone.sort(key=lambda one: one.name != metrics["best"])  # It may have won a tie.
        finalists = [one for one in everyone if one.diagnostics]
        # The sampler `none` is the baseline, so it is drawn however badly it scores.
        baseline = [one for one in finalists if one.metrics["sampler"] == "none"][:1]
        drawn = _first(len(COLOURS), finalists, always=baseline)
        for one, colour in zip(drawn, COLOURS, strict=False):
            one.colour = colour
        leaders = _first(MOST_LEADERS, everyone, always=drawn)
        return Standings(drawn, leaders, [one for one in everyone if one not in leaders], finalists)

    @property
    def best(self) -> Standing:
        return self.drawn[0]


def ranked(standings: Iterable[Standing], metric: str) -> list[Standing]:
    sign = -1 if HIGHER_IS_BETTER[metric] else 1
    return sorted(standings, key=lambda one: math.inf if one.cv["mean"] is None else sign * one.cv["mean"])


def fold_axis(standings: Iterable[Standing]) -> Axis:
    """Never so narrow that a difference in the fourth decimal looks like a lead."""
    return Axis.linear("", (value for one in standings for value in one.cv["folds"]), least_step=0.005)


def _first(most: int, among: Sequence[Standing], always: Sequence[Standing]) -> list[Standing]:
    chosen = list(dict.fromkeys([*always, *among]))[:most]
    return [one for one in among if one in chosen]

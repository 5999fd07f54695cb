"""Candidates in order of their fold scores, and the few that get a colour and a place in the charts."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dimbal.metrics.names import HIGHER_IS_BETTER
from dimbal.report.charts import COLOURS, GREY, Axis, defined
from dimbal.report.numbers import decimals_apart

MOST_LEADERS = 14


@dataclass(eq=False)
class Standing:
    name: str
    cv: Mapping[str, Any]  # the mean, std and folds of cv.select_by
    metrics: Mapping[str, Any] = field(default_factory=dict)  # its entry in metrics.json
    diagnostics: Mapping[str, Any] = field(default_factory=dict)  # and in diagnostics.json, for a finalist
    colour: str = GREY

    @property
    def family(self) -> str:
        """The name without the grid point. Each finalist is the only one of its family."""
        return f"{self.metrics['sampler']}+{self.metrics['model']}"

    @property
    def rows_used(self) -> str:
        """A sentence, if its model trained on only a sample of the rows that it was given."""
        given, used = sum((self.metrics["resampled_rows"] or {}).values()), self.metrics.get("rows_used")
        if not used or used >= given:
            return ""
        return f"{self.family} trained on a sample of {used:,} of the {given:,} rows that it was given."

    @property
    def settings(self) -> list[str]:
        """Its point on the grid."""
        return [
            f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
            for point in self.metrics["grid"].values()
            for key, value in point.items()
        ]


@dataclass(frozen=True)
class Standings:
    """Each list is best first."""

    drawn: Sequence[Standing]
    leaders: Sequence[Standing]  # the drawn ones and the best of the others
    rest: Sequence[Standing]
    finalists: Sequence[Standing]

    @staticmethod
    def of(metrics: Mapping[str, Any], diagnostics: Mapping[str, Any]) -> Standings:
        metric, curves = metrics["select_by"], diagnostics.get("candidates", {})
        entries = metrics["candidates"]
        everyone = ranked(
            (Standing(one["name"], one["cv"][metric], one, curves.get(one["name"], {})) for one in entries),
            metric,
        )
        everyone.sort(key=lambda one: one.name != metrics["best"])  # It may have won a tie.
        finalists = [one for one in everyone if one.metrics["test"]]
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

    @property
    def everyone(self) -> list[Standing]:
        return [*self.leaders, *self.rest]

    @cached_property
    def decimals(self) -> int:
        return decimals_apart(one.cv["mean"] for one in self.leaders)

    @cached_property
    def shared_settings(self) -> dict[str, list[str]]:
        """For each family with a grid of several points, the settings that all of them have."""
        grids = defaultdict(list)
        for one in self.everyone:
            grids[one.family].append(one.settings)
        return {
            family: [setting for setting in points[0] if all(setting in point for point in points)]
            for family, points in grids.items()
            if len(points) > 1
        }

    def distinction(self, one: Standing) -> tuple[str, str]:
        """What tells a candidate from the others: its family, unless all have it, and its own settings."""
        shared = self.shared_settings.get(one.family, ())
        own = ", ".join(setting for setting in one.settings if setting not in shared)
        return ("" if own and len(self.finalists) == 1 < len(self.leaders) else one.family), own


def ranked(standings: Iterable[Standing], metric: str) -> list[Standing]:
    sign = -1 if HIGHER_IS_BETTER[metric] else 1
    return sorted(standings, key=lambda one: math.inf if one.cv["mean"] is None else sign * one.cv["mean"])


def fold_axis(standings: Iterable[Standing]) -> Axis:
    """Never so narrow that a difference in the fourth digit looks like a lead."""
    values = defined(value for one in standings for value in one.cv["folds"])
    return Axis.linear("", values, least_step=min(0.005, max(map(abs, values), default=0) / 50) or 0.005)


def _first(most: int, among: Sequence[Standing], always: Sequence[Standing]) -> list[Standing]:
    chosen = list(dict.fromkeys([*always, *among]))[:most]
    return [one for one in among if one in chosen]

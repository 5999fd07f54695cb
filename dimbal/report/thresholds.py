"""The report's threshold section: charts and a table of what each threshold would do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dimbal.report.charts import COLOURS, GREY, RED, Axis, Chart, Line, Values, defined
from dimbal.report.headline import Headline
from dimbal.report.numbers import count

_RECALLS_LISTED = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95)
_MULTIPLES_LISTED = (0.25, 0.5, 0.75, 1.5, 2, 4, 8)  # of a budget
_BUDGETED = {"alerts": "alerts_per_day", "false_positive_rate": "false_positive_rate"}
_FIRST_COLUMN = _BUDGETED | {"precision": "precision", "cost": "cost"}
_FIRST_CHART = {"alerts": "Workload", "cost": "Cost"}


@dataclass(frozen=True)
class Thresholds:
    """What the job's rule is about comes first, among the charts and among the columns."""

    headline: Headline
    validation: Mapping[str, Any]  # the winner's curves, from `dimbal.metrics.curves.CurvePoints.curves`

    @cached_property
    def curves(self) -> dict[str, list[Any]]:
        curves = {name: values for name, values in self.validation.items() if name != "calibration"}
        if self.headline.rule_name == "cost":
            curves["fees"] = [self.headline.rule_value * n for n in curves["alerts"]]
            curves["cost"] = list(map(sum, zip(curves["fees"], curves["missed_amount"], strict=True)))
        return curves

    @property
    def period(self) -> str:
        """What amounts are totals over."""
        if not (covered := self.headline.metrics.get("evaluation", {}).get("days")):
            return "in all"
        days = count(covered["validation"])
        return f"in {days} day{'s' * (days != '1')}"

    @property
    def columns(self) -> dict[str, str]:
        titles = {
            "recall": "Recall",
            "precision": "Precision",
            self._load: self._load_title,
            "false_positive_rate": "False-positive rate",
            "missed_amount": f"Amount missed {self.period}",
            "cost": f"Total cost {self.period}",
        }
        names = [_FIRST_COLUMN.get(self.headline.rule_name, "recall"), *titles]
        return {name: titles[name] for name in names if name in self.curves}

    @property
    def points(self) -> list[dict[str, Any]]:
        """The chosen threshold, and the highest that reaches each of a few recalls or budgets."""
        name, steps = "recall", list(_RECALLS_LISTED)
        if (budget := self.headline.rule_value) and self.headline.rule_name in _BUDGETED:
            name, steps = _BUDGETED[self.headline.rule_name], [budget * n for n in _MULTIPLES_LISTED]
        points = [dict(zip(self.curves, row, strict=True)) for row in zip(*self.curves.values(), strict=True)]
        listed = [next((one for one in points if (one[name] or 0) >= least), None) for least in steps]
        listed += [one for one in points if one["threshold"] == self.headline.best["threshold"]][:1]
        by_threshold = {one["threshold"]: one for one in listed if one}
        return [by_threshold[threshold] for threshold in sorted(by_threshold, reverse=True)]

    @property
    def charts(self) -> list[Chart]:
        """Quality, workload and cost, over one axis of thresholds."""
        curves, chosen = self.curves, self.headline.best["threshold"]
        x = Axis.linear("Threshold", [0, chosen, *curves["threshold"]])
        if chosen and chosen < x.ticks[-1] / 10:
            x = Axis.log("Threshold", [chosen / 3, x.ticks[-1]])
        quality = [self._line("Precision", "precision"), self._line("Recall", "recall", COLOURS[1])]
        quality += self._aim("Aim", "precision", "recall")
        load = [self._line(self._load_title, self._load), *self._aim("Budget", "alerts")]
        pairs = zip(curves[self._load], curves["threshold"], strict=True)
        in_view = [*(n for n, threshold in pairs if threshold >= x.ticks[0]), *load[-1].y[:1]]
        charts = [
            Chart("Quality", x, Axis("Share"), quality, chosen),
            Chart("Workload", x, Axis.log(self._load_title, in_view), load, chosen),
            Chart("Cost", x, *self._losses(), chosen),
        ]
        return sorted(charts, key=lambda chart: chart.title != _FIRST_CHART.get(self.headline.rule_name))

    @property
    def _load(self) -> str:
        return "alerts_per_day" if "alerts_per_day" in self.curves else "alerts"

    @property
    def _load_title(self) -> str:
        if self._load == "alerts_per_day":
            return "Alerts per day"
        return "Weighted alerts" if self.headline.weight else "Alerts"

    def _line(self, title: str, values: str | Values, colour: str = COLOURS[0]) -> Line:
        y = self.curves[values] if isinstance(values, str) else values
        return Line(title, self.curves["threshold"], y, colour)

    def _aim(self, title: str, *rules: str) -> list[Line]:
        level = [self.headline.rule_value] * 2
        return [Line(title, [0, 1], level, GREY, "dashed")] if self.headline.rule_name in rules else []

    def _losses(self) -> tuple[Axis, Sequence[Line]]:
        curves = self.curves
        if "missed_amount" in curves:
            unit, lines = "Amount", [self._line("Amount missed", "missed_amount", RED)]
            if "cost" in curves:
                lines += [self._line("Fees", "fees", GREY), self._line("Total", "cost")]
        else:
            positives = curves["alerts"][-1] * (curves["precision"][-1] or 0)
            missed = [None if recall is None else positives * (1 - recall) for recall in curves["recall"]]
            pairs = zip(curves["alerts"], curves["precision"], strict=True)
            false = [n * (1 - (precision or 0)) for n, precision in pairs]
            unit = "Weighted rows" if self.headline.weight else "Rows"
            lines = [self._line("Positives missed", missed, RED), self._line("False alerts", false, GREY)]
        # The axis stops a little above the cost of never alerting, or of the chosen threshold.
        pairs = zip(lines[-1].y, curves["threshold"], strict=True)
        in_use = [n for n, threshold in pairs if threshold >= (self.headline.best["threshold"] or 1)]
        title = f"{unit} {self.period}" if "alerts_per_day" in curves else unit
        return Axis.linear(title, [0, *(1.2 * n for n in defined([*lines[0].y, *in_use]))]), lines

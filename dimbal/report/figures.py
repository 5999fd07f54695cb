"""The line charts: what goes on each axis."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dimbal.report.charts import COLOURS, GREY, RED, Axis, Chart, Line, defined
from dimbal.report.numbers import SHARES
from dimbal.report.standings import Standing

Epochs = Sequence[Mapping[str, float]]

_MOST_EPOCHS_DRAWN = 150
_LOSSES = ("train_loss", "Training", GREY), ("validation_loss", "Early stopping", RED)


def precision_recall(drawn: Sequence[Standing]) -> Chart:
    rate = drawn[0].metrics["test"]["positive_rate"]
    lines = [_chance([0, 1], [rate, rate])]
    for one in reversed(drawn):  # The winner is drawn last, on top.
        curves = one.diagnostics["test"]
        recall, precision = [0, *curves["recall"]], curves["precision"]
        lines.append(Line(one.name, recall, [*precision[:1], *precision], one.colour))
    return Chart("Precision and recall", Axis("Recall"), Axis("Precision"), lines)


def roc(drawn: Sequence[Standing]) -> Chart:
    lines = [_chance([0, 1], [0, 1])]
    for one in reversed(drawn):
        curves = one.diagnostics["test"]
        lines.append(Line(one.name, [0, *curves["false_positive_rate"]], [0, *curves["recall"]], one.colour))
    return Chart("ROC", Axis("False-positive rate"), Axis("Recall"), lines)


def calibration(drawn: Sequence[Standing]) -> Chart:
    bands = {one: one.diagnostics["test"]["calibration"] for one in reversed(drawn)}
    shares = [share for bins in bands.values() for share in (*bins["mean_score"], *bins["positive_rate"])]
    ticks = Axis.log("", [1, *shares]).ticks[-6:]
    lines = [Line("Perfect", ticks, ticks, GREY, "dashed")]
    for one, bins in bands.items():
        # A log scale has no place for 0, and leaving out a band with no positives would mislead.
        xs, ys = ([max(n or 0, ticks[0]) for n in bins[key]] for key in ("mean_score", "positive_rate"))
        lines.append(Line(one.name, xs, ys, one.colour, "dotted"))
    x, y = Axis("Mean score", ticks, is_log=True), Axis("Share that is positive", ticks, is_log=True)
    return Chart("Scores against outcomes", x, y, lines)


def over_time(
    title: str,
    values: Mapping[str, float | None],
    period: str,
    *,
    is_share: bool = False,
    intervals: Sequence[Sequence[float] | None] = (),
    hollow: Sequence[bool] = (),
    level: tuple[str, float | None] = ("", None),
) -> Chart:
    """`values` are by the first date of each "day" or "week". `level` is a named value to compare with."""
    days = [dt.date.fromisoformat(first).toordinal() for first in values]
    years = " to ".join(dict.fromkeys((min(values)[:4], max(values)[:4])))
    x = Axis.dates(
        f"{'Week from' if period == 'week' else 'Day'}, {years}", days, 7 if period == "week" else 1
    )
    lines = [Line(f"Each {period}", days, list(values.values()), COLOURS[0], "dotted", intervals, hollow)]
    if level[1] is not None:
        lines.insert(0, Line(level[0], [x.ticks[0], x.ticks[-1]], [level[1]] * 2, GREY, "dashed"))
    ends = [end for pair in intervals for end in pair or ()]
    y = Axis.linear("", [0, level[1], *values.values(), *ends])
    return Chart(title, x, replace(y, unit="share" if is_share else ""), lines)


def metric_over_time(
    title: str, metric: str, periods: Mapping[str, Any], period: str, level: tuple[str, float | None]
) -> Chart:
    """One metric of the `periods` of metrics.json. Small periods are hollow."""
    return over_time(
        title,
        {first: one[metric] for first, one in periods.items()},
        period,
        is_share=metric in SHARES,
        intervals=[one["intervals"].get(metric) for one in periods.values()],
        hollow=[one["small"] for one in periods.values()],
        level=level,
    )


def learning(title: str, fits: Sequence[Epochs]) -> Chart:
    """The losses of one candidate, with a pair of lines for each of its fits."""
    lines = []
    for epochs in fits:
        shown = [*epochs[: -1 : 1 + len(epochs) // _MOST_EPOCHS_DRAWN], epochs[-1]]
        numbers, style = [epoch["epoch"] for epoch in shown], "solid" if len(shown) > 12 else "dotted"
        for key, name, colour in _LOSSES:
            if defined(losses := [epoch.get(key) for epoch in shown]):
                lines.append(Line(name, numbers, losses, colour, style))
    x = Axis.linear("Epoch", [0, *(epochs[-1]["epoch"] for epochs in fits)], least_step=1)
    return Chart(title, x, Axis.linear("Loss", (loss for line in lines for loss in line.y)), lines)


def _chance(x: Sequence[float], y: Sequence[float | None]) -> Line:
    return Line("Chance", x, y, GREY, "dashed")

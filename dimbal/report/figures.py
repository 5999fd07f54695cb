"""The line charts: what goes on each axis."""

from collections.abc import Mapping, Sequence
from typing import Any

from dimbal.report.charts import COLOURS, GREY, RED, Axis, Chart, Line, defined
from dimbal.report.standings import Standing

Curves = Mapping[str, Any]  # from `dimbal.metrics.curves.CurvePoints.curves`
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
    return Chart("ROC", Axis("False positive rate"), Axis("Recall"), lines)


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


def against_threshold(curves: Curves, chosen: float | None, fee: float | None) -> list[Chart]:
    """Quality, workload and cost, over one axis of thresholds."""
    thresholds = curves["threshold"]
    x = Axis("Threshold")
    if chosen and chosen < 0.1:
        x = Axis.log("Threshold", [chosen / 3, 1])

    def line(name: str, values: Sequence[float | None], colour: str = COLOURS[0]) -> Line:
        return Line(name, thresholds, values, colour)

    quality = [line("Precision", curves["precision"]), line("Recall", curves["recall"], COLOURS[1])]
    load = "Alerts per day" if "alerts_per_day" in curves else "Alerts"
    alerts = curves.get("alerts_per_day", curves["alerts"])
    in_view = [n for n, threshold in zip(alerts, thresholds, strict=True) if threshold >= x.ticks[0]]
    if "missed_amount" in curves:
        unit, losses = "Amount", [line("Amount missed", curves["missed_amount"], RED)]
    else:
        unit, losses = "Rows", [line("Positives missed", _missed_rows(curves), RED)]
    # The axis stops a little above the cost of never alerting: beyond that, no threshold is of interest.
    y = Axis.linear(unit, [0, *(1.2 * loss for loss in defined(losses[0].y))])
    if fee:
        losses += [line("Fees", [fee * n for n in curves["alerts"]], GREY), line("Total", costs(curves, fee))]
    elif unit == "Rows":
        pairs = zip(curves["alerts"], curves["precision"], strict=True)
        losses.append(line("False alerts", [n * (1 - (precision or 0)) for n, precision in pairs], GREY))
    return [
        Chart("Quality", x, Axis("Share"), quality, chosen),
        Chart("Workload", x, Axis.log(load, in_view), [line(load, alerts)], chosen),
        Chart("Cost", x, y, losses, chosen),
    ]


def costs(curves: Curves, fee: float) -> list[float]:
    return [fee * n + missed for n, missed in zip(curves["alerts"], curves["missed_amount"], strict=True)]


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


def _missed_rows(curves: Curves) -> list[float | None]:
    """The last point alerts on every row, so it tells how many are positive."""
    positives = curves["alerts"][-1] * (curves["precision"][-1] or 0)
    return [None if recall is None else positives * (1 - recall) for recall in curves["recall"]]

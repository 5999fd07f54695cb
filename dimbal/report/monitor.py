"""The page and the terminal summary of `dimbal monitor`, from monitor.json."""

from collections.abc import Mapping
from typing import Any

from dimbal.metrics.names import TITLES
from dimbal.report.charts import Chart
from dimbal.report.figures import metric_over_time, over_time
from dimbal.report.headline import Finding
from dimbal.report.numbers import count, figure, score
from dimbal.report.templating import pages
from dimbal.report.terminal import print_lines, print_table

Result = Mapping[str, Any]

_MOST_DRIFT_CHARTS = 4
_MOST_PERIODS_PRINTED = 14


def render_monitor(result: Result) -> str:
    peaks = _peaks(result)
    return pages.get_template("monitor.html").render(
        result=result,
        findings=_findings(result),
        metrics=_metrics(result),
        peaks=peaks,
        drifted=_drifted(result),
        rows_used=_rows_used(result),
        metric_charts=_metric_charts(result),
        load_charts=_load_charts(result),
        drift_charts=_drift_charts(result, list(peaks)),
    )


def print_monitor(result: Result, folder: str) -> None:
    """The verdict comes last, where a terminal leaves it in view."""
    metric, periods = result["select_by"], list(result["periods"].items())
    rows = [
        [
            start,
            *(count(one[key]) for key in ("rows", "alerts", "labelled_rows")),
            figure(one[metric], metric),
            score(one["drift"].get("score")),
            count(len(one["drifted"])),
        ]
        for start, one in periods[-_MOST_PERIODS_PRINTED:]
    ]
    headings = ["Rows", "Alerts", "Labelled", TITLES[metric], "Score's drift", "Drifted"]
    earlier = f" ({len(periods) - len(rows)} earlier ones are in the report)" * (len(rows) < len(periods))
    print_lines(_rows_used(result))
    period = result["period"] or "period"
    print_table(f"Each {period}{earlier}", [period.capitalize(), *headings], rows)
    print_lines(["", result["verdict"]])
    for finding in _findings(result):
        print_lines([finding.title, *(f"  {detail}" for detail in finding.details)])
    print_lines(["", f"Report: {folder}/report.html"])


def _findings(result: Result) -> list[Finding]:
    findings = [Finding("warn", one["title"], one["details"]) for one in result["findings"]]
    if gate := result["gate"]:
        tone, title = ("good", "The bounds are kept") if gate["checks"] else ("warn", "No bound was checked")
        tone, title = (tone, title) if gate["passed"] else ("bad", "A bound is broken")
        findings.insert(0, Finding(tone, title, [one["message"] for one in gate["checks"]] + gate["skipped"]))
    return findings


def _rows_used(result: Result) -> list[str]:
    overall, (trained_on, unscored) = result["overall"], result["left_out"].values()
    unlabelled = overall["rows"] - overall["labelled_rows"] - overall["too_young"]
    sentences = [
        (trained_on, f"rows up to {result['trained_until']}, the end of training, are left out."),
        (unscored, "rows with too little history are left out."),
        (
            overall["too_young"],
            f"rows after {result['labelled_until']} are too young to have their labels as of "
            f"{result['as_of']} (--as-of). They count only for drift and alerts.",
        ),
        (unlabelled * result["has_new_rows"], "rows have no label, and count only for drift and alerts."),
    ]
    return [f"{n_rows:,} {rest}" for n_rows, rest in sentences if n_rows]


def _metrics(result: Result) -> list[str]:
    wanted = result["select_by"], "average_precision", "precision", "recall", "roc_auc", "amount_caught"
    return [name for name in dict.fromkeys(wanted) if name in result["overall"]["intervals"]]


def _drifted(result: Result) -> set[str]:
    return {name for one in (result["overall"], *result["periods"].values()) for name in one["drifted"]}


def _peaks(result: Result) -> dict[str, float]:
    """Each column's highest index. Those that drifted come first, and those that follow time last."""
    periods, drifted, timed = result["periods"].values(), _drifted(result), {*result["follows_time"]}
    derived = drifted & {*result["history_features"]}
    peaks = {name: max(one["drift"].get(name, 0) for one in periods) for name in result["drift"]}
    order = sorted(
        peaks, key=lambda name: (name not in drifted, name in timed, name in derived, -result["drift"][name])
    )
    return {name: peaks[name] for name in order}


def _metric_charts(result: Result) -> list[Chart]:
    labelled = {start: one for start, one in result["periods"].items() if one["labelled_rows"]}
    if len(labelled) < 2:
        return []
    period, names = result["period"], _metrics(result)[: 3 if result["against"] else 4]
    charts = [
        metric_over_time(TITLES[name], name, labelled, period, ("The run's test", result["test"].get(name)))
        for name in names
    ]
    if result["against"]:
        paired = {start: one["difference"][names[0]] for start, one in labelled.items()}
        values = {start: one["difference"] for start, one in paired.items()}
        title, intervals = (
            f"{TITLES[names[0]]} minus the other model's",
            [one["interval"] for one in paired.values()],
        )
        charts.insert(1, over_time(title, values, period, intervals=intervals, level=("No difference", 0)))
    return charts


def _load_charts(result: Result) -> list[Chart]:
    if len(periods := result["periods"]) < 2:
        return []
    load = {start: one["alerts_per_day"] for start, one in periods.items()}
    rows = {start: one["rows"] / one["days"] if one["days"] else None for start, one in periods.items()}
    tested = "The run's test", result["test"].get("alerts_per_day")
    return [
        over_time("Alerts per day", load, result["period"], level=tested),
        over_time("Rows per day", rows, result["period"]),
    ]


def _drift_charts(result: Result, ranked: list[str]) -> list[Chart]:
    if len(periods := result["periods"]) < 2:
        return []
    names = sorted(ranked, key=lambda name: name != "score")[:_MOST_DRIFT_CHARTS]
    return [
        over_time(
            f"Drift of {name}",
            {start: one["drift"].get(name) for start, one in periods.items()},
            result["period"],
            level=("The limit, before chance and variation", result["drift_limit"]),
        )
        for name in names
    ]

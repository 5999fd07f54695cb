"""`dimbal monitor`: drift, the alert load, and the metrics on rows whose labels have arrived."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dimbal import events
from dimbal.engine import Constant, together
from dimbal.errors import DataError, JobError
from dimbal.formats import FORMAT_VERSION, read_json, write_json
from dimbal.job.commands.batch import run_on_files
from dimbal.job.commands.monitor_counts import BY_DAY, LEFT_OUT, Counting, Counts, count_block
from dimbal.job.commands.monitor_findings import judged
from dimbal.job.commands.monitor_times import Times
from dimbal.job.commands.scoring import ModelInput, reduce_scores_and_faults
from dimbal.job.config.keys import Files
from dimbal.job.config.monitor_keys import MonitorKeys
from dimbal.job.config.settings import get_key
from dimbal.job.store.folder import RunFolder
from dimbal.job.store.output import Draft, replacing_files
from dimbal.job.store.submission import check_output_outside_input
from dimbal.job.store.trained import TrainedRun
from dimbal.metrics.context import DEFAULT_FALSE_POSITIVE_RATE, MetricContext
from dimbal.metrics.estimates import Estimate, Period, estimate, estimate_with_periods, period_starts
from dimbal.metrics.names import TITLES
from dimbal.read.declared import time_name
from dimbal.read.roles import check_columns
from dimbal.report.monitor import render_monitor
from dimbal.serving.drift import SCORE, Drift
from dimbal.storage import Location
from dimbal.table.spelling import label_key

DRIFT_LIMIT = 0.2  # unless gate.max_drift is set
ALL = "all"  # the one period of rows without timestamps

_DRIFT_ROWS_A_DAY, _FEWEST_DRIFT_ROWS = 10_000, 200_000
_FREE_OF_THRESHOLD = "average_precision", "roc_auc", "recall_at_fpr", "log_loss", "brier"
_ROLES = {"groups": "group", "amounts": "amount", "weights": "weight"}


@dataclass(frozen=True)
class MonitorOptions:
    against: TrainedRun | None = None
    as_of: str | None = None
    period: Period | None = None


def monitor_files(
    run: TrainedRun,
    keys: MonitorKeys,
    earlier: Files | None,
    options: MonitorOptions,
    output: Location,
    overwrite: bool,
) -> dict[str, Any]:
    """Write monitor.json and report.html, and return the former."""
    runs = [run, *filter(None, [options.against])]
    _check_runs(runs)
    for files in filter(None, [keys.data, earlier]):
        check_output_outside_input(files, output, part="")

    async def work(draft: Draft) -> dict[str, Any]:
        notes: list[str] = []
        result = await events.keeping_notes(_monitor(runs, keys, earlier, options, draft.scratch), notes)
        result = judged(result, keys.gate) | {"notes": list(dict.fromkeys(notes))}
        write_json(draft.parts / "monitor.json", result)
        (draft.parts / "report.html").write_bytes(render_monitor(result).encode())
        return result

    drafts = replacing_files(output, ["report.html", "monitor.json"], overwrite)
    return run_on_files(keys.data, keys.cluster, drafts, work)


def _check_runs(runs: Sequence[TrainedRun]) -> None:
    for run in runs:
        if not run.job:
            raise JobError(
                f"{run.root} has a model but not its run, which says how late labels are and what the model "
                "was trained on. Name the whole run folder."
            )
    classes = {(run.model.calibration.positive, *map(label_key, run.model.index["classes"])) for run in runs}
    if len(classes) > 1:
        raise JobError("--against needs a model with the same classes, and the same positive class.")


async def _monitor(
    runs: Sequence[TrainedRun],
    keys: MonitorKeys,
    earlier: Files | None,
    options: MonitorOptions,
    scratch: Location,
) -> dict[str, Any]:
    run, target = runs[0], runs[0].model.index["target"]
    run.note_blocked_groups("Its test figures also leave them out, so they may differ from these.")
    time = next(filter(None, (one.time_columns for one in runs)), ())
    roles = {key: name for key, role in _ROLES.items() if (name := run.column(role))}
    codes = [roles["groups"]] if "groups" in roles else []
    typed = [name for name in (target, *roles.values()) if name and name not in codes]
    inputs = [
        await ModelInput.open(
            one.model, keys.data, earlier, scratch, time=time, typed=typed, codes=codes, lenient=True
        )
        for one in runs
    ]
    source = inputs[0].source
    times, drift = await _times(runs, inputs, time, keys, options), _drift_of(run)
    for name in sorted({target, *roles.values()} - {*source.schema.names}):
        events.note(f"The data has no column {name!r}, so the metrics that need it are left out.")
    if "weights" in roles and roles["weights"] not in source.schema.names:
        events.note("The metrics are not weighted, though the run's test figures are.")
    counting = Counting(
        times,
        drift,
        max(_DRIFT_ROWS_A_DAY * len(times.day_shares), _FEWEST_DRIFT_ROWS) / source.n_rows,
        target if target in source.schema.names and times.has_new_rows else None,
        {key: name for key, name in roles.items() if name in source.schema.names},
        scratch / "labelled",
    )
    with events.stage("predict"):
        counts, faults = await reduce_scores_and_faults(
            "predict", inputs, counting.columns, count_block, Counts.merge, Constant(counting)
        )
    if not counts.by_day:
        raise DataError("No new row has enough history to be scored. Pass earlier rows with --history.")
    metrics = read_json(run.root / "metrics.json")
    with events.stage("evaluate"):
        context = _context(run, metrics, counting, counts)
        estimates = await together(
            _estimates(one, number, counting, counts, context, source.n_rows)
            for number, one in enumerate(runs)
        )
    limit = DRIFT_LIMIT if not keys.gate or keys.gate.max_drift is None else keys.gate.max_drift
    days = np.array(list(counts.by_day))
    starts = period_starts(times.period or "day", days)
    parts = {str(np.datetime64(start, "D")): days[starts == start] for start in np.unique(starts).tolist()}
    figures = {
        name: _figures(own.tolist(), counting, counts, limit, [found.get(name) for found in estimates])
        for name, own in ({ALL: days} | (parts if times.period else {})).items()
    }
    return {
        "format_version": FORMAT_VERSION,
        "finished": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
        "name": run.job["name"],
        "run": str(run.root),
        "against": str(runs[1].root) if runs[1:] else None,
        "select_by": (keys.gate and keys.gate.metric) or metrics["select_by"],
        "trained_until": times.spelt(times.trained_until),
        "has_new_rows": times.has_new_rows,
        "as_of": times.spelt(times.as_of),
        "labelled_until": times.spelt(times.labelled_until),
        "left_out": dict(zip(LEFT_OUT, counts.left_out.tolist(), strict=True)),
        "faults": faults[0],
        "faults_against": faults[1] if runs[1:] else None,
        "drift": figures[ALL]["drift"],
        "drift_limit": limit,
        "follows_time": drift.follows_time,
        "history_features": drift.of_history,
        "test": _test_figures(metrics, has_own_threshold=not keys.threshold),
        "overall": figures[ALL],
        "period": times.period,
        "periods": {name: figures[name] for name in (parts if times.period else [ALL])},
    }


async def _times(
    runs: Sequence[TrainedRun],
    inputs: Sequence[ModelInput],
    time: Sequence[str],
    keys: MonitorKeys,
    options: MonitorOptions,
) -> Times:
    delays = keys.data.label_delay, *(get_key(runs[0].job, key) for key in ("data.label_delay", "split.gap"))
    delay = next((one for one in delays if one is not None), None)
    if time:
        check_columns([("data.time", name) for name in time], inputs[0].source.schema)
        times = await Times.of(inputs, time_name(time), delay, options.as_of, options.period)
    elif delay or options.as_of or options.period:
        raise JobError("--as-of, --period and data.label_delay need a run whose job has data.time.")
    else:
        times = Times()
    for run in (run for run in runs if not run.column("time")):
        manifest = RunFolder(run.root).manifest() or {}
        if manifest["input_fingerprint"] == keys.data.listing().fingerprint:
            return replace(times, has_new_rows=False)
        events.note(
            f"The job of {run.root} has no data.time, so its training rows cannot be told from new ones. "
            "If the data holds any, the metrics are too good."
        )
    return times


def _drift_of(run: TrainedRun) -> Drift:
    diagnostics = read_json(run.root / "diagnostics.json") or {}
    scores = get_key(diagnostics, "refit.scores" if run.model.index.get("refit") else "scores")
    drift = Drift.of(run.model, scores)
    if SCORE not in drift.references:
        lacks = "its scores, so the score's" if drift.references else "its training rows, so"
        events.note(f"The run has no profile of {lacks} drift cannot be measured. Train it again to get one.")
    return drift


def _context(run: TrainedRun, metrics: dict[str, Any], counting: Counting, counts: Counts) -> MetricContext:
    """A day counts by the share of its rows that have a label."""
    settings, shares = metrics.get("evaluation") or run.job["evaluate"], counting.times.day_shares
    return MetricContext(
        run.model.calibration.positive,
        settings["alerts_per_day"],
        has_days=bool(counting.times.period),
        has_groups="groups" in counting.roles,
        has_amounts="amounts" in counting.roles,
        has_weights="weights" in counting.roles,
        day_shares={
            day: float(shares[day] * labelled / rows)
            for day, (rows, _, labelled, _) in counts.by_day.items()
            if labelled and day in shares
        },
        false_positive_rate=settings.get("false_positive_rate", DEFAULT_FALSE_POSITIVE_RATE),
    )


async def _estimates(
    run: TrainedRun, number: int, counting: Counting, counts: Counts, context: MetricContext, n_rows: int
) -> dict[str, Estimate]:
    """For all the labelled rows, and for each period that has any. All models share one seed."""
    if not counts.classes:
        return {}
    table = counts.labelled(counting.folder, run.model.index["classes"], number, n_rows)
    rule, period = (run.model.calibration, run.model.decision_threshold), counting.times.period
    if not period:
        return {ALL: await estimate(table, context, rule, 0)}
    overall, periods = await estimate_with_periods(table, context, rule, 0, period)
    return {ALL: overall, **periods}


def _figures(
    days: list[int], counting: Counting, counts: Counts, limit: float, estimates: Sequence[Estimate | None]
) -> dict[str, Any]:
    """Of one period, or of all. The alert load counts the rows without a label too."""
    times, (found, *others) = counting.times, estimates
    figures = found.summary() if found else {"positives": None, "small": True, "intervals": {}}
    figures["intervals"] = {
        name: ends for name, ends in figures["intervals"].items() if name != "alerts_per_day"
    }
    figures |= zip(BY_DAY, np.sum([counts.by_day[day] for day in days], axis=0).tolist(), strict=True)
    n_days = sum(times.day_shares.get(day, 0) for day in days) if times.period else None
    figures |= {"days": n_days, "alerts_per_day": figures["alerts"] / n_days if n_days else None}
    starts = {*period_starts(times.period or "day", np.array(days)).tolist()} & {*counts.bins}
    figures |= {"drift": {}, "drifted": []}
    if starts:
        bins = np.sum([counts.bins[start] for start in starts], axis=0)
        figures["drift"] = counting.drift.indices(bins)
        if n_days is None or n_days >= 0.5 or len(days) == len(counts.by_day):  # A night is unlike a day.
            figures["drifted"] = counting.drift.beyond(limit, bins, is_whole_week=len(days) >= 7)
    if found and others and others[0]:
        figures["against"] = {name: others[0].metrics[name] for name in others[0].intervals}
        figures["difference"] = found.minus(others[0])
    return figures


def _test_figures(metrics: dict[str, Any], has_own_threshold: bool) -> dict[str, Any]:
    best = next(one for one in metrics["candidates"] if one["name"] == metrics["best"])
    names = [name for name in (TITLES if has_own_threshold else _FREE_OF_THRESHOLD) if name in best["test"]]
    intervals = best.get("test_intervals") or {}
    return {name: best["test"][name] for name in names} | {
        "intervals": {name: intervals.get(name) for name in names}
    }

"""Events as they happen, on standard error: for a terminal, a log file or a log collector."""

import json
import math
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from dimbal import events
from dimbal.events import Event, roughly
from dimbal.report.stage_progress import StageProgress

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MOST_NAMES = 40
_SECONDS_BETWEEN_SEARCH_LINES = 30


@contextmanager
def showing_progress(log_format: str) -> Iterator[None]:
    if log_format == "json" or not sys.stderr.isatty():
        with events.listening(json_log if log_format == "json" else PlainLog()):
            yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    words = TextColumn("{task.description:8}"), BarColumn(24), TextColumn("{task.fields[detail]}")
    columns = SpinnerColumn(), *words, TimeElapsedColumn()
    display = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    # The total stays out of reach, because rich stops the clock of a task that has reached it.
    line = display.add_task("", total=1.001, detail="")
    log, progress = PlainLog(timestamps=False), StageProgress()

    def show(event: Event) -> None:
        """The bar is there only during a stage, so that it cannot run into the command's results."""
        progress(event)
        now = progress.position
        display.update(line, description=now.stage, completed=now.share, detail=now.detail)
        if event["event"] == "stage_started":
            display.live.start(refresh=True)
            return
        if event["event"] == "stage_finished":
            display.live.stop()
        log(event)

    try:
        with events.listening(show):
            yield
    finally:
        display.live.stop()


def json_log(event: Event) -> None:
    if event["event"] not in events.TRANSIENT:
        print(json.dumps(event), file=sys.stderr, flush=True)


class PlainLog:
    def __init__(self, timestamps: bool = True) -> None:
        self._timestamps = timestamps
        self._notes: set[str] = set()
        self._last_search_line = 0.0

    def __call__(self, event: Event) -> None:
        if event["event"] == "note":  # Every fold may send the same note.
            if event["message"] in self._notes:
                return
            self._notes.add(event["message"])
        if event["event"] == "search_progress":  # Several searches may be under way.
            if event["time"] - self._last_search_line < _SECONDS_BETWEEN_SEARCH_LINES:
                return
            self._last_search_line = event["time"]
        for line in stamped_lines(event) if self._timestamps else map(printable, _lines(event)):
            print(line, file=sys.stderr, flush=True)


def stamped_lines(event: Event) -> list[str]:
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(event["time"]))
    return [f"{stamp} {printable(line)}" for line in _lines(event)]


def printable(text: str) -> str:
    """A column name or a label must not forge a log line, reverse one, or send codes to the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def class_counts(counts: Mapping[str, int]) -> str:
    each = [f"{count:,} of class {label}" for label, count in counts.items()]
    return " and ".join(each) if len(each) == 2 else _listed(each)


def data_lines(data: Mapping[str, Any]) -> Iterator[str]:
    files = f"{data['files']:,} file{'s' * (data['files'] > 1)}"
    yield f"Data: {data['rows']:,} rows in {files}; {data['target']} has {class_counts(data['classes'])}"
    if "history" in data:
        yield f"History: {data['history']}"
    for kind in ("numeric", "categorical"):
        if data[kind]:
            yield f"{kind.capitalize()} features ({len(data[kind])}): {_listed(data[kind])}"
    if data["left_out"]:
        yield "Left out: " + _listed([f"{name} ({reason})" for name, reason in data["left_out"].items()])


def search_times(seconds: Mapping[str, float]) -> str:
    return _listed([f"{roughly(own)} for {sampler}" for sampler, own in seconds.items()]) or "under a minute"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _lines(event: Event) -> list[str]:
    match event["event"]:
        case "job_started":
            link = [f"Dashboard: {event['dashboard']}"] if event["dashboard"] else []
            return [f"Run: {event['folder']}", *link]
        case "data":
            return list(data_lines(event))
        case "stage_started":
            return [f"{event['stage']}: started"]
        case "stage_finished":
            return [f"{event['stage']}: done in {event['seconds']:.1f} s"]
        case "balance" if event["before"] != event["after"]:
            before, after = class_counts(event["before"]), class_counts(event["after"])
            return [f"{event['sampler']}: from {before}, to {after}"]
        case "search_estimate":
            threads = f"{event['threads']:,} thread{'s' * (event['threads'] > 1)}"
            return [f"Neighbour searches on {threads}: {search_times(event['seconds'])}"]
        case "search_progress" if event["done"] < event["total"]:
            share, left = 100 * event["done"] // event["total"], roughly(event["seconds_left"])
            return [f"{event['search']}: {share}% of a neighbour search done, {left} left"]
        case "validated" if event["mean"] is not None:
            return [f"{event['candidate']}: {event['metric']} {event['mean']:.4f} on the folds"]
        case "resumed":
            return [f"Resuming: reusing {event['fits']} finished fits"]
        case "reusing":
            return [f"Starting from the fits of {event['run']}"]
        case "fits_dropped":
            return [
                f"Kept {event['kept']} of the {event['fits']} fits for --reuse. To keep all, raise "
                f"output.fits_limit to {math.ceil(event['size'] / 1e6)}MB"
            ]
        case "history_reused":
            return ["Resuming: reusing the history features"]
        case "cluster_starting":
            return [f"Starting {event['cluster']}"]
        case "waiting":
            return [f"Waiting for {event['workers']} or more workers"]
        case "already_finished":
            return [f"Already finished, nothing to do: {event['folder']}"]
        case "promoted":
            return [f"Promoted: latest now points at {event['run']}"]
        case "note":
            return [f"Note: {event['message']}"]
        case "warning":
            return [f"Warning: {' '.join(event['message'].split())}"]
        case "job_finished":
            return [f"Finished: the best is {event['best']}"]
    return []

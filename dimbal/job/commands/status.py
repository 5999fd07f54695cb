"""`dimbal status`, `logs` and `cancel`, which need only the run folder."""

import time
from collections.abc import Iterator
from typing import Any

from dimbal.errors import JobError
from dimbal.events import Event
from dimbal.formats import read_json
from dimbal.job.store.folder import RunFolder
from dimbal.job.store.journal import read_log
from dimbal.job.store.lease import cancel_file, has_exited, latest_attempt
from dimbal.job.store.promotion import resolve_run
from dimbal.report import run_state
from dimbal.report.run_state import BEAT_SECONDS, SILENT_SECONDS
from dimbal.storage import Location


def find_run(location: Location) -> RunFolder:
    """A run in any state, given its folder, a `latest` pointer, or a folder of runs (the newest is used)."""
    if _submitted_at(location / "job.json"):
        return RunFolder(location)
    job_files = [location / name for name in location.stamps() if name.split("/")[1:] == ["job.json"]]
    if runs := [file for file in job_files if _submitted_at(file)]:
        return RunFolder(max(runs, key=_submitted_at).parent)
    if location.name != "latest":
        raise JobError(f"There is no run at {location}. Check the path.")
    return resolve_run(location)


def _submitted_at(file: Location) -> float:
    """The time in a job.json, or 0 if the file is missing or was written by another program."""
    stored = read_json(file)
    return stored.get("submitted", 0) if isinstance(stored, dict) else 0


def status_of(folder: RunFolder) -> dict[str, Any]:
    """`state` is running, finished, failed, cancelled, interrupted or dead."""
    attempt = latest_attempt(folder.work) or {"state": "dead"}
    status = {"run": str(folder.root)}
    if manifest := folder.manifest():
        metrics = read_json(folder.root / "metrics.json")
        state = run_state.finished(metrics["verdict"], manifest["gate"])
        return status | state | {"best": metrics["best"], "finished": manifest["finished"]}
    silence = time.time() - attempt.get("heartbeat", 0)
    attempt = run_state.current(attempt, silence, attempt["state"] == "running" and has_exited(attempt))
    shown = ["state", "stage", "message", "exit_code", "attempt", "host", "pid"]
    if attempt["state"] == "running":
        shown.append("dashboard")
    age = {"seconds_since_heartbeat": max(0, round(silence))} if "heartbeat" in attempt else {}
    return status | {key: attempt[key] for key in shown if key in attempt} | age


def logged_events(folder: RunFolder, follow: bool) -> Iterator[Event]:
    shown = 0
    while True:
        is_running = follow and status_of(folder)["state"] == "running"
        logged = read_log(folder.root / "log.jsonl")
        yield from logged[shown:]
        if not is_running:
            return
        shown = len(logged)
        time.sleep(BEAT_SECONDS / 2)


def cancel_run(folder: RunFolder) -> dict[str, Any]:
    """Ask the latest attempt to stop, and wait for it. A dead one is asked too, as Dask may restart it."""
    if (status := status_of(folder))["state"] in ("running", "dead") and "attempt" in status:
        cancel_file(folder.work, status["attempt"]).write_bytes(b"")
    deadline = time.monotonic() + SILENT_SECONDS
    while status["state"] == "running" and time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 4)
        status = status_of(folder)
    return status

"""Gives a folder one writer at a time, on local disk or object storage.

Each attempt creates the next numbered lease file, which is atomic, and rewrites it as a heartbeat. A new
attempt may start once the last has ended or its heartbeat has stopped. An attempt that finds a lease file
with a higher number, or another's record in its own, stops.
"""

import json
import os
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import psutil

from dimbal import events
from dimbal.errors import DimbalError, UnavailableError
from dimbal.job.store.folder import remove_tree
from dimbal.report.run_state import BEAT_SECONDS, SILENT_SECONDS, Cancelled, stopped_by
from dimbal.storage import Location


class Lease:
    """Locks the `work` folder. Deletes it at the end, unless a `resumable` attempt fails or is stopped."""

    def __init__(self, work: Location, resumable: bool) -> None:
        self._work, self._resumable = work, resumable
        self.on_heartbeat: Callable[[], None] = lambda: None
        self._stopped = threading.Event()
        self._reason_to_stop: DimbalError | None = None
        self.record: dict[str, Any] = {"state": "running", "host": socket.gethostname(), "pid": os.getpid()}

    def __enter__(self) -> Self:
        self._work.parent.check_can_lock()
        last = latest_attempt(self._work)
        if last and _is_alive(self._work, last):
            raise self._busy_error(last)
        self.record |= {"attempt": last["attempt"] + 1 if last else 1, "started": time.time()}
        self.record |= {"process_started": psutil.Process().create_time(), "pid_space": _pid_namespace()}
        if not self._file(0).create(self._record_bytes()):
            raise self._busy_error(latest_attempt(self._work) or {})
        self._thread = threading.Thread(target=self._send_heartbeats, name="dimbal-heartbeat", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self._stopped.set()
        self._thread.join()
        with suppress(UnavailableError):  # A storage error here must not hide the run's result or error.
            if self._is_superseded():
                return
            if error is None or not self._resumable:
                remove_tree(self._work)
                return
            self.record |= stopped_by(error)
            with suppress(UnavailableError):  # A disk too full for the log may have room for the record.
                self.on_heartbeat()
            self._file(0).write_bytes(self._record_bytes())

    def check(self) -> None:
        """Raise if the run should stop, as far as the last heartbeat knows."""
        if self._reason_to_stop:
            raise self._reason_to_stop

    def confirm(self) -> None:
        """As `check`, but reads the storage first. Call it just before a write that needs the lease."""
        self._refresh()
        self.check()

    def _send_heartbeats(self) -> None:
        while not self._stopped.wait(BEAT_SECONDS):
            with suppress(UnavailableError):  # If the outage lasts, the run's own writes will report it.
                self._refresh()
                if not self._reason_to_stop:
                    self._file(0).write_bytes(self._record_bytes(), durable=False)
                    self.on_heartbeat()

    def _refresh(self) -> None:
        if cancel_file(self._work, self.record["attempt"]).exists():
            self._reason_to_stop = Cancelled("The run was cancelled. The same command resumes it.")
        elif self._is_superseded():
            self._reason_to_stop = UnavailableError(
                f"Another process has taken over {self._work.parent}, so this one stopped."
            )

    def _is_superseded(self) -> bool:
        if self._file(1).exists():
            return True
        try:  # A store that ignores conditional writes lets a rival write over this file.
            held = json.loads(self._file(0).read_bytes())
        except (FileNotFoundError, json.JSONDecodeError):
            return True
        return any(held.get(key) != self.record[key] for key in ("host", "pid", "started"))

    def _file(self, ahead: int) -> Location:
        return self._work / f"lease-{self.record['attempt'] + ahead}.json"

    def _record_bytes(self) -> bytes:
        return json.dumps(self.record | {"heartbeat": time.time()}).encode()

    def _busy_error(self, holder: dict[str, Any]) -> UnavailableError:
        return UnavailableError(
            f"{self._work.parent} is being written by process {holder.get('pid')} on {holder.get('host')}. "
            "Wait for it to end, or choose another folder."
        )


def latest_attempt(work: Location) -> dict[str, Any] | None:
    numbers = [int(match[1]) for name in work.stamps() if (match := re.fullmatch(r"lease-(\d+)\.json", name))]
    try:
        return json.loads((work / f"lease-{max(numbers)}.json").read_bytes()) if numbers else None
    except FileNotFoundError:  # Its holder has just finished.
        return None
    except json.JSONDecodeError:  # The power failed while a heartbeat was being written.
        return {"attempt": max(numbers), "state": "dead"}


def cancel_file(work: Location, attempt: int) -> Location:
    return work / f"cancel-{attempt}"


def has_exited(attempt: dict[str, Any]) -> bool:
    """Whether the attempt's process is known to have exited. Only the same machine can know."""
    if (attempt["host"], attempt["pid_space"]) != (socket.gethostname(), _pid_namespace()):
        return False
    try:
        process = psutil.Process(attempt["pid"])
        is_zombie = process.status() == psutil.STATUS_ZOMBIE
        return is_zombie or abs(process.create_time() - attempt["process_started"]) > 2
    except psutil.NoSuchProcess:
        return True


def _pid_namespace() -> str:
    """Containers may share a host name but have separate process ids."""
    return os.path.basename(os.path.realpath("/proc/self/ns/pid"))


def _is_alive(work: Location, attempt: dict[str, Any]) -> bool:
    """Waits for a new heartbeat, because two machines' clocks may not agree."""
    if attempt["state"] != "running" or has_exited(attempt):
        return False
    events.note(f"Checking whether process {attempt['pid']} on {attempt['host']} still runs.")
    silent = min(max(time.time() - attempt["heartbeat"], 0), SILENT_SECONDS - 3 * BEAT_SECONDS)
    deadline = time.monotonic() + SILENT_SECONDS - silent
    while time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 4)
        if (now := latest_attempt(work)) != attempt:
            return now is not None and now["state"] == "running"
    return False

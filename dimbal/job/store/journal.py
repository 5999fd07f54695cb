"""A run's record of its events: the log file, the notes and the stage times."""

import json
import threading
from collections import defaultdict

from dimbal.events import TRANSIENT, Event
from dimbal.storage import Location

_UNLOGGED = ("epoch", *TRANSIENT)


class Journal:
    """Object storage cannot append, so `flush` rewrites the whole log, earlier attempts included."""

    def __init__(self, file: Location) -> None:
        self._file = file
        self._lines = [json.dumps(event) for event in read_log(file)]
        self._flushed = len(self._lines)
        self._lock = threading.Lock()
        self.notes: list[str] = []
        self.stage_seconds: dict[str, float] = defaultdict(float)

    def __call__(self, event: Event) -> None:
        if event["event"] == "stage_finished":
            self.stage_seconds[event["stage"]] += event["seconds"]
        if event["event"] == "note":
            if event["message"] in self.notes:
                return
            self.notes.append(event["message"])
        if event["event"] not in _UNLOGGED:
            self._lines.append(json.dumps(event))

    def flush(self) -> None:
        with self._lock:
            lines = self._lines[:]
            if len(lines) > self._flushed:
                self._file.write_bytes("".join(f"{line}\n" for line in lines).encode(), durable=False)
                self._flushed = len(lines)


def read_log(file: Location) -> list[Event]:
    """A power cut may leave the file's end unwritten, so only whole lines count."""
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    return [json.loads(line) for line in lines if b"\0" not in line]

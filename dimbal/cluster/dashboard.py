"""The driver's side of the dimbal page on the Dask dashboard."""

import logging
import threading
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dimbal import events
from dimbal.cluster.dashboard_plugin import PAGE, JobsPlugin, wait_for_poll

_SECONDS_BETWEEN_BATCHES = 0.3
_SECONDS_FOR_LAST_BATCH = 3.0
_MOST_EVENTS_WAITING = 20_000


@contextmanager
def reporting_to_dashboard(client: Any) -> Iterator[str]:
    """Pass this thread's events to the scheduler. Yields the link to the page."""
    sender = _EventSender(client)
    sender.start()
    try:
        with events.listening(sender.add):
            yield _link(client)
    finally:
        sender.ended.set()
        sender.join(_SECONDS_FOR_LAST_BATCH)


def _link(client: Any) -> str:
    try:
        link = client.dashboard_link
    except KeyError as missing:  # Dask fills its setting `distributed.dashboard.link` from the environment.
        return f"no link, for lack of {missing}"
    return link.removesuffix("status") + PAGE if link.endswith("/status") else link


class _EventSender(threading.Thread):
    """Sends events from a thread of its own, so that the scheduler can neither slow the job nor fail it."""

    def __init__(self, client: Any) -> None:
        super().__init__(name="dimbal-dashboard", daemon=True)
        self._client, self._job = client, uuid.uuid4().hex
        self._waiting: deque[events.Event] = deque(maxlen=_MOST_EVENTS_WAITING)
        self._progress: deque[events.Event] = deque(maxlen=1)  # Only the latest is worth sending.
        self.ended = threading.Event()

    def add(self, event: events.Event) -> None:
        (self._progress if event["event"] == "progress" else self._waiting).append(event)

    def run(self) -> None:
        try:
            self._client.register_plugin(JobsPlugin())
            while not self.ended.wait(_SECONDS_BETWEEN_BATCHES):
                self._send()
            self._send()
            self._client.run_on_scheduler(wait_for_poll)
        except Exception as error:
            logging.getLogger(__name__).info("The dashboard will not follow this job: %r", error)

    def _send(self) -> None:
        batch = [queue.popleft() for queue in (self._waiting, self._progress) for _ in range(len(queue))]
        if batch:
            batch.sort(key=lambda event: event["time"])
            self._client.log_event(PAGE, {"job": self._job, "client": self._client.id, "events": batch})

"""The driver's side of the dimbal page on the Dask dashboard."""

import logging
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dimbal import events
from dimbal.cluster.dashboard_plugin import PAGE, JobsPlugin, page_prefix, wait_for_open_pages
from dimbal.report import run_state
from dimbal.report.stage_progress import Position, StageProgress

_SECONDS_BETWEEN_BATCHES = 0.3
_SECONDS_FOR_LAST_BATCH = 5.0
_MOST_EVENTS_WAITING = 20_000


@contextmanager
def reporting_to_dashboard(client: Any, timeout: float) -> Iterator[str | None]:
    """Pass this thread's events to the scheduler, and then how the body ended.

    Yields the link to the page, or None if the scheduler does not show that it has one within `timeout`
    seconds. If the body neither finishes a job nor raises, its card is removed.
    """
    sender = _EventSender(client)
    sender.start()
    try:
        sender.has_asked.wait(timeout)
        with events.listening(sender.add):
            yield sender.link
    except BaseException as error:
        sender.ending = run_state.stopped_by(error)
        raise
    finally:
        sender.ended.set()
        sender.join(_SECONDS_FOR_LAST_BATCH)


def _link(client: Any) -> str | None:
    if (prefix := client.run_on_scheduler(page_prefix)) is None:
        return None
    try:
        link = client.dashboard_link
    except KeyError:  # Dask fills its setting `distributed.dashboard.link` from the environment.
        return None
    if not link.endswith("/status"):  # Then the page is found from wherever the user's setting leads.
        return link or None
    # Dask's own link lacks the prefix, unless that setting adds it.
    return f"{link.removesuffix('/status').removesuffix(prefix)}{prefix}/{PAGE}"


class _EventSender(threading.Thread):
    """Sends events from a thread of its own, so that the scheduler can neither slow the job nor fail it."""

    def __init__(self, client: Any) -> None:
        super().__init__(name="dimbal-dashboard", daemon=True)
        self._client, self._job = client, uuid.uuid4().hex
        self._waiting: deque[events.Event] = deque(maxlen=_MOST_EVENTS_WAITING)
        self._progress = StageProgress()
        self._sent_position, self._sent_at = Position(), 0.0
        self.has_asked, self.ended = threading.Event(), threading.Event()
        self.link: str | None = None
        self.ending: run_state.State | None = None  # held back, because a run may fail after its verdict

    def add(self, event: events.Event) -> None:
        self._progress(event)
        if event["event"] == "job_finished":
            self.ending = run_state.finished(event["verdict"], event["gate"]) | {"best": event["best"]}
        elif event["event"] not in events.TRANSIENT:
            self._waiting.append(event)

    def run(self) -> None:
        try:
            self._client.register_plugin(JobsPlugin())
            self.link = _link(self._client)
            self.has_asked.set()
            while not self.ended.wait(_SECONDS_BETWEEN_BATCHES):
                is_due = time.monotonic() > self._sent_at + run_state.BEAT_SECONDS
                if is_due or self._waiting or self._progress.position != self._sent_position:
                    self._send()
            self._send(ending=self.ending)
            self._client.run_on_scheduler(wait_for_open_pages)
        except Exception as error:
            logging.getLogger(__name__).info("The dashboard will not follow this job: %r", error)
        finally:
            self.has_asked.set()

    def _send(self, **last: Any) -> None:
        """Each batch is also a heartbeat."""
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        self._sent_position, self._sent_at = self._progress.position, time.monotonic()
        message = {"job": self._job, "client": self._client.id, "events": batch}
        self._client.log_event(PAGE, message | {"position": tuple(self._sent_position)} | last)

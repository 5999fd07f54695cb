"""The scheduler's side of the dimbal page: it collects what drivers report, and serves it."""

import asyncio
import time
from typing import Any

from distributed import SchedulerPlugin
from jinja2 import ChoiceLoader, PackageLoader
from tornado import web

from dimbal.engine.distributed_internals import (
    DASHBOARD_TEMPLATES,
    add_dashboard_page,
    dashboard_prefix,
    start_dashboard_on_first_request,
)
from dimbal.events import Event
from dimbal.report.live import LiveJob
from dimbal.report.stage_progress import Position
from dimbal.report.templating import pages

PAGE = "dimbal"  # also the plugin's name and the topic of its events
_ENDED_JOBS_KEPT = 20
_SECONDS_BETWEEN_ANSWERS = 0.7
_SECONDS_UNTIL_CLOSED = 3.0  # A tab that has not been answered for this long counts as closed.


class JobsPlugin(SchedulerPlugin):
    name = PAGE
    idempotent = True  # Every job registers it, and only the first is kept.

    def __init__(self) -> None:
        self.jobs: dict[str, LiveJob] = {}  # by attempt, and at most one for a run folder
        self._answered: dict[str, float] = {}  # when each tab was last given the jobs

    async def start(self, scheduler: Any) -> None:
        _add_page(scheduler)

    def log_event(self, topic: str, msg: Any) -> None:
        if topic != PAGE:
            return
        key = msg["job"]
        for event in msg["events"]:
            if event["event"] == "job_started":
                self._add(key, msg["client"], event)
            elif key in self.jobs:
                self.jobs[key].hear(event)
        if job := self.jobs.get(key):
            job.move_to(Position(*msg["position"]))
            if msg.get("ending"):
                job.end(msg["ending"])
            elif "ending" in msg:
                del self.jobs[key]
        ended = [key for key, job in self.jobs.items() if not job.is_running]
        for key in sorted(ended, key=lambda key: self.jobs[key].last_heard)[:-_ENDED_JOBS_KEPT]:
            del self.jobs[key]

    def remove_client(self, scheduler: Any, client: str) -> None:
        for job in self.jobs.values():
            job.is_gone |= job.client == client

    def note_answer(self, tab: str, drawn: float) -> None:
        self._answered = self.open_tabs() | {tab: drawn}

    def open_tabs(self) -> dict[str, float]:
        since = time.monotonic() - _SECONDS_UNTIL_CLOSED
        return {tab: answered for tab, answered in self._answered.items() if answered > since}

    def _add(self, key: str, client: str, started: Event) -> None:
        """A new attempt takes over its folder's card. One without a number does not hold the folder yet."""
        same_folder = [other for other, job in self.jobs.items() if job.folder == started["folder"]]
        if not started["attempt"] and any(self.jobs[other].is_running for other in same_folder):
            return
        for other in same_folder:
            del self.jobs[other]
        self.jobs[key] = LiveJob.of(started, client)


def page_prefix(dask_scheduler: Any) -> str | None:
    """Runs on the scheduler. The path that comes before the page's name, or None if there is no page."""
    starts_later = any(isinstance(one, DashboardOnFirstVisit) for one in dask_scheduler.plugins.values())
    return "" if starts_later else dashboard_prefix(dask_scheduler)


async def wait_for_open_pages(dask_scheduler: Any) -> None:
    """Wait until every tab has the job's last state, since a cluster started for a job ends with it."""
    plugin, ended = dask_scheduler.plugins[PAGE], time.monotonic()
    while any(answered < ended for answered in plugin.open_tabs().values()):
        await asyncio.sleep(0.05)


class DashboardOnFirstVisit(SchedulerPlugin):
    """For a scheduler started with `dashboard=False`. Importing Bokeh can take longer than a small job."""

    async def start(self, scheduler: Any) -> None:
        start_dashboard_on_first_request(scheduler, _add_page)


def _add_page(scheduler: Any) -> None:
    add_dashboard_page(scheduler, PAGE, {"": _PageHandler, "/jobs": _JobsHandler})


class _Handler(web.RequestHandler):
    def initialize(self, scheduler: Any, variables: dict[str, Any]) -> None:
        self.scheduler, self.variables = scheduler, variables


class _PageHandler(_Handler):
    def get(self) -> None:
        loader = ChoiceLoader([PackageLoader("dimbal.report"), PackageLoader(DASHBOARD_TEMPLATES)])
        self.write(pages.overlay(loader=loader).get_template("live/page.html").render(self.variables))


class _JobsHandler(_Handler):
    async def get(self) -> None:
        """Running jobs first, and the latest first.

        The pause between answers is made here, because a browser slows the timers of a tab that is hidden.
        """
        if self.get_query_argument("wait", None):
            await asyncio.sleep(_SECONDS_BETWEEN_ANSWERS)
        plugin, drawn = self.scheduler.plugins.get(PAGE, JobsPlugin()), time.monotonic()
        jobs = sorted(plugin.jobs.values(), key=lambda job: job.is_running)[::-1]
        self.finish({"jobs": [{"key": job.key, "html": job.html()} for job in jobs]})
        plugin.note_answer(self.get_query_argument("tab", "")[:40], drawn)

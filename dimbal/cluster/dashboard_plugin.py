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
    start_dashboard_on_first_request,
)
from dimbal.report.live import LiveJob
from dimbal.report.templating import pages

PAGE = "dimbal"  # also the plugin's name and the topic of its events
_ENDED_JOBS_KEPT = 20
_SECONDS_FOR_NEXT_POLL = 2.0  # An open page polls more often than this.


class JobsPlugin(SchedulerPlugin):
    name = PAGE
    idempotent = True  # Every job registers it, and only the first is kept.

    def __init__(self) -> None:
        self.jobs: dict[str, LiveJob] = {}
        self._drivers: dict[str, str] = {}  # the client of each job that has not ended
        self.last_poll = 0.0

    async def start(self, scheduler: Any) -> None:
        _add_page(scheduler)

    def log_event(self, topic: str, msg: Any) -> None:
        if topic != PAGE:
            return
        key = msg["job"]
        for event in msg["events"]:
            if event["event"] == "job_started":
                self.jobs[key] = LiveJob(key, event["name"], event["folder"], dict.fromkeys(event["stages"]))
                self._drivers[key] = msg["client"]
            elif key in self.jobs:
                self.jobs[key].hear(event)
        self._forget_old_jobs()

    def remove_client(self, scheduler: Any, client: str) -> None:
        for key, driver in self._drivers.items():
            if driver == client:
                self.jobs[key].end("lost", "Its driver is gone. The same command resumes the run.")
        self._forget_old_jobs()

    def _forget_old_jobs(self) -> None:
        for key in [key for key in self._drivers if self.jobs[key].state != "running"]:
            del self._drivers[key]
            self.jobs[key] = self.jobs.pop(key)  # Ended jobs are ordered by when they ended.
        for key in [key for key in self.jobs if key not in self._drivers][:-_ENDED_JOBS_KEPT]:
            del self.jobs[key]


async def wait_for_poll(dask_scheduler: Any) -> None:
    """Wait for an open page to fetch the job's last state, since a cluster started for a job ends with it."""
    plugin = dask_scheduler.plugins[PAGE]
    poll = plugin.last_poll
    while plugin.last_poll == poll and time.time() < poll + _SECONDS_FOR_NEXT_POLL:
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
    def get(self) -> None:
        """Running jobs first, and the latest first."""
        plugin = self.scheduler.plugins.get(PAGE, JobsPlugin())
        plugin.last_poll = time.time()
        jobs = sorted(plugin.jobs.values(), key=lambda job: job.state == "running")[::-1]
        self.write({"jobs": [{"key": job.key, "html": job.html()} for job in jobs]})

"""The scheduler's side of the dimbal page: it collects what drivers report, and serves it."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from distributed import SchedulerPlugin
from distributed.http.utils import RequestHandler
from jinja2 import ChoiceLoader, PackageLoader
from tornado import web

from dimbal.report.live import LiveJob
from dimbal.report.templating import pages

PAGE = "dimbal"  # also the plugin's name and the topic of its events
_ENDED_JOBS_KEPT = 20
_SECONDS_FOR_NEXT_LOOK = 2.0  # An open page asks more often than this.


class JobBoard(SchedulerPlugin):
    name = PAGE
    idempotent = True  # Every job registers it, and the first stays.

    def __init__(self) -> None:
        self.jobs: dict[str, LiveJob] = {}
        self._drivers: dict[str, str] = {}  # the client of each job that has not ended
        self.last_look = 0.0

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
            self.jobs[key] = self.jobs.pop(key)  # A long job is as recent as its end.
        for key in [key for key in self.jobs if key not in self._drivers][:-_ENDED_JOBS_KEPT]:
            del self.jobs[key]


async def until_seen(dask_scheduler: Any) -> None:
    """A job's own cluster ends with it, so a page that is open gets the time to fetch that end."""
    board = dask_scheduler.plugins[PAGE]
    look = board.last_look
    while board.last_look == look and time.time() < look + _SECONDS_FOR_NEXT_LOOK:
        await asyncio.sleep(0.05)


class DashboardOnFirstVisit(SchedulerPlugin):
    """For a scheduler started with `dashboard=False`. Importing Bokeh takes longer than many a small job."""

    async def start(self, scheduler: Any) -> None:
        scheduler.http_application.add_application(_Porter(scheduler=scheduler))


class _Porter(web.Application):
    """Gets the first request that nothing else can answer, and puts Dask's dashboard in its own place."""

    def find_handler(self, request: Any, **options: Any) -> Any:
        from distributed.dashboard.scheduler import connect

        scheduler = self.settings["scheduler"]
        router = scheduler.http_application
        router.applications = [one for one in router.applications if one is not self]
        connect(router, scheduler.http_server, scheduler)
        _add_page(scheduler)
        return router.find_handler(request, **options)


def _add_page(scheduler: Any) -> None:
    """Dask has no public way to do this. A scheduler whose dashboard is off gets no page either."""
    router = scheduler.http_application
    for dashboard in (one for one in router.applications if hasattr(one, "app_paths")):
        from distributed.dashboard.scheduler import template_variables

        navigation = template_variables(scheduler)  # Memoised: Dask's own pages read this very list.
        if PAGE not in navigation["pages"]:
            navigation["pages"].append(PAGE)
            path, arguments = f"{dashboard.prefix}/{PAGE}", {"dask_server": scheduler, "extra": navigation}
            router.add_handlers(".*", [(path, _Page, arguments), (f"{path}/jobs", _Jobs, arguments)])


class _Page(RequestHandler):
    def get(self) -> None:
        loader = ChoiceLoader([PackageLoader("dimbal.report"), PackageLoader("distributed.http")])
        self.write(pages.overlay(loader=loader).get_template("live/page.html").render(self.extra))


class _Jobs(RequestHandler):
    def get(self) -> None:
        """Running jobs first, and the latest first."""
        board = self.server.plugins.get(PAGE, JobBoard())
        board.last_look = time.time()
        jobs = sorted(board.jobs.values(), key=lambda job: job.state == "running")[::-1]
        self.write({"jobs": [{"key": job.key, "html": job.html()} for job in jobs]})

"""Every use of what `distributed` does not document, so that a new release of it can break only this module.

`distributed` is imported only inside functions, because work on threads never needs it.
"""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

import dask

DASHBOARD_TEMPLATES = "distributed.http"  # the package whose `base.html` has the navigation bar

_SPAN = "dimbal"
_WAITING = {"waiting", "ready", "constrained"}  # the states of a task that a worker has yet to run


class WorkerStatus(NamedTuple):
    threads: int
    memory_limit: int  # bytes
    memory: int
    is_paused: bool
    is_executing: bool
    has_waiting_tasks: bool
    activity: Any  # changes whenever a task moves on or data is spilled


@cache
def process_memory() -> int:
    """`distributed.system.MEMORY_LIMIT`: the least of the machine's, the cgroup's and this process's limit.

    That module is loaded alone, because importing its package would add 0.2 s to work on threads.
    """
    package: Any = find_spec("distributed")
    spec: Any = PathFinder.find_spec("distributed.system", package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.MEMORY_LIMIT


def start_on_loop(client: Any, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
    """Run a coroutine in the client's own thread, where the client's methods return awaitables."""
    return asyncio.run_coroutine_threadsafe(coroutine, client.loop.asyncio_loop)


async def worker_statuses(client: Any) -> dict[str, WorkerStatus]:
    """By address. The public `scheduler_info` either blocks without a time limit or gives an old answer."""
    workers = (await client.scheduler.identity(n_workers=-1))["workers"]
    return {address: _status(worker) for address, worker in workers.items()}


def _status(worker: dict[str, Any]) -> WorkerStatus:
    metrics = worker["metrics"]
    tasks = metrics.get("task_counts", {})  # A worker has none before its first heartbeat.
    return WorkerStatus(
        threads=worker["nthreads"],
        memory_limit=worker["memory_limit"] or process_memory(),
        memory=metrics.get("memory", 0),
        is_paused=worker["status"] == "paused",
        is_executing="executing" in tasks,
        has_waiting_tasks=not _WAITING.isdisjoint(tasks),
        activity=(tasks, metrics.get("spilled_bytes")),
    )


async def memory_restarts(client: Any) -> dict[float, int]:
    """When workers were restarted for lack of memory, and how many bytes each was using."""
    return {time: event["rss"] for time, event in await client.get_events("worker-restart-memory")}


def in_shared_span() -> AbstractContextManager[Any]:
    """Put tasks in one span for all jobs. `distributed.span` makes a new one, which is never deleted."""
    return dask.annotate(span={"name": (_SPAN,), "ids": (_SPAN,)})


def forget_finished_groups(dask_scheduler: Any) -> None:
    """Runs on the scheduler, which would keep every group of tasks for ever. A job makes thousands."""
    if span := dask_scheduler.extensions["spans"].spans.get(_SPAN):
        finished = [group for group in span.groups if group.done]
        span.groups.difference_update(finished[1:])  # The dashboard cannot draw an empty span.


def add_dashboard_page(scheduler: Any, page: str, handlers: Mapping[str, type]) -> None:
    """Add a page to the navigation bar, unless it is there already or the dashboard is off.

    `handlers` are Tornado's, by their path below the page. Each is initialised with `scheduler` and with the
    `variables` that Dask's templates need.
    """
    router = scheduler.http_application
    for dashboard in _dashboards(scheduler):
        from distributed.dashboard.scheduler import template_variables

        variables = template_variables(scheduler)  # Memoised, so Dask's own pages see the longer list.
        if page not in variables["pages"]:
            variables["pages"].append(page)
            root, arguments = f"{dashboard.prefix}/{page}", {"scheduler": scheduler, "variables": variables}
            router.add_handlers(".*", [(root + path, kind, arguments) for path, kind in handlers.items()])


def dashboard_prefix(scheduler: Any) -> str | None:
    """The path before each page's name, such as "/team" or "". None if the dashboard is off."""
    return next((dashboard.prefix for dashboard in _dashboards(scheduler)), None)


def _dashboards(scheduler: Any) -> list[Any]:
    return [one for one in scheduler.http_application.applications if hasattr(one, "app_paths")]


def start_dashboard_on_first_request(scheduler: Any, on_start: Callable[[Any], None]) -> None:
    """For a scheduler started with `dashboard=False`. `on_start(scheduler)` runs once the dashboard is up."""
    from tornado import web

    router = scheduler.http_application

    class Placeholder(web.Application):
        def find_handler(self, request: Any, **options: Any) -> Any:
            from distributed.dashboard.scheduler import connect

            router.applications = [other for other in router.applications if other is not self]
            connect(router, scheduler.http_server, scheduler)
            on_start(scheduler)
            return router.find_handler(request, **options)

    router.add_application(Placeholder())

"""Checks that a cluster can do the job, before it starts and while it runs."""

import importlib.metadata
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from dask.utils import key_split

from dimbal import __version__, events
from dimbal.cluster.options import ClusterOptions, local_processes
from dimbal.engine.backends import Backend, Cluster, Threads
from dimbal.engine.distributed_internals import forget_finished_groups, in_shared_span
from dimbal.engine.memory import check_smallest_limit, gigabytes
from dimbal.errors import DimbalError, LostScheduler, UnavailableError
from dimbal.storage import Location

_SECONDS_BETWEEN_CHECKS = 2.0


@contextmanager
def working_on(
    options: ClusterOptions,
    input_bytes: float,
    needed: Sequence[Location],
    interrupt: Callable[[], None] = lambda: None,
) -> Iterator[Backend]:
    """For a command that has no dashboard page: threads, unless a cluster is asked for or needed."""
    if options == ClusterOptions() and not options.is_external and local_processes(input_bytes) == 1:
        yield Threads()
        return
    from dimbal.cluster.connect import connected

    with connected(options, input_bytes) as client, supervised(client, options, needed, interrupt) as backend:
        yield backend


@contextmanager
def supervised(
    client: Any,
    options: ClusterOptions,
    needed: Sequence[Location],
    interrupt: Callable[[], None] = lambda: None,
) -> Iterator[Cluster]:
    """Wait for workers that can do the job. `interrupt` is called often, and may raise to stop it."""
    supervisor = _Supervisor(client, options, needed, interrupt)
    with _explaining_losses(supervisor.backend), in_shared_span():
        supervisor.check_workers(options.min_workers)
        _check_version("The scheduler", supervisor.backend.ask(lambda: _scheduler_version(client)))
        check_smallest_limit(supervisor.backend.capacity().worker_memory)
        yield supervisor.backend
        supervisor.backend.ask(lambda: client.run_on_scheduler(forget_finished_groups))


@contextmanager
def _explaining_losses(cluster: Cluster) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise UnavailableError(
            f"Workers kept dying while running {key_split(error.task)}, most likely for lack of memory. "
            f"The smallest has {gigabytes(cluster.last_capacity.worker_memory)}. "
            "Give them more, and run the same command to resume."
        ) from None
    except Exception as error:  # A client without its scheduler fails in many ways.
        is_lost = isinstance(error, CancelledError | CommClosedError) or cluster.client.status != "running"
        if is_lost and not isinstance(error, DimbalError):
            raise LostScheduler() from None
        raise


class _Supervisor:
    """Called while a graph runs. Makes sure that there are workers, and checks each new one."""

    def __init__(
        self, client: Any, options: ClusterOptions, needed: Sequence[Location], interrupt: Callable[[], None]
    ) -> None:
        self._client, self._options, self._needed, self._interrupt = client, options, list(needed), interrupt
        self._known: set[str] = set()
        self._checked = time.monotonic()
        self._request_for_workers: Any = None
        self.backend = Cluster(client, self)

    def __call__(self, done: int, total: int) -> None:
        self._interrupt()
        events.emit("progress", done=done, total=total)
        if time.monotonic() - self._checked > _SECONDS_BETWEEN_CHECKS:
            self.check_workers(1)

    def check_workers(self, count: int) -> None:
        new = self._wait_for_workers(count) - self._known
        self._known |= new
        self._checked = time.monotonic()
        if not new:
            return
        # A function from the standard library runs even where dimbal is missing.
        for worker, version in self._on_workers(new, importlib.metadata.version, "dimbal").items():
            _check_version(f"Worker {worker}", version)
        for location in self._needed:
            for worker, seen in self._on_workers(new, location.exists).items():
                if seen is not True:
                    raise UnavailableError(
                        f"Worker {worker} cannot see {location}. "
                        + (str(seen) if seen else "Use a file system that workers share, or object storage.")
                    )

    def _on_workers(self, workers: set[str], *call: Any) -> dict[str, Any]:
        """Each worker's result or error, leaving out the workers that died meanwhile."""
        run = partial(self._client.run, *call, workers=list(workers), on_error="return")
        answers = self.backend.ask(run)
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}

    def _wait_for_workers(self, count: int) -> set[str]:
        deadline = time.monotonic() + self._options.wait
        if len(present := self._workers()) < count:
            events.emit("waiting", workers=count)
            # An adaptive cluster starts a worker only for a task, and keeps it while it holds the result.
            self._request_for_workers = self._client.submit(int, key=f"read-wait-{uuid.uuid4().hex}")
        while len(present) < count:
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"The cluster has {len(present)} of the {count} workers needed after "
                    f"{self._options.wait:g} s. Start workers or raise cluster.wait, then run it again."
                )
            self._interrupt()
            time.sleep(0.2)
            present = self._workers()
        return present

    def _workers(self) -> set[str]:
        client = self._client
        if client.status != "running":
            raise LostScheduler()
        try:
            return set(client.nthreads(callback_timeout=self._options.timeout))
        except OSError:  # This includes TimeoutError.
            raise LostScheduler() from None


async def _scheduler_version(client: Any) -> Any:
    try:
        return await client.run_on_scheduler(importlib.metadata.version, "dimbal")
    except importlib.metadata.PackageNotFoundError as error:
        return error


def _check_version(who: str, version: Any) -> None:
    if version != __version__:
        has = f"dimbal {version}" if isinstance(version, str) else "no dimbal"
        raise UnavailableError(f"{who} has {has}. Install dimbal {__version__} there, as it is here.")

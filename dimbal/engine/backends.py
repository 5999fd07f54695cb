"""Where graphs run: on this process's threads, or on a Dask cluster."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from queue import Empty, SimpleQueue
from typing import Any, Protocol

import dask.local
import dask.system
import dask.threaded

from dimbal.engine.graph import to_graph
from dimbal.engine.lazy import Constant, Lazy, Persisted
from dimbal.engine.watchdog import Watchdog

_WATCH_SECONDS = 1.0


@dataclass(frozen=True)
class Capacity:
    """What the workers offer. Results may depend on it only where the docs say so."""

    workers: int
    threads: int  # over all workers
    worker_memory: int  # bytes, of the smallest worker

    @property
    def memory(self) -> int:
        return self.workers * self.worker_memory


class Backend(Protocol):
    def execute(self, values: Sequence[Lazy[Any]], fetch: Sequence[bool]) -> list[Any]:
        """Compute the values in one graph. Fetched ones come back as they are, the others as `Lazy`."""

    def capacity(self) -> Capacity: ...


class Threads:
    """Dask's thread pool, or the calling thread for work too small to share out."""

    def __init__(self, parallel: bool = True) -> None:
        self._get = dask.threaded.get if parallel else dask.local.get_sync

    def execute(self, values: Sequence[Lazy[Any]], fetch: Sequence[bool]) -> list[Any]:
        results = self._get(*to_graph(values, lambda: self.capacity().threads))
        return [result if wanted else Constant(result) for result, wanted in zip(results, fetch, strict=True)]

    def capacity(self) -> Capacity:
        return Capacity(1, dask.system.CPU_COUNT, process_memory())


class Cluster:
    """A `distributed` client. `watch(done, total)` is called while waiting, and may raise to stop the run."""

    def __init__(self, client: Any, watch: Callable[[int, int], None] = lambda done, total: None) -> None:
        self.client = client
        self.last_capacity = Capacity(1, 1, process_memory())  # as of the last time that there were workers
        self._watch, self._watchdog = watch, Watchdog(self)

    def execute(self, values: Sequence[Lazy[Any]], fetch: Sequence[bool]) -> list[Any]:
        futures = self.client.get(*to_graph(values, lambda: self.capacity().threads), sync=False)
        self._watchdog.note_progress()
        self._wait(futures)
        wanted = [future for future, is_wanted in zip(futures, fetch, strict=True) if is_wanted]
        fetched = iter(self.ask(lambda: self.client.gather(wanted, asynchronous=True)))
        return [next(fetched) if wanted else Persisted(f) for f, wanted in zip(futures, fetch, strict=True)]

    def capacity(self) -> Capacity:
        self.workers()
        return self.last_capacity

    def workers(self) -> dict[str, Any]:
        """What the scheduler knows of each, by address."""
        workers = self.ask(lambda: self.client.scheduler.identity(n_workers=-1))["workers"]
        if workers:
            self.last_capacity = Capacity(
                workers=len(workers),
                threads=sum(worker["nthreads"] for worker in workers.values()),
                worker_memory=min(worker["memory_limit"] or process_memory() for worker in workers.values()),
            )
        return workers

    def watch(self, done: int, total: int) -> None:
        self._watch(done, total)
        self._watchdog.look()

    def _wait(self, futures: list[Any]) -> None:
        finished: SimpleQueue[Any] = SimpleQueue()
        for future in futures:
            future.add_done_callback(finished.put)
        done = 0
        while done < len(futures):
            self.watch(done, len(futures))
            with suppress(Empty):
                future = finished.get(timeout=_WATCH_SECONDS)
                done += 1
                self._watchdog.note_progress()
                if future.status in ("error", "cancelled"):
                    future.result()

    def ask(self, question: Callable[[], Awaitable[Any]]) -> Any:
        """The client's blocking calls have no time limit, and would leave `watch` no way to end them."""

        async def ask() -> Any:
            return await question()

        answer = asyncio.run_coroutine_threadsafe(ask(), self.client.loop.asyncio_loop)
        try:
            while not wait([answer], _WATCH_SECONDS).done:
                self.watch(0, 1)
            return answer.result()
        finally:
            answer.cancel()


def ambient_backend() -> Backend:
    """The current Dask client if there is one, else threads."""
    if distributed := sys.modules.get("distributed"):
        try:
            return Cluster(distributed.get_client())
        except ValueError:
            pass
    return Threads()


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

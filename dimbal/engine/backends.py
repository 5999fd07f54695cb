"""Where graphs run: on this process's threads, or on a Dask cluster."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol

import dask.local
import dask.system
import dask.threaded

from dimbal.engine.distributed_internals import WorkerStatus, process_memory, start_on_loop, worker_statuses
from dimbal.engine.graph import to_graph
from dimbal.engine.lazy import Constant, Lazy, Persisted
from dimbal.engine.memory import Capacity
from dimbal.engine.watchdog import Watchdog

_WATCH_SECONDS = 1.0


class Backend(Protocol):
    def execute(self, values: Sequence[Lazy[Any]], fetch: Sequence[bool]) -> list[Any]:
        """Compute the values in one graph. Where `fetch` is false, persist the value and return a `Lazy`."""

    def capacity(self) -> Capacity: ...


class Threads:
    """Dask's thread pool, or the calling thread for work too small to divide."""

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
        self.last_capacity = Capacity(1, 1, process_memory())  # from the last time that it had workers
        self._watch, self._watchdog = watch, Watchdog(self)

    def execute(self, values: Sequence[Lazy[Any]], fetch: Sequence[bool]) -> list[Any]:
        futures = self.client.get(*to_graph(values, lambda: self.capacity().threads), sync=False)
        self.wait(futures)
        wanted = [future for future, is_wanted in zip(futures, fetch, strict=True) if is_wanted]
        fetched = iter(self.ask(lambda: self.client.gather(wanted, asynchronous=True)))
        return [next(fetched) if wanted else Persisted(f) for f, wanted in zip(futures, fetch, strict=True)]

    def capacity(self) -> Capacity:
        self.workers()
        return self.last_capacity

    def workers(self) -> dict[str, WorkerStatus]:
        workers = self.ask(lambda: worker_statuses(self.client))
        if workers:
            threads = sum(worker.threads for worker in workers.values())
            least_memory = min(worker.memory_limit for worker in workers.values())
            self.last_capacity = Capacity(len(workers), threads, least_memory)
        return workers

    def watch(self, done: int, total: int) -> None:
        self._watch(done, total)
        self._watchdog.check()

    def wait(self, futures: list[Any], check: Callable[[], None] = lambda: None) -> None:
        """Return when all have finished, or raise the first error. `check` is called often, and may raise."""
        self._watchdog.note_progress()
        finished: SimpleQueue[Any] = SimpleQueue()
        for future in futures:
            future.add_done_callback(finished.put)
        done = 0
        while done < len(futures):
            self.watch(done, len(futures))
            check()
            with suppress(Empty):
                future = finished.get(timeout=_WATCH_SECONDS)
                done += 1
                self._watchdog.note_progress()
                if future.status in ("error", "cancelled"):
                    future.result()
        if futures:
            self._watch(done, done)

    def ask(self, question: Callable[[], Awaitable[Any]]) -> Any:
        """Await a call to the client, calling `watch` meanwhile. A blocking call could not be interrupted."""

        async def ask() -> Any:
            return await question()

        answer = start_on_loop(self.client, ask())
        try:
            while not wait([answer], _WATCH_SECONDS).done:
                self.watch(0, 1)
            return answer.result()
        finally:
            answer.cancel()


def ambient_backend() -> Backend:
    """The current Dask client if there is one, else threads."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # There is no client.
            return Cluster(distributed.get_client())
    return Threads()

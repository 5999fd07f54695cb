"""Raises an error when the workers have run out of memory. Dask itself would wait for ever."""

from __future__ import annotations

import ctypes
import math
import platform
import time
from typing import TYPE_CHECKING, Any

from dimbal.engine.distributed_internals import WorkerStatus, memory_restarts
from dimbal.engine.memory import gigabytes
from dimbal.errors import UnavailableError

if TYPE_CHECKING:
    from dimbal.engine.backends import Cluster

_STALL_SECONDS = 15
_WORKERS_PER_SECOND = 50  # A check costs the scheduler time for each worker, so large clusters get fewer.
_RESTARTS_PER_WORKER = 2


class Watchdog:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._client, self._ask = cluster, cluster.client, cluster.ask
        self._n_workers = 1  # the most seen, since a worker is absent while it restarts
        self.note_progress()

    def note_progress(self) -> None:
        self._next_check = time.monotonic() + 0.5
        self._activity: Any = None
        self._active_at = time.monotonic()
        self._earlier_restarts: set[float] | None = None

    def check(self) -> None:
        """Raise if workers stay paused or keep being restarted. Cheap to call often."""
        if time.monotonic() < self._next_check:
            return
        self._next_check = math.inf  # `Cluster.ask` calls this method again while it waits.
        try:
            workers = self._cluster.workers()
            self._n_workers = max(self._n_workers, len(workers))
            self._check_pauses(workers)
            self._check_restarts()
        finally:
            self._next_check = time.monotonic() + max(0.5, self._n_workers / _WORKERS_PER_SECOND)

    def _check_pauses(self, workers: dict[str, WorkerStatus]) -> None:
        paused = {address: worker for address, worker in workers.items() if worker.is_paused}
        if paused:
            self._ask(lambda: self._client.run(_release_freed_memory, workers=[*paused], on_error="ignore"))
        all_paused = len(paused) == len(workers)
        needed = [worker for worker in paused.values() if worker.has_waiting_tasks or all_paused]
        activity = {address: worker.activity for address, worker in workers.items()}
        if not needed or activity != self._activity or any(one.is_executing for one in workers.values()):
            self._activity, self._active_at = activity, time.monotonic()
        elif time.monotonic() - self._active_at > _STALL_SECONDS:
            what = f"{len(paused)} of {len(workers)} workers stay paused for lack of memory"
            raise _out_of_memory(what, needed[0].memory, needed[0].memory_limit)

    def _check_restarts(self) -> None:
        restarts = self._ask(lambda: memory_restarts(self._client))
        if self._earlier_restarts is None:
            self._earlier_restarts = set(restarts)
        sizes = [size for at, size in restarts.items() if at not in self._earlier_restarts]
        if len(sizes) > _RESTARTS_PER_WORKER * self._n_workers:
            what = f"Workers were restarted {len(sizes)} times in one step for lack of memory"
            raise _out_of_memory(what, max(sizes), self._cluster.last_capacity.worker_memory)


def _out_of_memory(what: str, used: int, limit: int) -> UnavailableError:
    return UnavailableError(
        f"{what}: one took {gigabytes(used)} of its {gigabytes(limit)}. "
        "Give workers more memory (--memory-limit) or fewer threads, and run it again."
    )


def _release_freed_memory() -> None:
    """Arrow and malloc keep freed memory for reuse. Dask counts it, so it can keep an idle worker paused."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

"""Runs XGBoost on every worker at once, each with a share of the blocks.

The workers talk to each other, so Dask cannot recompute just one task. If a worker is lost, all start again.
"""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import xgboost

from dimbal.engine import Lazy
from dimbal.engine.backends import Cluster
from dimbal.engine.graph import to_graph
from dimbal.engine.rounds import current_run
from dimbal.errors import UnavailableError
from dimbal.events import note
from dimbal.table.block import Block

T = TypeVar("T")

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 300  # for a lost worker to be replaced, and for the workers to hear from each other
_POLL_SECONDS = 0.5

_trackers: dict[str, Any] = {}  # on the first worker, which all the others can reach


def on_every_worker(
    name: str,
    fewest: int,
    train: Callable[..., T],
    blocks: Sequence[Lazy[Block]],
    *args: Any,
    patience: float = _TIMEOUT_SECONDS,
) -> T:
    """The first worker's result of `train(its blocks, *args, its threads)`. Blocks the driver meanwhile.

    The blocks need `fewest` workers. Lost workers get `patience` seconds to be replaced.
    """
    cluster = current_run.get().backend
    assert isinstance(cluster, Cluster)  # Threads are one worker.
    for _ in range(_ATTEMPTS):
        workers = dict(sorted(_enough_workers(cluster, fewest, patience).items())[: len(blocks)])
        try:
            return _attempt(name, cluster, workers, train, blocks, args)
        except Exception:
            time.sleep(2 * _POLL_SECONDS)  # The other workers can notice a loss before the scheduler does.
            if workers.keys() <= cluster.client.nthreads().keys():
                raise
            note("A worker was lost while boosting, so that fit starts again.")
    raise UnavailableError("Boosting kept losing workers. See their logs; they may need more memory.")


def _enough_workers(cluster: Cluster, fewest: int, patience: float) -> dict[str, int]:
    deadline = time.monotonic() + patience
    while len(workers := cluster.client.nthreads()) < fewest:
        if time.monotonic() > deadline:
            raise UnavailableError(
                f"Boosting needs {fewest} workers to hold its rows, and {len(workers)} are left. "
                "Add workers, and run the same command to resume."
            )
        cluster.watch(0, 1)
        time.sleep(_POLL_SECONDS)
    return workers


def _attempt(
    name: str,
    cluster: Cluster,
    workers: dict[str, int],
    train: Callable[..., T],
    blocks: Sequence[Lazy[Block]],
    args: tuple[Any, ...],
) -> T:
    client, token, first = cluster.client, uuid.uuid4().hex, min(workers)
    shares, futures = [], []

    def check_workers() -> None:
        if not workers.keys() <= client.nthreads().keys():
            raise UnavailableError("A worker was lost.")

    try:
        for rank, worker in enumerate(workers):
            graph = to_graph([block.as_task(f"{name}-load") for block in blocks[rank :: len(workers)]])
            shares.append(client.get(*graph, sync=False, workers=[worker], allow_other_workers=True))
        # Loading and importing come first: a worker that waits for the others has no thread to spare.
        ready = [client.submit(_import, key=(f"{name}-import-{token}", w), workers=[w]) for w in workers]
        cluster.wait(ready + [future for share in shares for future in share], check_workers)
        tracker_args = client.run(_start_tracker, token, len(workers), workers=[first])[first]
        for rank, (worker, share) in enumerate(zip(workers, shares, strict=True)):
            worker_args = {**tracker_args, "dmlc_task_id": f"{rank:06}", "dmlc_timeout": _TIMEOUT_SECONDS}
            placement = {"key": (f"{name}-{token}", rank), "workers": [worker]}
            arguments = worker_args, train, share, *args, workers[worker]
            futures.append(client.submit(_train_in_collective, *arguments, **placement))
        cluster.wait(futures, check_workers)
        return futures[0].result()
    finally:
        client.cancel(futures)
        if first in client.nthreads():
            client.run(_stop_tracker, token, workers=[first], on_error="ignore")


def _import() -> None:
    """To run this, a worker must import this module, and XGBoost with it."""


def _start_tracker(token: str, n_workers: int, dask_worker: Any) -> dict[str, Any]:
    tracker = xgboost.RabitTracker(n_workers, dask_worker.ip, sortby="task", timeout=_TIMEOUT_SECONDS)
    _trackers[token] = tracker
    tracker.start()
    return tracker.worker_args()


def _stop_tracker(token: str) -> None:
    if tracker := _trackers.pop(token, None):
        with suppress(xgboost.core.XGBoostError):  # It reports the failure that we are clearing up after.
            tracker.free()


def _train_in_collective(tracker_args: dict[str, Any], train: Callable[..., T], *args: Any) -> T:
    with xgboost.collective.CommunicatorContext(**tracker_args):
        return train(*args)

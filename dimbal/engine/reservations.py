"""Whether data fits on the workers, and which fits may hold their rows there at the same time."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from dimbal.engine import memory
from dimbal.engine.memory import Capacity
from dimbal.engine.rounds import capacity, current_run, skip_round

_SPARE_BYTES_PER_THREAD = 2**27


def fits_in_memory(n_bytes: float, share: float = memory.TABLE) -> bool:
    """Whether this many bytes fit in a share of the workers' memory. Ask before you `persist` much data."""
    return n_bytes <= memory.room(capacity(), share)


@asynccontextmanager
async def reserve_memory(size: int) -> AsyncIterator[Callable[[], Awaitable[int]]]:
    """An `async with` block that starts once a worker has room for `size` more bytes, and holds that room.

    Use it around a fit that gathers its rows on one worker. Otherwise all the fits that run `together` would
    load their rows in the same round. A fit that is alone never waits. Do not nest reservations: the inner
    one could wait for the outer one for ever.

    It yields a function. Await that to learn how many of a worker's threads the fit may use.
    """
    reserved, cluster = current_run.get().reservations, capacity()
    while reserved and not _fits([*reserved, size], cluster):
        await skip_round()

    async def thread_share() -> int:
        await skip_round()  # One round lets the fits that start with this one reserve too.
        return max(1, cluster.threads // max(cluster.workers, len(reserved)))

    reserved.append(size)
    try:
        yield thread_share
    finally:
        reserved.remove(size)


def _fits(sizes: list[int], cluster: Capacity) -> bool:
    """Many small fits may run at once, which saves rounds. Large ones need a thread each, and must fit."""
    for_fits = memory.room(cluster, memory.WORK)
    if sum(sizes) <= min(_SPARE_BYTES_PER_THREAD * cluster.threads, for_fits / 4):
        return True
    per_worker = min(len(sizes), cluster.threads // cluster.workers)  # Dask may put this many on one.
    crowded = per_worker > 1 and sum(sorted(sizes)[-per_worker:]) > for_fits / cluster.workers
    return len(sizes) <= cluster.threads and not crowded

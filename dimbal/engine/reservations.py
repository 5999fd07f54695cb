"""Whether data fits on the workers, and which fits may hold their rows there at the same time."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from dimbal.engine import memory
from dimbal.engine.backends import Capacity
from dimbal.engine.lazy import Constant
from dimbal.engine.rounds import capacity, compute, current_run, skip_round

_SPARE_BYTES_PER_THREAD = 2**27


def fits_in_memory(n_bytes: float, share: float = memory.TABLE) -> bool:
    return n_bytes <= memory.room(capacity(), share)


@asynccontextmanager
async def reserve_memory(size: int) -> AsyncIterator[Callable[[], Awaitable[int]]]:
    """Wait until the workers have room for `size` more bytes, and hold that room.

    Without this, fits that run together would all load their rows in the same round. The function that it
    gives tells how many of one worker's threads the fit may use.
    """
    reserved, room = current_run.get().reservations, capacity()
    while reserved and not _fits([*reserved, size], room):
        await skip_round()

    async def thread_share() -> int:
        await compute(Constant(None))  # One round lets the fits that start with this one reserve too.
        return max(1, room.threads // max(room.workers, len(reserved)))

    reserved.append(size)
    try:
        yield thread_share
    finally:
        reserved.remove(size)


def _fits(sizes: list[int], room: Capacity) -> bool:
    """Many small fits may run at once, which saves rounds. Large ones run one to a thread, or fewer."""
    for_fits = memory.room(room, memory.WORK)
    if sum(sizes) <= min(_SPARE_BYTES_PER_THREAD * room.threads, for_fits / 4):
        return True
    to_a_worker = min(len(sizes), room.threads // room.workers)  # Dask may put this many together.
    crowded = to_a_worker > 1 and sum(sorted(sizes)[-to_a_worker:]) > for_fits / room.workers
    return len(sizes) <= room.threads and not crowded

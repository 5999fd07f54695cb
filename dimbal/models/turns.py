"""Fits that run in step would all load their rows in the same round. Here they take turns."""

from __future__ import annotations

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dimbal.table import memory
from dimbal.table.backends import Capacity
from dimbal.table.lazy import Held
from dimbal.table.rounds import backend, capacity, compute, sit_out_a_round

_SPARE_BYTES_PER_THREAD = 2**27

# The bytes of each fit that has its turn, by run. A run is driven by one thread, on one backend.
_admitted: dict[tuple[int, int], list[int]] = {}


@asynccontextmanager
async def turn(size: int) -> AsyncIterator[None]:
    """Wait until the workers have room for `size` more bytes, and hold that room."""
    run, room = _this_run(), capacity()
    while run in _admitted and not _fits([*_admitted[run], size], room):
        await sit_out_a_round()
    _admitted.setdefault(run, []).append(size)
    try:
        yield
    finally:
        _admitted[run].remove(size)
        if not _admitted[run]:
            del _admitted[run]


async def threads_to_use() -> int:
    """For a fit that has its turn: its share of one worker's threads."""
    await compute(Held(None))  # The fits that start with this one get their turns meanwhile.
    room = capacity()
    return max(1, room.threads // max(room.workers, len(_admitted[_this_run()])))


def _fits(sizes: list[int], room: Capacity) -> bool:
    """Small fits go in crowds, which saves rounds. Large ones go one to a thread, or fewer."""
    for_fits = memory.room(room, memory.WORK)
    if sum(sizes) <= min(_SPARE_BYTES_PER_THREAD * room.threads, for_fits / 4):
        return True
    to_a_worker = min(len(sizes), room.threads // room.workers)  # Dask may put this many together.
    crowded = to_a_worker > 1 and sum(sorted(sizes)[-to_a_worker:]) > for_fits / room.workers
    return len(sizes) <= room.threads and not crowded


def _this_run() -> tuple[int, int]:
    return threading.get_ident(), id(backend())

"""Allocator and garbage collector settings for the `dimbal` command. The library changes neither."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from dimbal import events

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def _reuse_freed_memory() -> None:
    """By default, malloc returns each freed block to the system, and the next one faults in new pages."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, 2**28), (_MMAP_THRESHOLD, 2**25), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def tuned_process() -> Iterator[None]:
    """Turn garbage collection off during the imports, which end before the first event.

    The objects made until then are frozen, so later collections skip them, including those at exit.
    """

    def resume(event: events.Event) -> None:
        if not gc.isenabled():
            gc.freeze()
            gc.enable()

    _reuse_freed_memory()
    gc.disable()
    try:
        with events.listening(resume):
            yield
    finally:
        gc.enable()

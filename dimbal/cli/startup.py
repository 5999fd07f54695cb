"""Memory settings for a process that is dimbal's own. The library leaves its host's alone."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from dimbal import events

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def _reuse_freed_memory() -> None:
    """By default, each block's memory goes back to the system and is fetched again, page by page."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, 2**28), (_MMAP_THRESHOLD, 2**25), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def starting_quickly() -> Iterator[None]:
    """Collect nothing until the first event, by when the imports are done, and only newer objects after it.

    That also spares the several full collections that Python makes as it exits.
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

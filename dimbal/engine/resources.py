"""What the calls that are merged into one task share with each other."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_running: ContextVar[dict[Hashable, Any] | None] = ContextVar("task_cache", default=None)


@contextmanager
def task_cache() -> Iterator[dict[Hashable, Any]]:
    """A dict for open resources, such as a file that the next block will continue to read.

    Calls that run in one task get the same dict. When the task ends, each value's `close()` is called.
    """
    if (cache := _running.get()) is not None:
        yield cache
        return
    token = _running.set(cache := {})
    try:
        yield cache
    finally:
        _running.reset(token)
        for resource in cache.values():
            resource.close()

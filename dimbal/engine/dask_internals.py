"""Every use of a part of Dask that has no public equivalent. Each has a test against the installed Dask."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from dask.task_spec import Task


def new_task(key: Hashable, function: Callable[..., Any], *args: Any, is_source: bool) -> Task:
    """The scheduler holds a source back until a worker is free, rather than placing it beside its inputs."""
    return Task(key, function, *args, _data_producer=is_source)

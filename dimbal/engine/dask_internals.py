"""Every use of what Dask's task classes do not document, so that a new release can break only this module."""

from collections.abc import Callable, Hashable
from typing import Any

from dask.task_spec import Task


def new_task(key: Hashable, function: Callable[..., Any], *args: Any, is_source: bool) -> Task:
    """The scheduler holds a source back until a worker is free, rather than placing it beside its inputs."""
    return Task(key, function, *args, _data_producer=is_source)

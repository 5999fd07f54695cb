"""A Dask scheduler keeps a record of every group of tasks for good, and a job makes thousands."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask

from dimbal.engine.backends import Cluster

_SPAN = "dimbal"


@contextmanager
def leaving_no_history(backend: Cluster) -> Iterator[None]:
    """All jobs share one span, as `distributed.span` would mark it, and each clears it out when done."""
    with dask.annotate(span={"name": (_SPAN,), "ids": (_SPAN,)}):
        yield
    backend.ask(lambda: backend.client.run_on_scheduler(_forget_finished_groups))


def _forget_finished_groups(dask_scheduler: Any) -> None:
    if span := dask_scheduler.extensions["spans"].spans.get(_SPAN):
        finished = [group for group in span.groups if group.done]
        span.groups.difference_update(finished[1:])  # The dashboard cannot draw an empty span.

"""What we need to know of a user's Dask collections, where Dask has no public call for it.

A release of Dask may break any of these, so each has a test in tests/containers/test_dask_internals.py.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import dask
from dask.core import flatten
from dask.utils import get_default_shuffle_method


def partition_graph(collection: Any) -> tuple[dict[Hashable, Any], list[Hashable]]:
    """The graph of an array or frame, and the key of each partition in it. A partition holds whole rows."""
    if hasattr(collection, "chunks"):
        # Not optimised, because arrays with a common source would then each compute it.
        plan = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return dict(plan.__dask_graph__()), list(flatten(plan.__dask_keys__()))
    method = get_default_shuffle_method()
    with dask.config.set({"dataframe.shuffle.method": "tasks" if method == "disk" else method}):
        # Every optimisation but "tune", which joins partitions differently for each choice of columns.
        plan = collection.expr.simplify().lower_completely().simplify().fuse()
        return dict(plan.__dask_graph__()), plan.__dask_keys__()


def shuffles_on_disk(graph: Mapping[Hashable, Any]) -> bool:
    return any(isinstance(key, tuple) and str(key[0]).startswith("zpartd-") for key in graph)


def have_one_origin(frames: Sequence[Any]) -> bool:
    """Whether the frames' partitions all come, one for one, from those of a single frame."""
    from dask.dataframe.dask_expr._expr import Blockwise, are_co_aligned
    from dask.dataframe.dask_expr.io.io import IO

    def origin(step: Any) -> str:
        while isinstance(step, Blockwise) and not isinstance(step, IO) and len(step.dependencies()) == 1:
            step = step.dependencies()[0]
        return step._name

    expressions = [frame.expr for frame in frames]
    # `are_co_aligned` hashes every row of a frame that is in memory, so the common case is tried first.
    return len(set(map(origin, expressions))) == 1 or are_co_aligned(*expressions)

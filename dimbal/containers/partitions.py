"""The partitions of a user's containers, and their lengths."""

from __future__ import annotations

import math
from collections.abc import Mapping
from operator import getitem
from typing import Any, NamedTuple

import dask
import pandas as pd
from dask.core import flatten
from dask.sizeof import sizeof
from dask.utils import get_default_shuffle_method

from dimbal.containers.container import Container
from dimbal.engine import Constant, Lazy, call, capacity, compute, memory, persist, task, together
from dimbal.engine.lazy import DaskPartition, as_tuple
from dimbal.errors import DataError


class Partition(NamedTuple):
    rows: Lazy[Any]
    size: int
    is_kept: bool  # or else it is computed again in each pass


async def partitions_of(containers: Mapping[str, Container]) -> dict[str, list[Partition]]:
    room, found = memory.room(capacity(), memory.ONE_INPUT), {}
    frames = {name: one for name, one in containers.items() if one.is_dask and one.is_frame}
    groups = [frames] if len(frames) > 1 and _have_one_origin([one.values for one in frames.values()]) else []
    arrays = {name: one.values.nbytes for name, one in containers.items() if one.is_dask and not one.is_frame}
    known = {name: size for name, size in arrays.items() if not math.isnan(size)}
    for name, container in containers.items():
        values = container.values
        if not container.is_dask:
            found[name] = [Partition(Constant(values), len(values), True)]
        elif name in known and sum(known.values()) > room:  # Even a small one may stem from a large one.
            pairs = zip(_foreign(values), values.chunks[0], strict=True)
            found[name] = [Partition(part, size, False) for part, size in pairs]
        elif not any(name in group for group in groups):
            groups.append({name: container})
    for measured in await together(_measured(group, room) for group in groups):
        found |= measured
    return {name: found[name] for name in containers}


async def _measured(group: dict[str, Container], room: float) -> dict[str, list[Partition]]:
    """The pass that counts the rows leaves small input on the workers, so that it is computed only once."""
    parts = _side_by_side([container.values for container in group.values()])
    row_bytes = [_row_bytes(container) for container in group.values()]
    looks = [task("read-lengths", _look_at, part, row_bytes, room / len(parts)) for part in parts]
    kept: Any
    facts: Any
    kept, facts = await together([persist(looks), compute(call(getitem, look, -1) for look in looks)])
    return {
        name: [
            Partition(call(getitem, look if is_small else part, place), size, is_small)
            for part, look, (size, is_small) in zip(parts, kept, own, strict=True)
        ]
        for place, (name, own) in enumerate(zip(group, zip(*facts, strict=True), strict=True))
    }


def _row_bytes(container: Container) -> int | None:
    """Known for plain types. Measuring a frame instead takes a millisecond."""
    return 8 * (1 + math.prod(container.empty.shape[1:])) if container.is_plain else None


def _look_at(parts: tuple[Any, ...], row_bytes: list[int | None], room: float) -> tuple[Any, ...]:
    """Each part or, if it is too large to keep, None; and last their lengths and which were kept."""
    pairs = zip(parts, row_bytes, strict=True)
    facts = [(len(part), (len(part) * each if each else sizeof(part)) <= room) for part, each in pairs]
    return *(part if is_small else None for part, (_, is_small) in zip(parts, facts, strict=True)), facts


def _side_by_side(collections: list[Any]) -> list[Lazy[tuple[Any, ...]]]:
    """Dask optimises each frame on its own, and may then order their rows differently. Frames with a
    common origin are therefore computed as one."""
    first, *others = collections
    if not others:
        return [call(as_tuple, part) for part in _foreign(first)]
    unchecked = {"meta": pd.Series(dtype=object), "enforce_metadata": False}
    return _foreign(first.map_partitions(as_tuple, *others, **unchecked))


def _have_one_origin(frames: list[Any]) -> bool:
    from dask.dataframe.dask_expr._expr import Blockwise, are_co_aligned
    from dask.dataframe.dask_expr.io.io import IO

    def origin(step: Any) -> str:
        while isinstance(step, Blockwise) and not isinstance(step, IO) and len(step.dependencies()) == 1:
            step = step.dependencies()[0]
        return step._name

    expressions = [frame.expr for frame in frames]
    # Dask's own answer hashes all the rows of a frame in memory, so the plain case is settled first.
    return len(set(map(origin, expressions))) == 1 or are_co_aligned(*expressions)


def _foreign(collection: Any) -> list[Lazy[Any]]:
    """Rows are known by position, so every pass must find them in the same order."""
    graph, keys = _array_graph(collection) if hasattr(collection, "chunks") else _frame_graph(collection)
    if any(isinstance(key, tuple) and str(key[0]).startswith("zpartd-") for key in graph):
        raise DataError(
            "The Dask input goes through a shuffle on disk, which orders its rows differently each time. "
            "Call .persist() on the shuffled frame first, or start a distributed Client."
        )
    return [DaskPartition(key, graph) for key in flatten(keys)]


def _array_graph(array: Any) -> tuple[dict[Any, Any], list[Any]]:
    """Not optimised: arrays with a common source would then each compute it."""
    whole_rows = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    return dict(whole_rows.__dask_graph__()), whole_rows.__dask_keys__()


def _frame_graph(frame: Any) -> tuple[dict[Any, Any], list[Any]]:
    """Optimised, but for Dask's tuning, which joins partitions differently for each choice of columns."""
    method = get_default_shuffle_method()
    with dask.config.set({"dataframe.shuffle.method": "tasks" if method == "disk" else method}):
        plan = frame.expr.simplify().lower_completely().simplify().fuse()
        return dict(plan.__dask_graph__()), plan.__dask_keys__()

"""The partitions of a user's containers, and their lengths."""

import math
from collections.abc import Mapping
from operator import getitem
from typing import Any, NamedTuple

import pandas as pd
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof

from dimbal.containers.container import Container
from dimbal.containers.dask_internals import have_one_origin, partition_graph, shuffles_on_disk
from dimbal.engine import Constant, Lazy, call, capacity, compute, memory, persist, task, together
from dimbal.engine.lazy import DaskPartition, as_tuple
from dimbal.errors import DataError
from dimbal.table.block import take_rows


class Partition(NamedTuple):
    rows: Lazy[Any]  # for input in memory, its Container
    size: int
    is_persisted: bool  # if not, it is computed again in each pass


async def partitions_of(containers: Mapping[str, Container]) -> dict[str, list[Partition]]:
    room, partitions = memory.room(capacity(), memory.ONE_INPUT), {}
    frames = {name: one for name, one in containers.items() if one.is_dask and one.is_frame}
    groups = [frames] if len(frames) > 1 and have_one_origin([one.values for one in frames.values()]) else []
    arrays = {name: one.values.nbytes for name, one in containers.items() if one.is_dask and not one.is_frame}
    known_bytes = {name: size for name, size in arrays.items() if not math.isnan(size)}
    for name, container in containers.items():
        if not container.is_dask:
            partitions[name] = [Partition(Constant(container), container.n_rows, True)]
        # The arrays count as one, because a small array may be computed from a large one.
        elif name in known_bytes and sum(known_bytes.values()) > room:
            pairs = zip(_lazy_partitions(container.values), container.values.chunks[0], strict=True)
            partitions[name] = [Partition(part, size, False) for part, size in pairs]
        elif not any(name in group for group in groups):
            groups.append({name: container})
    for measured in await together(_measure(group, room) for group in groups):
        partitions |= measured
    return {name: partitions[name] for name in containers}


async def first_row(collection: Any) -> Any:
    graph, keys = partition_graph(collection)
    whole = HighLevelGraph.from_collections("input", graph)
    for key in keys:
        partition: Lazy[Any] = DaskPartition(key, dict(whole.cull({key})))  # The others may hold data.
        if len(row := await compute(task("read-row", take_rows, partition, slice(1)))):
            return row
    raise DataError("The input has 0 rows; at least one is needed.")


async def _measure(group: dict[str, Container], room: float) -> dict[str, list[Partition]]:
    """Count the rows. The same pass persists small input, so that it is computed only once."""
    parts = _zip_partitions([container.values for container in group.values()])
    row_bytes = [_row_bytes(container) for container in group.values()]
    tasks = [task("read-lengths", _keep_if_small, part, row_bytes, room / len(parts)) for part in parts]
    persisted: Any
    sizes: Any
    persisted, sizes = await together([persist(tasks), compute(call(getitem, one, -1) for one in tasks)])
    partitions: dict[str, list[Partition]] = {name: [] for name in group}
    for part, copy, its_sizes in zip(parts, persisted, sizes, strict=True):
        for place, (name, (size, is_small)) in enumerate(zip(group, its_sizes, strict=True)):
            rows = call(getitem, copy if is_small else part, place)
            partitions[name].append(Partition(rows, size, is_small))
    return partitions


def _row_bytes(container: Container) -> int | None:
    """Known in advance for plain types. For others, measuring a frame takes a millisecond."""
    return 8 * (1 + math.prod(container.empty.shape[1:])) if container.is_plain else None


def _keep_if_small(parts: tuple[Any, ...], row_bytes: list[int | None], room: float) -> tuple[Any, ...]:
    """Each part, or None if it is too large. The last item holds each part's `(length, is_small)`."""
    pairs = zip(parts, row_bytes, strict=True)
    sizes = [(len(part), (len(part) * each if each else sizeof(part)) <= room) for part, each in pairs]
    return *(part if is_small else None for part, (_, is_small) in zip(parts, sizes, strict=True)), sizes


def _zip_partitions(collections: list[Any]) -> list[Lazy[tuple[Any, ...]]]:
    """Frames with one origin are computed as one. Optimised apart, their rows could be reordered."""
    first, *others = collections
    if not others:
        return [call(as_tuple, part) for part in _lazy_partitions(first)]
    unchecked = {"meta": pd.Series(dtype=object), "enforce_metadata": False}
    return _lazy_partitions(first.map_partitions(as_tuple, *others, **unchecked))


def _lazy_partitions(collection: Any) -> list[Lazy[Any]]:
    """Rows are known by position, so every pass must find them in the same order."""
    graph, keys = partition_graph(collection)
    if shuffles_on_disk(graph):
        raise DataError(
            "The Dask input goes through a shuffle on disk, which orders its rows differently each time. "
            "Call .persist() on the shuffled frame first, or start a distributed Client."
        )
    return [DaskPartition(key, graph) for key in keys]

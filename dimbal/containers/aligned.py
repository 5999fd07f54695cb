"""Containers of the same length, cut at the same rows however each was partitioned."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from operator import getitem
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.core import flatten
from dask.utils import get_default_shuffle_method

from dimbal.containers.container import Container
from dimbal.errors import DataError
from dimbal.table.block import concat_rows, take_rows
from dimbal.table.lazy import Foreign, Held, Lazy, call, task
from dimbal.table.rounds import compute_all


class Aligned:
    """Built by `align`."""

    def __init__(self, parts: dict[str, list[Lazy[Any]]], sizes: dict[str, list[int]]) -> None:
        self._parts = parts
        self._bounds = {name: np.cumsum([0, *lengths]) for name, lengths in sizes.items()}
        totals = {name: int(bounds[-1]) for name, bounds in self._bounds.items()}
        self.n_rows = max(totals.values())
        if len(set(totals.values())) > 1:
            found = ", ".join(f"{name} has {total:,}" for name, total in totals.items())
            raise DataError(
                f"Found inconsistent numbers of samples: {found} rows. They must be equally long."
            )
        if not self.n_rows:
            raise DataError("The input has 0 rows; at least one is needed.")

    def cut(self, name: str, block_rows: int) -> list[Lazy[Any]]:
        edges = [*range(0, self.n_rows, block_rows), self.n_rows]
        return [self._between(name, start, stop) for start, stop in pairwise(edges)]

    def _between(self, name: str, start: int, stop: int) -> Lazy[Any]:
        parts, bounds = self._parts[name], self._bounds[name]
        if isinstance(parts[0], Held):  # A graph should carry each block's own rows, not all of them.
            return Held(take_rows(parts[0].value, slice(start, stop)))
        touched = range(np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop))
        spans = {
            i: slice(max(0, start - bounds[i]), stop - bounds[i])
            for i in touched
            if bounds[i + 1] > bounds[i]
        }
        return call(concat_rows, [call(take_rows, parts[i], span) for i, span in spans.items()])


async def align(containers: Mapping[str, Container]) -> Aligned:
    parts = _partitions(containers)
    sizes = {name: _known_sizes(container) for name, container in containers.items()}
    unknown = [name for name in containers if sizes[name] is None]
    counted = iter(
        await compute_all(task("read-lengths", len, part) for name in unknown for part in parts[name])
    )
    return Aligned(parts, {name: sizes[name] or [next(counted) for _ in parts[name]] for name in containers})


def check_same_rows(first: Any, *others: Any) -> None:
    """Frames that were filtered or shuffled apart can be equally long and still not belong together."""
    if not all(first.index.equals(other.index) for other in others):
        raise DataError(
            "The inputs have different indexes, so their rows may not belong together. Take them from "
            "one Dask frame, after any filter or shuffle, or pass an array to match rows by position."
        )


def _known_sizes(container: Container) -> list[int] | None:
    if not container.is_dask:
        return [len(container.values)]
    if container.is_frame or np.isnan(container.values.shape[0]):
        return None
    return list(container.values.chunks[0])


def _partitions(containers: Mapping[str, Container]) -> dict[str, list[Lazy[Any]]]:
    lazy = {name: container.values for name, container in containers.items() if container.is_dask}
    frames = {name: values for name, values in lazy.items() if containers[name].is_frame}
    parts = _from_one_frame(frames) if len(frames) > 1 else {}
    for name, container in containers.items():
        if name not in parts:
            parts[name] = _foreign(lazy[name]) if container.is_dask else [Held(container.values)]
    return parts


def _from_one_frame(frames: dict[str, Any]) -> dict[str, list[Lazy[Any]]]:
    """Dask optimises each frame on its own, and may then order their rows differently. Frames with a
    common origin are therefore computed as one."""
    from dask.dataframe.dask_expr._expr import are_co_aligned

    first, *others = frames.values()
    if not are_co_aligned(*(frame.expr for frame in frames.values())):
        return {}
    together = _foreign(first.map_partitions(_as_dict, *others, names=tuple(frames), **_UNCHECKED))
    return {name: [call(getitem, part, name) for part in together] for name in frames}


_UNCHECKED: dict[str, Any] = {"meta": pd.Series(dtype=object), "enforce_metadata": False}


def _as_dict(*partitions: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return dict(zip(names, partitions, strict=True))


def _foreign(collection: Any) -> list[Lazy[Any]]:
    """Rows are known by position, so every pass must find them in the same order."""
    graph, keys = _array_graph(collection) if hasattr(collection, "chunks") else _frame_graph(collection)
    if any(isinstance(key, tuple) and str(key[0]).startswith("zpartd-") for key in graph):
        raise DataError(
            "The Dask input goes through a shuffle on disk, which orders its rows differently each time. "
            "Call .persist() on the shuffled frame first, or start a distributed Client."
        )
    return [Foreign(key, graph) for key in flatten(keys)]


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

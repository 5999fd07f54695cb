"""Lazy blocks as Dask arrays and frames, with known lengths."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask.task_spec import Alias

from dimbal.engine import Lazy, task
from dimbal.engine.graph import Graph, to_graph


def as_collections(
    parts: Mapping[str, Sequence[Lazy[Any]]], empties: Mapping[str, Any], sizes: Sequence[int], renumber: bool
) -> dict[str, Any]:
    """One collection for each name, of the same kind and types as its example in `empties`.

    They share one graph, so computing them together does the work once. With `renumber`, frames are indexed
    from 0.
    """
    starts = np.cumsum([0, *sizes]).tolist()
    values = [
        task("partition", _as_partition, part, empties[name], start if renumber else None)
        for name in parts
        for part, start in zip(parts[name], starts, strict=False)
    ]
    graph, keys = to_graph(values)
    divisions = (*starts[:-1], starts[-1] - 1) if renumber and all(sizes) else (None,) * len(starts)
    collections = {}
    for position, name in enumerate(parts):
        its_keys, empty = keys[position * len(sizes) : (position + 1) * len(sizes)], empties[name]
        # When a frame is computed with an array, Dask takes each unused key of its graph for a result.
        others = set(keys) - set(its_keys)
        needed = Graph(item for item in graph.items() if item[0] not in others)
        if isinstance(empty, np.ndarray):
            collections[name] = _array(needed, its_keys, empty, sizes)
        else:
            empty = empty.reset_index(drop=True) if renumber else empty
            collections[name] = _frame(needed, its_keys, empty, divisions)
    return collections


def _array(graph: dict[Any, Any], keys: Sequence[Any], empty: np.ndarray, sizes: Sequence[int]) -> Any:
    import dask.array

    name, rest = f"dimbal-{uuid.uuid4().hex}", (0,) * (empty.ndim - 1)
    aliases = {(name, i, *rest): Alias((name, i, *rest), key) for i, key in enumerate(keys)}
    chunks = (tuple(map(int, sizes)), *((width,) for width in empty.shape[1:]))
    return dask.array.Array(graph | aliases, name, chunks, meta=empty)


def _frame(graph: dict[Any, Any], keys: Sequence[Any], empty: Any, divisions: tuple[Any, ...]) -> Any:
    import dask.dataframe

    return dask.dataframe.from_graph(graph, empty, divisions, list(keys), "dimbal")


def _as_partition(values: Any, empty: Any, start: int | None) -> Any:
    if isinstance(empty, np.ndarray):
        return values
    if isinstance(values, np.ndarray) and isinstance(empty, pd.Series):
        values = pd.Series(values, name=empty.name, copy=False)
    elif isinstance(values, np.ndarray):
        values = pd.DataFrame(values, columns=empty.columns, copy=False)
    # Joining partitions that know different levels turns a category into text.
    elif isinstance(empty, pd.DataFrame):
        lost = [name for name in empty.select_dtypes("category") if values[name].dtype != "category"]
        values = values.astype(dict.fromkeys(lost, "category")) if lost else values
    elif empty.dtype == "category":
        values = values.astype("category")
    return values if start is None else values.set_axis(pd.RangeIndex(start, start + len(values)))

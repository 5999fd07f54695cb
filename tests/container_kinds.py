"""The same rows in every kind of container, and back."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

KINDS = ["numpy", "pandas", "dask-array", "dask-frame"]


def contained(kind, X, y, partitions=3):
    if kind == "numpy":
        return X, y
    if kind == "dask-array":
        return da.from_array(X, chunks=(-(-len(X) // partitions), -1)), da.from_array(
            y, chunks=len(y) // 2 + 1
        )
    frame = pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])]).assign(label=y)
    if kind == "dask-frame":
        frame = dd.from_pandas(frame, npartitions=partitions)
    return frame.drop(columns="label"), frame["label"]


def in_partitions(frame, edges):
    """A Dask frame of unknown length, cut at these rows."""
    parts = [frame.iloc[a:b] for a, b in zip([0, *edges], [*edges, len(frame)], strict=True)]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(part) for part in parts], meta=frame.iloc[:0])


def arrays(*containers):
    return [np.asarray(*dask.compute(values)) for values in containers]


def sorted_rows(X, y):
    rows = np.column_stack(arrays(X, y))
    return rows[np.lexsort(rows.T)]


def blobs(counts=(200, 30), width=4, seed=0, apart=1.0):
    """Overlapping classes, shuffled."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    return rng.normal(size=(len(y), width)) + apart * y[:, None], y

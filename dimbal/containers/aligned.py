"""Containers of the same length, divided into the same blocks however each was partitioned."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dimbal.containers.partitions import Partition
from dimbal.engine import Constant, Lazy, call
from dimbal.errors import DataError
from dimbal.table.block import concat_rows, take_rows


class Aligned:
    def __init__(self, partitions: dict[str, list[Partition]]) -> None:
        self.is_persisted = all(part.is_persisted for parts in partitions.values() for part in parts)
        self._parts = {name: [part.rows for part in parts] for name, parts in partitions.items()}
        sizes = {name: [part.size for part in parts] for name, parts in partitions.items()}
        self._bounds = {name: np.cumsum([0, *sizes[name]]) for name in sizes}
        totals = {name: int(bounds[-1]) for name, bounds in self._bounds.items()}
        self.n_rows = max(totals.values())
        if len(set(totals.values())) > 1:
            lengths = ", ".join(f"{name} has {total:,}" for name, total in totals.items())
            raise DataError(
                f"Found inconsistent numbers of samples: {lengths} rows. They must be equally long."
            )
        if not self.n_rows:
            raise DataError("The input has 0 rows; at least one is needed.")

    def blocks(self, name: str, block_rows: int) -> list[Lazy[Any]]:
        edges = [*range(0, self.n_rows, block_rows), self.n_rows]
        return [self._between(name, start, stop) for start, stop in pairwise(edges)]

    def _between(self, name: str, start: int, stop: int) -> Lazy[Any]:
        parts, bounds = self._parts[name], self._bounds[name]
        if isinstance(parts[0], Constant):  # A graph should carry each block's own rows, not all of them.
            return Constant(take_rows(parts[0].value.values, slice(start, stop)))
        touched = range(np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop))
        filled = [i for i in touched if bounds[i + 1] > bounds[i]]
        spans = {i: slice(max(0, start - bounds[i]), stop - bounds[i]) for i in filled}
        return call(concat_rows, [call(take_rows, parts[i], span) for i, span in spans.items()])


def check_same_rows(first: Any, *others: Any) -> None:
    """Frames that were filtered or shuffled separately can be equally long and still not belong together."""
    if not all(first.index.equals(other.index) for other in others):
        raise DataError(
            "The inputs have different indexes, so their rows may not belong together. Take them from "
            "one Dask frame, after any filter or shuffle, or pass an array to match rows by position."
        )


def check_same_order(given: Mapping[str, Any]) -> None:
    """Refuse pandas input that has X's rows in another order, as when X alone was sorted or shuffled.

    X with the default index passes, because any frame that is built from an array has that index.
    """
    indexes = {name: one.index for name, one in given.items() if isinstance(one, pd.DataFrame | pd.Series)}
    if (X_index := indexes.pop("X", None)) is None:
        return
    for name, index in indexes.items():
        is_other_index = index.shape == X_index.shape and not index.equals(X_index)
        if not is_other_index or X_index.equals(pd.RangeIndex(len(X_index))):
            continue
        if index.to_flat_index().symmetric_difference(X_index.to_flat_index(), sort=False).empty:
            raise DataError(
                f"X and {name} have the same index in different orders. Line them up with .loc[X.index], "
                "or pass an array to match rows by position."
            )

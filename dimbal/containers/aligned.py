"""Containers of the same length, cut at the same rows however each was partitioned."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dimbal.containers.container import Container
from dimbal.containers.partitions import Partition, partitions_of
from dimbal.engine import Constant, Lazy, call
from dimbal.errors import DataError
from dimbal.table.block import concat_rows, take_rows


class Aligned:
    """Built by `align`."""

    def __init__(self, partitions: dict[str, list[Partition]]) -> None:
        self.is_kept = all(one.is_kept for own in partitions.values() for one in own)
        self._parts = {name: [one.rows for one in own] for name, own in partitions.items()}
        self._bounds = {name: np.cumsum([0, *(one.size for one in own)]) for name, own in partitions.items()}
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
        if isinstance(parts[0], Constant):  # A graph should carry each block's own rows, not all of them.
            return Constant(take_rows(parts[0].value, slice(start, stop)))
        touched = range(np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop))
        spans = {
            i: slice(max(0, start - bounds[i]), stop - bounds[i])
            for i in touched
            if bounds[i + 1] > bounds[i]
        }
        return call(concat_rows, [call(take_rows, parts[i], span) for i, span in spans.items()])


async def align(containers: Mapping[str, Container]) -> Aligned:
    return Aligned(await partitions_of(containers))


def check_same_rows(first: Any, *others: Any) -> None:
    """Frames that were filtered or shuffled apart can be equally long and still not belong together."""
    if not all(first.index.equals(other.index) for other in others):
        raise DataError(
            "The inputs have different indexes, so their rows may not belong together. Take them from "
            "one Dask frame, after any filter or shuffle, or pass an array to match rows by position."
        )


def check_same_order(given: Mapping[str, Any]) -> None:
    """Refuse pandas input that has X's rows in another order, as when X alone was sorted or shuffled.

    A default index on X says nothing, because a frame that is built from an array has one.
    """
    indexes = {name: one.index for name, one in given.items() if isinstance(one, pd.DataFrame | pd.Series)}
    if (own := indexes.pop("X", None)) is None:
        return
    for name, index in indexes.items():
        if index.shape != own.shape or index.equals(own) or own.equals(pd.RangeIndex(len(own))):
            continue
        if index.to_flat_index().symmetric_difference(own.to_flat_index(), sort=False).empty:
            raise DataError(
                f"X and {name} have the same index in different orders. Line them up with .loc[X.index], "
                "or pass an array to match rows by position."
            )

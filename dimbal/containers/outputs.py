"""A table's rows, back in the kinds of container that came in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dimbal.containers.collections import as_collections
from dimbal.containers.inputs import Inputs
from dimbal.engine import call, compute
from dimbal.table.block import NEIGHBOR, PARENT, SYNTHETIC, Block
from dimbal.table.table import Table


@dataclass(frozen=True)
class Origins:
    """Where each resampled row came from: a block without features or, for Dask input, a lazy table."""

    source: Block | Table

    def rows(self) -> Any:
        return self._as(input_rows, np.empty(0, np.int64))

    def frame(self) -> Any:
        return self._as(_origin_frame, pd.DataFrame({"row": [0], "synthetic": [False], "neighbor": [0]})[:0])

    def _as(self, view: Any, empty: Any) -> Any:
        if isinstance(self.source, Block):
            return view(self.source)
        parts = {"origins": [call(view, block) for block in self.source.blocks]}
        return as_collections(parts, {"origins": empty}, self.source.counts.sum(axis=1), True)["origins"]


async def selected_containers(inputs: Inputs, table: Table, seed: int | None = None) -> dict[str, Any]:
    """The table's rows of each container, with their index. With a seed, they are shuffled."""
    if inputs.is_dask:
        table = table if seed is None else table.shuffled("split-mix", seed)
        return lazy_containers(inputs, table.as_tasks("split"), renumber=False)
    rows = await positions(inputs, table)
    return inputs.taken(rows if seed is None else np.random.default_rng(seed).permutation(rows))


async def positions(inputs: Inputs, table: Table) -> Any:
    """Where the table's rows lie in the input. Lazy for Dask input."""
    if inputs.is_dask:
        return Origins(table).rows()
    return np.concatenate(await compute(call(input_rows, block) for block in table.blocks))


def lazy_containers(inputs: Inputs, table: Table, renumber: bool) -> dict[str, Any]:
    parts = {name: [call(_extra, block, name) for block in table.blocks] for name in inputs.containers}
    empties = {name: container.empty for name, container in inputs.containers.items()}
    return as_collections(parts, empties, table.counts.sum(axis=1), renumber)


def _extra(block: Block, name: str) -> Any:
    """A table made `as_arrays` may hold X as its numbers."""
    return block.extras.get(name, block.to_numpy())


def input_rows(block: Block) -> np.ndarray:
    return block.extras.get(PARENT, block.rows)


def _origin_frame(block: Block) -> pd.DataFrame:
    synthetic, neighbor = block.extras.get(SYNTHETIC, False), block.extras.get(NEIGHBOR, -1)
    return pd.DataFrame({"row": input_rows(block), "synthetic": synthetic, "neighbor": neighbor})

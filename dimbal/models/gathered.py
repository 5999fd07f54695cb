"""Training that needs all its rows at once, on one worker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from dask.utils import format_bytes

from dimbal.engine import Lazy, capacity, compute, memory, reserve_memory, task, visit
from dimbal.errors import UnavailableError
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design
from dimbal.table.table import Table

T = TypeVar("T")
Arrays = Callable[[Block], tuple[Any, Any, np.ndarray | None]]  # X, y, and weights if there are any


@dataclass(frozen=True)
class Encoded:
    """The `Arrays` of prepared blocks."""

    design: Design

    def __call__(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        return self.design.matrix(block), block.labels, block.extras.get(WEIGHT)


async def on_one_worker(
    name: str, function: Callable[..., T], table: Table, arrays: Arrays, *args: Any, size: int
) -> T:
    """`function(X, y, weights, *args)` on the whole table. `size` is the bytes that this takes."""
    limit = capacity().worker_memory
    if size > memory.ONE_FIT * limit:
        raise UnavailableError(
            f"This model trains on one worker, where {table.n_rows:,} rows need about {format_bytes(size)}. "
            f"A worker has {format_bytes(limit)}, of which {memory.ONE_FIT:.0%} can be used. "
            "Give the workers more memory, undersample, or choose a model that trains block by block."
        )
    async with reserve_memory(size):
        return await compute(task(name, _on_arrays, gather(name, table), arrays, function, *args))


def gathered_size(n_rows: int, n_columns: int) -> int:
    """The blocks, their concatenation and the estimator's own copy, taking numbers to be float64."""
    return n_rows * (20 * n_columns + 80)


def gather(name: str, table: Table) -> list[Lazy[Block]]:
    """Every block as a task's argument. Fits that gather in one round share the reading."""
    return [visit(f"{name}-load", Block.take, block, slice(None)) for block in table.blocks]


def for_training(table: Table) -> Table:
    """Without the extras that no model reads, which would only take room."""
    return table.map(Block.only_extras, WEIGHT)


def _on_arrays(blocks: list[Block], arrays: Arrays, function: Callable[..., T], *args: Any) -> T:
    return function(*arrays(Block.concat(blocks)), *args)

"""Training that needs all its rows at once, on one worker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from dimbal.engine import compute, reserve_memory, task
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design
from dimbal.table.gathering import check_room, gather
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
    otherwise = "undersample, or choose a model that trains block by block"
    check_room("This model trains", table.n_rows, size, otherwise)
    async with reserve_memory(size):
        return await compute(task(name, _on_arrays, gather(name, table), arrays, function, *args))


def gathered_size(n_rows: int, n_columns: int) -> int:
    """The blocks, their concatenation and the estimator's own copy, taking numbers to be float64."""
    return n_rows * (20 * n_columns + 80)


def for_training(table: Table) -> Table:
    """Without the extras that no model reads, which would only take room."""
    return table.map(Block.only_extras, WEIGHT)


def _on_arrays(blocks: list[Block], arrays: Arrays, function: Callable[..., T], *args: Any) -> T:
    return function(*arrays(Block.concat(blocks)), *args)

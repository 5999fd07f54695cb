"""Adding rows. A new row depends only on the seed and its number, so it is made when needed, not stored."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dimbal.engine import Lazy, task, together
from dimbal.kernels.draws import apportion, derive_seed
from dimbal.sampling.base import RandomSampler
from dimbal.sampling.context import SamplingContext
from dimbal.table.block import NEIGHBOR, PARENT, SYNTHETIC, Block
from dimbal.table.table import Table, rows_per_block


class OverSampler(RandomSampler):
    _sampling_type = "over-sampling"

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        missing = {label: count - int(table.class_counts[label]) for label, count in wanted.items()}
        first_rows = table.row_limit + np.cumsum([0, *missing.values()])
        additions = await together(
            self._new_rows(table, label, range(first, first + count), context.branch(label))
            for (label, count), first in zip(missing.items(), first_rows.tolist(), strict=False)
        )
        return Table.concat([table.map(with_origins), *(added for added in additions if added)])

    async def _new_rows(
        self, table: Table, label: int, rows: range, context: SamplingContext
    ) -> Table | None:
        """New rows of one class, numbered `rows`, or None if no row of the class can be a parent."""
        raise NotImplementedError


def synthetic_table(
    table: Table,
    label: int,
    rows: range,
    context: SamplingContext,
    make: Callable[..., Block],
    sources: Sequence[Lazy[Any]],
    weights: np.ndarray,
    *args: Any,
) -> Table:
    """Divide the new rows among the sources. Each block is `make(source, row numbers, seed, *args)`."""
    size = max(table.block_rows, rows_per_block(len(rows), context.width))
    shares = apportion(derive_seed(context.seed, "shares"), len(rows), weights)
    spans = [
        (source, rows[end - share : end][start : start + size])
        for source, share, end in zip(sources, shares, np.cumsum(shares), strict=True)
        for start in range(0, share, size)
    ]
    counts = np.zeros((len(spans), len(table.classes)), np.int64)
    counts[:, label] = [len(span) for _, span in spans]
    blocks = [
        task("resample-rows", make, source, span, context.seed, *args, is_source=True)
        for source, span in spans
    ]
    return replace(table, blocks=blocks, counts=counts, row_limit=rows.stop)


def with_origins(block: Block) -> Block:
    if PARENT in block.extras:
        return block
    origins = {PARENT: block.rows, NEIGHBOR: np.full(len(block), -1), SYNTHETIC: np.zeros(len(block), bool)}
    return block.with_extras(**origins)


def as_synthetic(parents: Block, rows: np.ndarray, neighbors: np.ndarray | None = None) -> Block:
    """Copies of the parents, with new row numbers, marked as synthetic and with their origins recorded."""
    origins = {
        PARENT: parents.extras.get(PARENT, parents.rows),
        NEIGHBOR: np.full(len(rows), -1) if neighbors is None else neighbors,
        SYNTHETIC: np.ones(len(rows), bool),
    }
    return replace(parents.with_extras(**origins), rows=rows)

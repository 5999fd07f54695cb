"""Resamples a small table of many classes in one task.

A sampler makes about ten tasks for each class. Where each has only a few rows to work on, a cluster's
scheduler takes far longer over them than the workers do, and again over each class's new block in every pass.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dimbal import events
from dimbal.engine import Algorithm, Constant, Once, call, compute, persist, run, task
from dimbal.sampling.context import SamplingContext
from dimbal.table.block import Block
from dimbal.table.table import Table, most_rows_per_block

Resample = Callable[[Table, SamplingContext], Algorithm[Table]]

_FEWEST_CLASSES = 8
_MOST_ROWS = 100_000


def suits_one_task(table: Table, n_changed: int, n_rows_after: int, context: SamplingContext) -> bool:
    """It depends only on the data's shape, so that the workers cannot change a result."""
    is_small = table.n_rows <= _MOST_ROWS and max(table.n_rows, n_rows_after) <= most_rows_per_block(
        context.width
    )
    return context.unattended and n_changed >= _FEWEST_CLASSES and is_small


async def in_one_task(resample: Resample, table: Table, context: SamplingContext) -> Table:
    shape, alone = replace(table, blocks=()), replace(context, once=Once(), shared=None)
    result = await persist(task("resample-small", _resampled, resample, list(table.blocks), shape, alone))
    counts, row_limit, notes = await compute(call(_without_block, result))
    for message in notes:
        events.note(message)
    return replace(table, blocks=[call(_block, result)], counts=counts[None], row_limit=row_limit)


def _resampled(
    resample: Resample, blocks: list[Block], shape: Table, context: SamplingContext
) -> tuple[Block, np.ndarray, int, list[str]]:
    async def joined() -> tuple[Block, np.ndarray, int]:
        table = await resample(replace(shape, blocks=list(map(Constant, blocks))), context)
        return Block.concat(await compute(table.blocks)), table.class_counts, table.row_limit

    async def with_notes() -> tuple[Block, np.ndarray, int, list[str]]:
        notes: list[str] = []
        return *await events.keeping_notes(joined(), notes), notes

    with events.muted():
        return run(with_notes())


def _block(result: tuple[Block, ...]) -> Block:
    return result[0]


def _without_block(result: tuple[Any, ...]) -> tuple[Any, ...]:
    return result[1:]

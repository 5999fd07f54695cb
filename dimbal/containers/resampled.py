"""A resampled table, back in the kinds of container that came in."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dimbal.containers.inputs import Inputs
from dimbal.containers.outputs import Origins, input_rows, lazy_containers
from dimbal.containers.records import new_records, with_final_records, without_features
from dimbal.engine import call, compute, task
from dimbal.table.block import ORDER, PARENT, SYNTHETIC, Block, concat_rows, take_rows
from dimbal.table.layout import Layout
from dimbal.table.table import Table, rows_per_block

Resampled = tuple[tuple[Any, ...], Origins]  # the containers, and where their rows came from


async def resampled_containers(inputs: Inputs, table: Table, by_class: bool, keep_index: bool) -> Resampled:
    """In memory the rows keep imbalanced-learn's order. In Dask every partition mixes the classes."""
    layout, X = inputs.layout, inputs.containers["X"]
    if inputs.is_dask:
        size = rows_per_block(table.n_rows, inputs.n_columns)
        table = replace(table.map(with_final_records, layout, "X"), block_rows=size)
        shuffled = table.shuffled("resample-mix", seed=0)
        return tuple(lazy_containers(inputs, shuffled, renumber=True).values()), Origins(shuffled)

    built: dict[str, Any] = {}
    if table.row_limit == len(X.values) or not layout.width:  # Every row is an input row, or a copy of one.
        blocks = await compute(call(without_features, block) for block in table.blocks)
    elif inputs.is_all_numbers:
        blocks, numbers = await _as_one_matrix(table, layout)
        built["X"] = pd.DataFrame(numbers, columns=X.values.columns, copy=False) if X.is_frame else numbers
    else:
        blocks = await compute(table.blocks)
        built["X"] = _with_new_rows(X.values, blocks, layout)
    origins = Block.concat([without_features(block) for block in blocks])
    if by_class:
        order = np.lexsort((origins.extras.get(ORDER, origins.rows), origins.labels))
        origins, built = origins.take(order), {name: take_rows(rows, order) for name, rows in built.items()}
    results = []
    for name, one in inputs.containers.items():
        rows = built[name] if name in built else take_rows(one.values, input_rows(origins))
        results.append(one.as_given(rows.reset_index(drop=True) if one.is_frame and not keep_index else rows))
    return tuple(results), Origins(origins)


async def _as_one_matrix(table: Table, layout: Layout) -> tuple[list[Block], np.ndarray]:
    """First writes to new memory are most of oversampling's cost, so each thread fills its own part."""
    numbers = np.empty((table.n_rows, len(layout.numeric)), layout.dtype)
    parts = np.split(numbers, np.cumsum(table.counts.sum(axis=1))[:-1])
    copies = [task("collect", _copy_into, *pair) for pair in zip(table.blocks, parts, strict=True)]
    return await compute(copies), numbers


def _copy_into(block: Block, into: np.ndarray) -> Block:
    into[:] = block.to_numpy()
    return without_features(block)


def _with_new_rows(records: Any, blocks: list[Block], layout: Layout) -> Any:
    real = np.concatenate([block.extras[PARENT][~block.extras[SYNTHETIC]] for block in blocks])
    new = Block.concat([block.take(block.extras[SYNTHETIC]) for block in blocks])
    return concat_rows([take_rows(records, real), new_records(records, new.extras[PARENT], new, layout)])

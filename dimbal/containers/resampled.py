"""A resampled table, back in the kinds of container that came in."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dimbal.containers.arrow import is_arrow, take_arrow, with_rows
from dimbal.containers.container import Container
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

    if table.row_limit == X.n_rows or not layout.width:  # Every row is an input row, or a copy of one.
        built, blocks = None, await compute(call(without_features, block) for block in table.blocks)
    elif inputs.is_all_numbers:
        blocks, numbers = await _as_one_matrix(table, layout)
        built = pd.DataFrame(numbers, columns=X.values.columns, copy=False) if X.is_frame else numbers
    else:
        blocks = await compute(table.blocks)
        built = _with_new_rows(X.values, blocks, layout)
    origins = Block.concat([without_features(block) for block in blocks])
    if by_class:
        order = np.lexsort((origins.extras.get(ORDER, origins.rows), origins.labels))
        origins, built = origins.take(order), None if built is None else take_rows(built, order)
    return containers_in_memory(inputs, origins, built, keep_index)


def containers_in_memory(inputs: Inputs, origins: Block, X: Any, keep_index: bool) -> Resampled:
    """Each container's rows for these origins. X is given if some rows are new, and is otherwise None."""
    results = []
    for name, one in inputs.containers.items():
        rows = one.take(input_rows(origins)) if name != "X" or X is None else _as_given(one, X, origins)
        is_renumbered = isinstance(rows, pd.DataFrame | pd.Series) and not keep_index
        results.append(rows.reset_index(drop=True) if is_renumbered else rows)
    return tuple(results), Origins(origins)


def _as_given(container: Container, rows: Any, origins: Block) -> Any:
    if not is_arrow(container.given):
        return container.as_given(rows)
    # Real rows are taken from the input, because pandas cannot tell NaN from null.
    is_new = origins.extras[SYNTHETIC]
    positions = np.where(is_new, container.n_rows + np.cumsum(is_new) - 1, input_rows(origins))
    n_real = len(is_new) - is_new.sum()
    new = rows.iloc[n_real:] if is_new[n_real:].all() else rows[is_new]  # A slice saves a copy.
    both = with_rows(container.given, new, input_rows(origins)[is_new])
    return both if np.array_equal(positions, np.arange(len(both))) else take_arrow(both, positions)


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

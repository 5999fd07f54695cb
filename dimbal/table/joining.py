"""Rows from several blocks, joined into one with as little copying as possible."""

from dataclasses import replace

import numpy as np

from dimbal.kernels.columns import copy_rows
from dimbal.table.block import Block

Selection = tuple[Block, np.ndarray]  # the rows at some positions of a block


def select_rows(block: Block, positions: np.ndarray) -> Selection:
    """Many rows that lie close together are sliced. Others are copied, so that the block can be freed."""
    if 8 * len(positions) > len(block) and len(positions) > 0.8 * np.ptp(positions):
        return block.take(slice(positions[0], positions[-1] + 1)), positions - positions[0]
    return block.take(positions), np.arange(len(positions))


def join_selections(selections: list[Selection], seed: int | None = None) -> Block:
    """One block of the selected rows: in order or, given a seed, shuffled."""
    blocks, selected = zip(*selections, strict=True)
    ends = np.cumsum(list(map(len, selected)))
    order = np.arange(ends[-1]) if seed is None else np.random.default_rng(seed).permutation(ends[-1])
    places = np.empty_like(order)
    places[order] = np.arange(len(order))

    # A Dask frame's partitions may differ in type, as when a merge leaves gaps in some.
    dtype = np.result_type(*{block.row_view().matrix.dtype for block in blocks})
    numbers = np.empty((len(order), blocks[0].row_view().matrix.shape[1]), dtype)
    for block, positions, targets in zip(blocks, selected, np.split(places, ends[:-1]), strict=True):
        matrix, rows = block.row_view()
        copy_rows(matrix, rows[positions], numbers, targets)

    starts = np.cumsum([0, *map(len, blocks[:-1])])
    positions = np.concatenate([some + start for some, start in zip(selected, starts, strict=True)])
    rest = Block.concat([replace(block, numbers=np.empty((len(block), 0))) for block in blocks])
    return replace(rest.take(positions[order]), numbers=numbers)

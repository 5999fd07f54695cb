"""Rows from several blocks, joined into one with as few copies as can be."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dimbal.kernels.columns import copy_rows
from dimbal.table.block import Block

Piece = tuple[Block, np.ndarray]  # the rows at some positions of a block


def piece_of(block: Block, positions: np.ndarray) -> Piece:
    """Rows that lie close together are not copied yet. A few are, or they would keep the block alive."""
    if 8 * len(positions) > len(block) and len(positions) > 0.8 * np.ptp(positions):
        return block.take(slice(positions[0], positions[-1] + 1)), positions - positions[0]
    return block.take(positions), np.arange(len(positions))


def joined(pieces: list[Piece], seed: int | None = None) -> Block:
    """In order or, given a seed, shuffled."""
    blocks, own = zip(*pieces, strict=True)
    ends = np.cumsum(list(map(len, own)))
    order = np.arange(ends[-1]) if seed is None else np.random.default_rng(seed).permutation(ends[-1])
    places = np.empty_like(order)
    places[order] = np.arange(len(order))

    # A Dask frame's partitions may differ in type, as when a merge leaves gaps in some.
    dtype = np.result_type(*{block.row_view().matrix.dtype for block in blocks})
    numbers = np.empty((len(order), blocks[0].row_view().matrix.shape[1]), dtype)
    for block, positions, some in zip(blocks, own, np.split(places, ends[:-1]), strict=True):
        matrix, rows = block.row_view()
        copy_rows(matrix, rows[positions], numbers, some)

    starts = np.cumsum([0, *map(len, blocks[:-1])])
    positions = np.concatenate([some + start for some, start in zip(own, starts, strict=True)])
    rest = Block.concat([replace(block, numbers=np.empty((len(block), 0))) for block in blocks])
    return replace(rest.take(positions[order]), numbers=numbers)

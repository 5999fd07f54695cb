"""Writes a table to files, when it is too large to persist and too costly to compute again."""

import uuid
from dataclasses import replace

import numpy as np
import safetensors.numpy

from dimbal.engine import compute, task, tree_reduce
from dimbal.storage import Location
from dimbal.table.block import Block
from dimbal.table.table import Table

_PARTS = "numbers", "codes", "labels", "rows"


async def spill(name: str, table: Table, scratch: Location) -> Table:
    """The same table, computed once and read back in each pass. Its extras must be arrays."""
    folder = scratch / uuid.uuid4().hex
    files = [folder / str(number) for number in range(len(table.blocks))]
    writes = [task(name, write_block, *pair) for pair in zip(table.blocks, files, strict=True)]
    await compute(tree_reduce(name, sum, writes))
    return replace(table, blocks=[task(f"{name}-load", read_block, file, is_source=True) for file in files])


def write_block(block: Block, file: Location) -> int:
    parts = block.to_numpy(), block.codes, block.labels, block.rows
    arrays = dict(zip(_PARTS, parts, strict=True), **block.extras)
    data = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    file.write_bytes(data, durable=False)
    return len(block)


def read_block(file: Location) -> Block:
    arrays = safetensors.numpy.load(file.read_bytes())
    numbers, codes, labels, rows = map(arrays.pop, _PARTS)
    return Block(numbers, codes, labels, rows, arrays)

"""A resampled table as Parquet, in the input's own columns, types and units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.containers.records import with_features_written
from dimbal.engine import Constant, compute, task, tree_reduce
from dimbal.job.stages.predictions import part_name
from dimbal.read.dataset import Dataset
from dimbal.sampling.oversampling import with_origins
from dimbal.storage import Location
from dimbal.table.block import NEIGHBOR, PARENT, RECORDS, SYNTHETIC, Block
from dimbal.table.layout import Layout
from dimbal.table.table import Table


async def write_balanced(rows: Table, dataset: Dataset, seed: int, folder: Location) -> None:
    """`rows` must carry their records. Every file mixes the classes."""
    shuffled = rows.map(_with_final_records, Constant(dataset.layout)).shuffled("publish-mix", seed)
    declared, schema = dataset.declared, dataset.source.schema
    ids = [
        name for name in (*declared.id, *dataset.roles.row_ids) if name not in (declared.time, declared.group)
    ]
    categories = dataset.source.dictionary_columns
    parts = [
        task(
            "publish-balanced",
            _write,
            block,
            schema,
            tuple(ids),
            tuple(categories),
            folder / part_name(index),
        )
        for index, block in enumerate(shuffled.blocks)
    ]
    await compute(tree_reduce("publish-balanced", sum, parts))


def _with_final_records(block: Block, layout: Layout) -> Block:
    block = with_origins(block)
    records = with_features_written(block.extras[RECORDS], block, layout)
    bare = replace(block, numbers=np.empty((len(block), 0)), codes=np.empty((len(block), 0), np.int32))
    return bare.only_extras(PARENT, NEIGHBOR, SYNTHETIC).with_extras(**{RECORDS: records})


def _write(
    block: Block, schema: pa.Schema, ids: Sequence[str], categories: Sequence[str], file: Location
) -> int:
    records, synthetic, neighbors = block.extras[RECORDS], block.extras[SYNTHETIC], block.extras[NEIGHBOR]
    columns = {column.name: pa.array(records[column.name]).cast(column.type) for column in schema}
    columns |= {
        name: pc.if_else(synthetic, pa.scalar(None, columns[name].type), columns[name]) for name in ids
    }
    columns |= {name: columns[name].dictionary_encode() for name in categories}
    columns |= {
        "_row": block.extras[PARENT],
        "_synthetic": synthetic,
        "_neighbor": pa.array(neighbors, mask=neighbors < 0),
    }
    file.write_parquet(pa.table(columns))
    return len(block)

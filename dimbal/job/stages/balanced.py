"""A resampled table as Parquet, in the input's own columns, types and units."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dimbal.containers.records import with_final_records
from dimbal.engine import Constant, compute, task, tree_reduce
from dimbal.job.stages.predictions import part_name
from dimbal.read.dataset import Dataset
from dimbal.sampling.oversampling import with_origins
from dimbal.storage import Location
from dimbal.table.block import NEIGHBOR, PARENT, RECORDS, SYNTHETIC, Block
from dimbal.table.table import Table


async def write_balanced(rows: Table, dataset: Dataset, seed: int, folder: Location) -> None:
    """`rows` must carry their records. Every file mixes the classes."""
    rows = rows.map(with_origins).map(Block.only_extras, RECORDS, PARENT, NEIGHBOR, SYNTHETIC)
    rows = rows.map(with_final_records, Constant(dataset.layout), RECORDS).shuffled("publish-mix", seed)
    declared, source = dataset.declared, dataset.source
    ids = {*declared.id, *dataset.roles.row_ids} - {declared.time, declared.group}
    settings = source.schema, tuple(ids), tuple(source.dictionary_columns)
    parts = [
        task("publish-balanced", _write, block, *settings, folder / part_name(index))
        for index, block in enumerate(rows.blocks)
    ]
    await compute(tree_reduce("publish-balanced", sum, parts))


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

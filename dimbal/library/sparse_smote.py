"""SMOTE on a sparse matrix, which stays sparse.

The ordinary sampler runs on a table whose one feature is the row number. Each new row's feature then says how
far it lies from its parent towards its neighbour.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from dimbal import sampling
from dimbal.containers.records import representable
from dimbal.engine import Lazy, compute
from dimbal.neighbors import Neighbors
from dimbal.neighbors.sparse import nearest_in_sparse
from dimbal.sampling.context import SamplingContext
from dimbal.table.block import NEIGHBOR, PARENT, SYNTHETIC, Block
from dimbal.table.space import Space
from dimbal.table.table import Table


class _ByRowNumber(sampling.SMOTE):
    matrix: Any = None

    async def _neighbors(self, table: Table, label: int, context: SamplingContext) -> list[Lazy[Neighbors]]:
        members = await context.members(table, label)
        return await nearest_in_sparse("smote-neighbors", members, self.matrix, self.k_neighbors)


async def smote_on_sparse(smote: sampling.SMOTE, table: Table, matrix: Any, seed: int) -> tuple[Any, Block]:
    """The resampled rows of a CSR matrix, and where each came from. The table has its labels."""
    settings = {name: getattr(smote, name) for name in ("sampling_strategy", "random_state", "k_neighbors")}
    context = SamplingContext(Space(np.zeros(1), np.ones(1)), seed)
    resampled = await _ByRowNumber(matrix=matrix, **settings).resample(table.map(_numbered), context)
    origins = Block.concat(await compute(resampled.blocks))
    if SYNTHETIC not in origins.extras:
        return matrix[origins.rows], origins
    real, new = origins.take(~origins.extras[SYNTHETIC]), origins.take(origins.extras[SYNTHETIC])
    parents, neighbors = new.extras[PARENT], new.extras[NEIGHBOR]
    steps = (new.to_numpy()[:, 0] - parents) / (neighbors - parents)
    starts = matrix[parents].astype(np.float64)
    rows = starts + scipy.sparse.diags_array(steps) @ (matrix[neighbors].astype(np.float64) - starts)
    rows.data = representable(rows.data, matrix.dtype)
    rows.eliminate_zeros()
    return scipy.sparse.vstack([matrix[real.rows], rows.astype(matrix.dtype)], "csr"), origins


def _numbered(block: Block) -> Block:
    return replace(block, numbers=block.rows[:, None].astype(np.float64))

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
from dimbal.kernels.sparse import as_rows, interpolated_rows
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
    is_used = np.bincount(np.r_[parents, neighbors], minlength=matrix.shape[0]) > 0
    used, places = matrix[is_used], np.cumsum(is_used) - 1
    used.sum_duplicates()
    bounds, columns, values = interpolated_rows(as_rows(used), places[parents], places[neighbors], steps)
    values = representable(values, matrix.dtype).astype(matrix.dtype, copy=False)
    # scikit-learn's linear models refuse 64-bit indices, which SciPy would take from the bounds.
    bounds = bounds.astype(np.int32 if len(values) < 2**31 else np.int64)
    rows = scipy.sparse.csr_array((values, columns, bounds), (len(steps), matrix.shape[1]))
    rows.eliminate_zeros()
    is_whole = np.array_equal(real.rows, np.arange(matrix.shape[0]))
    return scipy.sparse.vstack([matrix if is_whole else matrix[real.rows], rows], "csr"), origins


def _numbered(block: Block) -> Block:
    return replace(block, numbers=block.rows[:, None].astype(np.float64))

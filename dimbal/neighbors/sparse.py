"""The exact neighbours among the rows of a sparse matrix in this process, which is never made dense."""

from typing import Any

import numpy as np

from dimbal.engine import Constant, Lazy, compute, persist, task
from dimbal.kernels.sparse import Rows, as_rows, nearest_rows
from dimbal.neighbors.search import Neighbors
from dimbal.table.block import Block
from dimbal.table.table import Table

_PAIRS_AT_ONCE = 2**22


async def nearest_in_sparse(name: str, members: Table, matrix: Any, k: int) -> list[Lazy[Neighbors]]:
    """As `nearest`, among a table's own rows. Their features are those rows of a CSR matrix."""
    rows, labels = await compute(members.reduce(name, _rows_and_labels, np.hstack))
    vectors = matrix[rows].astype(np.float64)
    vectors.sum_duplicates()
    norms = np.ravel(vectors.power(2).sum(axis=1))
    references = Constant((as_rows(vectors), as_rows(vectors.T.tocsr()), norms))
    step, ends = max(1, _PAIRS_AT_ONCE // len(rows)), np.cumsum(members.counts.sum(axis=1)).tolist()
    by_block = []
    for start, stop in zip([0, *ends], ends, strict=False):
        spans = [range(first, min(first + step, stop)) for first in range(start, stop, step)]
        parts = [task(name, _search, references, span, k) for span in spans]
        by_block.append(task(name, _neighbors, parts, Constant(rows), Constant(labels)))
    return await persist(by_block)


def _rows_and_labels(block: Block) -> np.ndarray:
    return np.array([block.rows, block.labels])


def _search(references: tuple[Rows, Rows, np.ndarray], span: range, k: int) -> tuple[np.ndarray, np.ndarray]:
    return nearest_rows(*references, span, k)


def _neighbors(parts: list[tuple[np.ndarray, np.ndarray]], rows: np.ndarray, labels: np.ndarray) -> Neighbors:
    distances, positions = map(np.concatenate, zip(*parts, strict=True))
    return Neighbors(distances, rows[positions], labels[positions].astype(np.int16))

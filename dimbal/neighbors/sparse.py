"""The exact neighbours among the rows of a sparse matrix in this process, which is never made dense."""

from typing import Any

import numpy as np

from dimbal.engine import Constant, Lazy, compute, persist, task
from dimbal.neighbors.search import Neighbors
from dimbal.table.block import Block
from dimbal.table.table import Table

_PAIRS_AT_ONCE = 2**20


async def nearest_in_sparse(name: str, members: Table, matrix: Any, k: int) -> list[Lazy[Neighbors]]:
    """As `nearest`, among a table's own rows. Their features are those rows of a CSR matrix."""
    rows, labels = await compute(members.reduce(name, _rows_and_labels, np.hstack))
    vectors = matrix[rows].astype(np.float64)
    references = Constant((vectors, vectors.T.tocsr(), _squared_norms(vectors)))
    step, ends = max(1, _PAIRS_AT_ONCE // len(rows)), np.cumsum(members.counts.sum(axis=1)).tolist()
    by_block = []
    for start, stop in zip([0, *ends], ends, strict=False):
        spans = [range(first, min(first + step, stop)) for first in range(start, stop, step)]
        parts = [task(name, _search, references, span, k) for span in spans]
        by_block.append(task(name, _neighbors, parts, Constant(rows), Constant(labels)))
    return await persist(by_block)


def _rows_and_labels(block: Block) -> np.ndarray:
    return np.array([block.rows, block.labels])


def _squared_norms(vectors: Any) -> np.ndarray:
    return np.ravel(vectors.power(2).sum(axis=1))


def _search(references: tuple[Any, Any, np.ndarray], span: range, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Dot products rule most pairs out. Those within rounding of the `k` nearest are measured directly."""
    vectors, transposed, norms = references
    queries, own = vectors[span.start : span.stop], np.array(span)
    rough = (queries @ transposed).toarray()
    rough *= -2
    rough += norms  # The query's own norm is the same for all its pairs.
    rough[np.arange(len(own)), own] = np.inf
    rounding = 4 * np.finfo(float).eps * (np.diff(vectors.indptr).max() + 2) * (norms[own] + norms.max())
    limits = np.partition(rough, k - 1, axis=1)[:, k - 1] + rounding
    query, other = np.nonzero(rough <= limits[:, None])
    step = max(1, _PAIRS_AT_ONCE * len(norms) // max(vectors.nnz, len(norms)))
    pieces = (slice(first, first + step) for first in range(0, len(query), step))
    exact = np.concatenate(
        [_squared_norms(queries[query[piece]] - vectors[other[piece]]) for piece in pieces]
    )
    order = np.lexsort((other, exact, query))
    best = order[np.searchsorted(query, np.arange(len(own)))[:, None] + np.arange(k)]
    return np.sqrt(exact[best]), other[best]


def _neighbors(parts: list[tuple[np.ndarray, np.ndarray]], rows: np.ndarray, labels: np.ndarray) -> Neighbors:
    distances, positions = map(np.concatenate, zip(*parts, strict=True))
    return Neighbors(distances, rows[positions], labels[positions].astype(np.int16))

"""What a task of the search does: index references, start a search, or search one index."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dimbal.kernels.boxes import Boxes, boxes_around, earlier_copies, tree_order
from dimbal.kernels.distances import updated_best
from dimbal.kernels.exact_distance import Best, Rows
from dimbal.neighbors.projection import Projection
from dimbal.table.block import Block, take_rows

NO_ROW = np.iinfo(np.int64).max
PACKET_ROWS = 32  # a whole number of vectors on any CPU
_FAR_LEAF_ROWS = 8
_ROWS_TO_SPOT_COPIES = 1024


class Index(NamedTuple):
    references: Rows
    boxes: Boxes


class Search(NamedTuple):
    """Queries in the order of the search, with their best so far."""

    queries: Rows
    positions: np.ndarray  # where each was in its block
    best: Best

    def take(self, which: np.ndarray | slice) -> Search:
        """Some of the queries, copied so that the others' numbers can be freed."""
        some = _take(self.queries, which)
        numbers = take_rows(some.numbers, some.sources)
        queries = some._replace(sources=np.arange(len(numbers)), numbers=numbers)
        return Search(queries, self.positions[which], Best(*(take_rows(array, which) for array in self.best)))


def build_index(block: Block, projection: Projection, k: int, n_queries: int) -> Index:
    rows = projection.rows_of(_without_spare_copies(block, projection, k))
    n_numeric = len(projection.centre)
    if projection.metric.farthest:
        numeric = rows.points[:, :n_numeric]
        lengths = np.einsum("ij,ij->i", numeric, numeric, dtype=np.float64)
        order = np.argsort(-np.where(np.isnan(lengths), np.inf, lengths))
        nodes = tree_order(np.zeros((len(order), 1), np.float32), 1, 0.0, _FAR_LEAF_ROWS)[1]
    else:
        # Small leaves cost more to build, which pays only for few columns and many queries.
        leaf = 32 * max(1, min(projection.width // 4, 8), len(block) // (8 * max(n_queries, 1)))
        order, nodes = tree_order(rows.points, n_numeric, projection.point_penalty, leaf)
    rows = _take(rows, order)
    return Index(rows, boxes_around(rows.points, nodes))


def start_search(block: Block, projection: Projection, k: int, within: float = np.inf) -> Search:
    """Close queries share a packet, so that they can skip the same boxes."""
    rows, order = projection.rows_of(block), np.arange(len(block))
    if not projection.metric.farthest:
        order = tree_order(rows.points, len(projection.centre), projection.point_penalty, PACKET_ROWS)[0]
        rows = _take(rows, order)
    return Search(rows, order, empty_best(len(block), k, within))


@np.errstate(over="ignore", under="ignore")
def empty_best(n_queries: int, k: int, within: float | np.ndarray) -> Best:
    shape = n_queries, k
    return Best(np.full(shape, within * within), np.full(shape, NO_ROW), np.zeros(shape, np.int16))


def search_index(search: Search, index: Index, projection: Projection) -> Search:
    return search._replace(best=updated_best(search.best, search.queries, *index, projection.metric))


def _without_spare_copies(block: Block, projection: Projection, k: int) -> Block:
    """Among equal rows only the first k can be chosen, or one more if the query is among them."""
    sample = np.random.default_rng(0).choice(len(block), min(len(block), _ROWS_TO_SPOT_COPIES), replace=False)
    if not _earlier_copies(block.take(sample), projection).any():
        return block  # Copies too rare to meet in a sample cost the search little.
    if (block.rows[1:] < block.rows[:-1]).any():
        block = block.take(np.argsort(block.rows))
    return block.take(_earlier_copies(block, projection) <= k)


def _earlier_copies(block: Block, projection: Projection) -> np.ndarray:
    words = np.ascontiguousarray(block.to_numpy()).view(np.int32)
    return earlier_copies(np.hstack([words, block.codes]) if projection.n_categorical else words)


def _take(rows: Rows, which: np.ndarray | slice) -> Rows:
    points, row_numbers, labels, sources = (take_rows(array, which) for array in rows[:-1])
    return Rows(points, row_numbers, labels, sources, rows.numbers)

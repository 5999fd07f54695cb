"""What a task of the search does: index references, start a search, or search one index."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dimbal.kernels.boxes import boxes_around, earlier_copies, tree_order
from dimbal.kernels.direction_filter import FEWEST_COLUMNS, TILE_ROWS, tiles_of
from dimbal.kernels.distances import Index, updated_best
from dimbal.kernels.exact_distance import Best, Rows
from dimbal.neighbors.folds import folds_of, is_in_fold
from dimbal.neighbors.projection import Projection
from dimbal.table.block import Block, take_rows

NO_ROW = np.iinfo(np.int64).max
PACKET_ROWS = 32  # a whole number of vectors on any CPU
_FAR_LEAF_ROWS = 8
_CLUSTER_ROWS, _CLUSTER_STEPS, _MOST_ROWS_TO_CLUSTER = 128, 3, 2**14
_ROWS_TO_SPOT_COPIES = 1024


class References(NamedTuple):
    tree: Index
    slack: float


class Search(NamedTuple):
    """Queries in the order of the search, with their best so far."""

    queries: Rows
    positions: np.ndarray  # where each was in its block
    best: Best
    slack: float

    def take(self, which: np.ndarray | slice) -> Search:
        """Some of the queries, copied so that the others' numbers can be freed."""
        some = _take(self.queries, which)
        numbers = take_rows(some.numbers, some.sources)
        queries = some._replace(sources=np.arange(len(numbers)), numbers=numbers)
        best = Best(*(take_rows(array, which) for array in self.best))
        return Search(queries, self.positions[which], best, self.slack)


def build_index(block: Block, projection: Projection, k: int, n_queries: int) -> References:
    rows = projection.rows_of(_without_spare_copies(block, projection, k))
    n_numeric = len(projection.centre)
    if projection.metric.farthest:
        numeric = rows.points[:, :n_numeric]
        lengths = np.einsum("ij,ij->i", numeric, numeric, dtype=np.float64)
        order = np.argsort(-np.where(np.isnan(lengths), np.inf, lengths))
        nodes = tree_order(np.zeros((len(order), 1), np.float32), 1, 0.0, _FAR_LEAF_ROWS)[1]
    else:
        # Small leaves cost more to build, which pays only for few columns and many queries.
        leaf = TILE_ROWS * max(1, min(projection.width // 4, 8), len(block) // (8 * max(n_queries, 1)))
        order, nodes = tree_order(rows.points, n_numeric, projection.point_penalty, leaf)
    rows = _take(rows, order)
    tiles = tiles_of(rows.points, nodes, 0 if projection.metric.farthest else n_numeric)
    return References(Index(rows, boxes_around(rows.points, nodes), tiles), projection.slack_of(rows))


def start_few(block: Block, projection: Projection, k: int) -> Search:
    """As `start_search`, with more care for the packets, which pays against many more references.

    The tree cuts few queries too coarsely: one from another cluster, or an outlier with a wide limit, keeps
    its whole packet from skipping references. So the order is by cluster, and then from its centre outwards.
    """
    search = start_search(block, projection, k)
    has_directions = len(projection.centre) >= FEWEST_COLUMNS and not projection.metric.farthest
    if not has_directions or not _CLUSTER_ROWS < len(block) <= _MOST_ROWS_TO_CLUSTER:
        return search
    return search.take(_cluster_order(search.queries.points[:, : len(projection.centre)]))


@np.errstate(all="ignore")
def _cluster_order(points: np.ndarray) -> np.ndarray:
    """A few steps of k-means, from points in the tree's order."""
    centres = points[::_CLUSTER_ROWS].copy()
    for _ in range(_CLUSTER_STEPS):
        clusters = ((centres * centres).sum(axis=1) / 2 - points @ centres.T).argmin(axis=1)
        is_member = (clusters == np.arange(len(centres))[:, None]).astype(np.float32)
        centres = is_member @ points / np.maximum(is_member.sum(axis=1, keepdims=True), 1)
    radii = np.linalg.norm(points - centres[clusters], axis=1)
    return np.lexsort((np.where(clusters % 2, radii, -radii), clusters))  # Outliers then meet outliers.


def start_search(block: Block, projection: Projection, k: int, within: float | np.ndarray = np.inf) -> Search:
    """Close queries share a packet, so that they can skip the same boxes."""
    rows, order = projection.rows_of(block), np.arange(len(block))
    if not projection.metric.farthest:
        order = tree_order(rows.points, len(projection.centre), projection.point_penalty, PACKET_ROWS)[0]
        rows = _take(rows, order)
    best = empty_best(rows, projection.n_folds, k, within)
    return Search(rows, order, best, projection.slack_of(rows))


@np.errstate(over="ignore", under="ignore")
def empty_best(queries: Rows, n_folds: int, k: int, within: float | np.ndarray) -> Best:
    """`within` is one distance, or one for each fold, or for each query and fold. None is within -inf."""
    shape = len(queries.rows), n_folds, k
    squares = np.where(is_in_fold(queries.folds, n_folds), within * np.abs(within), -np.inf)
    return Best(np.repeat(squares, k).reshape(shape), np.full(shape, NO_ROW), np.zeros(shape, np.int16))


def search_index(search: Search, references: References, projection: Projection) -> Search:
    metric = projection.metric._replace(slack=search.slack + references.slack)
    return search._replace(best=updated_best(search.best, search.queries, references.tree, metric))


def _without_spare_copies(block: Block, projection: Projection, k: int) -> Block:
    """Of equal rows in the same folds only the first k can be chosen, or one more if one is the query."""
    sample = np.random.default_rng(0).choice(len(block), min(len(block), _ROWS_TO_SPOT_COPIES), replace=False)
    if not _earlier_copies(block.take(sample), projection).any():
        return block  # Copies too rare to meet in a sample cost the search little.
    if (block.rows[1:] < block.rows[:-1]).any():
        block = block.take(np.argsort(block.rows))
    return block.take(_earlier_copies(block, projection) <= k)


def _earlier_copies(block: Block, projection: Projection) -> np.ndarray:
    words = np.ascontiguousarray(block.to_numpy()).view(np.int32)
    codes = block.codes[:, : projection.n_categorical]
    return earlier_copies(np.hstack([words, codes, folds_of(block)[:, None]]))


def _take(rows: Rows, which: np.ndarray | slice) -> Rows:
    return Rows._make([*(take_rows(array, which) for array in rows[:-1]), rows.numbers])

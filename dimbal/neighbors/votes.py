"""The queries whose neighbours disagree with their label, as edited nearest neighbours asks."""

import numpy as np

from dimbal.engine import Lazy, persist, visit
from dimbal.neighbors.search import Neighbors
from dimbal.table.block import Block
from dimbal.table.table import Table


async def outvoted(
    name: str, queries: Table, neighbors: list[Lazy[Neighbors]], *, unanimous: bool
) -> list[Lazy[np.ndarray]]:
    """For each query block, persisted on the workers, the sorted numbers of the rows that lose the vote.

    With `unanimous`, a row loses if any of its neighbours has another label. Otherwise it loses if their
    most common label differs from its own. Among equally common labels the lowest wins.
    """
    pairs = zip(queries.blocks, neighbors, strict=True)
    return await persist(visit(name, _losers, block, near, unanimous) for block, near in pairs)


def commonest(labels: np.ndarray) -> np.ndarray:
    """The commonest label in each row of a matrix. Among equally common labels the lowest wins."""
    votes = np.sort(labels, axis=1)
    support = np.array([(votes == vote[:, None]).sum(axis=1) for vote in votes.T])
    return votes[np.arange(len(votes)), support.argmax(axis=0)]


def _losers(block: Block, neighbors: Neighbors, unanimous: bool) -> np.ndarray:
    losing = np.flatnonzero((neighbors.labels != block.labels[:, None]).any(axis=1))
    if not unanimous:
        losing = losing[commonest(neighbors.labels[losing]) != block.labels[losing]]
    return np.sort(block.rows[losing])

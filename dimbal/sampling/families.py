"""Rows together with their neighbours: all that a task needs to make SMOTE rows on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimbal.engine import Lazy, call, task
from dimbal.kernels.draws import derive_seed, uniform
from dimbal.kernels.synthesis import interpolated, most_common
from dimbal.neighbors import Neighbors
from dimbal.sampling.oversampling import offspring
from dimbal.table.block import PARENT, Block
from dimbal.table.table import Table


@dataclass(frozen=True)
class Family:
    members: Block
    parents: np.ndarray  # positions in `members`; a row listed twice is drawn twice as often
    neighbors: np.ndarray  # (members, k) positions in `members`, filled in for parents only

    def __sizeof__(self) -> int:
        return self.members.__sizeof__() + self.parents.nbytes + self.neighbors.nbytes


def family(
    block: Lazy[Block],
    neighbors: Lazy[Neighbors],
    k: int,
    references: Table,
    chances: Lazy[np.ndarray] | None,
) -> Lazy[Family]:
    """A block's rows, each with its whole number of chances to be a parent, and their first k neighbours."""
    wanted = task("smote-families", _wanted_rows, block, neighbors, k, chances)
    pieces = [task("smote-families", _take, reference, wanted) for reference in references.blocks]
    return task("smote-families", _family, call(Block.concat, pieces), block, neighbors, k, chances)


def children(family: Family, span: range, seed: int, parent_votes: bool) -> Block:
    """New rows, each between a parent and one of its neighbours."""
    members, rows = family.members, np.arange(span.start, span.stop)
    k = family.neighbors.shape[1]

    def draw(purpose: str) -> np.ndarray:
        return uniform(derive_seed(seed, purpose), rows)

    starts = family.parents[(draw("parent") * len(family.parents)).astype(np.int64)]
    ends = family.neighbors.ravel()[starts * k + (draw("neighbor") * k).astype(np.int64)]
    steps = draw("step")
    kin = members.labels == members.labels[family.parents[0]]
    if not kin.all():  # Borderline-2 stays on the parent's half of the way to another class.
        steps = np.where(kin[ends], steps, steps * draw("half") / 2)

    bare = replace(members, numbers=members.to_numpy()[:, :0])
    new = offspring(bare.take(starts), rows, members.extras.get(PARENT, members.rows)[ends])
    new = replace(new, numbers=interpolated(members.to_numpy(), starts, ends, steps))
    if not members.codes.shape[1]:
        return new
    voters = family.neighbors[starts]
    voters = np.where(kin[voters], voters, -1)
    own_vote = np.where(parent_votes | (voters < 0).all(axis=1), starts, -1)
    return replace(new, codes=most_common(members.codes, np.column_stack([voters, own_vote]), draw("tie")))


def _wanted_rows(block: Block, neighbors: Neighbors, k: int, chances: np.ndarray | None) -> np.ndarray:
    used = slice(None) if chances is None else chances > 0
    return np.union1d(block.rows[used], neighbors.rows[used, :k])


def _take(block: Block, rows: np.ndarray) -> Block:
    return block.take(block.among(rows))


def _family(members: Block, block: Block, neighbors: Neighbors, k: int, chances: np.ndarray | None) -> Family:
    chances = np.ones(len(block), np.int64) if chances is None else chances
    used = chances > 0
    parents = np.searchsorted(members.rows, block.rows[used])
    positions = np.zeros((len(members), k), np.int64)
    positions[parents] = np.searchsorted(members.rows, neighbors.rows[used, :k])
    return Family(members, np.repeat(parents, chances[used]), positions)


def sizes(families: Sequence[Lazy[Family]]) -> list[Lazy[int]]:
    return [task("smote-families", _size, one) for one in families]


def _size(family: Family) -> int:
    return len(family.parents)

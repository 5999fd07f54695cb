"""A block's rows together with their neighbours, which is all that one task needs to make SMOTE rows."""

from dataclasses import dataclass, replace

import numpy as np

from dimbal.engine import Lazy, call, task
from dimbal.kernels.draws import derive_seed, uniform
from dimbal.kernels.synthesis import interpolated, most_common
from dimbal.neighbors import Neighbors
from dimbal.sampling.oversampling import as_synthetic
from dimbal.table.block import PARENT, Block
from dimbal.table.table import Table


@dataclass(frozen=True)
class Neighborhood:
    members: Block
    parents: np.ndarray  # positions in `members`; a row listed twice is drawn twice as often
    neighbors: np.ndarray  # (members, k) positions in `members`, filled in for parents only

    def __sizeof__(self) -> int:
        return self.members.__sizeof__() + self.parents.nbytes + self.neighbors.nbytes


Neighborhoods = list[Lazy[Neighborhood]]  # one for each block of a class


def gather_neighborhood(
    block: Lazy[Block],
    neighbors: Lazy[Neighbors],
    k: int,
    references: Table,
    weights: Lazy[np.ndarray] | None,
) -> Lazy[Neighborhood]:
    """A block's rows and their first k neighbours. `weights` says how often each is listed as a parent."""
    wanted = task("smote-neighborhoods", _wanted_rows, block, neighbors, k, weights)
    pieces = [task("smote-neighborhoods", _take, reference, wanted) for reference in references.blocks]
    return task("smote-neighborhoods", _assemble, call(Block.concat, pieces), block, neighbors, k, weights)


def interpolate_rows(
    neighborhood: Neighborhood, span: range, seed: int, parent_votes: bool, reach: float = 1.0
) -> Block:
    """New rows, each up to `reach` of the way from a parent to a neighbour. A negative reach leads away."""
    members, rows = neighborhood.members, np.arange(span.start, span.stop)
    k = neighborhood.neighbors.shape[1]

    def draw(purpose: str) -> np.ndarray:
        return uniform(derive_seed(seed, purpose), rows)

    starts = neighborhood.parents[(draw("parent") * len(neighborhood.parents)).astype(np.int64)]
    ends = neighborhood.neighbors.ravel()[starts * k + (draw("neighbor") * k).astype(np.int64)]
    steps = draw("step") * reach
    same_class = members.labels == members.labels[neighborhood.parents[0]]
    if not same_class.all():  # Borderline-2 goes at most halfway towards a row of another class.
        steps = np.where(same_class[ends], steps, steps * draw("half") / 2)

    without_numbers = replace(members, numbers=members.to_numpy()[:, :0])
    new = as_synthetic(without_numbers.take(starts), rows, members.extras.get(PARENT, members.rows)[ends])
    new = replace(new, numbers=interpolated(members.to_numpy(), starts, ends, steps))
    if not members.codes.shape[1]:
        return new
    voters = neighborhood.neighbors[starts]
    voters = np.where(same_class[voters], voters, -1)
    parent_vote = np.where(parent_votes | (voters < 0).all(axis=1), starts, -1)
    return replace(new, codes=most_common(members.codes, np.column_stack([voters, parent_vote]), draw("tie")))


def _wanted_rows(block: Block, neighbors: Neighbors, k: int, weights: np.ndarray | None) -> np.ndarray:
    used = slice(None) if weights is None else weights > 0
    return np.union1d(block.rows[used], neighbors.rows[used, :k])


def _take(block: Block, rows: np.ndarray) -> Block:
    return block.take(block.among(rows))


def _assemble(
    members: Block, block: Block, neighbors: Neighbors, k: int, weights: np.ndarray | None
) -> Neighborhood:
    weights = np.ones(len(block), np.int64) if weights is None else weights
    used = weights > 0
    parents = np.searchsorted(members.rows, block.rows[used])
    positions = np.zeros((len(members), k), np.int64)
    positions[parents] = np.searchsorted(members.rows, neighbors.rows[used, :k])
    return Neighborhood(members, np.repeat(parents, weights[used]), positions)


def n_parents(neighborhood: Neighborhood) -> int:
    return len(neighborhood.parents)

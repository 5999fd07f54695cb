"""The rows and the space in which one search serves several folds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimbal.engine import Lazy, call, compute, visit
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table

_FOLDS = "folds"  # an extra, int32: a bit for each fold that has the row
_MOST_FOLDS = 12  # Each has its own k best for every query.
_MOST_VOLUME = 32  # A search that must cover this many times a fold's own ball saves the fold nothing.


def folds_of(block: Block) -> np.ndarray:
    """A table that is no union is one fold."""
    return block.extras[_FOLDS] if _FOLDS in block.extras else np.ones(len(block), np.int32)


def is_in_fold(folds: np.ndarray, n_folds: int) -> np.ndarray:
    """(rows, folds), from each row's bits."""
    return folds[:, None] & 1 << np.arange(n_folds, dtype=np.int32) != 0


def features_only(table: Table) -> Table:
    """The table without the extras that a search does not read."""
    return table.map(Block.only_extras, _FOLDS)


def common_space(spaces: Sequence[Space]) -> Space:
    """A space in which no distance is longer than in any of these, apart from the effect of the fills."""
    scale = np.min([space.scale for space in spaces], axis=0).astype(np.float64)
    return Space(np.asarray(spaces[0].fill, np.float64), scale, float(min(space.penalty for space in spaces)))


def alike(spaces: Sequence[Space]) -> list[list[int]]:
    """The positions of the spaces, in groups whose scales are close enough for one search to pay."""
    groups: list[list[int]] = []
    for position in range(len(spaces)):
        for group in groups:
            if len(group) < _MOST_FOLDS and _volume([spaces[i] for i in (*group, position)]) <= _MOST_VOLUME:
                group.append(position)
                break
        else:
            groups.append([position])
    return groups


@np.errstate(all="ignore")
def _volume(spaces: Sequence[Space]) -> float:
    """How many times larger a ball is in the common space than in the space that differs most."""
    scales = np.array([[*space.scale, space.penalty**0.5] for space in spaces])
    least = scales.min(axis=0)
    return np.where(scales == least, 1, scales / least).prod(axis=1).max()


async def union_of(name: str, tables: Sequence[Table]) -> Table | None:
    """The rows that any of the tables has, each marked with those that have it. It reads no features.

    The tables must be selections of one table's rows, with its features. The result is None if they hold
    them in different blocks.
    """
    views: dict[Lazy[Block], dict[int, Lazy[Block]]] = defaultdict(dict)  # by their origin, then fold
    for fold, table in enumerate(tables):
        for block in table.blocks:
            if views[block.origin()].setdefault(fold, block) is not block:
                return None

    def merged(by_fold: dict[int, Lazy[Block]]) -> Lazy[Block]:
        first, *others = by_fold.values()
        return call(_merged, first, others, list(by_fold))

    bare = [{fold: block.without_features() for fold, block in one.items()} for one in views.values()]
    found = await compute(visit(name, _summary, merged(one), len(tables[0].classes)) for one in bare)
    blocks, summaries = list(map(merged, views.values())), np.array(found)
    order = [i for i in np.argsort(summaries[:, 0]) if summaries[i, 2:].any()]
    if (summaries[order[1:], 0] <= summaries[order[:-1], 1]).any():
        return None
    return replace(tables[0], blocks=[blocks[i] for i in order], counts=summaries[order, 2:])


def _merged(first: Block, others: list[Block], folds: list[int]) -> Block:
    filled = [(fold, block) for fold, block in zip(folds, [first, *others], strict=True) if len(block)]
    if not filled:
        return first.only_extras()
    blocks = [block.only_extras() for _, block in filled]
    start = min(block.rows[0] for block in blocks)
    bits = np.zeros(max(block.rows[-1] for block in blocks) + 1 - start, np.int32)
    for fold, block in filled:
        bits[block.rows - start] |= 1 << fold
    union = max(blocks, key=len)  # The refit usually has the rows of all folds.
    if len(union) < np.count_nonzero(bits):
        firsts = [block.take(bits[block.rows - start] & (1 << fold) - 1 == 0) for fold, block in filled]
        union = Block.concat([block.only_extras() for block in firsts])
        union = union.take(np.argsort(union.rows, kind="stable"))
    return union.with_extras(**{_FOLDS: bits[union.rows - start]})


def _summary(block: Block, n_classes: int) -> np.ndarray:
    """The first and last row numbers, and then the class counts."""
    return np.append(block.rows[[0, -1]] if len(block) else [0, 0], block.class_counts(n_classes))

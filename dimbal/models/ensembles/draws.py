"""Gathers the rows that members train on. Only those rows leave their blocks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dimbal.sampling.random_under import Draw
from dimbal.table.block import Block

Plan = Mapping[int, Draw]  # what one member draws from each stratum, which is a class or a part of one


def planned_draw(seed: int, replacement: bool, total: int, count: int) -> Draw:
    """Each block repeats the draw of every stratum that it overlaps, so a dense draw gets short strata."""
    whole = Draw(seed, replacement, total, count)
    return replace(whole, stratum_rows=2**12) if 32 * count > total else whole


class Drawn(NamedTuple):
    """The rows of some members. A row that several of them drew is held once."""

    rows: Block
    picks: list[np.ndarray]  # for each member, its positions in `rows`, in order and with repeats

    @staticmethod
    def concat(parts: Sequence[Drawn]) -> Drawn:
        starts = np.cumsum([0, *(len(part.rows) for part in parts[:-1])])
        shifted = ([picks + start for picks in part.picks] for part, start in zip(parts, starts, strict=True))
        by_member = [np.concatenate(picks) for picks in zip(*shifted, strict=True)]
        return Drawn(Block.concat([part.rows for part in parts]), by_member)


def draw(
    block: Block,
    first_ranks: np.ndarray,
    groups: Sequence[Sequence[Plan]],
    dtype: Any,
    strata: np.ndarray | None = None,
) -> list[Drawn]:
    """The block's part for each group of members. The strata are the classes, unless they are given."""
    strata = block.labels if strata is None else strata
    rows_of = {stratum: np.flatnonzero(strata == stratum) for stratum in groups[0][0]}

    def picked(plan: Plan) -> np.ndarray:
        parts = (rows[plan[key].positions(first_ranks[key], len(rows))] for key, rows in rows_of.items())
        return np.sort(np.concatenate(list(parts)))

    def drawn(picks: list[np.ndarray]) -> Drawn:
        used, positions = np.unique(np.concatenate(picks), return_inverse=True)
        ends = np.cumsum([len(one) for one in picks])
        return Drawn(in_precision(block.take(used), dtype), np.split(positions, ends[:-1]))

    return [drawn([picked(plan) for plan in plans]) for plans in groups]


def of_group(parts: Sequence[Sequence[Drawn]], group: int) -> Drawn:
    """One group's rows, from what `draw` gave for several blocks."""
    return Drawn.concat([part[group] for part in parts])


def in_precision(block: Block, dtype: Any) -> Block:
    """With numbers that are no wider than `dtype`."""
    numbers = block.to_numpy()
    return replace(block, numbers=numbers.astype(dtype)) if numbers.itemsize > dtype().itemsize else block

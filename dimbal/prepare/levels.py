"""Chooses and numbers the levels of each categorical column that a model tells apart."""

import numpy as np

from dimbal.engine import compute
from dimbal.table.block import Block
from dimbal.table.levels import MISSING
from dimbal.table.table import Table

_LevelCounts = list[tuple[np.ndarray, np.ndarray]]  # for each column, the codes seen and how often


async def commonest_levels(table: Table, most: int | None) -> tuple[np.ndarray, ...]:
    """For each column, the sorted codes of its commonest levels. Missing is a level, and comes last."""
    chosen = []
    for codes, counts in await compute(table.reduce("prepare-levels", _count_levels, _merge_counts)):
        kept = np.sort(codes[np.argsort(-counts, kind="stable")[:most]])
        chosen.append(np.roll(kept, -1) if MISSING in kept else kept)
    return tuple(chosen)


def slots(codes: np.ndarray, levels: tuple[np.ndarray, ...]) -> np.ndarray:
    """Each code's position among its column's kept levels; all other codes get the next position."""
    return looked_up(codes, [*map(slot_by_code, levels)])


def slot_by_code(kept: np.ndarray) -> np.ndarray:
    """The last entry is for the codes above the highest kept one, and for UNKNOWN, which is -1."""
    lookup = np.full(kept.max(initial=0) + 2, len(kept), np.int32)
    lookup[kept] = np.arange(len(kept))
    return lookup


def looked_up(codes: np.ndarray, lookups: list[np.ndarray]) -> np.ndarray:
    numbered = np.empty_like(codes)
    for column, lookup in enumerate(lookups):
        numbered[:, column] = lookup[np.minimum(codes[:, column], len(lookup) - 1)]
    return numbered


def _count_levels(block: Block) -> _LevelCounts:
    counted = [np.bincount(codes) for codes in block.codes.T]
    return [(np.flatnonzero(counts), counts[counts > 0]) for counts in counted]


def _merge_counts(parts: list[_LevelCounts]) -> _LevelCounts:
    merged = []
    for column in zip(*parts, strict=True):
        totals = np.bincount(*(np.concatenate(arrays) for arrays in zip(*column, strict=True)))
        merged.append((np.flatnonzero(totals), totals[totals > 0]))
    return merged

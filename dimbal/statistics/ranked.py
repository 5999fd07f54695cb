"""Exact ranked values, such as medians, at any size: a few passes, and memory for a histogram."""

import numpy as np

from dimbal.engine import compute
from dimbal.kernels.selecting import bucket_summaries, from_keys, to_keys
from dimbal.statistics.moments import Moments
from dimbal.table.block import Block
from dimbal.table.table import Table


async def ranked_values(name: str, table: Table, moments: Moments, ranks: np.ndarray) -> np.ndarray:
    """`ranks[j, i]` asks for that position, from 0, among the sorted numbers of column `j`."""
    ends = (np.where(moments.count > 0, end, 0.0) for end in (moments.low, moments.high))
    lows, highs = (np.broadcast_to(to_keys(end + 0.0)[:, None], ranks.shape) for end in ends)
    while (open_ranges := lows < highs).any():
        counts, least, greatest = await compute(table.reduce(name, _summaries, _merge_summaries, lows, highs))
        reached = counts.cumsum(axis=2)
        bucket = (reached > ranks[..., None]).argmax(axis=2)[..., None]
        by_bucket = reached - counts, least, greatest
        before, low, high = (np.take_along_axis(values, bucket, 2)[..., 0] for values in by_bucket)
        ranks = ranks - before
        lows, highs = np.where(open_ranges, low, lows), np.where(open_ranges, high, highs)
    return from_keys(lows)


async def quantiles(name: str, table: Table, moments: Moments, shares: list[float]) -> np.ndarray:
    """(shares, columns), interpolated as NumPy does."""
    positions = np.outer(np.maximum(moments.count - 1, 0), shares)
    ranks = np.hstack([np.floor(positions), np.ceil(positions)]).astype(np.int64)
    below, above = np.hsplit(await ranked_values(name, table, moments, ranks), 2)
    return (below + (above - below) * (positions % 1)).T


def _summaries(block: Block, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, ...]:
    # Adding zero makes -0.0 and 0.0 one key. NaN's keys lie outside every range.
    return bucket_summaries(block.to_numpy() + 0.0, lows, highs)


def _merge_summaries(parts: list[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    counts, least, greatest = zip(*parts, strict=True)
    return np.sum(counts, axis=0), np.min(least, axis=0), np.max(greatest, axis=0)

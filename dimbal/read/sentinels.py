"""Finds numbers such as -999 that probably stand for "unknown" in a feature."""

import json
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimbal import events
from dimbal.engine import compute
from dimbal.read.dataset import Dataset
from dimbal.statistics.moments import Moments, moments
from dimbal.table.block import Block
from dimbal.table.table import Table

_NINES = re.compile(r"-?9{2,}(\.9+)?")
_FLOAT32_NINES = 10.0 ** np.arange(8, 16)  # what eight nines or more round to
_FAR = 5  # standard deviations
_MOST_NAMED = 5


@dataclass(frozen=True)
class Sentinel:
    column: Hashable
    value: int | float
    count: int
    others: tuple[float, float]  # the range of the column's other values

    def __str__(self) -> str:
        low, high = self.others
        rows = "1 row" if self.count == 1 else f"{self.count:,} rows"
        return f"{self.column!r} is {self.value} in {rows}, and otherwise from {low:.4g} to {high:.4g}"


async def find_sentinels(dataset: Dataset, table: Table) -> list[Sentinel]:
    """Each lowest or highest value of a feature that is all nines and far from its other values.

    Only a table with such an end is read twice. History features only repeat a column's values.
    """
    layout, added = dataset.layout, {column.name for column in dataset.source.added}
    stats = await compute(moments("read-sentinels", table))
    nines = [
        [_as_nines(end, layout.dtype) for end in ends] for ends in zip(stats.low, stats.high, strict=True)
    ]
    suspects = [(i, side) for i, ends in enumerate(nines) for side in (0, 1) if ends[side]]
    suspects = [(i, side) for i, side in suspects if layout.numeric[i] not in added]
    if not suspects:
        return []
    columns = sorted({i for i, _ in suspects})
    ends = np.where(np.array(nines, bool), np.column_stack([stats.low, stats.high]), np.nan)[columns]
    counts, rest = await compute(table.reduce("read-sentinels", _without_ends, _merge, columns, ends))
    found = []
    for i, side in suspects:
        place, value = columns.index(i), nines[i][side]
        low, high = rest.low[place], rest.high[place]
        gap, spread = max(low - value, value - high), min(high - low, _FAR * rest.std[place])
        if spread > 0 and (gap > spread or value < 0 <= low):
            found.append(Sentinel(layout.numeric[i], value, int(counts[place, side]), (low, high)))
    return found


def as_setting(sentinels: Sequence[Sentinel]) -> dict[str, list[int | float]]:
    """The value of `data.missing` that blanks these and nothing else."""
    return {str(one.column): [s.value for s in sentinels if s.column == one.column] for one in sentinels}


def note_sentinels(sentinels: Sequence[Sentinel]) -> None:
    if sentinels:
        named, more = "; ".join(map(str, sentinels[:_MOST_NAMED])), len(sentinels) - _MOST_NAMED
        pairs = as_setting(sentinels[:_MOST_NAMED]).items()
        setting = ", ".join(f"{json.dumps(name, ensure_ascii=False)} = {values}" for name, values in pairs)
        events.note(
            f"Column {named}{f'; and there are {more:,} more like these' if more > 0 else ''}. Such a value "
            f'can hide the rest of its column from a model. If it means "unknown", set data.missing = '
            f"{{ {setting} }}."
        )


def _as_nines(end: float, dtype: type) -> int | float:
    """The number as it was written, or 0 if it is not all nines."""
    if dtype == np.float32 and abs(end) in _FLOAT32_NINES.astype(dtype):
        return int(np.sign(end)) * (10 ** round(np.log10(abs(end))) - 1)
    texts = (np.format_float_positional(kind(end), trim="-") for kind in (np.float64, dtype))
    return next((json.loads(text) for text in texts if _NINES.fullmatch(text)), 0)


def _without_ends(block: Block, columns: list[int], ends: np.ndarray) -> tuple[np.ndarray, Moments]:
    numbers = block.to_numpy()[:, columns]
    at_ends = numbers[:, :, None] == ends
    others = np.ascontiguousarray(np.where(at_ends.any(axis=2), np.nan, numbers))
    return at_ends.sum(axis=0), Moments.of(replace(block, numbers=others))


def _merge(parts: list[tuple[np.ndarray, Moments]]) -> tuple[np.ndarray, Moments]:
    counts, others = zip(*parts, strict=True)
    return np.sum(counts, axis=0), Moments.merge(list(others))

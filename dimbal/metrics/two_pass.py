"""Runs several measures in the same two passes, so that each pass scores a block only once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from dimbal.engine import compute, persist, task, tree_reduce, visit
from dimbal.table.block import Block
from dimbal.table.table import Table

_COUNTS_MERGED_AT_ONCE = 5  # Each can hold a few numbers per positive row, so few are held at once.


class Measure(Protocol):
    """A statistic that takes two passes. Every step runs on a worker."""

    def find(self, block: Block) -> Any:
        """First pass: what the second needs from this block, such as its positives' scores."""

    def join(self, found: Sequence[Any]) -> Any:
        """Combine results of `find`."""

    def count(self, block: Block, found: Any) -> Any:
        """Second pass: this block's counts, given what was found in all the blocks."""

    def merge(self, counted: Sequence[Any]) -> Any:
        """Combine results of `count`."""

    def finish(self, found: Any, counted: Any) -> Any:
        """The small result that goes to the driver."""


class OnePass(Measure):
    """A measure that needs nothing from the first pass."""

    def find(self, block: Block) -> None:
        return None

    def join(self, found: Sequence[None]) -> None:
        return None


async def measure(name: str, scored: Table, measures: Sequence[Measure]) -> list[Any]:
    if not measures:
        return []
    several = Several(measures)
    found = await persist(scored.reduce(name, several.find, several.join))
    counts = [visit(name, several.count, block, found) for block in scored.blocks]
    counted = tree_reduce(name, several.merge, counts, _COUNTS_MERGED_AT_ONCE)
    return await compute(task(f"{name}-finish", several.finish, found, counted))


@dataclass(frozen=True, eq=False)
class Several(Measure):
    """A list of measures as one, whose result is the list of theirs."""

    measures: Sequence[Measure]

    def find(self, block: Block) -> list[Any]:
        return [each.find(block) for each in self.measures]

    def join(self, found: Sequence[list[Any]]) -> list[Any]:
        return [each.join(values) for each, *values in zip(self.measures, *found, strict=True)]

    def count(self, block: Block, found: list[Any]) -> list[Any]:
        return [each.count(block, its_found) for each, its_found in zip(self.measures, found, strict=True)]

    def merge(self, counted: Sequence[list[Any]]) -> list[Any]:
        return [each.merge(values) for each, *values in zip(self.measures, *counted, strict=True)]

    def finish(self, found: list[Any], counted: list[Any]) -> list[Any]:
        return [each.finish(*values) for each, *values in zip(self.measures, found, counted, strict=True)]


@dataclass(frozen=True, eq=False)
class ByKey(Measure):
    """Measures the rows of each key apart. The result is a dict in the order of the keys."""

    keys_of: Callable[[Block], np.ndarray]  # a whole number for each row
    measure_of: Callable[[int], Measure]

    def find(self, block: Block) -> dict[int, Any]:
        return {key: self.measure_of(key).find(rows) for key, rows in self._parts(block)}

    def join(self, found: Sequence[dict[int, Any]]) -> dict[int, Any]:
        return {key: self.measure_of(key).join(values) for key, values in _grouped(found)}

    def count(self, block: Block, found: dict[int, Any]) -> dict[int, Any]:
        return {key: self.measure_of(key).count(rows, found[key]) for key, rows in self._parts(block)}

    def merge(self, counted: Sequence[dict[int, Any]]) -> dict[int, Any]:
        return {key: self.measure_of(key).merge(values) for key, values in _grouped(counted)}

    def finish(self, found: dict[int, Any], counted: dict[int, Any]) -> dict[int, Any]:
        return {key: self.measure_of(key).finish(found[key], counted[key]) for key in sorted(found)}

    def _parts(self, block: Block) -> Iterator[tuple[int, Block]]:
        keys = self.keys_of(block)
        order = np.argsort(keys, kind="stable")
        for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(block) else ():
            yield int(keys[positions[0]]), block.take(positions)


def _grouped(parts: Sequence[dict[int, Any]]) -> Iterator[tuple[int, list[Any]]]:
    by_key = defaultdict(list)
    for part in parts:
        for key, value in part.items():
            by_key[key].append(value)
    return iter(by_key.items())

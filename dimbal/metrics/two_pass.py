"""Runs several measures in the same two passes, so that each pass scores a block only once."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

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


async def measure(name: str, scored: Table, measures: Sequence[Measure]) -> list[Any]:
    if not measures:
        return []
    found = await persist(scored.reduce(name, _find, partial(_join, measures), measures))
    counts = [visit(name, _count, block, measures, found) for block in scored.blocks]
    counted = tree_reduce(name, partial(_merge, measures), counts, _COUNTS_MERGED_AT_ONCE)
    return await compute(task(f"{name}-finish", _finish, measures, found, counted))


def _find(block: Block, measures: Sequence[Measure]) -> list[Any]:
    return [each.find(block) for each in measures]


def _join(measures: Sequence[Measure], parts: list[list[Any]]) -> list[Any]:
    return [each.join(values) for each, *values in zip(measures, *parts, strict=True)]


def _count(block: Block, measures: Sequence[Measure], found: list[Any]) -> list[Any]:
    return [each.count(block, its_found) for each, its_found in zip(measures, found, strict=True)]


def _merge(measures: Sequence[Measure], parts: list[list[Any]]) -> list[Any]:
    return [each.merge(values) for each, *values in zip(measures, *parts, strict=True)]


def _finish(measures: Sequence[Measure], found: list[Any], counted: list[Any]) -> list[Any]:
    return [each.finish(*values) for each, *values in zip(measures, found, counted, strict=True)]

"""Lets several measures share two passes, in each of which a block is scored once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from dimbal.engine import compute, persist, task, tree_reduce, visit
from dimbal.table.block import Block
from dimbal.table.table import Table

_COUNTS_MERGED_AT_ONCE = 5  # Each can hold a few numbers for every positive row, so few should wait.


class Measure:
    """The first pass finds something, and the second counts with its help. Every step runs on a worker."""

    def find(self, block: Block) -> Any:
        return None

    def join(self, found: Sequence[Any]) -> Any:
        return None

    def count(self, block: Block, found: Any) -> Any:
        return None

    def merge(self, counted: Sequence[Any]) -> Any:
        return None

    def finish(self, found: Any, counted: Any) -> Any:
        """The small result that goes to the driver."""
        return found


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
    return [each.join(own) for each, *own in zip(measures, *parts, strict=True)]


def _count(block: Block, measures: Sequence[Measure], found: list[Any]) -> list[Any]:
    return [each.count(block, own) for each, own in zip(measures, found, strict=True)]


def _merge(measures: Sequence[Measure], parts: list[list[Any]]) -> list[Any]:
    return [each.merge(own) for each, *own in zip(measures, *parts, strict=True)]


def _finish(measures: Sequence[Measure], found: list[Any], counted: list[Any]) -> list[Any]:
    return [each.finish(*own) for each, *own in zip(measures, found, counted, strict=True)]

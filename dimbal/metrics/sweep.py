"""Lowers a cut through one class's scores, exactly, without sorting all the rows in one place.

Recall changes only at a positive's score. So for a small class, its sorted scores are gathered and each
block counts its rows at and between them. A class too large for that is ranked in ranges of scores.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from dimbal.engine import call, compute, task, together, tree_reduce, visit
from dimbal.kernels.draws import uniform
from dimbal.kernels.scores import slots_among
from dimbal.metrics.passes import Measure, measure
from dimbal.metrics.tally import Tally, amounts_of, log_odds_of
from dimbal.table.block import Block
from dimbal.table.table import Table

T = TypeVar("T")

FAR = 1e300  # a finite cut beyond every score
ROWS_IN_ONE_PLACE = 2**20
_SAMPLE_PER_RANGE = 128
_BLOCKS_PER_TASK = 16


@dataclass(frozen=True)
class Steps:
    """Falling cuts, with the weight that scores at least each. Every positive's score is among the cuts."""

    cuts: np.ndarray
    gained: np.ndarray  # (2, cuts): the negative and the positive weight that each cut adds
    false_alerts: np.ndarray
    true_alerts: np.ndarray
    caught_amount: np.ndarray
    negatives: float  # this and the next two are of the whole table
    positives: float
    amount: float

    @staticmethod
    def of(tally: Tally, totals: np.ndarray, index: int) -> Steps:
        """For range `index` of several rising ones, given the sums of each."""
        above = totals[index + 1 :].sum(axis=0)
        gained = tally.sums[:, ::-1]
        false_alerts, true_alerts, amount = above[:, None] + np.cumsum(gained, axis=1)
        return Steps(tally.keys[::-1], gained[:2], false_alerts, true_alerts, amount, *totals.sum(axis=0))

    @property
    def alerts(self) -> np.ndarray:
        return self.false_alerts + self.true_alerts

    @property
    def precision(self) -> np.ndarray:
        return self.true_alerts / self.alerts


async def sweep(
    name: str,
    scored: Table,
    labels: Sequence[int],
    summarise: Callable[[Steps], T],
    others: Sequence[Measure] = (),
) -> tuple[list[list[T]], list[Any]]:
    """For each class, `summarise` of each range of cuts from the top; and the other measures' results."""
    sizes = scored.class_counts
    by_size = np.array(sorted(labels, key=sizes.__getitem__))
    fits = np.cumsum(sizes[by_size]) <= max(ROWS_IN_ONE_PLACE, scored.n_rows // 100)
    small, large = by_size[fits].tolist(), by_size[~fits].tolist()

    async def one_at_a_time() -> list[Any]:  # Each has all the rows' scores on the cluster while it runs.
        return [await _in_ranges(name, scored, label, summarise) for label in large]

    measures = [*others, *(_Gathered(label, summarise) for label in small)]
    measured, ranged = await together([measure(name, scored, measures), one_at_a_time()])
    summaries = dict(zip(small + large, measured[len(others) :] + ranged, strict=True))
    return [summaries[label] for label in labels], measured[: len(others)]


@dataclass(frozen=True)
class _Gathered(Measure):
    label: int
    summarise: Callable[[Steps], Any]

    def find(self, block: Block) -> np.ndarray:
        own = block.take(block.labels == self.label)
        return log_odds_of(own, self.label)[own.weights > 0]

    def join(self, found: Sequence[np.ndarray]) -> np.ndarray:
        return np.unique(np.concatenate(found))

    def count(self, block: Block, found: np.ndarray) -> Tally:
        slots = slots_among(found, log_odds_of(block, self.label))
        return Tally.of(block, self.label, slots, amounts_of(block, self.label))

    def merge(self, counted: Sequence[Tally]) -> Tally:
        return Tally.merge(counted)

    def finish(self, found: np.ndarray, counted: Tally) -> list[Any]:
        lowest_in_slot = np.append(-FAR, np.column_stack([found, np.nextafter(found, np.inf)]))
        tally = Tally(lowest_in_slot[counted.keys], counted.sums)
        return [self.summarise(Steps.of(tally, _total(tally)[None], 0))]


async def _in_ranges(name: str, scored: Table, label: int, summarise: Callable[[Steps], T]) -> list[T]:
    share = _SAMPLE_PER_RANGE / ROWS_IN_ONE_PLACE
    sample = await compute(scored.reduce(name, _sample, np.concatenate, label, share))
    edges = np.unique(np.sort(sample)[_SAMPLE_PER_RANGE::_SAMPLE_PER_RANGE])
    parts = [visit(name, _by_score, block, label) for block in scored.blocks]
    dealt = [
        task(f"{name}-deal", _deal, parts[i : i + _BLOCKS_PER_TASK], edges)
        for i in range(0, len(parts), _BLOCKS_PER_TASK)
    ]
    ranges = [
        tree_reduce(name, Tally.merge, [call(itemgetter(i), d) for d in dealt]) for i in range(len(edges) + 1)
    ]
    totals = task(f"{name}-total", np.array, [task(f"{name}-total", _total, tally) for tally in ranges])
    steps = [call(Steps.of, tally, totals, index) for index, tally in enumerate(ranges)]
    return await compute(task(f"{name}-finish", summarise, each) for each in reversed(steps))


def _sample(block: Block, label: int, share: float) -> np.ndarray:
    return log_odds_of(block, label)[uniform(0, block.rows) < share]


def _by_score(block: Block, label: int) -> Tally:
    return Tally.of(block, label, log_odds_of(block, label), amounts_of(block, label))


def _deal(parts: list[Tally], edges: np.ndarray) -> list[Tally]:
    tally = Tally.merge(parts)
    bounds = [0, *np.searchsorted(tally.keys, edges), len(tally.keys)]
    return [tally[np.arange(start, stop)] for start, stop in pairwise(bounds)]  # copies, to be freed apart


def _total(tally: Tally) -> np.ndarray:
    return tally.sums.sum(axis=1)

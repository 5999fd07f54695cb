"""Exact counts at every threshold for one class against the rest, without sorting all rows in one place.

Recall changes only at a positive's score. So a small class's scores are gathered and sorted, and each block
counts its rows at and between them. For a large class, the scores are split into ranges, each sorted apart.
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
from dimbal.metrics.histogram import Histogram, amounts_of, log_odds_of
from dimbal.metrics.two_pass import Measure, measure
from dimbal.table.block import Block
from dimbal.table.table import Table

T = TypeVar("T")

UNREACHABLE = 1e300  # a finite threshold beyond every score
ROUNDING = 1e-12  # lets summed weights meet a floor or a budget that they equal
MOST_ROWS_GATHERED = 2**20  # in one task; also the usual size of a range
SAMPLES_PER_RANGE = 128  # sampled scores, from which the ranges' edges are chosen
_BLOCKS_PER_TASK = 16


@dataclass(frozen=True)
class OperatingPoints:
    """Falling thresholds, with the weight at or above each. Every positive's score is among them."""

    thresholds: np.ndarray
    gained: np.ndarray  # (2, thresholds): the negative and the positive weight that each threshold adds
    false_alerts: np.ndarray
    true_alerts: np.ndarray
    caught_amount: np.ndarray
    negatives: float  # this and the next two are of the whole table
    positives: float
    amount: float

    @staticmethod
    def of(histogram: Histogram, totals: np.ndarray, index: int) -> OperatingPoints:
        """The points of range `index`. `totals` holds each range's sums, from the lowest scores up."""
        above = totals[index + 1 :].sum(axis=0)
        gained = histogram.sums[:, ::-1]
        false_alerts, true_alerts, amount = above[:, None] + np.cumsum(gained, axis=1)
        falling = histogram.keys[::-1]
        return OperatingPoints(falling, gained[:2], false_alerts, true_alerts, amount, *totals.sum(axis=0))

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
    summarise: Callable[[OperatingPoints], T],
    others: Sequence[Measure] = (),
) -> tuple[list[list[T]], list[Any]]:
    """For each class, a summary of each range of thresholds, highest first; and the results of `others`."""
    small, large = by_size(scored, labels)

    async def one_at_a_time() -> list[Any]:  # Each holds all the rows' scores on the cluster.
        return [await _in_ranges(name, scored, label, summarise) for label in large]

    measures = [*others, *(Gathered(label, summarise) for label in small)]
    measured, ranged = await together([measure(name, scored, measures), one_at_a_time()])
    summaries = dict(zip(small + large, measured[len(others) :] + ranged, strict=True))
    return [summaries[label] for label in labels], measured[: len(others)]


def by_size(scored: Table, labels: Sequence[int]) -> tuple[list[int], list[int]]:
    """The classes whose scores one task can gather, and the others."""
    sizes = scored.class_counts
    rising = np.array(sorted(labels, key=sizes.__getitem__))
    fits = np.cumsum(sizes[rising]) <= max(MOST_ROWS_GATHERED, scored.n_rows // 100)
    return rising[fits].tolist(), rising[~fits].tolist()


@dataclass(frozen=True)
class Gathered(Measure):
    """The sweep of a small class, which has one range."""

    label: int
    summarise: Callable[[OperatingPoints], Any]

    def find(self, block: Block) -> np.ndarray:
        positives = block.take(block.labels == self.label)
        return log_odds_of(positives, self.label)[positives.weights > 0]

    def join(self, found: Sequence[np.ndarray]) -> np.ndarray:
        return np.unique(np.concatenate(found))

    def count(self, block: Block, found: np.ndarray) -> Histogram:
        slots = slots_among(found, log_odds_of(block, self.label))
        return Histogram.of(block, self.label, slots, amounts_of(block, self.label))

    def merge(self, counted: Sequence[Histogram]) -> Histogram:
        return Histogram.merge(counted)

    def finish(self, found: np.ndarray, counted: Histogram) -> list[Any]:
        lowest_in_slot = np.append(-UNREACHABLE, np.column_stack([found, np.nextafter(found, np.inf)]))
        histogram = Histogram(lowest_in_slot[counted.keys], counted.sums)
        return [self.summarise(OperatingPoints.of(histogram, _total(histogram)[None], 0))]


async def _in_ranges(
    name: str, scored: Table, label: int, summarise: Callable[[OperatingPoints], T]
) -> list[T]:
    share = SAMPLES_PER_RANGE / MOST_ROWS_GATHERED
    sample = await compute(scored.reduce(name, _sample, np.concatenate, label, share))
    edges = np.unique(np.sort(sample)[SAMPLES_PER_RANGE::SAMPLES_PER_RANGE])
    parts = [visit(name, _by_score, block, label) for block in scored.blocks]
    split = [
        task(f"{name}-ranges", _split_by_range, parts[i : i + _BLOCKS_PER_TASK], edges)
        for i in range(0, len(parts), _BLOCKS_PER_TASK)
    ]
    ranges = [
        tree_reduce(name, Histogram.merge, [call(itemgetter(i), part) for part in split])
        for i in range(len(edges) + 1)
    ]
    totals = task(f"{name}-total", np.array, [task(f"{name}-total", _total, one) for one in ranges])
    points = [call(OperatingPoints.of, histogram, totals, index) for index, histogram in enumerate(ranges)]
    return await compute(task(f"{name}-finish", summarise, each) for each in reversed(points))


def _sample(block: Block, label: int, share: float) -> np.ndarray:
    return log_odds_of(block, label)[uniform(0, block.rows) < share]


def _by_score(block: Block, label: int) -> Histogram:
    return Histogram.of(block, label, log_odds_of(block, label), amounts_of(block, label))


def _split_by_range(parts: list[Histogram], edges: np.ndarray) -> list[Histogram]:
    histogram = Histogram.merge(parts)
    bounds = [0, *np.searchsorted(histogram.keys, edges), len(histogram.keys)]
    # These are copies, so that each can be freed on its own.
    return [histogram[np.arange(start, stop)] for start, stop in pairwise(bounds)]


def _total(histogram: Histogram) -> np.ndarray:
    return histogram.sums.sum(axis=1)

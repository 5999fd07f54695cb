"""Precision of each day's highest-scoring rows or cards: what a team with a fixed budget would see."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.scores import slots_among
from dimbal.metrics.confusion import ratio
from dimbal.metrics.context import MetricContext
from dimbal.metrics.histogram import log_odds_of, units_of
from dimbal.metrics.two_pass import Measure
from dimbal.table.block import DAY, GROUP, Block

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # odd, so different row numbers stay different
_SAMPLE_STRIDE = 8
_FEWEST_TO_SAMPLE = 2048

Entries = tuple[np.ndarray, ...]  # day, card, score, and the unit that a bootstrap draws


class RankedDay(NamedTuple):
    """A day's top cards, best first, without those caught on earlier days."""

    day: int
    budget: float
    is_fraud: np.ndarray
    units: np.ndarray
    caught: float  # frauds within the budget


@dataclass(frozen=True)
class DailyPrecision(Measure):
    """Without `by_group`, each row counts as a card of its own.

    A card that is caught is left out on later days, and only a card with a fraud can be caught. So the first
    pass finds those cards, and the second keeps each day's top cards, down to `depth` without a fraud.
    Part of a day gets that part of the budget. If that is a fraction, the last card checked counts in part.
    """

    label: int
    per_day: float
    day_shares: Mapping[int, float]
    by_group: bool

    @property
    def depth(self) -> int:
        """How many cards without a fraud each day's list keeps."""
        return math.ceil(self.per_day)

    def find(self, block: Block) -> np.ndarray:
        """The card and day of each fraud."""
        frauds = block.take(block.labels == self.label)
        return np.array([self._cards(frauds), frauds.extras[DAY]], np.int64)

    def join(self, found: Sequence[np.ndarray]) -> np.ndarray:
        frauds = np.concatenate(found, axis=1)
        return np.ascontiguousarray(frauds[:, np.argsort(frauds[0])])

    def count(self, block: Block, found: np.ndarray) -> tuple[np.ndarray, ...]:
        entries = block.extras[DAY], self._cards(block), log_odds_of(block, self.label), units_of(block)
        return self._shortlist_block(entries, found[0])

    def merge(self, counted: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
        return self._shortlist(*map(np.concatenate, zip(*counted, strict=True)))

    def finish(self, found: np.ndarray, counted: tuple[np.ndarray, ...]) -> Any:
        spent = self.per_day * sum(self.day_shares.values())
        return ratio(sum(day.caught for day in self.ranked_by_day(found, counted)), spent)

    def ranked_by_day(self, found: np.ndarray, counted: tuple[np.ndarray, ...]) -> Iterator[RankedDay]:
        days, cards, _, units, _ = counted
        fraud_cards, fraud_days = found[:, np.argsort(found[1])]
        blocked: set[int] = set()
        all_days, starts = np.unique(days, return_index=True)
        for day, listed in zip(all_days.tolist(), np.split(np.arange(len(days)), starts)[1:], strict=True):
            listed = listed[[card not in blocked for card in cards[listed].tolist()]]
            first, last = np.searchsorted(fraud_days, [day, day + 1])
            budget = self.per_day * self.day_shares.get(day, 0)
            is_fraud = np.isin(cards[listed], fraud_cards[first:last])
            caught = is_fraud * (budget - np.arange(len(listed))).clip(0, 1)
            blocked.update(cards[listed[caught > 0]].tolist())
            yield RankedDay(day, budget, is_fraud, units[listed], caught.sum())

    def _cards(self, block: Block) -> np.ndarray:
        # This number breaks ties. Plain row numbers would favour a file that lists its frauds first.
        return block.extras[GROUP] if self.by_group else block.rows * _HASH_MULTIPLIER

    def _shortlist_block(self, entries: Entries, fraud_cards: np.ndarray) -> tuple[np.ndarray, ...]:
        """A sample of the rows gives each day's lowest useful score, so that most rows need no sorting."""
        days, _, scores, _ = entries
        if len(days) >= _FEWEST_TO_SAMPLE:
            some = tuple(column[::_SAMPLE_STRIDE] for column in entries)
            seen, _, top, _, clean = self._shortlist_block(some, fraud_cards)
            last = clean & (_count_before(seen, clean) == self.depth - 1)
            first_day = days.min()
            floors = np.full(days.max() - first_day + 1, -np.inf)
            floors[seen[last] - first_day] = top[last]
            kept = np.flatnonzero(scores >= floors[days - first_day])
            entries = tuple(column[kept] for column in entries)
        return self._shortlist(*entries, slots_among(fraud_cards, entries[1]) % 2 == 0)

    def _shortlist(self, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each card's best score of the day, by day and then rank, down to `depth` cards without fraud."""
        days, cards, scores, _, clean = columns
        order = np.lexsort((-scores, cards, days))
        best = np.ones(len(order), bool)
        best[1:] = (np.diff(cards[order]) != 0) | (np.diff(days[order]) != 0)
        order = order[best]
        order = order[np.lexsort((-scores[order], days[order]))]
        order = order[_count_before(days[order], clean[order]) < self.depth]
        return tuple(column[order] for column in columns)


def daily_precisions(context: MetricContext) -> dict[str, DailyPrecision]:
    """Those that the data allows, by name."""
    if not (context.has_days and context.alerts_per_day):
        return {}
    by_row = DailyPrecision(context.positive, context.alerts_per_day, context.day_shares, by_group=False)
    by_group = {"group_precision_at_k": replace(by_row, by_group=True)} if context.has_groups else {}
    return {"precision_at_k": by_row, **by_group}


def _count_before(days: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """How many earlier entries of the same day are flagged. The days are sorted."""
    before = np.cumsum(flags) - flags
    return before - before[np.searchsorted(days, days)]

"""Precision of each day's highest-scoring rows or cards: what a team with a fixed budget would see."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dimbal.kernels.scores import slots_among
from dimbal.metrics.confusion import ratio
from dimbal.metrics.histogram import log_odds_of
from dimbal.metrics.two_pass import Measure
from dimbal.table.block import DAY, GROUP, Block

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # odd, so different row numbers stay different
_SAMPLE_STRIDE = 8
_FEWEST_TO_SAMPLE = 2048

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # day, card, score


@dataclass(frozen=True)
class DailyPrecision(Measure):
    """Without `by_group`, each row counts as a card of its own.

    A card that is caught is left out on later days, and only a card with a fraud can be caught. So the first
    pass finds those cards, and the second keeps each day's top cards, down to `budget` without a fraud.
    Part of a day gets that part of the budget. If that is a fraction, the last card checked counts in part.
    """

    label: int
    per_day: float
    day_shares: Mapping[int, float]
    by_group: bool

    @property
    def budget(self) -> int:
        return math.ceil(self.per_day)

    def find(self, block: Block) -> np.ndarray:
        """The card and day of each fraud."""
        frauds = block.take(block.labels == self.label)
        return np.array([self._cards(frauds), frauds.extras[DAY]], np.int64)

    def join(self, found: Sequence[np.ndarray]) -> np.ndarray:
        frauds = np.concatenate(found, axis=1)
        return np.ascontiguousarray(frauds[:, np.argsort(frauds[0])])

    def count(self, block: Block, found: np.ndarray) -> tuple[np.ndarray, ...]:
        entries = block.extras[DAY], self._cards(block), log_odds_of(block, self.label)
        return self._shortlist_block(entries, found[0])

    def merge(self, counted: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
        return self._shortlist(*map(np.concatenate, zip(*counted, strict=True)))

    def finish(self, found: np.ndarray, counted: tuple[np.ndarray, ...]) -> float | None:
        days, cards = counted[:2]
        fraud_cards, fraud_days = found[:, np.argsort(found[1])]
        caught: dict[int, float] = {}
        all_days, starts = np.unique(days, return_index=True)
        budgets = [self.per_day * self.day_shares.get(day, 0) for day in all_days.tolist()]
        for day, budget, ranked in zip(all_days, budgets, np.split(cards, starts)[1:], strict=True):
            checked = [card for card in ranked.tolist() if card not in caught][: math.ceil(budget)]
            first, last = np.searchsorted(fraud_days, [day, day + 1])
            frauds = set(fraud_cards[first:last].tolist())
            caught |= {card: min(budget - place, 1) for place, card in enumerate(checked) if card in frauds}
        spent = self.per_day * sum(self.day_shares.values())
        return ratio(sum(caught.values()), spent)

    def _cards(self, block: Block) -> np.ndarray:
        # This number breaks ties. Plain row numbers would favour a file that lists its frauds first.
        return block.extras[GROUP] if self.by_group else block.rows * _HASH_MULTIPLIER

    def _shortlist_block(self, entries: Entries, fraud_cards: np.ndarray) -> tuple[np.ndarray, ...]:
        """A sample of the rows gives each day's lowest useful score, so that most rows need no sorting."""
        days, cards, scores = entries
        if len(days) >= _FEWEST_TO_SAMPLE:
            some = slice(None, None, _SAMPLE_STRIDE)
            seen, _, top, clean = self._shortlist_block((days[some], cards[some], scores[some]), fraud_cards)
            last = clean & (_count_before(seen, clean) == self.budget - 1)
            first_day = days.min()
            floors = np.full(days.max() - first_day + 1, -np.inf)
            floors[seen[last] - first_day] = top[last]
            kept = np.flatnonzero(scores >= floors[days - first_day])
            days, cards, scores = days[kept], cards[kept], scores[kept]
        return self._shortlist(days, cards, scores, slots_among(fraud_cards, cards) % 2 == 0)

    def _shortlist(self, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each card's best score of the day, by day and then rank, down to `budget` cards without fraud."""
        days, cards, scores, clean = columns
        order = np.lexsort((-scores, cards, days))
        best = np.ones(len(order), bool)
        best[1:] = (np.diff(cards[order]) != 0) | (np.diff(days[order]) != 0)
        order = order[best]
        order = order[np.lexsort((-scores[order], days[order]))]
        order = order[_count_before(days[order], clean[order]) < self.budget]
        return tuple(column[order] for column in columns)


def _count_before(days: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """How many earlier entries of the same day are flagged. The days are sorted."""
    before = np.cumsum(flags) - flags
    return before - before[np.searchsorted(days, days)]

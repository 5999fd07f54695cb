"""Bootstrap replicates of every metric, from counts that merge.

Each card, or each row if there are no cards, is hashed into one of `_BUCKETS` buckets, and the workers count
by bucket. The buckets are independent samples of whole cards, so a replicate can draw buckets in place of
cards: its counts are one matrix product, and the work per row does not grow with the number of replicates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dimbal.kernels.draws import derive_seed, uniform
from dimbal.kernels.scores import slots_among
from dimbal.metrics.confusion import from_margins
from dimbal.metrics.context import MetricContext
from dimbal.metrics.daily import DailyPrecision
from dimbal.metrics.histogram import Histogram, amounts_of, log_odds_of, units_of
from dimbal.metrics.outcomes import DecisionRule, decide, rates_of
from dimbal.metrics.sweep import ROUNDING
from dimbal.metrics.two_pass import Measure, OnePass
from dimbal.table.block import Block

# An array of replicates starts with the figure for the rows as they are.
Replicates = dict[str, np.ndarray]

_REPLICATES = 1000
_BUCKETS = 1024
_SAMPLED_POSITIVES = 1024  # from which the pivots are chosen
_MOST_PIVOTS, _FEWEST_PIVOTS = 64, 8  # for one class
_RANK_BINS = 16  # within a day's budget
_TINY = 1e-100  # as a divisor, turns 0 / 0 into 0
_SUMS = ("alerts", "log_loss", "brier", "mean_score", "amount", "caught")


@dataclass(frozen=True)
class Units:
    """How many independent rows or cards there are to draw: Kish's effective numbers.

    A heavy row, or a card with many rows, lowers them.
    """

    rows: float
    positives: float
    negatives: float
    alerts: float

    @property
    def of_rarer_side(self) -> float:
        """The positives or the negatives, or all rows if one of those is absent."""
        return min(self.positives, self.negatives) or self.rows

    @staticmethod
    @np.errstate(invalid="ignore", divide="ignore")
    def of(margins: np.ndarray, positive: int) -> "Units":
        """`margins` has each class's correct, true and predicted weight in each bucket."""
        _, true, predicted = margins
        rows = true.sum(axis=0)
        sides = np.array([rows, true[positive], rows - true[positive], predicted[positive]])
        effective = (_BUCKETS - 1) * sides.mean(axis=1) ** 2 / sides.var(axis=1)
        return Units(*np.nan_to_num(effective).tolist())


@dataclass(frozen=True)
class RankingReplicates(Measure):
    """Average precision, ROC AUC and recall at a false-positive rate, for one class against the rest.

    The scores are binned at and between some of the positives' scores, which keeps the counts small.
    """

    label: int
    n_scored_classes: int
    false_positive_rate: float
    seed: int

    def find(self, block: Block) -> np.ndarray:
        positives = block.take(block.labels == self.label)
        numbers = uniform(derive_seed(self.seed, "pivots"), positives.rows)
        return self.join([np.array([numbers, log_odds_of(positives, self.label)])])

    def join(self, found: Sequence[np.ndarray]) -> np.ndarray:
        """The positives with the lowest random numbers: a sample that does not depend on the blocks."""
        drawn = np.concatenate(found, axis=1)
        return drawn[:, np.argsort(drawn[0])[:_SAMPLED_POSITIVES]]

    def count(self, block: Block, found: np.ndarray) -> Histogram:
        most = np.clip(4 * _MOST_PIVOTS // self.n_scored_classes, _FEWEST_PIVOTS, _MOST_PIVOTS)
        scores = np.sort(found[1])
        pivots = np.unique(scores[np.linspace(0, len(scores) - 1, min(most, len(scores)), dtype=int)])
        slots = slots_among(pivots, log_odds_of(block, self.label))
        return Histogram.of(block, self.label, slots * _BUCKETS + _buckets(self.seed, units_of(block)))

    def merge(self, counted: Sequence[Histogram]) -> Histogram:
        return Histogram.merge(counted)

    @np.errstate(invalid="ignore", divide="ignore")
    def finish(self, found: np.ndarray, counted: Histogram) -> Replicates:
        slots, buckets = np.divmod(counted.keys, _BUCKETS)
        steps, positives, tied, false_alerts = _steps(-slots, buckets, *counted.sums[:2])
        n_negatives, n_positives, false_alerts = false_alerts[-1], positives.sum(0), false_alerts[:-1]
        true_alerts = np.cumsum(positives, axis=0)
        precision = true_alerts / np.maximum(true_alerts + false_alerts, _TINY)

        spare = self.false_positive_rate * n_negatives * (1 + ROUNDING) - false_alerts
        taken, between = (spare >= 0).astype(float), steps % 2 == 0
        # Between two pivots the scores differ, so a threshold can take part of the slot.
        taken[between] = (1 + spare[between] / np.maximum(tied[between], _TINY)).clip(0, 1)
        return {
            "average_precision": _dot(positives, precision) / n_positives,
            "roc_auc": 1 - _dot(positives, false_alerts - tied / 2) / (n_positives * n_negatives),
            "recall_at_fpr": np.where(n_negatives, _dot(positives, taken) / n_positives, np.nan),
        }


@dataclass(frozen=True)
class OutcomeReplicates(OnePass):
    """The metrics that need a calibration and a threshold."""

    rule: DecisionRule
    context: MetricContext
    seed: int

    def count(self, block: Block, found: None) -> np.ndarray:
        """(sums, buckets): those that `_SUMS` names, then the confusion matrix's margins."""
        probabilities, predicted = decide(block, *self.rule)
        positive, n_classes = self.context.positive, probabilities.shape[1]
        labels, weights = block.labels, block.weights
        buckets, is_alert = _buckets(self.seed, units_of(block)), predicted == positive
        of_truth, amounts = probabilities[np.arange(len(block)), labels], amounts_of(block, positive)
        squared_error = np.einsum("ij,ij->i", probabilities, probabilities) + 1 - 2 * of_truth
        by_row = [
            is_alert,
            -weights * np.log(of_truth.clip(np.finfo(np.float64).eps)),
            weights * squared_error / (2 if n_classes == 2 else 1),
            weights * probabilities[:, positive],
            *([] if amounts is None else [weights * amounts, weights * amounts * is_alert]),
        ]
        sums = np.zeros((len(_SUMS), _BUCKETS))
        sums[: len(by_row)] = [np.bincount(buckets, values, _BUCKETS) for values in by_row]
        sides = (labels, weights * (labels == predicted)), (labels, weights), (predicted, weights)
        margins = [
            np.bincount(classes.astype(np.int64) * _BUCKETS + buckets, values, n_classes * _BUCKETS)
            for classes, values in sides
        ]
        return np.vstack([sums, np.reshape(margins, (-1, _BUCKETS))])

    def merge(self, counted: Sequence[np.ndarray]) -> np.ndarray:
        return np.sum(counted, axis=0)

    def finish(self, found: None, counted: np.ndarray) -> tuple[Replicates, Units]:
        cells, buckets = np.nonzero(counted)
        sums = _replicated(cells, buckets, counted[cells, buckets], len(counted))
        margins = sums[len(_SUMS) :].reshape(3, -1, sums.shape[1])
        rates = rates_of(dict(zip(_SUMS, sums, strict=False)), margins[1].sum(axis=0), self.context)
        units = Units.of(counted[len(_SUMS) :].reshape(3, -1, _BUCKETS), self.context.positive)
        return from_margins(margins, self.context.positive) | rates, units


@dataclass(frozen=True)
class DailyReplicates(DailyPrecision):
    """The frauds caught on each day. A replicate fills the day's budget from its own draw of the cards."""

    seed: int

    @property
    def depth(self) -> int:
        """A replicate that misses many of the top cards reaches further down the list."""
        return 2 * super().depth + 10

    def finish(self, found: np.ndarray, counted: tuple[np.ndarray, ...]) -> dict[int, np.ndarray]:
        by_day = {}
        for day, budget, is_fraud, units, caught in self.ranked_by_day(found, counted):
            ranks = np.arange(len(units)) // max(int(budget // _RANK_BINS), 1)
            _, frauds, tied, others = _steps(ranks, _buckets(self.seed, units), 1.0 - is_fraud, is_fraud)
            beyond_budget = others[:-1] + np.cumsum(frauds, axis=0) - budget
            replicates = _dot(frauds, (1 - beyond_budget / np.maximum(frauds + tied, 1)).clip(0, 1))
            by_day[day] = caught + (replicates - replicates[0])
        return by_day


def _steps(
    ranks: np.ndarray, buckets: np.ndarray, negatives: np.ndarray, positives: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The ranks that hold positives, rising; and replicates of their positives, their negatives, and the
    negatives up to and including them. The last of these has one more row, for all the negatives."""
    steps = np.unique(ranks[positives > 0])
    above, n_steps = np.searchsorted(steps, ranks), len(steps)
    is_between = np.searchsorted(steps, ranks, "right") == above
    cells = np.concatenate([above, above + n_steps * (1 + is_between)])
    sums = _replicated(cells, np.tile(buckets, 2), np.concatenate([positives, negatives]), 3 * n_steps + 1)
    at_steps, tied, others = np.split(sums, [n_steps, 2 * n_steps])
    others[:-1] += tied
    return steps, at_steps, tied, np.cumsum(others, axis=0)


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Of each replicate's two columns."""
    return np.einsum("ij,ij->j", one, other)


def _buckets(seed: int, units: np.ndarray) -> np.ndarray:
    return (uniform(derive_seed(seed, "bootstrap"), units) * _BUCKETS).astype(np.int64)


def _replicated(cells: np.ndarray, buckets: np.ndarray, values: np.ndarray, n_cells: int) -> np.ndarray:
    """(cells, replicates): the sum of each cell's values, each counted as often as its bucket was drawn."""
    from scipy.sparse import coo_array  # slow to import

    kept = np.flatnonzero(values)
    by_bucket = coo_array((values[kept], (cells[kept], buckets[kept])), (n_cells, _BUCKETS), np.float64)
    return by_bucket @ _times_drawn()


@cache
def _times_drawn() -> np.ndarray:
    """(buckets, replicates). The job's seed decides who is in which bucket, so one table serves all jobs."""
    draws = np.arange(_BUCKETS * _REPLICATES)
    times = np.bincount(_buckets(-1, draws) * _REPLICATES + draws // _BUCKETS, minlength=len(draws))
    return np.column_stack([np.ones(_BUCKETS), times.reshape(_BUCKETS, _REPLICATES)])

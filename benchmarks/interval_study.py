"""How often the 95% intervals cover the truth, and how they compare with a plain bootstrap.

`python -m benchmarks.interval_study`, with any words of a case's name to run only that.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.timing import wanted
from dimbal.engine import Constant, run
from dimbal.engine.backends import Threads
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.context import MetricContext
from dimbal.metrics.estimates import estimate
from dimbal.metrics.evaluate import evaluate
from dimbal.metrics.threshold import Threshold
from dimbal.table.block import AMOUNT, DAY, GROUP, WEIGHT, Block
from dimbal.table.table import Table

TRIALS, PLAIN_REPLICATES = 500, 500
DAILY = ["precision_at_k", "group_precision_at_k", "alerts_per_day"]


@dataclass(frozen=True)
class Population:
    """Scored rows, 2.5% of them frauds. A card's frauds come together, and score alike."""

    rows: int = 12_000
    rows_per_card: int | None = None
    weighted: bool = False
    n_classes: int = 2
    days: int = 7

    @property
    def context(self):
        days = dict.fromkeys(range(self.days), 1.0)
        return MetricContext(
            1, self.rows // (57 * self.days), True, bool(self.rows_per_card), True, self.weighted, days
        )

    @property
    def rule(self):
        return Calibration.identity(self.n_classes, 1), Threshold(-1.5, 0.18) if self.n_classes == 2 else None

    def draw(self, seed, scale=1):
        """The same rows as two models score them."""
        rng, per_card = np.random.default_rng(seed), self.rows_per_card or 1
        n_cards = rng.poisson(scale * self.rows / per_card)
        cards = np.repeat(np.arange(n_cards), 1 + rng.poisson(per_card - 1, n_cards))
        size, share = len(cards), 0.5 if self.rows_per_card else 1
        kinds = (rng.random(n_cards) < 0.025 / share) * rng.integers(1, self.n_classes, size=n_cards)
        labels = (kinds[cards] * (rng.random(size) < share)).astype(np.int16)
        truth = labels[:, None] == self.context.scored_classes(self.n_classes)
        noise = rng.normal(size=(n_cards, truth.shape[1]))[cards] + rng.normal(size=truth.shape)
        first = 4 * truth + 1.2 * noise - 5.5 + 5 * (np.arange(truth.shape[1]) == 0) * (self.n_classes > 2)
        extras = {
            DAY: rng.integers(self.days, size=size, dtype=np.int32),
            AMOUNT: rng.lognormal(3, 0.5, size),
        }
        extras |= {GROUP: cards} if self.rows_per_card else {}
        extras |= {WEIGHT: rng.uniform(0.2, 1.8, size)} if self.weighted else {}
        return [
            Block(scores, np.zeros((size, 0), np.int32), labels, np.arange(size), extras)
            for scores in (first, first + 0.8 * rng.normal(size=truth.shape))
        ]

    def exact(self, block):
        [metrics] = self._run(evaluate(self._table(block), self.context, [self.rule]))
        return pd.Series({name: value for name, value in metrics.items() if isinstance(value, float)})

    def estimated(self, block, seed):
        return self._run(estimate(self._table(block), self.context, self.rule, seed))

    def _table(self, block):
        counts = block.class_counts(self.n_classes)[None]
        return Table([Constant(block)], counts, range(self.n_classes), len(block), len(block))

    def _run(self, algorithm):
        return run(algorithm, Threads(parallel=False))


CASES = {
    "rows": Population(),
    "cards": Population(24_000, rows_per_card=8),
    "weighted rows": Population(weighted=True),
    "three classes, weighted cards": Population(36_000, rows_per_card=8, weighted=True, n_classes=3),
    "few frauds": Population(2_000),
}


def coverage(population, trials, scale=100):
    """For each metric, the share of the trials whose interval holds the truth; the same for differences."""
    values, intervals = [], []
    for seed in range(trials):
        one, other = (population.estimated(block, seed) for block in population.draw(seed))
        differences = other.minus(one)
        values.append([(one.metrics[name], each["difference"]) for name, each in differences.items()])
        intervals.append([(one.intervals[name], each["interval"]) for name, each in differences.items()])
    one, other = map(population.exact, population.draw(trials, scale))
    truth = pd.DataFrame({"metric": one, "difference": other - one}).loc[list(differences)]
    # The daily figures depend on the number of rows, so their truth is that of the average week.
    truth.loc[truth.index.isin(DAILY)] = np.mean(values, axis=0)[truth.index.isin(DAILY)]
    low, high = np.moveaxis(intervals, -1, 0)
    is_covered = (low - 1e-12 <= truth.to_numpy()) & (truth.to_numpy() <= high + 1e-12)
    return pd.DataFrame(is_covered.mean(axis=0), truth.index, truth.columns)


def against_plain_bootstrap(population, replicates):
    """For each metric, how far the further end is from a plain bootstrap's, as a share of its width."""
    block, rng = population.draw(0)[0], np.random.default_rng(0)
    _, starts, sizes = np.unique(block.extras.get(GROUP, block.rows), return_index=True, return_counts=True)

    def resampled():
        drawn = rng.integers(len(sizes), size=len(sizes))
        cards = np.repeat(np.arange(len(drawn)), sizes[drawn])
        rows = block.take(starts[drawn][cards] + np.arange(len(cards)) - np.searchsorted(cards, cards))
        extras = rows.extras | ({GROUP: cards} if population.rows_per_card else {})
        return Block(rows.numbers, rows.codes, rows.labels, np.arange(len(rows)), extras)

    plain = pd.DataFrame(population.exact(resampled()) for _ in range(replicates)).quantile([0.025, 0.975])
    ours = pd.DataFrame(population.estimated(block, 0).intervals, plain.index)
    return ((ours - plain).abs().max() / plain.diff().iloc[1])[ours.columns]


if __name__ == "__main__":
    for case, population in wanted(CASES).items():
        found = coverage(population, TRIALS, 2_000_000 / population.rows).add_prefix("coverage of ")
        found["from plain bootstrap"] = against_plain_bootstrap(population, PLAIN_REPLICATES)
        print(f"{case}\n{found.round(3).to_string()}\n", flush=True)

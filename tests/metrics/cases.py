"""Small scored tables with ties, weights, absent classes and any blocking."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_curve

from dimbal.engine import Constant
from dimbal.engine.backends import Threads
from dimbal.metrics.context import MetricContext
from dimbal.metrics.curves import CurvePoints
from dimbal.metrics.outcomes import outcomes
from dimbal.metrics.threshold import find_threshold
from dimbal.table.table import Table
from tests.tables import collect, table_of


@dataclass
class Case:
    table: Table
    context: MetricContext
    log_odds: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    days: np.ndarray
    groups: np.ndarray
    amounts: np.ndarray

    @property
    def hits(self):
        return self.labels == self.context.positive

    @property
    def scores(self):
        return self.log_odds[:, self.context.positive if self.log_odds.shape[1] > 1 else 0]


def random_case(seed, n_classes=2, size=None):
    rng = np.random.default_rng(seed)
    size = size or int(rng.integers(20, 250))
    labels = rng.choice(n_classes, size, p=rng.dirichlet(np.ones(n_classes)))
    labels[:n_classes] = np.arange(n_classes)
    context = MetricContext(int(rng.integers(n_classes)), int(rng.integers(1, 8)), True, True, True)
    context = replace(context, has_weights=bool(seed % 2))
    signal = labels[:, None] == context.scored_classes(n_classes)
    log_odds = (rng.normal(size=signal.shape) * 2 + signal * rng.choice([0, 2, 4])).round(
        rng.choice([0, 1, 9])
    )
    extras = {
        "day": rng.choice([-2, 0, 1, 5], size).astype(np.int32),
        "group": rng.choice(rng.integers(-(2**63), 2**63, size // 4), size),
        "amount": rng.lognormal(2, 1, size),
    }
    if seed % 2:
        extras["weight"] = rng.uniform(0.1, 3, size) * (
            (rng.random(size) > 0.1) | (np.arange(size) < n_classes)
        )
    context = replace(context, day_shares=dict.fromkeys(extras["day"].tolist(), 1.0))
    table = table_of(log_odds, labels, size // int(rng.choice([1, 3, 19])), **extras)
    empty = replace(
        table, blocks=[Constant(collect(table).take(slice(0)))], counts=np.zeros((1, n_classes), int)
    )
    weights = extras.get("weight", np.ones(size))
    table = Table.concat([empty, replace(table, blocks=table.blocks[::-1], counts=table.counts[::-1])])
    return Case(table, context, log_odds, labels, weights, extras["day"], extras["group"], extras["amount"])


async def choose_threshold(scored, context, rule, calibration):
    return (await find_threshold(scored, context, rule))(calibration)


async def curves(scored, context, calibration, threshold=None):
    [sums] = await outcomes(scored, [(calibration, threshold)])
    return (await CurvePoints.of(scored, context)).curves(calibration, threshold, sums)


class Counting(Threads):
    def __init__(self):
        super().__init__(parallel=False)
        self.rounds = 0

    def execute(self, values, fetch):
        self.rounds += 1
        return super().execute(values, fetch)


def recall_at_fpr(truth, scores, rate, sample_weight=None):
    false_rates, recalls, _ = roc_curve(truth, scores, sample_weight=sample_weight, drop_intermediate=False)
    return recalls[false_rates <= rate + 1e-12].max()


def sigmoid(log_odds):
    return 1 / (1 + np.exp(-log_odds))

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from imblearn.metrics import geometric_mean_score
from sklearn import metrics as peer

from dimbal.engine import run, together
from dimbal.engine.backends import Cluster
from dimbal.metrics import sweep
from dimbal.metrics.calibration import Calibration, calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.daily import DailyPrecision
from dimbal.metrics.evaluate import evaluate, ranking
from dimbal.metrics.histogram import Histogram
from dimbal.metrics.names import HIGHER_IS_BETTER, TITLES
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.threshold import Threshold
from tests.metrics.cases import Counting, choose_threshold, curves, random_case, recall_at_fpr, sigmoid
from tests.tables import collect, finish, table_of


def textbook(table, context):
    n_classes = len(table.classes)
    view = Calibration.identity(n_classes, context.positive), Threshold(0.0, 0.5) if n_classes == 2 else None
    return json.loads(json.dumps(finish(evaluate(table, context, [view]))[0], allow_nan=False))


def card_precision(days, cards, scores, hits, budget):
    rows = pd.DataFrame({"day": days, "card": cards, "score": scores, "hit": hits})
    caught, shares = set(), []
    for _, today in rows.groupby("day"):
        best = today[~today.card.isin(caught)].groupby("card").max()
        top = best.sort_values("score", ascending=False, kind="stable").head(budget)
        caught |= set(top.index[top.hit])
        shares.append(top.hit.sum() / budget)
    return np.mean(shares)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(12))
def test_ranking_equals_scikit_learn(seed, n_classes, either_route):
    case = random_case(seed, n_classes)
    truth = case.labels[:, None] == case.context.scored_classes(n_classes)
    functions = {
        "average_precision": peer.average_precision_score,
        "roc_auc": peer.roc_auc_score,
        "recall_at_fpr": partial(recall_at_fpr, rate=0.2),
    }
    by_class = pd.DataFrame(
        {name: function(*pair, sample_weight=case.weights) for name, function in functions.items()}
        for pair in zip(truth.T, case.log_odds.T, strict=True)
    )
    found = finish(ranking(case.table, MetricContext(case.context.positive, false_positive_rate=0.2)))
    if n_classes > 2:
        np.testing.assert_allclose(pd.DataFrame(found.pop("per_class")).T, by_class, atol=1e-12)
    assert found == pytest.approx(by_class.mean().to_dict(), abs=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(10))
def test_metrics_equal_scikit_learn(seed, n_classes):
    case = random_case(seed, n_classes)
    positive, weights, shares = case.context.positive, case.weights, sigmoid(case.log_odds)
    if n_classes == 2:
        probabilities = np.where(np.arange(2) == positive, shares, 1 - shares)
        predicted = np.where(case.scores >= 0, positive, 1 - positive)
    else:
        probabilities = shares / shares.sum(axis=1, keepdims=True)
        predicted = case.log_odds.argmax(axis=1)

    def score(function, answers=predicted, **options):
        return function(case.labels, answers, sample_weight=weights, **options)

    by_class = np.array(score(peer.precision_recall_fscore_support))
    headline = by_class[:3, positive] if n_classes == 2 else by_class[:3].mean(axis=1)
    alerts, at_stake = predicted == positive, case.amounts * weights * case.hits
    expected = {
        **dict(zip(["precision", "recall", "f1"], headline, strict=True)),
        "f1_macro": score(peer.f1_score, average="macro"),
        "f1_weighted": score(peer.f1_score, average="weighted"),
        "accuracy": score(peer.accuracy_score),
        "balanced_accuracy": score(peer.balanced_accuracy_score),
        "geometric_mean": score(geometric_mean_score),
        "mcc": score(peer.matthews_corrcoef),
        "log_loss": score(peer.log_loss, probabilities),
        "brier": score(peer.brier_score_loss, probabilities),
        "mean_score": np.average(probabilities[:, positive], weights=weights),
        "positive_rate": np.average(case.hits, weights=weights),
        "false_positive_rate": np.average(alerts, weights=weights * ~case.hits),
        "alerts_per_day": alerts.sum() / len(set(case.days)),
        "amount_caught": at_stake[alerts].sum() / at_stake.sum(),
    }
    found = textbook(case.table, case.context)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    np.testing.assert_allclose(found["confusion"], score(peer.confusion_matrix))
    np.testing.assert_allclose(
        pd.DataFrame(found["per_class"]).loc[["precision", "recall", "f1", "support"]], by_class
    )
    assert isinstance(found["confusion"][0][0], float if seed % 2 else int)
    assert found.keys() == {*TITLES, "confusion", "per_class"} > HIGHER_IS_BETTER.keys()


@pytest.mark.parametrize(("seed", "size"), [(seed, size) for seed in range(8) for size in (None, 20_000)])
def test_daily_precision_equals_a_plain_ranking(seed, size):
    case = random_case(seed, size=size)
    found, budget = textbook(case.table, case.context), case.context.alerts_per_day
    own_cards = np.arange(len(case.labels)) * 0x2545F4914F6CDD1D
    for name, cards in {"precision_at_k": own_cards, "group_precision_at_k": case.groups}.items():
        assert found[name] == pytest.approx(card_precision(case.days, cards, case.scores, case.hits, budget))


def test_tied_scores_do_not_reward_listing_frauds_first():
    table = table_of(np.zeros((2000, 1)), np.arange(2000) < 200, 500, day=np.zeros(2000, np.int32))
    context = MetricContext(1, 100, has_days=True, day_shares={0: 1})
    assert textbook(table, context)["precision_at_k"] == pytest.approx(0.1, abs=0.05)


def test_part_of_a_day_gets_that_part_of_the_budget():
    scores, days = np.tile(-np.arange(10.0), 2)[:, None], np.repeat(np.int32([0, 1]), 10)
    table = table_of(scores, np.arange(20) % 10 < 2, day=days)
    found = textbook(table, MetricContext(1, 4, has_days=True, day_shares={0: 1, 1: 0.125}))
    assert found["precision_at_k"] == pytest.approx((2 + 0.5) / (4 + 0.5))
    assert found["alerts_per_day"] == pytest.approx(2 / 1.125)


def test_a_block_keeps_little_more_than_the_daily_budget():
    rng = np.random.default_rng(0)
    extras = {"day": rng.integers(3, size=30_000, dtype=np.int32), "group": rng.integers(9000, size=30_000)}
    block = collect(table_of(rng.normal(size=(30_000, 1)), rng.random(30_000) < 0.01, 30_000, **extras))
    daily = DailyPrecision(1, 20, {}, by_group=True)
    assert 60 <= len(daily.count(block, daily.join([daily.find(block)]))[0]) < 75


def test_a_huge_class_is_never_in_one_place(monkeypatch):
    monkeypatch.setattr(sweep, "MOST_ROWS_GATHERED", 2000)
    sizes, merge = [], Histogram.merge
    monkeypatch.setattr(
        Histogram, "merge", lambda parts: sizes.append(sum(len(p.keys) for p in parts)) or merge(parts)
    )
    rng = np.random.default_rng(0)
    labels, log_odds = rng.choice(3, 20_000, p=[0.98, 0.01, 0.01]), rng.normal(size=(20_000, 3))
    found = finish(ranking(table_of(log_odds, labels, 200), MetricContext(1)))
    assert found["average_precision"] == pytest.approx(peer.average_precision_score(labels, log_odds))
    assert max(sizes) < 4000


def test_undefined_values_are_none():
    extras = {"day": np.zeros(9, np.int32), "group": np.arange(9), "amount": np.ones(9)}
    table = table_of(np.full((9, 1), -2.0), np.zeros(9), n_classes=2, **extras)
    found = textbook(table, MetricContext(1, 5, True, True, True, day_shares={0: 1}))
    undefined = {name for name, value in found.items() if value is None}
    assert undefined == {
        "average_precision",
        "roc_auc",
        "recall_at_fpr",
        "precision",
        "recall",
        "f1",
        "amount_caught",
    }
    assert found["accuracy"] == 1


def test_a_table_without_rows():
    case = random_case(0)
    empty = finish(case.table.where("none", lambda block: np.zeros(len(block), bool)))
    case.context = replace(case.context, day_shares={})
    calibration = finish(calibrate(empty, case.context))
    assert {textbook(empty, case.context)[name] for name in TITLES} == {None}
    assert finish(curves(empty, case.context, calibration))["threshold"] == []
    for rule in ("f1", "alerts"):
        assert (
            "nothing alerts"
            in finish(choose_threshold(empty, case.context, ThresholdRule(rule=rule), calibration)).note
        )


def test_evaluations_share_two_passes_and_score_each_block_once_in_each():
    backend, scored = Counting(), []
    case = random_case(1)
    table = case.table.map(lambda block: scored.append(1) or block)
    views = [(Calibration.identity(2, case.context.positive), Threshold(0.0, 0.5))] * 2

    async def three():
        return await together(evaluate(table, case.context, views) for _ in range(3))

    run(three(), backend)
    assert backend.rounds <= 2
    assert 0 < len(scored) <= 3 * 2 * len(table.blocks)


def test_workers_give_the_same_answers(client, either_route):
    case = random_case(3, size=60)

    async def everything():
        calibration = await calibrate(case.table, case.context)
        threshold = await choose_threshold(case.table, case.context, ThresholdRule(), calibration)
        return (
            await evaluate(case.table, case.context, [(calibration, threshold)]),
            await curves(case.table, case.context, calibration),
        )

    assert run(everything(), Cluster(client)) == finish(everything())


def test_start_up_stays_light():
    check = """
import sys, dimbal.metrics.names, dimbal.metrics.rule
assert "numpy" not in sys.modules
import dimbal.metrics.evaluate, dimbal.metrics.curves
assert not {"sklearn", "scipy.stats", "scipy.optimize"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", check], check=True)

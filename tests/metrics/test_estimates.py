import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.interval_study import Population, against_plain_bootstrap, coverage
from dimbal.engine import run
from dimbal.engine.backends import Cluster
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.context import MetricContext
from dimbal.metrics.estimates import default_period, estimate, estimate_by_period, estimate_by_segment
from dimbal.metrics.evaluate import evaluate
from dimbal.metrics.threshold import Threshold
from tests.metrics.cases import random_case
from tests.tables import finish, table_of

HALF = Calibration.identity(2, 1), Threshold(0.0, 0.5)


def rule_of(case):
    n_classes = len(case.table.classes)
    return Calibration.identity(n_classes, case.context.positive), HALF[1] if n_classes == 2 else None


@pytest.mark.parametrize("population", [Population(4_000), Population(16_000, 8, weighted=True, n_classes=3)])
def test_intervals_agree_with_a_plain_bootstrap(population):
    distances = against_plain_bootstrap(population, 200)
    assert distances.max() < 0.25 and distances.mean() < 0.1


def test_intervals_cover_the_truth_when_frauds_come_by_the_card():
    """Rows drawn one by one would cover about 80%. benchmarks/interval_study.py has the long version."""
    covered = coverage(Population(12_000, rows_per_card=8, days=1), trials=60, scale=30).mean()
    assert covered.between(0.9, 0.98).all()


@pytest.mark.parametrize(("seed", "n_classes"), [(0, 2), (1, 2), (3, 4)])
def test_a_period_has_the_metrics_of_its_rows(seed, n_classes, either_route):
    case = random_case(seed, n_classes)
    context = replace(case.context, has_groups=False)  # A card's precision depends on earlier days.
    found = finish(estimate_by_period(case.table, context, rule_of(case), 0, "week"))
    weeks = {"1969-12-29": [-2, 0, 1], "1970-01-05": [5]}
    assert list(found) == list(weeks)
    for start, days in weeks.items():
        rows = finish(case.table.where("week", lambda block, days: np.isin(block.extras["day"], days), days))
        own = replace(context, day_shares=dict.fromkeys(days, 1))
        [expected] = finish(evaluate(rows, own, [rule_of(case)]))
        summary = json.loads(json.dumps(found[start].summary(), allow_nan=False))
        assert (summary["rows"], summary["days"]) == (rows.n_rows, len(days))
        scalars = expected.keys() - {"confusion", "per_class"}
        assert {name: summary[name] for name in scalars} == pytest.approx({n: expected[n] for n in scalars})


def test_blocks_and_workers_make_no_difference(client):
    population = Population(50_000, rows_per_card=8, weighted=True)
    rows, _ = population.draw(0)
    table = table_of(rows.numbers, rows.labels, 7_001, **rows.extras)
    found = run(estimate(table, population.context, population.rule, 5), Cluster(client)).intervals
    expected = population.estimated(rows, 5).intervals
    np.testing.assert_allclose(list(found.values()), list(expected.values()), rtol=1e-9)
    assert population.estimated(rows, 6).intervals != expected


def test_a_segment_with_one_class_or_no_weight_has_only_the_figures_that_are_defined():
    extras = {"part": np.array([0, 0, 1, 1, 2, 2]), "weight": np.array([1.0, 1, 1, 1, 0, 0])}
    table = table_of(np.array([[1.0], [-1], [1], [-1], [1], [-1]]), [0, 0, 1, 1, 0, 1], **extras)
    found = finish(estimate_by_segment(table, MetricContext(1, has_weights=True), HALF, 0, "part"))
    summaries = json.loads(json.dumps([one.summary() for one in found.values()], allow_nan=False))
    assert [one["recall"] for one in summaries] == [None, 0.5, None]
    assert [one["intervals"]["recall"] for one in summaries] == [None, [0, 1], None]
    assert all(one["small"] and one["roc_auc"] is one["intervals"]["roc_auc"] is None for one in summaries)


def test_a_perfect_record_on_few_alerts_is_not_taken_for_certain():
    labels = np.arange(500) < 10
    found = finish(estimate(table_of(labels[:, None] - 0.5, labels), MetricContext(1), HALF, 0)).intervals
    assert found["precision"] == pytest.approx(binomtest(10, 10).proportion_ci())
    assert found["false_positive_rate"] == pytest.approx(binomtest(0, 490).proportion_ci())


def test_a_perfect_record_on_few_cards_counts_the_cards():
    labels, cards = np.arange(2000) < 80, np.arange(2000) // 10
    table, context = table_of(labels[:, None] - 0.5, labels, group=cards), MetricContext(1, has_groups=True)
    found = finish(estimate(table, context, HALF, 0)).intervals
    for name in ("recall", "average_precision", "roc_auc", "f1"):
        assert found[name] == pytest.approx(binomtest(8, 8).proportion_ci(), abs=0.01)


@pytest.mark.parametrize("n_cards", [1, 3])
def test_too_few_cards_for_a_bootstrap_give_no_narrow_interval(n_cards):
    rng, context = np.random.default_rng(0), MetricContext(1, has_groups=True)
    labels, cards = rng.random(3000) < 0.2, np.arange(3000) % n_cards
    one, other = (
        finish(estimate(table_of(rng.normal(labels)[:, None], labels, group=cards), context, HALF, 0))
        for _ in range(2)
    )
    assert all(ends is None or ends[1] - ends[0] > 0.5 for ends in one.intervals.values())
    assert all(each["interval"] is None for each in one.minus(other).values())


def test_three_frauds_leave_the_ranking_unsure_but_not_the_means_over_all_rows():
    labels = np.arange(2000) < 3
    scores = np.random.default_rng(0).normal(3 * labels - 6)[:, None]
    found = finish(estimate(table_of(scores, labels), MetricContext(1), HALF, 0)).intervals
    assert found["roc_auc"][0] < 0.5 and found["brier"][1] < 0.01


def test_over_five_weeks_are_shown_by_week():
    assert [default_period(range(days)) for days in (35, 36)] == ["day", "week"]

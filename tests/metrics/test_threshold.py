from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from dimbal.errors import JobError
from dimbal.metrics.calibration import Calibration, calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.threshold import predict
from tests.metrics.cases import choose_threshold, random_case
from tests.tables import finish, table_of


def threshold_of(case, **rule):
    calibration = finish(calibrate(case.table, case.context))
    threshold = finish(choose_threshold(case.table, case.context, ThresholdRule(**rule), calibration))
    assert np.isfinite([threshold.log_odds, threshold.probability]).all()
    alerts = predict(case.log_odds, calibration, threshold) == case.context.positive
    return threshold, alerts, calibration.probabilities(case.log_odds)[:, case.context.positive]


def brute_force(case, rule, value):
    """The best alerts over every possible threshold, and whether they satisfy the rule."""
    if rule == "alerts":  # A budget counts rows, whatever they weigh.
        case = replace(case, weights=np.ones(len(case.weights)))
    thresholds = np.unique(case.scores[case.weights > 0])[::-1]
    alerts = case.scores >= thresholds[:, None]
    raised, true = alerts @ case.weights, alerts @ (case.weights * case.hits)
    precision, recall = true / raised, true / case.weights[case.hits].sum()
    if rule == "cost":
        alerts = np.vstack([np.zeros(len(case.scores), bool), alerts])
        best = (
            value * (alerts @ case.weights) + ~alerts @ (case.weights * case.hits * case.amounts)
        ).argmin()
        return alerts[best], best > 0
    if rule == "false_positive_rate":
        allowed = ((raised - true) / case.weights[~case.hits].sum() <= value + 1e-12) & (true > 0)
        return alerts[np.where(allowed, true.round(12), -1).argmax()] & allowed.any(), allowed.any()
    allowed, merit, otherwise = {
        "f1": (raised > 0, true / (raised + case.weights[case.hits].sum()), None),
        "precision": (precision.round(12) >= (value or 0), recall, precision.round(12) + recall * 1e-13),
        "recall": (recall.round(12) >= (value or 0), thresholds, None),
        "alerts": (
            raised <= (value or case.context.alerts_per_day) * len(set(case.days)),
            raised,
            thresholds,
        ),
    }[rule]
    best = np.where(allowed, merit.round(12), -np.inf).argmax() if allowed.any() else otherwise.argmax()
    return alerts[best], allowed.any()


def test_a_budget_that_tied_scores_leave_unused_is_noted():
    table = table_of(np.repeat([2.0, 1.0], [3, 50])[:, None], np.arange(53) % 2)
    context, rule = MetricContext(1, 10, has_days=True, day_shares={0: 1}), ThresholdRule(rule="alerts")
    threshold = finish(choose_threshold(table, context, rule, Calibration.identity(2, 1)))
    assert threshold.log_odds == 2
    assert "raises 3 alerts a day for a budget of 10. The next one down would raise 53" in threshold.note


RULES = {
    "f1": [None],
    "precision": [0.5, 0.8, 1],
    "recall": [0.5, 1],
    "false_positive_rate": [0.01, 0.25],
    "alerts": [None, 0.3, 1000],
    "cost": [3, 200],
}


@pytest.mark.parametrize("seed", range(10))
def test_rules_equal_a_brute_force_search(seed, either_route):
    case = random_case(seed)
    counted = case.weights > 0
    for rule, values in RULES.items():
        for value in values:
            threshold, alerts, probabilities = threshold_of(case, rule=rule, value=value)
            expected, satisfied = brute_force(case, rule, value)
            np.testing.assert_array_equal(alerts[counted], expected[counted], f"{rule} {value}")
            assert (threshold.note is None or "share one score" in threshold.note) == satisfied
            if alerts.any():
                assert threshold.probability == probabilities[alerts].min()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("value", [1e-6, 0.5, 0.9999])
def test_a_fixed_threshold_is_a_calibrated_probability(seed, value):
    threshold, alerts, probabilities = threshold_of(random_case(seed), rule="fixed", value=value)
    np.testing.assert_array_equal(alerts, probabilities >= value)
    assert threshold.probability == value
    assert (threshold.note is None) == alerts.any()


def test_an_unreachable_floor_is_explained():
    table = table_of(np.array([[3.0], [2], [1], [0]]), [0, 1, 0, 0])
    rule = ThresholdRule(rule="precision", value=0.9)
    threshold = finish(choose_threshold(table, MetricContext(1), rule, Calibration.identity(2, 1)))
    assert threshold.log_odds == 2
    assert "precision of 0.9" in threshold.note and "(0.5)" in threshold.note


def test_several_classes_have_no_threshold():
    case = random_case(0, n_classes=3)
    assert (
        finish(choose_threshold(case.table, case.context, ThresholdRule(), Calibration.identity(3, 0)))
        is None
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"value": 0.5}, "takes no value"),
        ({"rule": "precision"}, "needs a value"),
        ({"rule": "recall", "value": 80}, "at most 1"),
        ({"rule": "cost", "value": -1}, "fee per alert"),
        ({"rule": "cost", "value": float("nan")}, "finite"),
        ({"rule": "fixed", "value": True}, "valid number"),
        ({"rule": "best"}, "'f1', 'precision'"),
        ({"floor": 0.5}, "not permitted"),
    ],
)
def test_bad_rules_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        ThresholdRule(**keys)


@pytest.mark.parametrize(
    ("rule", "context", "remedy"),
    [
        (ThresholdRule(rule="cost", value=1), MetricContext(1), "data.amount"),
        (ThresholdRule(rule="alerts", value=1), MetricContext(1), "data.time"),
        (ThresholdRule(rule="alerts"), MetricContext(1, has_days=True), "alerts_per_day"),
    ],
)
def test_a_rule_names_the_setting_that_it_lacks(rule, context, remedy):
    with pytest.raises(JobError, match=remedy):
        finish(choose_threshold(random_case(0).table, context, rule, Calibration.identity(2, 1)))

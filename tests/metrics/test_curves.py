import json

import numpy as np
import pytest
from scipy.integrate import trapezoid
from sklearn.metrics import roc_auc_score

from dimbal.metrics.calibration import calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.rule import ThresholdRule
from tests.metrics.cases import choose_threshold, curves, random_case
from tests.tables import finish, table_of


def curves_of(table, context, **rule):
    calibration = finish(calibrate(table, context))
    threshold = finish(choose_threshold(table, context, ThresholdRule(**rule), calibration))
    found = finish(curves(table, context, calibration, threshold))
    assert not threshold or found["threshold"].count(threshold.probability) == 1
    assert found["threshold"] == sorted(found["threshold"], reverse=True)
    return calibration, json.loads(json.dumps(found, allow_nan=False))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_each_point_is_what_its_threshold_does(seed, n_classes, either_route):
    case = random_case(seed, n_classes)
    calibration, found = curves_of(case.table, case.context, rule="alerts", value=3)
    scores = calibration.against_rest(case.scores, case.context.positive)
    alerts = scores >= np.array(found["threshold"])[:, None]
    raised, frauds, others = alerts @ case.weights, case.weights * case.hits, case.weights * ~case.hits
    expected = {
        "alerts": raised,
        "alerts_per_day": alerts.sum(axis=1) / len(set(case.days)),
        "precision": alerts @ frauds / raised,
        "recall": alerts @ frauds / frauds.sum(),
        "false_positive_rate": alerts @ others / others.sum(),
        "missed_amount": ~alerts @ (frauds * case.amounts),
        "amount_caught": alerts @ (frauds * case.amounts) / (frauds @ case.amounts),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, err_msg=name)
    assert found["recall"][-1] == found["false_positive_rate"][-1] == 1

    bins = found["calibration"]
    probabilities = calibration.probabilities(case.log_odds)[:, case.context.positive]
    assert np.dot(bins["rows"], bins["positive_rate"]) == pytest.approx(frauds.sum(), rel=1e-4)
    assert np.dot(bins["rows"], bins["mean_score"]) == pytest.approx(case.weights @ probabilities, rel=1e-4)


@pytest.mark.parametrize("spread", [1e-4, 2])
def test_few_points_trace_a_large_table(spread):
    rng = np.random.default_rng(0)
    labels = rng.random(200_000) < 0.01
    scores = (rng.normal(size=200_000) + 2 * labels) * spread - 5
    _, found = curves_of(table_of(scores[:, None], labels, 50_000), MetricContext(1))
    assert 100 < len(found["threshold"]) <= 152
    assert len(found["calibration"]["rows"]) <= 12
    area = trapezoid(found["recall"], found["false_positive_rate"])
    assert area == pytest.approx(roc_auc_score(labels, scores), abs=0.001)

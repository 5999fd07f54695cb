import json

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss

from dimbal.metrics.calibration import Calibration, calibrate
from dimbal.metrics.context import MetricContext
from tests.metrics.cases import random_case, sigmoid
from tests.tables import finish, table_of

DISTORTIONS = {
    "honest": lambda truth: truth,
    "balanced": lambda truth: truth + 5,
    "overconfident": lambda truth: 40 * truth + 300,
    "timid": lambda truth: truth / 20,
    "bent": lambda truth: np.where(truth < -4, truth / 10 - 3.6, truth) + 6,
}


def fitted(scores, labels, block_rows=10_000, **extras):
    table = table_of(np.asarray(scores, float)[:, None], labels, block_rows, n_classes=2, **extras)
    calibration = finish(calibrate(table, MetricContext(1)))
    return lambda raw: calibration.probabilities(np.asarray(raw, float)[:, None])[:, 1]


def draw(seed, size=100_000):
    rng = np.random.default_rng(seed)
    truth = rng.normal(-6, 2.2, size)
    return truth, rng.random(size) < sigmoid(truth)


@pytest.mark.parametrize("distort", DISTORTIONS.values(), ids=DISTORTIONS)
def test_true_probabilities_are_recovered_on_new_rows(distort):
    (truth, labels), (new_truth, new_labels) = draw(0), draw(1)
    found, true = fitted(distort(truth), labels)(distort(new_truth)), sigmoid(new_truth)
    assert np.abs(found - true).sum() < 0.1 * true.sum()
    assert found.mean() == pytest.approx(true.mean(), rel=0.05)
    peer = IsotonicRegression(y_min=1e-6, y_max=1 - 1e-6, out_of_bounds="clip").fit(distort(truth), labels)
    assert log_loss(new_labels, found) < 1.005 * log_loss(new_labels, peer.predict(distort(new_truth)))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(10))
def test_it_rises_strictly_matches_the_rate_and_survives_json(seed, n_classes):
    case = random_case(seed, n_classes)
    calibration, positive = finish(calibrate(case.table, case.context)), case.context.positive
    assert (np.diff(calibration.against_rest(np.linspace(-60, 60, 500), positive)) > 0).all()
    mean = np.average(calibration.probabilities(case.log_odds)[:, positive], weights=case.weights)
    rate = np.average(case.hits, weights=case.weights)
    assert mean == pytest.approx(rate, rel=1e-3 if n_classes == 2 else 5e-3)  # where the shifts stop
    np.testing.assert_allclose(calibration.probabilities(case.log_odds).sum(axis=1), 1)
    assert (
        Calibration.from_json(json.loads(json.dumps(calibration.to_json(), allow_nan=False))) == calibration
    )


def test_blocks_row_order_and_the_unit_of_the_weights_change_nothing():
    truth, labels = draw(0, 20_000)
    expected, order = fitted(truth, labels)(truth), np.argsort(truth)
    np.testing.assert_allclose(fitted(truth[order], labels[order], 700)(truth), expected, rtol=1e-6)
    np.testing.assert_allclose(
        fitted(truth, labels, weight=np.full(20_000, 1e-4))(truth), expected, rtol=1e-6
    )


def test_weights_restore_the_rate_of_a_thinned_class():
    truth, labels = draw(0)
    kept = labels | (np.arange(len(labels)) % 10 == 0)
    found = fitted(truth[kept], labels[kept], weight=np.where(labels, 1.0, 10)[kept])
    assert found(truth).mean() == pytest.approx(labels.mean(), rel=0.05)


@pytest.mark.parametrize("slope", [0, -1])
def test_useless_scores_become_the_base_rate(slope):
    truth, labels = draw(0, 20_000)
    np.testing.assert_allclose(fitted(slope * truth, labels)(slope * truth), labels.mean(), rtol=0.02)


@pytest.mark.parametrize("scale", [1, 1e12])
def test_a_perfect_separation_is_confident_but_never_certain(scale):
    labels = np.arange(2000) >= 1900
    low, high = fitted((np.arange(2000) - 1900) * scale, labels)([-1e300, 1e300])
    assert 0 < low < 0.002 and 0.9 < high < 1


def test_a_class_that_was_never_seen_is_unlikely():
    assert 0 < fitted(np.arange(1000), np.zeros(1000))([1e6])[0] < 0.001

import json

import numpy as np
import pytest

from dimbal.metrics.assess import FoldScores, assess_folds
from dimbal.metrics.calibration import calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.from_curves import threshold_from_curves
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.validation_points import ValidationPoints
from tests.metrics.cases import choose_threshold, curves
from tests.tables import finish, table_of

RULES = [
    ("precision", 0.4),
    ("precision", 1.0),
    ("recall", 0.6),
    ("false_positive_rate", 0.01),
    ("fixed", 0.3),
]
OPTIMA = [("f1", None), ("cost", 10.0), ("cost", 1e6)]
STEP = 1 / 75  # the most recall between two points of the curves, besides one positive


class Validated:
    def __init__(self, n_positives, decimals=9, weighted=False, size=20_000):
        rng = np.random.default_rng(n_positives)
        self.hits = np.arange(size) < n_positives
        self.scores = (rng.normal(size=size) + 3 * self.hits * (rng.random(size) < 0.8)).round(decimals)
        extras = {"day": rng.integers(4, size=size, dtype=np.int32), "amount": rng.lognormal(4, 1, size)}
        extras |= {"weight": rng.uniform(0.5, 1.5, size)} if weighted else {}
        self.table = table_of(self.scores[:, None], self.hits * 1, size // 2, **extras)
        self.context = MetricContext(1, None, True, False, True, weighted, dict.fromkeys(range(4), 1.0))
        self.calibration = finish(calibrate(self.table, self.context))
        self.curves = json.loads(json.dumps(finish(curves(self.table, self.context, self.calibration))))

    def alerts(self, rule, value):
        """By a job's threshold, and by the one from the curves."""
        rule = ThresholdRule(rule=rule, value=value)
        exact = finish(choose_threshold(self.table, self.context, rule, self.calibration))
        found = threshold_from_curves(self.curves, self.calibration, rule, None)
        return self.scores >= exact.log_odds, self.scores >= found.log_odds

    def thresholds(self, rules):
        """For each rule, a job's threshold and the one from the stored points."""
        fold = FoldScores(self.table, self.table, self.context)
        stored = ValidationPoints.from_bytes(finish(assess_folds([fold], ThresholdRule())).points.to_bytes())
        for name, value in rules:
            rule = ThresholdRule(rule=name, value=value)
            exact = finish(choose_threshold(self.table, self.context, rule, self.calibration))
            yield exact, stored.threshold(rule, value, self.calibration)


@pytest.mark.parametrize("options", [{}, {"decimals": 0}, {"weighted": True}], ids=str)
def test_the_stored_points_give_the_job_s_own_threshold(options):
    budgets = [("alerts", budget) for budget in (0.1, 10.0, 333.3, 9000.0)]
    for exact, found in Validated(1500, **options).thresholds(RULES[:-1] + OPTIMA + budgets):
        assert found == exact


def test_beyond_their_limits_they_come_close_or_give_none():
    validated = Validated(30_000, size=120_000)
    *near, last_kept, beyond = validated.thresholds([*RULES[:-1], ("alerts", 12_499.0), ("alerts", 12_500.0)])
    for pair in near:
        exact, found = (validated.scores[validated.hits] >= one.log_odds for one in pair)
        assert found.mean() == pytest.approx(exact.mean(), abs=2e-4)
    assert last_kept[1] == last_kept[0] and beyond[1] is None


@pytest.mark.parametrize("options", [{}, {"decimals": 0}, {"weighted": True}], ids=str)
def test_with_few_positives_it_is_the_job_s_own_threshold(options):
    validated = Validated(35, **options)
    for rule in RULES + OPTIMA:
        np.testing.assert_array_equal(*validated.alerts(*rule), err_msg=str(rule))


def test_with_many_it_meets_the_rule_within_a_step_of_recall():
    validated = Validated(1500)
    hits = validated.hits
    for rule, value in RULES:
        exact, found = validated.alerts(rule, value)
        assert abs(found[hits].mean() - exact[hits].mean()) <= STEP + 1 / 1500
        reached = {"precision": hits[found].mean(), "recall": found[hits].mean()}
        assert reached.get(rule, value) >= value
        assert rule != "false_positive_rate" or found[~hits].mean() <= value
    for budget in (10.0, 100.0, 1000.0):
        assert validated.alerts("alerts", budget)[1].sum() == pytest.approx(4 * budget, rel=0.05)


def test_a_budget_far_from_every_point_is_called_an_estimate():
    stored = {"threshold": [0.9, 0.1], "alerts": [5, 900], "alerts_per_day": [5, 900]}
    stored |= {"precision": [1, 0.01], "recall": [5 / 9, 1]}
    calibration = Validated(35).calibration
    found = threshold_from_curves(stored, calibration, ThresholdRule(rule="alerts"), 50)
    assert 0.1 < found.probability < 0.9 and "between 5 and 900 alerts a day" in found.note

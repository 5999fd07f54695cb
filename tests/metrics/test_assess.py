from dataclasses import replace

import numpy as np
import pytest

from dimbal.engine import run
from dimbal.metrics.assess import FoldScores, assess_folds, assess_test
from dimbal.metrics.calibration import Calibration, calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.evaluate import evaluate
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.threshold import Threshold
from dimbal.table.table import Table
from tests.metrics.cases import Counting, choose_threshold, curves, random_case
from tests.tables import finish, table_of


@pytest.mark.parametrize(
    ("n_classes", "rule"),
    [(2, {}), (2, {"rule": "alerts"}), (2, {"rule": "fixed", "value": 0.4}), (3, {})],
)
def test_three_passes_give_what_the_separate_steps_give(n_classes, rule):
    case, rule, backend = random_case(5, n_classes, size=200), ThresholdRule(**rule), Counting()
    context = case.context
    by_fold = [finish(case.table.where("fold", lambda block, i: block.rows % 3 == i, i)) for i in range(3)]
    third = replace(context, day_shares=dict.fromkeys(context.day_shares, 1 / 3))
    found = run(assess_folds([FoldScores(fold, fold, third) for fold in by_fold], rule), backend)
    assert backend.rounds <= 3 + context.has_weights

    pooled = Table.concat(by_fold)
    calibration = finish(calibrate(pooled, context))
    threshold = finish(choose_threshold(pooled, context, rule, calibration))
    assert (found.calibration, found.threshold) == (calibration, threshold)
    assert found.folds == [finish(evaluate(fold, third, [(calibration, threshold)]))[0] for fold in by_fold]
    assert found.curves == finish(curves(pooled, context, calibration, threshold))


def test_the_test_rows_take_two_passes():
    case, backend, threshold = random_case(2), Counting(), Threshold(1.0, 0.7)
    table, context = case.table, case.context
    calibration = finish(calibrate(table, context))
    views = [(calibration, threshold), (Calibration.identity(2, context.positive), Threshold(0.0, 0.5))]
    tested, uncalibrated, found = run(assess_test(table, context, calibration, threshold, 0), backend)
    assert [tested.metrics, uncalibrated] == finish(evaluate(table, context, views))
    assert found == finish(curves(table, context, calibration, threshold))
    assert backend.rounds <= 2


def test_a_budget_is_for_whole_days_when_the_rows_are_a_sample_of_them():
    table = table_of(np.arange(1000.0)[:, None], np.arange(1000) % 2, day=np.arange(1000, dtype=np.int32) % 2)
    rule = ThresholdRule(rule="alerts")
    contexts = [MetricContext(1, 40, has_days=True, day_shares={0: share, 1: share}) for share in (1, 0.25)]
    thresholds = [finish(assess_folds([FoldScores(table, table, one)], rule)).threshold for one in contexts]
    assert [1000 - threshold.log_odds for threshold in thresholds] == [80, 20]

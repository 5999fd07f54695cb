from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost

import dimbal
from dimbal.engine import Capacity, memory, run
from dimbal.engine.backends import Cluster
from dimbal.errors import JobError, UnavailableError
from dimbal.models import boosted
from dimbal.models.boosting import training_bytes
from dimbal.table.design import Design
from tests.models.fitting import block_of, clusters, fit, quick, training_on

ROWS = 1200


class Cramped(Cluster):
    """Real workers that claim to have room for only some of the rows each."""

    def __init__(self, client, design, rows_each=0.8 * ROWS, **options):
        super().__init__(client, **options)
        self.memory = int(training_bytes(rows_each, design, 2) / memory.ONE_FIT)

    def capacity(self):
        return replace(super().capacity(), worker_memory=self.memory)


def positives_in_one_block():
    data = clusters(ROWS)
    order = np.argsort(-data[1], kind="stable")
    return training_on(*(array[order] for array in data), block_rows=ROWS // 2)


def test_matches_plain_xgboost():
    numbers, labels, _ = clusters(200)
    settings = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 3, "subsample": 1.0, "max_bin": 2048}
    plain = xgboost.XGBClassifier(**settings, n_jobs=1).fit(numbers, labels)
    ours = fit(quick("boosted", **settings), numbers, labels).log_odds(block_of(numbers, labels))
    np.testing.assert_allclose(ours[:, 0], plain.predict(numbers, output_margin=True), atol=1e-5)


@pytest.mark.parametrize(("depth", "n_classes"), [(1, 2), (4, 3), (6, 2), (12, 3)])
def test_scores_are_xgboosts_own(depth, n_classes):
    data, seen = clusters(n_classes=n_classes, gap=1), block_of(*clusters(333, n_classes, seed=1))
    fitted = fit(quick("boosted", n_estimators=8, max_depth=depth, min_child_weight=0.0), *data)
    on_thresholds = np.resize(fitted.trees.threshold, seen.to_numpy().shape)
    for block in seen, replace(seen, numbers=on_thresholds):
        expected = fitted.xgboost.inplace_predict(fitted.design.matrix(block), predict_type="margin")
        np.testing.assert_allclose(fitted.margins(block), expected.reshape(333, -1), rtol=0, atol=1e-6)


def test_refuses_trees_of_a_wider_model():
    files = fit(quick("boosted"), *clusters()).to_files()
    with pytest.raises(ValueError, match="features or classes that it does not have"):
        boosted.Boosted.load(files, Design(1))


def test_saves_names_that_xgboost_accepts():
    numbers, labels, codes = clusters()
    X = pd.DataFrame(numbers, columns=["a[0]", "a(0)", "b<1", "c"])
    X["kind"] = np.array(["x", "y", None, "x"])[codes[:, 0]]
    booster = dimbal.BoostedClassifier(n_estimators=2).fit(X, labels)._scorer.fitted.xgboost
    assert booster.feature_names == [
        "a(0)",
        "a(0) (2)",
        "b below 1",
        "c",
        "kind=x",
        "kind=y",
        "kind=(missing)",
    ]


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("constraints", [{"b": -1, "c": 1}, [0, -1, 1, 0]])
def test_the_positive_class_score_is_monotone(constraints, positive):
    training = replace(training_on(*clusters(gap=0.5)), numeric_names=list("abcd"), positive=positive)
    fitted = run(quick("boosted", monotone_constraints=constraints).train(training))
    for column, direction in (1, -1), (2, 1):
        numbers = np.zeros((50, 4))
        numbers[:, column] = np.linspace(-3, 3, 50)
        scores = fitted.log_odds(block_of(numbers, np.arange(50) % 2, np.zeros((50, 1), int)))[:, 0]
        assert (np.diff(scores) * direction * (1 if positive else -1) >= 0).all()


@pytest.mark.parametrize(
    ("constraints", "n_classes", "message"),
    [({"amont": 1}, 2, "'amont'.*'amount'"), ([1], 2, "1 entries for 4"), ({"amount": 1}, 3, "two classes")],
)
def test_refuses_constraints_that_do_not_fit(constraints, n_classes, message):
    training = replace(training_on(*clusters(n_classes=n_classes)), numeric_names=["amount", *"bcd"])
    with pytest.raises(JobError, match=message):
        run(quick("boosted", monotone_constraints=constraints).train(training))


def test_trains_across_workers_when_one_has_no_positives(client):
    training, model = positives_in_one_block(), quick("boosted", subsample=1.0, across_workers=True)
    assert training.rows.counts[1, 1] == 0
    cramped = Cramped(client, training.design)
    across, alone = run(model.train(training), cramped), run(model.train(training), Cluster(client))
    seen = block_of(*clusters(ROWS))
    np.testing.assert_allclose(across.log_odds(seen), alone.log_odds(seen), atol=1e-3)
    assert across.rows_used == alone.rows_used == ROWS
    halved = model.memory_needed(ROWS, training.design, 2, cramped.capacity())
    assert halved == model.memory_needed(ROWS, training.design, 2, Capacity(2, 2, 10**9)) // 2


@pytest.mark.parametrize(
    ("across", "share", "remedy"), [(False, 0.8, "set across_workers = true"), (True, 0.25, "add workers")]
)
def test_refuses_rows_that_the_allowed_workers_cannot_hold(client, across, share, remedy):
    training, model = positives_in_one_block(), quick("boosted", sample=False, across_workers=across)
    with pytest.raises(UnavailableError, match=f"1,200 rows needs about .*kiB. A worker has .*{remedy}"):
        run(model.train(training), Cramped(client, training.design, share * ROWS))

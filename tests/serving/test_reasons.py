"""Contributions by the user's own columns, and their words."""

import doctest
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dimbal import JobError, load
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.serving.classifier import SavedClassifier
from dimbal.serving.contributions import Contributions
from dimbal.serving.wording import history_wordings
from dimbal.table.clock import Clock
from tests.command_line import predicted
from tests.lake import raw_rows, trained

RELEASED = Path(__file__).parents[1] / "fixtures/format1"
ROWS = pd.read_parquet(RELEASED / "rows.parquet").iloc[100:160]
DAY = 86_400


@pytest.mark.parametrize("kind", ["nightly", "sgd", "tree", "boosted", "sklearn", "embedding"])
def test_released_models_are_explained_for_every_class(kind):
    model = load(RELEASED / kind, check=kind != "sklearn")  # It was saved by one version of scikit-learn.
    log_odds = model.log_odds(ROWS)
    for label, expected in zip(
        model.classes_, log_odds.T if kind == "tree" else log_odds.T * [[-1], [1]], strict=True
    ):
        found = model.explain(ROWS, label)
        assert list(found.columns) == model.features and found.index.equals(ROWS.index)
        np.testing.assert_allclose(found.sum(axis=1) + found.attrs["baseline"], expected, atol=1e-4)
    with pytest.raises(JobError, match="no class 'other'"):
        model.explain(ROWS, "other")
    with pytest.raises(JobError, match="whole number of reasons"):
        model.reasons(ROWS, -1)


def test_sampling_agrees_with_the_exact_method_on_a_linear_model():
    model = load(RELEASED / "nightly")
    exact, block = Contributions.of(model), model.encode(ROWS)
    found, expected = (one.for_class(block, 1)[0] for one in (replace(exact, exact=None), exact))
    np.testing.assert_allclose(found[:, :4], expected[:, :4], atol=1e-9)
    assert np.ptp(found[:, 4] - expected[:, 4]) < 1e-9  # Fewer rows stand for the five shops.


def test_levels_gaps_and_flags_get_words(tmp_path):
    rng, rows = np.random.default_rng(0), raw_rows(6)[["card", "channel", "amount"]]
    rows = rows.assign(
        channel=rows["channel"].mask(rng.random(len(rows)) < 0.1), new=rng.random(len(rows)) < 0.1
    )
    risks = (
        rows["card"].isin([f"c{n}" for n in range(20)]),
        rows["channel"].isna(),
        rows["new"],
        rows["amount"] > 99,
    )
    rows.assign(fine=rng.random(len(rows)) > 0.01 + 0.8 * np.any(risks, axis=0)).to_parquet(
        tmp_path / "rows.parquet"
    )
    data = {
        "path": str(tmp_path / "rows.parquet"),
        "target": "fine",
        "features": list(rows),
        "categorical": ["card"],
    }
    keys = {
        "data": data,
        "samplers": ["none"],
        "cv": {"folds": 0},
        "prepare": {"max_levels": 3, "drop_first": True},
    }
    model = trained(keys, tmp_path / "run").model
    assert model.scorer.preparation.encoded and model.calibration.positive == 0
    usual = {"card": "c150", "channel": "web", "amount": 5.0, "new": False}
    odd = {"card": "c7", "channel": None, "amount": 1234.567, "new": True}
    frame = pd.DataFrame([usual | {name: value} for name, value in odd.items()] + [usual])
    reasons = model.reasons(frame, 2)
    assert list(reasons["reason_1"][:4]) == [
        "card = c7",
        "channel is missing",
        "amount = 1234.57",
        "new = true",
    ]
    assert pd.isna(reasons["reason_2"][4])  # Its other values lower the score.
    found = model.explain(frame)
    np.testing.assert_allclose(found.sum(axis=1) + found.attrs["baseline"], model.log_odds(frame)[:, 0])


def test_with_several_classes_predict_explains_the_predicted_one(tmp_path):
    scores = predicted(RELEASED / "tree", RELEASED / "rows.parquet", tmp_path / "out", "--reasons", 1)
    named = scores["reason_1"].str.split().str[0]
    assert set(named[scores["prediction"] == "refund"]) == {"visits"}
    assert "visits" not in set(named[scores["prediction"] == "stolen"])


def test_every_history_feature_has_words():
    tables = [HistoryOptions(by=by, windows=["30d"], distinct=["shop"]) for by in ("card", ["card", "till"])]
    labels = {"target": "fraud", "label_delay": "7d"}
    recipe = Recipe.resolve(
        tables, time="at", clock=Clock(True), amount="amount", hour_and_weekday=True, **labels
    )
    wordings = history_wordings(recipe)
    for name in recipe.names:
        assert all("nan" not in wordings[name](value) for value in (0, 1, 2.5, np.nan))
        assert name not in wordings[name](1)
    expected = {
        ("card_amount_ratio_30d", 6.2345): "amount is 6.2 times the card's 30-day mean",
        ("card_amount_ratio_30d", np.nan): "amount cannot be compared with the card's 30-day mean",
        ("card_amount_zscore_30d", -3.21): "amount is 3.2 standard deviations below the card's 30-day mean",
        ("card_till_count_30d", 1): "the card and till pair has 1 transaction in 30 days",
        ("card_positive_rate_30d", 0.406): "41% of the card's known labels over 30 days are positive",
        ("card_positive_rate_30d", 0.004): "0.4% of the card's known labels over 30 days are positive",
        ("card_since_last", 90): "the card's previous transaction was 1.5 minutes earlier",
        ("card_since_last", 30 * DAY): "the card has no earlier transaction in 30 days",
        ("card_since_positive", 30 * DAY): "the card's last known positive was 30 days earlier",
        ("card_since_positive", 37 * DAY): "the card has no known positive in 37 days",
        ("at_hour", 3): "at is between 03:00 and 03:59",
        ("at_weekday", 6): "at is on a Sunday",
    }
    assert {key: wordings[key[0]](key[1]) for key in expected} == expected


def test_the_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(SavedClassifier.explain.__doc__, {}, "explain", None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed

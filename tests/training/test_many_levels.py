"""Categories with more levels than `max_levels`, in jobs and in the library's classifiers."""

import errno
import json
import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.utils import shuffle

from dimbal import SMOTE, LogisticRegression, RandomOverSampler, RandomUnderSampler, SklearnClassifier, load
from dimbal.errors import DataError
from tests.command_line import QUICK, dimbal, predicted

N_ROWS = 16_000
RNG = np.random.default_rng(0)
SHARES = np.arange(1, 401) ** -0.5
SHOP, AMOUNT = RNG.choice(400, N_ROWS, p=SHARES / SHARES.sum()), RNG.normal(size=N_ROWS)
IS_RISKY = (SHOP >= 160) & (SHOP % 16 == 0)
SHOPS = pd.DataFrame(
    {"amount": AMOUNT, "shop": [f"s{i}" for i in SHOP], "y": RNG.random(N_ROWS) < 0.002 + 0.7 * IS_RISKY}
)
NOISE = SHOPS.assign(
    shop=[f"s{i}" for i in RNG.integers(0, 1500, N_ROWS)], y=AMOUNT + RNG.logistic(size=N_ROWS) / 2 > 2.4
)


def submit(frame, folder, *options):
    frame.to_parquet(folder / "rows.parquet")
    dimbal("submit", "--data", folder / "rows.parquet", "--target", "y", "--output", folder / "run", *options)
    return json.loads((folder / "run/metrics.json").read_text())["candidates"]


def precision_of(classifier, frame, resample=lambda X, y: (X, y)):
    X, y, half = frame.drop(columns="y"), frame.y, len(frame) // 2
    classifier.set_params(random_state=0).fit(*resample(X[:half], y[:half]))
    return average_precision_score(y[half:], classifier.decision_function(X[half:]))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shops")
    submit(SHOPS, folder, *QUICK)
    return folder / "run"


def test_rare_shops_keep_their_signal_and_scores_stay_calibrated(tmp_path):
    samplers = ["--sampler=none", "--sampler=smote", "--sampler=random_over"]
    models = ["--model=logistic", "--model=boosted", "--set=cv.folds=0"]
    best_brier = np.mean((SHOPS.y - 0.002 - 0.7 * IS_RISKY) ** 2)
    for candidate in submit(SHOPS, tmp_path, *samplers, *models):
        assert candidate["test"]["average_precision"] > 0.5 and candidate["test"]["brier"] < 1.4 * best_brier


def test_it_can_be_switched_off(tmp_path):
    [candidate] = submit(SHOPS, tmp_path, *QUICK, "--set=prepare.target_encoding=false")
    assert candidate["test"]["average_precision"] < 0.2
    assert json.loads((tmp_path / "run/model/model.json").read_text())["format_version"] == 1


def test_cards_that_share_a_label_and_a_shop_do_not_drown_a_real_feature(tmp_path):
    cards = NOISE[:4000].assign(card=range(4000), shop=[f"s{i // 2}" for i in range(4000)])
    rows = cards.loc[cards.index.repeat(4)].assign(amount=lambda rows: rows.amount + AMOUNT / 2)
    options = [*QUICK, "--set=data.group=card", "--set=prepare.max_levels=1"]
    [candidate] = submit(rows.reset_index(drop=True), tmp_path, *options)
    assert candidate["test"]["roc_auc"] > roc_auc_score(rows.y, rows.amount) - 0.03


def test_the_saved_model_scores_as_the_run_did(run, tmp_path):
    tested = pd.read_parquet(run / "predictions")
    reordered = SHOPS.astype({"shop": "category"})[["shop", "amount"]]
    scores = load(run).predict_proba(reordered)[:, 1]
    np.testing.assert_allclose(scores[tested["_row"]], tested.score, rtol=1e-6)
    written = predicted(run, run.parent / "rows.parquet", tmp_path / "out")
    np.testing.assert_allclose(written.score, scores, rtol=1e-6)


def test_a_run_resumes_from_its_saved_fits(run, tmp_path, monkeypatch):
    def full_once_fits_are_saved(descriptor):
        if (tmp_path / "run/predictions").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    job = ["--data", run.parent / "rows.parquet", "--target", "y", "--output", tmp_path / "run", *QUICK]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_once_fits_are_saved)
        dimbal("submit", *job, exit_code=4)
    assert "reusing 2 finished fits" in dimbal("submit", *job).stderr
    np.testing.assert_array_equal(load(tmp_path / "run").predict_proba(SHOPS), load(run).predict_proba(SHOPS))


def test_a_reader_of_format_1_would_refuse_the_model(run):
    assert json.loads((run / "model/model.json").read_text())["format_version"] == 2


def test_the_input_check_knows_encoded_levels(run):
    model = load(run)
    assert model.profile.categorical[0].unknown == 0
    assert model.predict(SHOPS[SHOP >= 250]).any()
    with pytest.raises(DataError, match="'shop' is missing or unknown"):
        model.predict(SHOPS.assign(shop="new " + SHOPS.shop))


def test_a_classifier_encodes_in_memory_and_on_workers_alike(client):
    X, y = SHOPS.drop(columns="y"), SHOPS.y
    local = LogisticRegression(random_state=0).fit(X, y)
    rows = dd.from_pandas(SHOPS, npartitions=3)
    remote = LogisticRegression(random_state=0).fit(rows.drop(columns="y"), rows.y)
    assert local.coef_.shape == (1, 102) and local.coef_[0, 1] > 1
    np.testing.assert_allclose(remote.decision_function(X), local.decision_function(X), atol=1e-4)


def test_a_classifier_that_refuses_negative_numbers_takes_the_encoding():
    counts = SHOPS.assign(amount=1.0)
    assert precision_of(SklearnClassifier(estimator="sklearn.naive_bayes.MultinomialNB"), counts) > 0.4


def smote(X, y):
    return SMOTE(sampling_strategy=0.3, random_state=0).fit_resample(X, y)


@pytest.mark.parametrize(
    "resample",
    [
        smote,
        RandomOverSampler(random_state=0).fit_resample,
        lambda X, y: RandomUnderSampler(sampling_strategy=0.5, random_state=0).fit_resample(*smote(X, y)),
        lambda X, y: shuffle(*SMOTE(random_state=0).fit_resample(X, y), random_state=0),
    ],
)
def test_oversampling_before_a_classifier_does_not_leak_through_the_encoding(resample):
    without = precision_of(LogisticRegression(target_encoding=False), NOISE, resample)
    assert precision_of(LogisticRegression(), NOISE, resample) > without - 0.01


@pytest.mark.parametrize("resample", [smote, lambda X, y: (X.loc[y.sort_values().index], y.sort_values())])
def test_a_classifier_keeps_the_signal_after_oversampling_and_in_sorted_rows(resample):
    assert precision_of(LogisticRegression(max_levels=1), SHOPS, resample) > 0.5

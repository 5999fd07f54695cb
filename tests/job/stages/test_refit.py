"""`output.refit` ships a model that has seen the newest labelled rows, and says so."""

import json

import numpy as np
import pandas as pd
import pytest

import dimbal
from dimbal.errors import GateError
from dimbal.job.config.loading import load_job
from dimbal.job.store.trained import TrainedRun
from dimbal.storage import Location
from tests.lake import between, day

PER_DAY, BUDGET = 1000, 20


def transactions(seed=0):
    """From day 22, a new channel is risky. The last two days' frauds have not been reported yet."""
    random, days = np.random.default_rng(seed), np.arange(30 * PER_DAY) / PER_DAY
    risk, is_new = random.normal(size=len(days)), (days >= 22) & (random.random(len(days)) < 0.01)
    fraud = random.random(len(days)) < np.where(is_new, 0.8, 1 / (1 + np.exp(4.5 - 2 * risk)))
    columns = {"risk": risk, "channel": np.where(is_new, "app", "web"), "fraud": fraud & (days < 28)}
    return pd.DataFrame({"time": day(0) + pd.to_timedelta(days * 86_400, "s").round("s"), **columns})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refit")
    transactions().to_parquet(folder / "rows.parquet")
    return folder


def submit(folder, name, date=30, **changes):
    job = {
        "data": {"path": str(folder / "rows.parquet"), "target": "fraud", "time": "time"},
        "split": {"end": "{date-2d}", "test": "4d", "gap": "2d"},
        "samplers": ["class_weight"],
        "cv": {"folds": 2},
        "threshold": {"rule": "alerts", "value": BUDGET},
        "output": {"refit": "all"},
        "cluster": {"threads": 1},
    }
    return dimbal.run(job | changes, output=folder / name, date=day(date).date(), quiet=True)


@pytest.fixture(scope="module")
def nights(folder):
    return [submit(folder, f"nightly/{date}", date, gate={"max_drop": 0.1}) for date in (29, 30)]


def test_the_refit_learns_from_the_test_rows_and_the_tested_model_is_kept(nights, folder):
    run, row = nights[1], {"risk": 0.0, "channel": "app"}
    shipped, tested = dimbal.load(folder / "nightly/latest"), dimbal.load(f"{run.path}/tested_model")
    assert shipped.predict_proba(row)[0, 1] > 10 * tested.predict_proba(row)[0, 1]
    assert (len(shipped.profile.categorical[0].shares), len(tested.profile.categorical[0].shares)) == (2, 1)
    scores = pd.read_parquet(f"{run.path}/predictions")
    np.testing.assert_allclose(
        tested.predict_proba(transactions().iloc[scores["_row"]])[:, 1], scores["score"]
    )


def test_the_run_says_which_model_ships(nights):
    metrics, known = nights[1].metrics, between(transactions(), 0, 28)
    assert metrics["refit"] == {
        "rows": known["fraud"].astype(str).value_counts().to_dict(),
        "first": str(day(0)),
        "last": str(known["time"].max()),
        "threshold": nights[1].model.threshold,
    }
    assert (
        metrics["windows"]["trained_until"] == metrics["refit"]["last"] > metrics["windows"]["train"]["last"]
    )
    assert any("ships is class_weight+logistic refitted on 28,000 rows" in note for note in metrics["notes"])


def test_calibration_and_alert_load_hold_on_another_scale(folder):
    """Under a strong penalty, more training rows spread the raw scores wider."""
    transactions().assign(channel="web")[: 22 * PER_DAY].to_parquet(folder / "steady.parquet")
    changes = {
        "data": {"path": str(folder / "steady.parquet"), "target": "fraud", "time": "time"},
        "split": {"test": "10d"},
        "models": [{"kind": "logistic", "C": 1e-4}],
    }
    run, new = submit(folder, "steady", **changes | {"cv": {"folds": 0}}), transactions(1)[: 22 * PER_DAY]
    shipped, tested = run.model, dimbal.load(f"{run.path}/tested_model")
    assert shipped.log_odds(new).std() > 1.3 * tested.log_odds(new).std()
    assert shipped.predict(new).sum() / 22 == pytest.approx(BUDGET, rel=0.2)
    assert shipped.predict_proba(new)[:, 1].mean() == pytest.approx(new["fraud"].mean(), rel=0.15)
    wider = TrainedRun.open(Location(run.path), threshold={"value": 60}).model
    assert (wider.log_odds(new) >= wider.decision_threshold.log_odds).sum() / 22 == pytest.approx(60, rel=0.2)


@pytest.mark.parametrize("end", [{}, {"end": "{date}"}])
def test_rows_whose_labels_may_not_have_arrived_are_left_out(folder, end):
    metrics = submit(folder, f"young-{len(end)}", split={"test": "6d", "gap": "2d", **end}).metrics
    assert day(27.9) < pd.Timestamp(metrics["refit"]["last"]) <= day(28)
    assert any("labels may not have arrived" in note for note in metrics["notes"])


def test_the_next_gate_compares_the_two_tested_models(nights):
    [check] = nights[1].manifest["gate"]["checks"]
    assert check["rows"] == 4 * PER_DAY and "the promoted run's tested model's" in check["message"]


def test_a_gate_without_a_refit_uses_only_rows_that_the_promoted_model_has_not_seen(folder):
    submit(folder, "mixed/29", 29, gate={})
    [check] = submit(folder, "mixed/30", gate={"max_drop": 1.0}, output={}).manifest["gate"]["checks"]
    assert check["rows"] == PER_DAY


def test_a_model_that_fails_its_gate_is_not_refitted(folder):
    with pytest.raises(GateError):
        submit(folder, "failed/30", gate={"min_recall": 0.99})
    assert "refit" not in json.loads((folder / "failed/30/metrics.json").read_text())
    assert not (folder / "failed/30/tested_model").exists()


def test_without_times_every_row_is_used(folder):
    data = {"path": str(folder / "rows.parquet"), "target": "fraud", "features": ["risk"]}
    refit = submit(folder, "random", data=data, split={}, threshold={}).metrics["refit"]
    assert sum(refit["rows"].values()) == 30 * PER_DAY and refit["last"] is None


def test_a_job_without_the_key_keeps_its_fingerprint():
    assert "refit" not in load_job({"data": {"path": "rows.csv", "target": "y"}}, {}).public()["output"]

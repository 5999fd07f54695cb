"""What a run says about how sure it is, where and when it holds, and what it checked."""

import numba
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import metrics as peer

import dimbal
from dimbal.errors import JobError
from dimbal.job.store.versions import versions_of
from dimbal.models import Boosted, Sklearn
from tests.metrics.cases import recall_at_fpr


@pytest.fixture(scope="module")
def rows():
    """Thirty days of 400 transactions."""
    rng, size = np.random.default_rng(0), 12_000
    a, b = rng.normal(size=(2, size))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "fraud": (rng.logistic(size=size) < 2.5 * a + b - 4.5).astype(int),
            "stamp": pd.date_range("2027-01-01", periods=size, freq="216s"),
            "card": rng.integers(900, size=size),
            "channel": rng.choice(["web", "web ", "shop", "post", None], size, p=[0.4, 0.1, 0.4, 0.02, 0.08]),
            "shop": rng.integers(70, size=size).astype(float),
        }
    )


@pytest.fixture(scope="module")
def job(rows, tmp_path_factory):
    rows.to_parquet(path := tmp_path_factory.mktemp("evidence") / "rows.parquet")
    data = {"path": str(path), "target": "fraud", "time": "stamp", "group": "card"}
    return {
        "data": data | {"features": ["a", "b", "channel"]},
        "split": {"train": "7d", "gap": "2d", "test": "7d", "end": "2027-01-31"},
        "cv": {"folds": 0, "select_by": "recall_at_fpr"},
        "samplers": ["none", "random_under"],
        "evaluate": {"by": ["channel", "shop"], "alerts_per_day": 20},
        "threshold": {"rule": "false_positive_rate", "value": 0.02},
        "gate": {"min_recall_at_fpr": 0.2, "max_drop": 0.1},
    }


@pytest.fixture(scope="module")
def run(job, tmp_path_factory):
    return dimbal.run(job, output=tmp_path_factory.mktemp("runs") / "first", quiet=True)


@pytest.fixture(scope="module")
def best(run):
    return next(one for one in run.metrics["candidates"] if one["name"] == run.best)


@pytest.fixture(scope="module")
def tested(run, rows):
    test = rows.query("stamp >= '2027-01-24'")
    return test.assign(score=run.model.predict_proba(test)[:, 1], alert=run.model.predict(test))


def figures_of(rows):
    return {
        "rows": len(rows),
        "positives": rows.fraud.sum(),
        "alerts": rows.alert.sum(),
        "small": rows.fraud.sum() < 20,
        "average_precision": peer.average_precision_score(rows.fraud, rows.score),
        "roc_auc": peer.roc_auc_score(rows.fraud, rows.score),
        "recall_at_fpr": recall_at_fpr(rows.fraud, rows.score, 0.02),
        "recall": peer.recall_score(rows.fraud, rows.alert),
        "log_loss": peer.log_loss(rows.fraud, rows.score),
    }


def assert_same_figures(found, groups):
    assert found.keys() == groups.groups.keys()
    for value, rows in groups:
        expected = figures_of(rows)
        assert {name: found[value][name] for name in expected} == pytest.approx(expected)


def test_every_test_metric_has_an_interval_around_it(best):
    assert best["test_intervals"].keys() == best["test"].keys() - {"confusion", "per_class"}
    for name, (low, high) in best["test_intervals"].items():
        assert low < best["test"][name] < high, name


def test_a_paired_difference_is_surer_than_either_figure(run, best):
    [other] = [one for one in run.metrics["candidates"] if one is not best]
    found = other["test_difference"]["roc_auc"]
    assert found["difference"] == other["test"]["roc_auc"] - best["test"]["roc_auc"]
    assert 0 < np.ptp(found["interval"]) < np.ptp(best["test_intervals"]["roc_auc"]) / 2
    assert best["test_difference"] is None


def test_segments_equal_scikit_learn_on_their_rows(run, tested):
    found = run.metrics["segments"]["channel"]
    assert list(found) == ["web", "shop", "(missing)", "post"]
    assert_same_figures(found, tested.groupby(tested.channel.str.strip().fillna("(missing)")))


def test_the_rarest_of_many_values_are_pooled(run, tested):
    *named, other = run.metrics["segments"]["shop"].items()
    counts = tested.shop.astype(int).astype(str).value_counts()
    assert [one["rows"] for _, one in named] == counts[:50].tolist() == [counts[name] for name, _ in named]
    assert (other[0], other[1]["rows"]) == ("(other)", counts[50:].sum())
    assert any("'shop' has over 50 values" in note for note in run.metrics["notes"])


def test_days_equal_scikit_learn_and_add_up_to_the_whole(run, best, tested):
    periods = run.metrics["periods"]
    assert_same_figures(periods, tested.groupby(tested.stamp.dt.strftime("%Y-%m-%d")))
    for name in ("precision_at_k", "group_precision_at_k", "alerts_per_day"):
        assert np.mean([day[name] for day in periods.values()]) == pytest.approx(best["test"][name])


def test_the_windows_have_their_dates(run):
    def days(first, last):
        return {"first": f"2027-01-{first:02} 00:00:00", "last": f"2027-01-{last:02} 23:56:24"}

    assert run.metrics["windows"] == {
        "train": days(15, 21),
        "validation": days(15, 21),
        "test": days(24, 30),
        "folds": [{"train": days(6, 12), "validation": days(15, 21)}],
        "gap": 2,
        "in_order": True,
        "zone": None,
        "trained_until": "2027-01-21 23:56:24",
    }


def test_the_rule_is_checked_on_both_sides(run, best, tested):
    rule, rate = best["rule"], tested.query("fraud == 0").alert.mean()
    assert (rule["metric"], rule["bound"], rule["value"]) == ("false_positive_rate", "max", 0.02)
    assert rule["validation"]["met"] and 0.015 < rule["validation"]["value"] <= 0.02
    assert rule["test"] == {"value": pytest.approx(rate), "met": rate <= 0.02, "within_chance": True}


def test_the_gate_says_what_it_checked_and_skipped(run, best, tested):
    gate = run.manifest["gate"]
    [check] = gate["checks"]
    assert (check["key"], check["limit"]) == ("min_recall_at_fpr", 0.2)
    assert check["value"] == pytest.approx(recall_at_fpr(tested.fraud, tested.score, 0.02))
    assert check["interval"] == best["test_intervals"]["recall_at_fpr"]
    assert "gate.max_drop is skipped" in gate["summary"]


def test_the_run_object_gives_the_figures_as_frames(run, best):
    assert run.intervals().loc["f1"].tolist() == [best["test"]["f1"], *best["test_intervals"]["f1"]]
    [(difference, low, high)] = run.differences("roc_auc").to_numpy()
    assert low < difference < high
    web = run.metrics["segments"]["channel"]["web"]
    assert run.segments("channel").loc["web", ["rows", "f1_low"]].tolist() == [
        web["rows"],
        web["intervals"]["f1"][0],
    ]
    assert run.periods()["rows"].to_dict() == dict.fromkeys(pd.date_range("2027-01-24", periods=7), 400)
    assert run.windows().loc["fold 1 train", "first"] == pd.Timestamp("2027-01-06")
    chosen = run.thresholds().set_index("threshold").loc[best["threshold"]]
    assert chosen["precision"] == pytest.approx(best["validation"]["precision"], rel=1e-4)
    with pytest.raises(JobError, match="Did you mean 'channel'"):
        run.segments("chanel")


def test_the_manifest_names_the_libraries_of_the_winner(run):
    assert (
        run.manifest["versions"]["numba"] == numba.__version__ and "xgboost" not in run.manifest["versions"]
    )
    assert versions_of(Boosted())["xgboost"] == xgboost.__version__
    assert {"skops", "xgboost"} <= versions_of(Sklearn(estimator="xgboost.XGBClassifier")).keys()


def test_a_missed_rule_and_an_idle_gate_say_so(job, tmp_path):
    changes = {
        "models": [{"kind": "tree", "max_depth": 1}],
        "samplers": ["none"],
        "evaluate": {"period": "week"},
    }
    changes |= {"threshold": {"rule": "precision", "value": 0.99}, "gate": {"max_drop": 0.1}}
    run = dimbal.run(job | changes, output=tmp_path / "first", quiet=True)
    rule = run.metrics["candidates"][0]["rule"]
    assert not (rule["validation"]["met"] or rule["test"]["met"] or rule["test"]["within_chance"])
    assert run.manifest["gate"]["summary"].startswith("Nothing was checked.")
    weeks = {start: week["days"] for start, week in run.metrics["periods"].items()}
    assert weeks == {"2027-01-18": 1, "2027-01-25": 6}


def test_a_misspelt_column_stops_the_job(job, tmp_path):
    with pytest.raises(JobError, match=r"evaluate\.by names 'chanel'.*'channel'"):
        dimbal.run(job | {"evaluate": {"by": "chanel"}}, output=tmp_path, quiet=True)

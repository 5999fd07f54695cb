"""Splits, grids and thresholds as a job's keys ask for them."""

import collections
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn import metrics as peer

import dimbal
from dimbal.job.config.loading import load_job
from dimbal.job.stages.planning import experiment_of
from dimbal.job.store.checkpoints import StoredFits
from dimbal.prepare.preparation import Preparation
from dimbal.sampling import searches
from dimbal.selection.compare import compare
from dimbal.selection.verdict import verdict
from dimbal.storage import Location
from tests.split.sides import sides_of, where
from tests.tables import finish

HANDBOOK = Path(__file__).parents[3] / "jobs" / "handbook.toml"
FEATURES = ["a", "b", "amount"]
WEEKS = {"test": "7d", "gap": "2d", "train": "14d", "end": "2027-03-01"}


@pytest.fixture(scope="module", autouse=True)
def _one_cluster():
    """Its worker is in this process, where a test can count calls."""
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=2, **loopback):
        yield


@pytest.fixture(scope="module")
def rows():
    """Sixty days of 200 transactions, in no order."""
    rng, size = np.random.default_rng(0), 12_000
    day = rng.permutation(size) // 200
    stamp = pd.Timestamp("2027-01-01") + pd.to_timedelta(day * 86_400 + rng.integers(86_400, size=size), "s")
    a, b = rng.normal(size=(2, size))
    fraud = rng.logistic(size=size) < 2.5 * a + b - 5.5
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "amount": rng.lognormal(3, 0.5, size),
            "fraud": fraud.astype(int),
            "kind": np.where(fraud, np.where(b + rng.normal(size=size) > 1, "skim", "theft"), "fine"),
            "card": pd.Series(rng.integers(900, size=size)).map("c{}".format).mask(rng.random(size) < 0.01),
            "day": day,
            "stamp": stamp,
            "zoned": stamp.tz_localize("Asia/Tokyo"),
            "date": stamp.date,
            "text": stamp.strftime("%Y-%m-%d %H:%M:%S"),
            "gappy": stamp.where(day > 0),
            "set": np.where(rng.random(size) < 0.25, "Test", "train"),
        }
    )


@pytest.fixture(scope="module")
def job(rows, tmp_path_factory):
    home = tmp_path_factory.mktemp("evaluation")
    rows.to_parquet(home / "rows.parquet")

    def keys(data=(), **others):
        own = {"path": home / "rows.parquet", "target": "fraud", "features": FEATURES, **dict(data)}
        output = {"path": home / "{fingerprint}"}
        return {"data": own, "samplers": ["none"], "cv": {"folds": 2}, "output": output, **others}

    return keys


def sides(keys):
    """The rows of the final split and of each fold."""
    experiment = finish(experiment_of(load_job(keys, {}), Location(str(keys["output"]["path"].parent))))
    return [sides_of(fold) for fold in (experiment.final, *experiment.folds)]


def run(keys, **options):
    finished = dimbal.run(keys, quiet=True, **options)
    return finished, {one["name"]: one for one in finished.metrics["candidates"]}


def test_the_handbook_job_reproduces_the_published_row(datasets, tmp_path):
    settings = {"data.path": datasets / "handbook", "samplers": ["none"]}
    finished, found = run(HANDBOOK, output=tmp_path, settings=settings)
    assert finished.metrics["rows"] == {
        "train": {"0": 67_240 - 598, "1": 598},
        "test": {"0": 58_264 - 385, "1": 385},
    }
    test = found["none+logistic"]["test"]
    assert [test["roc_auc"], test["average_precision"], test["group_precision_at_k"]] == pytest.approx(
        [0.871, 0.606, 0.291], abs=0.001
    )


def test_calibration_brings_every_candidates_mean_score_to_the_fraud_rate(datasets, tmp_path):
    data = {"path": datasets / "handbook", "target": "TX_FRAUD", "drop": ["TX_FRAUD_SCENARIO"]}
    data["filters"] = [["day", ">=", "2018-08-10"]]
    experiment = finish(experiment_of(load_job({"data": data}, {}), Location(str(tmp_path))))
    outcomes, best = finish(
        compare(experiment, StoredFits(Location(str(tmp_path)), experiment.dataset.layout))
    )
    assert [one.candidate.name for one in outcomes] == [
        "none+logistic",
        "smote+logistic",
        "nearmiss+logistic",
    ]
    for one in outcomes:
        rate = one.test.metrics["positive_rate"]
        assert one.test.metrics["mean_score"] == pytest.approx(rate, rel=0.15)
        assert one is outcomes[0] or one.test_uncalibrated["mean_score"] > 10 * rate
    assert "Resampling did not help" in verdict(outcomes, best, "average_precision")


@pytest.mark.parametrize("time", ["stamp", "zoned", "date", "text", "day"])
def test_every_kind_of_time_column_gives_the_same_windows(job, rows, time):
    windows = {"test": 7, "gap": 2, "train": 14, "end": 59} if time == "day" else WEEKS
    assert sides(job({"time": time}, split=windows)) == [
        (where(rows.day.between(at - 16, at - 3)), where(rows.day.between(at, at + 6))) for at in (52, 36, 43)
    ]


@pytest.mark.parametrize("method", ["time", "ordered"])
def test_a_test_size_is_exact_though_dates_tie(job, rows, method):
    order = np.argsort(rows.day.to_numpy(), kind="stable")
    final, *_ = sides(job({"time": "date"}, split={"method": method, "test_size": 1234}))
    assert final == (sorted(order[:-1234]), sorted(order[-1234:]))


def test_a_group_column_keeps_cards_apart_by_default(job, rows):
    for train, held_out in sides(job({"group": "card"})):
        assert not set(rows.card[train].dropna()) & set(rows.card[held_out].dropna())
        assert rows.card[train].hasnans and rows.card[held_out].hasnans


def test_a_column_marks_the_test_rows_and_the_folds_follow_the_data(job, rows):
    final, *folds = sides(job({"time": "stamp"}, split={"column": "set"}))
    assert final == (where(rows.set == "train"), where(rows.set == "Test"))
    assert all(rows.stamp[train].max() <= rows.stamp[held_out].min() for train, held_out in folds)
    final, *folds = sides(job({"group": "card"}, split={"column": "day", "test_values": [3, 4]}))
    assert final[1] == where(rows.day.isin([3, 4]))
    assert not any(set(rows.card[train].dropna()) & set(rows.card[held_out]) for train, held_out in folds)


@pytest.mark.parametrize(
    ("data", "keys", "error", "message"),
    [
        ({"time": "stamp"}, {"split": WEEKS, "cv": {"folds": 5}}, dimbal.DataError, "5 time folds: 4 fit"),
        ({"time": "stamp"}, {"split": {"end": "2020-01-01"}}, dimbal.DataError, "run from 2027-01-01 00:"),
        ({"time": "stamp"}, {"split": {"test": 7}}, dimbal.JobError, "split.test must be a duration"),
        ({"time": "stamp"}, {"split": {"train": "0d"}}, dimbal.JobError, "longer than 0"),
        ({"time": "day"}, {"split": {"gap": "7d"}}, dimbal.JobError, "plain numbers"),
        ({"time": "gappy"}, {}, dimbal.DataError, "'gappy' is missing"),
        ({"time": "set"}, {}, dimbal.DataError, "'set' must hold timestamps"),
        ({}, {"split": {"column": "kind"}}, dimbal.DataError, "split.test_values"),
        ({"time": "day"}, {"evaluate": {"alerts_per_day": 5}}, dimbal.JobError, "counts by day"),
        ({}, {"cv": {"select_by": "amount_caught"}}, dimbal.JobError, "needs data.amount"),
        ({"time": "stamp"}, {"gate": {"min_group_precision_at_k": 0.1}}, dimbal.JobError, "needs data.group"),
        ({}, {"threshold": {"rule": "cost", "value": 2}}, dimbal.JobError, "Set data.amount"),
        ({"target": "kind"}, {"threshold": {"rule": "recall", "value": 0.5}}, dimbal.JobError, "two classes"),
        ({"target": "kind", "positive": "thef"}, {}, dimbal.JobError, "Did you mean 'theft'"),
    ],
)
def test_what_the_data_cannot_serve_is_refused_before_training(job, data, keys, error, message):
    with pytest.raises(error, match=message):
        sides(job(data, **keys))


def test_the_filter_that_mends_missing_times(job, rows):
    final, *_ = sides(job({"time": "gappy", "filters": [["gappy", ">=", "1900-01-01"]]}))
    assert sum(map(len, final)) == rows.gappy.count()


@pytest.mark.parametrize(
    ("rule", "value", "metric", "expected"),
    [
        ("f1", None, "f1", None),
        ("precision", 0.8, "precision", 0.8),
        ("recall", 0.9, "recall", 0.9),
        ("alerts", 20, "alerts_per_day", 20),
        ("cost", 4, "threshold", 4 / 22.8),  # the fee over the mean amount
        ("fixed", 0.3, "threshold", 0.3),
    ],
)
def test_each_threshold_rule_is_set_on_the_folds_and_applied_to_the_test(
    job, rows, rule, value, metric, expected
):
    threshold = {"rule": rule} | ({"value": value} if value else {})
    finished, found = run(job({"time": "date", "amount": "amount"}, threshold=threshold))
    [one], scored = found.values(), finished.predictions().compute()
    if rule == "f1":
        expected = finished.thresholds().eval("2 * precision * recall / (precision + recall)").max()
    on_folds = one["threshold"] if metric == "threshold" else one["cv"][metric]["mean"]
    assert on_folds == pytest.approx(expected, rel=0.3 if rule == "cost" else 0.05)

    tested, alerts = rows.iloc[scored._row], scored.prediction.to_numpy(bool)
    np.testing.assert_array_equal(alerts, scored.score >= one["threshold"])
    assert one["test"]["confusion"] == peer.confusion_matrix(tested.fraud, alerts).tolist()
    assert one["test"]["alerts_per_day"] == pytest.approx(alerts.sum() / (len(tested) / 200))
    at_stake = tested.amount * tested.fraud
    assert one["test"]["amount_caught"] == pytest.approx(at_stake[alerts].sum() / at_stake.sum())


def test_an_alert_budget_holds_for_whole_days_after_a_split_by_lot(job, rows):
    keys = {
        "split": {"method": "stratified"},
        "threshold": {"rule": "alerts", "value": 20},
        "cv": {"folds": 0},
    }
    finished, found = run(job({"time": "stamp"}, **keys))
    assert finished.model.predict(rows).sum() / 60 == pytest.approx(20, rel=0.15)
    assert found["none+logistic"]["test"]["alerts_per_day"] == pytest.approx(20, rel=0.15)
    assert "on the validation rows" in finished.verdict


def test_a_grid_shares_its_work_and_is_tested_at_its_best_point_only(job, monkeypatch):
    calls = collections.Counter()

    def counted(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *args, **keys: calls.update([name]) or original(*args, **keys)
        )

    counted(Preparation, "fit")
    counted(searches, "nearest")
    under = {"kind": "random_under", "grid": {"sampling_strategy": [0.5, 1.0]}}
    samplers = [
        {"kind": "smote", "grid": {"sampling_strategy": [0.2, 0.5]}},
        {"kind": "smote", "sampling_strategy": 0.2, "then": [under]},
    ]
    models = [{"kind": "logistic", "grid": {"C": [1e-6, 1.0]}}]
    finished, found = run(job(samplers=samplers, models=models, cv={"folds": 2, "select_by": "log_loss"}))
    assert len(found) == 8
    assert calls == {"fit": 3, "nearest": 3}  # two folds and the refit

    def loss(one):
        return one["cv"]["log_loss"]["mean"]

    for sampler in ("smote", "smote-random_under"):
        family = [one for one in found.values() if one["sampler"] == sampler]
        [tested] = [one for one in family if one["test"]]
        assert tested == min(family, key=loss)
        counts = tested["resampled_rows"]
        assert counts["1"] / counts["0"] == pytest.approx(*tested["grid"]["sampler"].values(), abs=0.001)
    assert finished.best == min(found.values(), key=loss)["name"]


def test_several_classes_are_judged_by_macro_averages(job):
    finished, found = run(
        job({"target": "kind", "time": "stamp", "group": "card"}, samplers=["none", "smote"])
    )
    best, scored = found[finished.best], finished.predictions().compute()
    classes = ["fine", "skim", "theft"]
    scores = scored[[f"score_{label}" for label in classes]].to_numpy(float)
    truth, predicted = scored.kind.to_numpy(str), scored.prediction.to_numpy(str)
    assert best["threshold"] is None
    assert predicted.tolist() == [classes[i] for i in scores.argmax(axis=1)]
    assert best["test"]["confusion"] == peer.confusion_matrix(truth, predicted).tolist()
    assert best["test"]["f1"] == pytest.approx(peer.f1_score(truth, predicted, average="macro"))
    assert best["test"]["log_loss"] == pytest.approx(peer.log_loss(truth, scores))
    assert best["test"]["average_precision"] == pytest.approx(
        peer.average_precision_score(truth, scores), abs=0.02
    )
    np.testing.assert_allclose(scores.mean(axis=0), (truth[:, None] == classes).mean(axis=0), atol=0.007)


@pytest.mark.parametrize("time", ["stamp", "zoned", "date"])
@pytest.mark.parametrize(("test", "end"), [(7, None), (1, None), (1, "2027-02-20 15:30"), (2, "2027-02-20")])
def test_daily_rates_follow_from_the_time_covered(job, time, test, end):
    split = {"test": f"{test}d", "end": end}
    finished, found = run(job({"time": time}, split=split, threshold={"rule": "fixed", "value": 0.05}))
    alerts = finished.predictions().prediction.sum().compute()
    assert found["none+logistic"]["test"]["alerts_per_day"] == pytest.approx(alerts / test)


def test_office_hours_make_whole_days_and_a_weekend_is_no_outage(job, rows, tmp_path):
    rows[rows.stamp.dt.hour.between(9, 16) & (rows.stamp.dt.day_of_week < 5)].to_parquet(tmp_path / "office")
    split = {"test": "7d", "end": "2027-03-01"}  # a Monday
    finished, found = run(job({"time": "stamp", "path": tmp_path / "office"}, split=split))
    alerts = finished.predictions().prediction.sum().compute()
    assert found["none+logistic"]["test"]["alerts_per_day"] == pytest.approx(alerts / 5)


@pytest.mark.parametrize(
    ("data", "split", "message"),
    [
        ({"time": "stamp"}, {"end": "2027-03-08"}, "2027-03-08 00:00:00, but .* between 2027-03-01 23:"),
        ({"time": "date"}, {"end": "2027-03-08"}, "no rows between 2027-03-01 00:00:00 and 2027-03-08"),
        ({"time": "stamp", "filters": [["day", "not in", [54, 55, 56, 57, 58]]]}, {}, "between 2027-02-23"),
        ({"time": "day"}, {"test": 7, "end": 66}, "from 59 to 66, but there are no rows between 59 and 66"),
    ],
)
def test_a_test_window_that_is_mostly_empty_is_refused_with_the_dates(job, data, split, message):
    with pytest.raises(dimbal.DataError, match=message):
        sides(job(data, split={"test": "7d"} | split))


def test_the_alerts_rule_and_the_precision_at_the_budget_share_one_budget(job):
    def precision(**keys):
        return run(job({"time": "stamp"}, **keys))[1]["none+logistic"]["test"]["precision_at_k"]

    rule, five, twenty = {"rule": "alerts", "value": 5}, {"alerts_per_day": 5}, {"alerts_per_day": 20}
    assert precision(threshold=rule) == precision(evaluate=five) > precision(threshold=rule, evaluate=twenty)


@pytest.mark.parametrize("model", ["logistic", {"kind": "boosted", "n_estimators": 20}])
def test_the_scale_of_the_weights_makes_no_difference(job, rows, tmp_path, model):
    weights = 1.0 + rows.index % 3
    rows.assign(plain=weights, tiny=weights / 2**20).to_parquet(tmp_path / "weighted")
    data, rule = {"path": tmp_path / "weighted", "time": "stamp"}, {"rule": "alerts", "value": 10}
    (plain, _), (tiny, found) = (
        run(job(data | {"weight": name}, models=[model], threshold=rule)) for name in ("plain", "tiny")
    )
    assert tiny.metrics["candidates"] == plain.metrics["candidates"]
    assert found[tiny.best]["test"]["alerts_per_day"] == pytest.approx(10, rel=0.15)
    chosen = tiny.thresholds().query("threshold >= @tiny.model.threshold")
    assert chosen.alerts_per_day.max() == pytest.approx(10, rel=0.15)


@pytest.mark.parametrize("weight", ["0 * fraud", "1 - fraud"])
def test_a_class_without_weight_is_refused(job, rows, tmp_path, weight):
    rows.assign(w=rows.eval(weight)).to_parquet(tmp_path / "weighted")
    with pytest.raises(dimbal.DataError, match="'w' is 0 in every training row of class"):
        sides(job({"path": tmp_path / "weighted", "weight": "w"}))


def test_with_one_feature_every_sampler_ties_and_none_is_shipped(job):
    finished, _ = run(job({"features": ["a"]}, samplers=["nearmiss", "smote", "none"]))
    assert finished.best == "none+logistic"
    assert (finished.metrics["comparison"]["difference"], finished.metrics["comparison"]["folds_won"]) == (
        0,
        0,
    )


@pytest.mark.parametrize("grid", [{}, {"grid": {"C": [1e-4, 2e-4]}}])
def test_the_calibration_and_threshold_hold_for_a_refit_whose_scores_have_another_scale(job, rows, grid):
    """Under a strong penalty, the scores' spread grows with the rows, and the refit has the most."""
    models = [{"kind": "logistic"} | (grid or {"C": 1e-4})]
    finished, _ = run(job({"time": "stamp"}, models=models, threshold={"rule": "alerts", "value": 20}))
    assert finished.model.predict(rows).sum() / 60 == pytest.approx(20, rel=0.1)
    assert finished.model.predict_proba(rows)[:, 1].mean() == pytest.approx(rows.fraud.mean(), rel=0.1)


def test_a_gate_compares_alerts_over_the_days_after_the_promoted_models_training(job, tmp_path):
    keys = job({"time": "stamp"}, gate={"max_drop": 99, "metric": "alerts_per_day"})
    run(keys | {"split": {"test": "2d", "end": "2027-02-27"}}, output=tmp_path / "old")
    finished, _ = run(keys | {"split": {"test": "7d", "end": "2027-03-01"}}, output=tmp_path / "new")
    [check] = finished.manifest["gate"]["checks"]
    later = pd.read_parquet(keys["data"]["path"]).query("'2027-02-25' <= stamp < '2027-03-01'")
    assert float(check["message"].split()[2]) == pytest.approx(
        finished.model.predict(later).sum() / 4, rel=0.01
    )


def test_a_winner_whose_top_score_alone_breaks_the_budget_is_not_shipped(job):
    keys = {"samplers": ["random_under"], "models": [{"kind": "tree", "max_depth": 1}]}
    with pytest.raises(dimbal.JobError, match=r"cannot keep to the alert budget.* over the budget of 5\."):
        run(job({"time": "stamp"}, threshold={"rule": "alerts", "value": 5}, **keys))


def test_a_trickle_of_rows_does_not_hide_that_the_data_has_stopped(job, rows, tmp_path):
    rows[(rows.day < 54) | ~rows.day.duplicated()].to_parquet(tmp_path / "trickle")
    with pytest.raises(dimbal.DataError, match=r"between 2027-02-23 23:.* hardly any"):
        sides(job({"time": "stamp", "path": tmp_path / "trickle"}, split={"test": "7d", "end": "2027-03-02"}))

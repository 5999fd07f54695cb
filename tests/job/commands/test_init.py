"""`dimbal init`."""

import json
import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dimbal.models import MODELS
from dimbal.storage import Location
from tests.command_line import QUICK, dimbal, predicted


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_with(*counts, labels=(0, 1, 2)):
    y = np.repeat(np.arange(len(counts)), counts)
    return pd.DataFrame({"x": np.random.default_rng(0).normal(y), "y": np.array(labels)[y]})


def init(data, target, *options):
    text = dimbal("init", data, "--target", target, *options).stdout
    Path("job.toml").write_text(text, encoding="utf-8")
    return text, tomllib.loads(text)


@pytest.mark.parametrize(
    ("name", "target", "positive", "ids", "least_auc"),
    [
        ("titanic/train.csv", "Survived", 1, ["PassengerId"], 0.8),
        ("Attrition_train_validation.CSV", "Attrition", "Yes", ["EmployeeNumber"], 0.75),
        ("bank.csv", "y", "yes", [], 0.85),
        ("mammography.csv", "column6", 1, [], 0.85),
        ("creditcard_sample.csv", "Class", 1, [], 0.95),
    ],
)
def test_each_public_set_goes_from_init_to_predictions(datasets, name, target, positive, ids, least_auc):
    _, job = init(datasets / name, target)
    assert (job["data"]["positive"], job["data"]["id"]) == (positive, ids)
    assert job["data"]["drop"] == [] and "history" not in job
    dimbal("submit", "job.toml", "--model", "logistic", "--output", "run")
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert len(metrics["candidates"]) == 4 and metrics["candidates"][0]["test"]["roc_auc"] > least_auc
    tested, scored = pd.read_parquet("run/predictions"), predicted("run", datasets / name, "scored")
    same_rows = scored.loc[tested["_row"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(same_rows, tested, check_dtype=False)
    assert positive in set(scored["prediction"])
    if name.startswith("titanic"):
        unlabelled = predicted("run", datasets / "titanic/test.csv", "scored")
        assert (
            unlabelled["PassengerId"].tolist() == list(range(892, 1310)) and unlabelled["score"].notna().all()
        )


def test_a_regression_set_is_refused(datasets):
    refusal = dimbal("init", datasets / "BostonHousing.csv", "--target", "MEDV", exit_code=3)
    assert "'MEDV' has 229 different values, so it looks continuous" in refusal.stderr


def test_init_shows_counts_suggestions_and_leaks_and_a_leak_stops_a_job():
    dimbal("generate", "lake", "--rows", 3000, "--fraud-rate", 0.25)
    rows = pd.read_parquet("lake")
    rows.assign(refunded=rows.is_fraud * rows.amount, pos_code=rows.card_id % 7).to_parquet("rows.parquet")
    text, job = init("rows.parquet", "is_fraud")
    assert "0: 2,250 (75.00%)" in text and '"refunded" alone gives the label away' in text
    assert (job["data"]["id"], job["data"]["drop"]) == (["transaction_id"], ["refunded"])
    suggested = tomllib.loads("\n".join(re.findall("# (.*) # suggested", text)))
    assert suggested == {"categorical": ["pos_code"]}
    dimbal("submit", "job.toml", "--dry-run")

    refusal = dimbal("submit", "job.toml", "--set", "data.drop=[]", "--output", "run", exit_code=3).stderr
    assert "'refunded' alone gives the label away" in refusal and "train: started" not in refusal
    dimbal("submit", "job.toml", "--dry-run", "--set", "data.drop=[]", "--set", "data.features=refunded")


@pytest.mark.parametrize("counts", [(40, 3), (40, 8), (40, 12), (60, 20, 3)])
def test_init_fits_the_job_to_a_rare_class(counts):
    rows_with(*counts, labels=["a", "b", "c"]).to_csv("rows.csv", index=False)
    init("rows.csv", "y")
    assert "+logistic *" in dimbal("submit", "job.toml", "--model", "logistic").stdout


def test_init_refuses_a_class_that_no_job_can_use():
    rows_with(40, 2).to_csv("rows.csv", index=False)
    assert "but a class needs 3" in dimbal("init", "rows.csv", "--target", "y", exit_code=3).stderr


def test_names_and_labels_stay_text():
    odd = 'a"\n[gate]\x1b\x7f é'
    rows_with(60, 30, labels=["[bold]x", odd]).rename(columns={"x": odd}).to_parquet("rows.parquet")
    text, job = init("rows.parquet", "y")
    assert job["data"]["positive"] == odd and "gate" not in job
    result = dimbal("submit", "job.toml", *QUICK)
    assert "[bold]x" in result.stdout
    assert not re.search("[\x1b\x7f]|^\\[gate", text + result.stdout + result.stderr, re.MULTILINE)


def test_init_keeps_how_to_read_the_data_but_no_secret(s3):
    url, options = s3
    (Location(url, options) / "rows.csv").write_bytes(rows_with(60, 30).to_csv(sep=":").encode())
    secrets = [f"--set=data.storage.{key}={options[key]}" for key in ("key", "secret")]
    public = [f"--set=data.storage.endpoint_url={options['endpoint_url']}", "--set=data.csv.separator=:"]
    text, _ = init(f"{url}/rows.csv", "y", *public, *secrets)
    assert "dummy" not in text
    assert "Data: 90 rows" in dimbal("submit", "job.toml", "--dry-run", *secrets).stdout


@pytest.mark.parametrize(("name", "folds"), [("handbook_raw", 3), ("handbook", 3)])
def test_the_handbook_gets_a_time_split_and_history(datasets, name, folds):
    _, job = init(datasets / name, "TX_FRAUD")
    roles = [job["data"][key] for key in ("id", "time", "group", "amount")]
    assert roles == [["TRANSACTION_ID"], "TX_DATETIME", "CUSTOMER_ID", "TX_AMOUNT"]
    assert job["data"]["drop"] == ["TX_FRAUD_SCENARIO"] * (name == "handbook")
    assert job["history"] == [{"by": "CUSTOMER_ID"}, {"by": "TERMINAL_ID"}]
    assert (job["split"]["gap"], job["cv"]["folds"]) == ("7d", folds)


def payments(days=120, n_rows=6000, rate=0.3):
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < rate).astype(int)
    seconds = np.sort(rng.integers(days * 86_400, size=n_rows))
    columns = {
        "payment_id": np.arange(n_rows),
        "time": pd.Timestamp("2026-01-01") + pd.to_timedelta(seconds, "s"),
        "card_id": rng.integers(300, size=n_rows),
        "merchant": np.char.add("shop ", rng.integers(200, size=n_rows).astype(str)),
        "channel": rng.choice(["web", "till"], n_rows),
        "mean_amount": rng.normal(size=n_rows),
        "amount": rng.lognormal(y),
        "y": y,
    }
    return pd.DataFrame(columns)


def planned(rows, *settings, name="rows.parquet"):
    """What init writes, once a dry run has accepted it."""
    rows.to_csv(name, index=False) if name.endswith(".csv") else rows.to_parquet(name)
    text, job = init(name, "y", *(f"--set={setting}" for setting in settings))
    dimbal("submit", "job.toml", "--dry-run")
    return " ".join(text.replace("\n#", "").split()), job


def kinds(entries):
    return [entry["kind"] for entry in entries]


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv"])
def test_transactions_get_the_whole_job(name):
    text, job = planned(payments().sample(frac=1, random_state=0), name=name)
    assert [job["data"][key] for key in ("time", "group", "amount")] == ["time", "card_id", "amount"]
    assert job["history"] == [{"by": "card_id"}, {"by": "merchant"}]
    assert job["split"] == {"test": "7d", "gap": "7d"} and "how long your labels really take" in text
    assert kinds(job["samplers"]) == ["none", "smote", "nearmiss", "class_weight"]
    assert kinds(job["models"]) == ["logistic", "boosted"] and job["cv"]["folds"] == 5


def test_without_xgboost_the_model_is_logistic(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    text, job = planned(payments())
    assert kinds(job["models"]) == ["logistic"] and 'pip install ".[boost]"' in text
    assert re.findall(r"\w+", text.partition("The kinds are")[2].partition(".")[0]) == list(MODELS)


@pytest.mark.parametrize(
    ("days", "has_gap", "has_history"), [(1, False, False), (4, False, True), (60, True, True)]
)
def test_the_split_and_history_fit_the_span(days, has_gap, has_history):
    text, job = planned(payments(days))
    assert job["data"]["time"] == "time" and "how long your labels really take" in text
    assert ("gap" in job["split"], "history" in job) == (has_gap, has_history)


def test_rows_whose_labels_have_not_arrived_count_as_history():
    rows = payments(100)
    assert "history" in planned(rows.assign(y=rows.y.astype("Int8").mask(rows.index > 3600)))[1]


def test_few_positives_are_not_split_by_time():
    text, job = planned(payments(rate=0.003))
    assert not {"time", "group"} & job["data"].keys() and 'Not split by "time": too few rows' in text


@pytest.mark.parametrize(
    "as_time", [pd.Series, lambda times: times.astype(str), lambda times: times.astype(int)]
)
def test_a_few_rows_without_a_time_are_filtered_out(as_time):
    rows = payments()
    text, job = planned(rows.assign(time=as_time(rows.time).mask(rows.index % 100 == 0)), "data.filters=[]")
    assert "history" in job and "5,940 labelled rows" in text and "leaves out 60 rows" in text


@pytest.mark.parametrize("per_second", [1, 1000])
def test_seconds_since_1970_get_lengths_in_their_unit(per_second):
    rows, day = payments(), 86_400 * per_second
    _, job = planned(rows.assign(time=rows.time.astype("datetime64[s]").astype(int) * per_second))
    assert job["split"]["gap"] == 7 * day and job["history"][0]["windows"] == [day, 7 * day, 30 * day]


def test_numbers_of_an_unknown_unit_get_no_lengths():
    text, job = planned(payments().assign(time=np.arange(6000) / 7))
    assert job["data"]["time"] == "time" and job["split"] == {"test_size": 0.3} and "history" not in job
    assert "unit is unknown" in text


def days_from(start, days):
    return pd.Timestamp(start) + pd.to_timedelta(days, "D")


@pytest.mark.parametrize(
    ("name", "dates", "reason"),
    [
        ("date_of_birth", lambda rows: rows.time, "its name suggests another date"),
        ("d", lambda rows: days_from("1940", rows.index * 7919 % 22_000), "it spans decades"),
        ("d", lambda rows: days_from("2025", rows.card_id), "it is the same in all of a card's"),
        ("d", lambda rows: rows.time.where(rows.index % 3 == 0), "it is missing in 67% of the rows"),
        (
            "d",
            lambda rows: rows.time.dt.strftime("01/%m/%Y"),
            "In column 'd', '01/01/2026' could be day first",
        ),
    ],
)
def test_other_dates_are_not_the_time(name, dates, reason):
    rows = payments()
    rows.insert(0, name, dates(rows))
    assert planned(rows)[1]["data"]["time"] == "time"
    text, job = planned(rows.drop(columns="time"))
    assert "time" not in job["data"] and f'Not split by "{name}": {reason}' in text
    assert job["data"]["group"] == "card_id"


def test_keys_are_judged_on_all_rows():
    """In a sample, every card is different, and so is no row id."""
    rows = payments(n_rows=60_000)
    rows = rows.assign(card_id=rows.index % 30_000, payment_id=rows.payment_id.mask(rows.index % 50 == 0))
    rows.to_parquet("rows.parquet")
    assert init("rows.parquet", "y")[1]["history"] == [{"by": "card_id"}, {"by": "merchant"}]


@pytest.mark.parametrize(
    ("settings", "table", "expected"),
    [
        (["split.gap=30d"], "split", {"test": "7d", "gap": "30d"}),
        (["data.label_delay=14d"], "split", {"test": "7d", "gap": "14d"}),
        (["split.test_size=0.2"], "split", {"test_size": 0.2, "gap": "7d"}),
        (["split.method=stratified"], "split", {"method": "stratified", "test_size": 0.3}),
        (["history=[]"], "history", None),
        (["history.1.windows=2d"], "history", [{"by": "card_id"}, {"by": "merchant", "windows": ["2d"]}]),
        (["cv.folds=0", "cv.select_by=roc_auc"], "cv", {"folds": 0, "select_by": "roc_auc"}),
        (
            ["models=tree", "models.0.grid.max_depth=[2,3]"],
            "models",
            [{"kind": "tree", "grid": {"max_depth": [2, 3]}}],
        ),
        (["gate.min_roc_auc=0.6"], "gate", {"min_roc_auc": 0.6}),
        (["gate={}"], "gate", {}),
    ],
)
def test_keys_that_are_set_win(settings, table, expected):
    assert planned(payments(), *settings)[1].get(table) == expected


def test_a_gap_that_cannot_fit_is_refused():
    payments().to_parquet("rows.parquet")
    refusal = dimbal("init", "rows.parquet", "--target", "y", "--set", "split.gap=200d", exit_code=3)
    assert "No rows lie in the training window" in refusal.stderr


def test_the_names_of_times_and_keys_stay_text():
    odd = '"\n[gate]\x1b '
    rows = payments().rename(columns={name: odd + name for name in ("time", "card_id", "amount")})
    _, job = planned(rows.assign(**{odd + "dob": rows[odd + "time"]}))
    assert job["history"][0] == {"by": odd + "card_id"} and "gate" not in job

"""`dimbal init`, `dimbal submit --dry-run`, and what a run prints."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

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
        ("handbook", "TX_FRAUD", 1, ["TRANSACTION_ID"], 0.85),
    ],
)
def test_each_public_set_goes_from_init_to_predictions(datasets, name, target, positive, ids, least_auc):
    _, job = init(datasets / name, target)
    assert (job["data"]["positive"], job["data"]["id"]) == (positive, ids)
    assert job["data"]["drop"] == ["TX_FRAUD_SCENARIO"] * (name == "handbook")
    dimbal("submit", "job.toml", "--output", "run")
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert len(metrics["candidates"]) == 3 and metrics["candidates"][0]["test"]["roc_auc"] > least_auc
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
    dimbal("generate", "lake", "--rows", 3000, "--fraud-rate", 0.05)
    rows = pd.read_parquet("lake")
    rows.assign(refunded=rows.is_fraud * rows.amount, mcc=rows.card_id % 7).to_parquet("rows.parquet")
    text, job = init("rows.parquet", "is_fraud")
    assert "0: 2,850 (95.00%)" in text and '"refunded" alone gives the label away' in text
    assert (job["data"]["id"], job["data"]["drop"]) == (["transaction_id"], ["refunded"])
    suggested = tomllib.loads("\n".join(re.findall("# (.*) # suggested", text)))
    assert suggested == {"time": "time", "group": "card_id", "amount": "amount", "categorical": ["mcc"]}
    dimbal("submit", "job.toml", "--dry-run")

    refusal = dimbal("submit", "job.toml", "--set", "data.drop=[]", "--output", "run", exit_code=3).stderr
    assert "'refunded' alone gives the label away" in refusal and "train: started" not in refusal
    dimbal("submit", "job.toml", "--dry-run", "--set", "data.drop=[]", "--set", "data.features=refunded")


@pytest.mark.parametrize("counts", [(40, 3), (40, 8), (40, 12), (60, 20, 3)])
def test_init_fits_the_job_to_a_rare_class(counts):
    rows_with(*counts).to_csv("rows.csv", index=False)
    init("rows.csv", "y")
    assert "+logistic *" in dimbal("submit", "job.toml").stdout


def test_init_refuses_a_class_that_no_job_can_use():
    rows_with(40, 2).to_csv("rows.csv", index=False)
    assert "Class 1 has too few rows" in dimbal("init", "rows.csv", "--target", "y", exit_code=3).stderr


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


def test_a_dry_run_prints_the_plan_and_writes_nothing():
    shops = pa.array([f"s{i % 400}" for i in range(1000)]).to_pandas()
    rows_with(900, 100).assign(shop=shops, row_id=range(1000)).to_parquet("rows.parquet")
    lines = dimbal("submit", "--data", "rows.parquet", "--target", "y", "--dry-run").stdout.splitlines()
    assert lines[:10] == [
        "Data: 1,000 rows in 1 file; y is 0: 900, 1: 100",
        "Numeric features (1): x",
        "Categorical features (1): shop",
        "Left out: row_id (an id)",
        "Model inputs after encoding: 101",
        "Split (stratified): train 0: 630, 1: 70; test 0: 270, 1: 30",
        "Candidates, each fitted on 5 folds and then on all training rows:",
        "  none+logistic: up to 700 rows",
        "  smote+logistic: up to 1,260 rows",
        "  nearmiss+logistic: up to 140 rows",
    ]
    distances = 70 * 70 + 70 * 630 + 5 * (56 * 56 + 56 * 504)
    assert lines[10] == f"Distance computations: up to {distances:,}"
    assert re.fullmatch(r"Memory needed per worker: about 0\.\d\d GB of [\d.]+ GB", lines[11])
    assert [path.name for path in Path().iterdir()] == ["rows.parquet"]


def test_a_job_that_cannot_fit_is_refused_up_front():
    rows_with(900, 100).to_parquet("rows.parquet")
    job = ["submit", "--data", "rows.parquet", "--target", "y", "--dry-run"]
    grid = f"models.0.grid.C={list(range(1, 201))}"
    assert "600 candidates; the limit is 500" in dimbal(*job, "--set", grid, exit_code=2).stderr
    refusal = dimbal(*job, "--memory-limit", "450MB", exit_code=2).stderr
    assert re.search(r"\+logistic needs about .* has 0\.45 GB.*--memory-limit", refusal)


@pytest.mark.parametrize("counts", [(200, 50), (200, 50, 50)])
def test_the_printed_results_are_the_saved_ones(counts):
    rows_with(*counts, labels=["No", "Yes", "Maybe"]).to_csv("rows.csv", index=False)
    job = ["--sampler", "none", "--set", "models.0.grid.C=[0.001, 1]", "--set", "cv.folds=2"]
    printed = dimbal("submit", "--data", "rows.csv", "--target", "y", "--output", "run", *job).stdout
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    metrics = json.loads(Path("run/metrics.json").read_text())
    best, other = sorted(metrics["candidates"], key=lambda one: one["name"] != metrics["best"])
    cv, test = best["cv"]["average_precision"], best["test"]
    figures = " ".join(
        f"{test[key]:.3f}" for key in ("average_precision", "roc_auc", "precision", "recall", "f1")
    )
    assert f"{best['name']} * {cv['mean']:.3f} +/- {cv['std']:.3f} {figures}" in lines
    assert any(line.startswith(other["name"]) and line.endswith("- - - - -") for line in lines)
    own, raw = test["per_class"]["Yes"], best["test_uncalibrated"]["per_class"]["Yes"]
    figures = " ".join(f"{own[key]:.3f} ({raw[key]:.3f})" for key in ("precision", "recall", "f1"))
    assert f"Yes {figures} 15" in lines

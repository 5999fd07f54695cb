"""`dimbal submit --dry-run`, and what a run prints."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.command_line import dimbal


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_with(*counts, labels=(0, 1, 2)):
    y = np.repeat(np.arange(len(counts)), counts)
    return pd.DataFrame({"x": np.random.default_rng(0).normal(y), "y": np.array(labels)[y]})


def test_a_dry_run_prints_the_plan_and_writes_nothing():
    shops = pa.array([f"s{i % 400}" for i in range(1000)]).to_pandas()
    rows_with(900, 100).assign(shop=shops, row_id=range(1000)).to_parquet("rows.parquet")
    lines = dimbal("submit", "--data", "rows.parquet", "--target", "y", "--dry-run").stdout.splitlines()
    assert lines[:10] == [
        "Data: 1,000 rows in 1 file; y has 900 of class 0 and 100 of class 1",
        "Numeric features (1): x",
        "Categorical features (1): shop",
        "Left out: row_id (an id)",
        "Model inputs after encoding: 102",
        "Split (stratified): trains on 630 of class 0 and 70 of class 1; "
        "tests on 270 of class 0 and 30 of class 1",
        "Candidates, each fitted on 5 folds and then on all training rows:",
        "  none+logistic: up to 700 rows",
        "  smote+logistic: up to 1,260 rows",
        "  nearmiss+logistic: up to 140 rows",
    ]
    distances = 70 * 70 + 70 * 630 + 5 * (56 * 56 + 56 * 504)
    assert lines[10] == f"Distance computations: up to {distances:,}"
    assert lines[11] == "Time for neighbour searches: under a minute"
    assert re.fullmatch(r"Memory needed per worker: about 0\.\d\d GB of [\d.]+ GB", lines[12])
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
    [winner] = (line.split() for line in lines if line.startswith(f"C={best['grid']['model']['C']} *"))
    expected = [cv["mean"], cv["std"], test["average_precision"], test["roc_auc"]]
    assert [float(winner[place]) for place in (2, 4, 5, 6)] == pytest.approx(expected, abs=0.0005)
    assert winner[7:] == [f"{test[key]:.1%}" for key in ("precision", "recall")]
    [untested] = (line.split() for line in lines if line.startswith(f"C={other['grid']['model']['C']} "))
    assert len(untested) == 4
    views = test["per_class"]["Yes"], best["test_uncalibrated"]["per_class"]["Yes"]
    figures = (f"{view['precision']:.1%} {view['recall']:.1%} {view['f1']:.3f}" for view in views)
    assert f"Yes 15 {' '.join(figures)}" in lines

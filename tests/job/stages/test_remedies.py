"""Data that is too small, and a wrong target: each remedy in a message works."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.command_line import dimbal, predicted


@pytest.fixture
def rows(tmp_path):
    def rows(labels, n_features=2, **options):
        noise = np.random.default_rng(0).normal(size=(len(labels), n_features))
        frame = pd.DataFrame(noise).add_prefix("x").assign(y=labels)
        frame.to_csv(tmp_path / "rows.csv", index=False, **options)
        return tmp_path / "rows.csv"

    return rows


def plan(data, *options, target="y", exit_code=0):
    """The last line that a dry run logs."""
    command = "submit", "--data", data, "--target", target, "--dry-run", *options
    return dimbal(*command, exit_code=exit_code).stderr.strip().split("\n")[-1]


@pytest.mark.parametrize("labels", [[1] + [0] * 99, [0, 1], list("abcde")])
def test_where_only_more_rows_can_help_nothing_else_is_offered(rows, labels):
    refusal = plan(rows(labels), exit_code=3)
    assert "in 1 row, but a class needs 3" in refusal and refusal.endswith("data.target and data.filters.")
    assert refusal in dimbal("init", rows(labels), "--target", "y", exit_code=3).stderr


def test_classes_of_one_row_can_be_filtered_out_or_kept(rows):
    data = rows(["a", "b", "B"] + ["c"] * 20 + ["d"] * 80)
    offered = re.search(r"data.filters = (.*)\.$", plan(data, "--set", "data.positive=a", exit_code=3))[1]
    plan(data, "--set", f"data.filters={offered}")
    assert plan(data, "--set", "data.positive=c", exit_code=3).endswith("Or run without that sampler.")
    plan(data, "--set", "data.positive=c", "--sampler", "none")


def test_a_sampler_is_told_the_fewest_rows_of_any_fold(rows):
    data = rows([1] * 7 + [0] * 93)
    have = int(re.search(r"there are (\d). Lower k_neighbors", plan(data, "--sampler=smote", exit_code=3))[1])
    plan(data, "--sampler=smote", "--set", f"samplers.0.k_neighbors={have - 1}")


@pytest.mark.parametrize("key", ["split.test_size", "samplers.0.sampling_strategy"])
def test_a_number_in_quotes(rows, key):
    data = rows([1] * 20 + [0] * 80)
    assert "without quotes" in plan(data, "--sampler=smote", f'--set={key}="0.5"', exit_code=2)
    plan(data, "--sampler=random_over", f"--set={key}=0.5")


def test_one_column_or_one_row(rows):
    labels = [1] * 20 + [0] * 80
    assert "only one column, 'y'" in plan(rows(labels, 0), exit_code=3)
    assert "set data.csv.separator" in plan(rows(labels, sep="^"), exit_code=3)
    plan(rows(labels, sep="^"), "--set", "data.csv.separator=^")
    assert "only one class, 1 in 1 row" in plan(rows([1]), exit_code=3)


@pytest.mark.parametrize("n_features", [49, 300])
def test_a_wrong_target_lists_the_last_columns_too(rows, n_features):
    refusal = plan(rows([0, 1] * 5, n_features), target="x4_", exit_code=2)
    assert "Did you mean 'x4'?" in refusal and refusal.endswith(f"x{n_features - 1}, y.")


def test_a_repeated_name_and_an_exponent_score_as_they_trained(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["Account", "Account"])
    frame["shop"] = rng.choice(["100000", "7", "B2"], 200)
    frame["y"] = (frame.iloc[:, 1] + (frame["shop"] == "100000") > 1).astype(int)
    frame.to_csv(tmp_path / "a.trn", index=False, sep=" ")
    frame.replace("100000", "1e+05").to_csv(tmp_path / "b.csv", index=False)
    frame.set_axis(["Account", "Account.1", "shop", "y"], axis=1).to_parquet(tmp_path / "c.parquet")
    run, quick = tmp_path / "run", ["--sampler=none", "--set=cv.folds=0"]
    dimbal("submit", "--data", tmp_path / "a.trn", "--target", "y", "--output", run, *quick)
    scores = [predicted(run, tmp_path / name, tmp_path / "out") for name in ("a.trn", "b.csv", "c.parquet")]
    assert scores[0]["score"].corr(frame["y"]) > 0.8
    for other in scores[1:]:
        np.testing.assert_allclose(other["score"], scores[0]["score"])

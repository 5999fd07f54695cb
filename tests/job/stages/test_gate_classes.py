"""Any gate keeps `score` the chance of the same class."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.command_line import QUICK, dimbal


@pytest.fixture
def night(tmp_path):
    (tmp_path / "job.toml").write_text("[gate]")

    def submit(day, counts, *options, exit_code=0):
        labels, data = np.repeat(list(counts), list(counts.values())), tmp_path / f"{day}.parquet"
        numbers = np.random.default_rng(day).normal(pd.factorize(labels)[0])
        pd.DataFrame({"x": numbers, "y": labels}).to_parquet(data)
        where = ["--data", data, "--output", tmp_path / f"runs/{day}", "--date", f"2027-01-0{day}"]
        command = ["submit", tmp_path / "job.toml", *where, "--target", "y", *QUICK, *options]
        logged = dimbal(*command, exit_code=exit_code).stderr
        assert (json.loads((tmp_path / "runs/latest").read_text())["run"] == str(day)) == (exit_code == 0)
        return logged

    return submit


def test_another_positive_class_fails_an_empty_gate(night, tmp_path):
    night(1, {"left": 480, "stayed": 520})
    failed = night(2, {"left": 520, "stayed": 480}, exit_code=5)
    assert "the positive class is 'stayed'" in failed and 'data.positive = "left"' in failed
    shutil.rmtree(tmp_path / "runs/2")
    night(2, {"left": 520, "stayed": 480}, "--set", 'data.positive="left"')


def test_other_classes_fail_it_until_latest_is_deleted(night, tmp_path):
    night(1, {"a": 100, "b": 300})
    assert "the classes are ['a', 'b', 'c']" in night(2, {"a": 100, "b": 300, "c": 200}, exit_code=5)
    shutil.rmtree(tmp_path / "runs/2")
    (tmp_path / "runs/latest").unlink()
    night(2, {"a": 100, "b": 300, "c": 200})


def test_another_spelling_is_the_same_class(night):
    night(1, {"No": 300, "Yes": 100})
    night(2, {"NO": 300, "YES": 100})


def test_a_promoted_run_that_is_gone_fails_no_gate_that_only_has_bounds(night, tmp_path):
    night(1, {0: 300, 1: 100})
    shutil.rmtree(tmp_path / "runs/1")
    assert "is gone" in night(2, {0: 300, 1: 100})

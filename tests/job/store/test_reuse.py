"""A job takes the fits of an earlier run, and gets what it would have got without them."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dimbal
from dimbal import events
from dimbal.job.commands.submit import submission_of
from dimbal.job.config.loading import load_job
from dimbal.selection.candidates import candidates_of
from dimbal.storage import Location
from tests.command_line import dimbal as command

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format1"
# The classes already meet this ratio, so the sampler leaves a note.
IDLE = {"kind": "random_over", "sampling_strategy": 0.01}


def run_and_listen(job, output, **options):
    heard = []
    with events.listening(heard.append):
        finished = dimbal.run(job, output=output, quiet=True, **options)
    return finished, lambda kind: [event for event in heard if event["event"] == kind]


def obstacle(job, reuse, settings=None):
    heard = []
    with events.listening(heard.append):
        assert submission_of(load_job(job, settings or {}), reuse).reused is None
    [warning] = heard
    return warning["message"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("reuse"), np.random.default_rng(0)
    y = rng.random(1500) < 0.08
    rows = {"a": rng.normal(y), "b": rng.normal(y), "shop": rng.choice([*"abcdefgh"], len(y)), "y": y * 1}
    pd.DataFrame(rows).to_parquet(folder / "rows.parquet")
    return {
        "data": {"path": str(folder / "rows.parquet"), "target": "y"},
        "prepare": {"max_levels": 3},
        "samplers": [IDLE, "smote"],
        "models": [{"kind": "logistic"}],
        "cv": {"folds": 2},
        "output": {"path": str(folder / "runs/{fingerprint}")},
    }


@pytest.fixture(scope="module")
def first(job):
    return dimbal.run(job, quiet=True)


def test_more_candidates_in_another_order_cost_only_their_own_fits(job, first, tmp_path):
    before = Location(first.path).stamps()
    wider = job | {
        "samplers": [{"kind": "smote", "name": "renamed", "k_neighbors": 5}, IDLE],
        "models": [{"kind": "logistic", "grid": {"C": [1e-5, 1.0]}}],
        "threshold": {"rule": "recall", "value": 0.5},
        "cv": {"folds": 2, "select_by": "brier"},
    }
    afresh, heard_afresh = run_and_listen(wider, tmp_path / "afresh")
    reused, heard = run_and_listen(wider, None, reuse="latest")
    new = [one for one in afresh.metrics["candidates"] if one["grid"]["model"]["C"] != 1.0]
    assert len(heard("fitted")) == sum(2 + bool(one["test"]) for one in new) < len(heard_afresh("fitted"))
    assert reused.metrics == afresh.metrics and "left as it is" in reused.metrics["notes"][0]
    for name in ("diagnostics.json", "model/model.json"):
        assert Path(reused.path, name).read_bytes() == Path(afresh.path, name).read_bytes()
    assert reused.predictions().compute().equals(afresh.predictions().compute())
    assert len(heard("balance")) == len(heard_afresh("balance")) == 2
    assert reused.manifest["reused"] == first.path and Location(first.path).stamps() == before

    again, heard = run_and_listen(wider, tmp_path / "again", reuse=reused, settings={"output.fits_limit": 0})
    assert not heard("fitted") and again.metrics == afresh.metrics
    assert again.manifest["fingerprint"] == afresh.manifest["fingerprint"]
    assert "has no fits.zip" in obstacle(job, again.path, {"name": "next"})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seed": 1}, "seed was 0 and is 1"),
        ({"cv.folds": 3}, "cv.folds was 2 and is 3"),
        ({"split.test_size": 0.2}, "split.test_size was unset and is 0.2"),
        ({"prepare.max_levels": 4}, "prepare.max_levels was 3 and is 4"),
        ({"data.drop": ["b"]}, 'data.drop was [] and is ["b"]'),
    ],
)
def test_a_key_that_changes_the_fits_is_named(job, first, settings, cause):
    assert f"{first.path} cannot be reused: {cause}." in obstacle(job, first.path, settings)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"versions": {"dimbal": "0.0.1"}}, "by dimbal 0.0.1"),
        ({"input_fingerprint": ""}, "files have changed"),
    ],
)
def test_other_files_or_another_version_are_named(job, first, tmp_path, changed, cause):
    copy = shutil.copytree(first.path, tmp_path / "copy")
    (copy / "manifest.json").write_text(json.dumps(first.manifest | changed))
    assert cause in obstacle(job, copy, {"name": "next"})


def test_a_run_without_fits_and_no_run_at_all(job, tmp_path):
    elsewhere = {"output.path": str(tmp_path / "run")}
    assert "dimbal 0.1.0 keep only the best model" in obstacle(job, FORMAT_1 / "nightly/latest", elsewhere)
    (tmp_path / "damaged").mkdir()
    for name in ("job.json", "manifest.json"):
        (tmp_path / "damaged" / name).write_text("{")
    assert "has finished" in obstacle(job, "latest", elsewhere)
    flags = "--data", job["data"]["path"], "--target", "y", "--output", tmp_path / "run"
    for wrong in (tmp_path / "missing", job["data"]["path"]):
        refused = command("submit", *flags, "--reuse", wrong, exit_code=2)
        assert f"{wrong} is not a finished run" in refused.stderr and not (tmp_path / "run").exists()


def test_a_damaged_archive_costs_only_time_and_the_limit_keeps_some_fits(job, first, tmp_path):
    copy = shutil.copytree(first.path, tmp_path / "copy")
    limit = sum(file.file_size for file in zipfile.ZipFile(copy / "fits.zip").filelist) // 2
    (copy / "fits.zip").write_bytes((copy / "fits.zip").read_bytes()[:-100])
    second, heard = run_and_listen(job, tmp_path / "run", reuse=copy, settings={"output.fits_limit": limit})
    assert "is damaged" in heard("warning")[0]["message"] and second.metrics == first.metrics
    kept = zipfile.ZipFile(tmp_path / "run/fits.zip").filelist
    assert 0 < sum(file.file_size for file in kept) <= limit and heard("fits_dropped")


def test_on_s3_only_the_fits_of_an_upgraded_library_are_made_again(job, s3, monkeypatch):
    url, options = s3
    models = [
        {"kind": "logistic"},
        {"kind": "sklearn", "estimator": "xgboost.XGBClassifier", "n_estimators": 2},
    ]
    job = job | {"samplers": ["none"], "models": models, "output": {"storage": options}}
    before = dimbal.run(job, output=f"{url}/runs/before", quiet=True)
    monkeypatch.setattr("xgboost.__version__", "99.0.0")
    after, heard = run_and_listen(job, f"{url}/runs/after", reuse="latest")
    assert len(heard("fitted")) == heard("resumed")[0]["fits"] == 3 and after.metrics == before.metrics
    assert "sklearn fits are from another version" in heard("warning")[0]["message"]


def test_candidates_share_a_fingerprint_only_if_they_train_alike():
    forest = {"kind": "sklearn", "estimator": "sklearn.ensemble.RandomForestClassifier"}
    samplers = [
        {"kind": "none"},
        {"kind": "class_weight"},
        {"kind": "smote", "then": [{"kind": "enn", "grid": {"n_neighbors": [3, 5]}}]},
        {"kind": "smote_tomek", "grid": {"smote": {"k_neighbors": [3, 4]}}},
    ]
    candidates = candidates_of(samplers, [forest | {"grid": {"max_features": [1, 1.0]}}, {"kind": "sgd"}])
    assert len({one.fingerprint for one in candidates}) == len(candidates) == 18
    models = [forest | {"name": "a", "max_depth": 2, "n_jobs": 1}, forest | {"n_jobs": 1, "max_depth": 2}]
    assert len({one.fingerprint for one in candidates_of(samplers[:1], models)}) == 1

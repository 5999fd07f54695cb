"""The jobs in `jobs/`, on the public data. benchmarks/workflows.py has the figures that need many runs."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris

import dimbal
from dimbal.cli import main
from dimbal.job.config.loading import load_job
from dimbal.selection.candidates import candidates_of

JOBS = Path(__file__).parents[1] / "jobs"


@pytest.fixture
def run(tmp_path):
    def run(name, data, settings=None):
        settings = {"data.path": str(data), "cluster.threads": 1, **(settings or {})}
        return dimbal.run(JOBS / f"{name}.toml", output=tmp_path / "run", settings=settings, quiet=True)

    return run


def by_sampler(finished):
    return {candidate["sampler"]: candidate for candidate in finished.metrics["candidates"]}


def test_creditcard(run, datasets):
    finished = run("creditcard", datasets / "creditcard_sample.csv", {"cv.folds": 0})
    assert finished.metrics["rows"] == {"train": {"0": 3500, "1": 344}, "test": {"0": 1500, "1": 148}}
    columns = finished.model.index["features"]["numeric"]
    assert len(columns) == 29
    assert [column["name"] for column in columns if column["spread"] != 1] == ["Amount"]
    # scikit-learn and imbalanced-learn's mean recalls over 30 splits, which deviate by at most 0.032.
    peers = {"none": (0.997, 0.860, 3844), "smote": (0.973, 0.916, 7000), "nearmiss": (0.754, 0.941, 688)}
    for sampler, candidate in by_sampler(finished).items():
        *recalls, n_rows = peers.pop(sampler)
        report = candidate["test_uncalibrated"]["per_class"]
        assert [report[label]["recall"] for label in "01"] == pytest.approx(recalls, abs=0.08)
        assert sum(candidate["resampled_rows"].values()) == n_rows
    assert not peers


def test_creditcard_row_counts_in_the_published_case(run, tmp_path):
    labels = np.repeat([1, 0], [492, 284_315])
    noise = np.random.default_rng(0).normal(size=(len(labels), 3)) + labels[:, None]
    frame = pd.DataFrame(noise, columns=["Time", "V1", "Amount"]).assign(Class=labels)
    # The published split was not stratified, and left 199,019 + 345 rows to train on.
    frame["held"] = (frame.index >= 345) & (frame.index < 492 + 85_296)
    frame.to_parquet(tmp_path / "rows.parquet")
    settings = {"split": {"column": "held"}, "cv.folds": 0}
    candidates = by_sampler(run("creditcard", tmp_path / "rows.parquet", settings))
    counts = {sampler: sum(one["resampled_rows"].values()) for sampler, one in candidates.items()}
    assert counts == {"none": 199_019 + 345, "smote": 398_038, "nearmiss": 690}


def test_attrition(run, datasets):
    finished = run("attrition", datasets / "Attrition_train_validation.CSV", {"cv.folds": 0})
    metrics, candidates = finished.metrics, by_sampler(finished)
    assert (metrics["positive"], metrics["data"]["model_inputs"]) == ("Yes", 53)
    assert sum(metrics["rows"]["test"].values()) == 200
    assert list(candidates) == ["none", "random_over"]
    for one in candidates.values():
        assert one["test"]["roc_auc"] > 0.7
        assert one["test"]["recall"] > 0.1
        first, *_, last = finished.diagnostics["candidates"][one["name"]]["epochs"]
        assert last["train_loss"] < first["train_loss"]
        assert last["validation_loss"] > 0


def test_creditcard_lstm_in_small(run, datasets):
    data = datasets / "creditcard_sample.csv"
    small = {"models.0.hidden_size": 8, "models.0.batch_size": 256, "models.0.learning_rate": 0.02}
    finished = run("creditcard_lstm", data, small)
    times, tested = pd.read_csv(data)["Time"], finished.predictions().compute()["_row"]
    assert len(tested) == 1099
    assert times[tested].min() >= times.drop(tested).max()
    assert finished.model.n_features_in_ == 29
    assert len(finished.diagnostics["candidates"][finished.best]["epochs"]) == 8
    test = by_sampler(finished)["none"]["test"]
    assert min(test[name] for name in ("f1_macro", "accuracy", "recall", "precision")) > 0.6


@pytest.mark.parametrize("folds", [0, 5])
def test_tree_depth(run, tmp_path, folds):
    iris = load_iris(as_frame=True).frame
    iris.to_csv(tmp_path / "iris.csv", index=False)
    finished = run("tree_depth", tmp_path / "iris.csv", {"cv.folds": folds})
    candidates = finished.metrics["candidates"]
    [tested] = [one for one in candidates if one["test"]]
    assert tested == max(candidates, key=lambda one: one["cv"]["accuracy"]["mean"])
    assert len(tested["cv"]["accuracy"]["folds"]) == max(folds, 1)
    assert tested["grid"]["model"]["max_depth"] > 1
    assert np.mean(finished.model.predict(iris) == iris["target"]) > 0.9
    assert finished.model.predict_proba(iris).shape == (150, 3)


def test_titanic(run, datasets, tmp_path):
    finished, unlabelled = run("titanic", datasets / "titanic/train.csv"), datasets / "titanic/test.csv"
    assert finished.metrics["data"]["categorical"] == ["Sex", "Cabin", "Embarked"]
    assert by_sampler(finished)["none"]["cv"]["accuracy"]["mean"] >= 0.79
    result = CliRunner().invoke(main, ["predict", finished.path, str(unlabelled), str(tmp_path / "scores")])
    assert result.exit_code == 0, result.output
    scores, passengers = pd.read_parquet(tmp_path / "scores"), pd.read_csv(unlabelled)
    assert list(scores["PassengerId"]) == list(passengers["PassengerId"])
    np.testing.assert_allclose(scores["score"], finished.model.predict_proba(passengers)[:, 1], atol=1e-5)
    assert np.mean(scores["prediction"] == (passengers["Sex"] == "female")) > 0.8


def test_the_boosted_grid_follows_the_handbooks_protocol():
    book, grid = (tomllib.loads((JOBS / f"handbook{end}.toml").read_text()) for end in ("", "_boosted"))
    assert (grid["data"], grid["split"]) == (book["data"], book["split"])
    job = load_job(JOBS / "handbook_boosted.toml", {})
    assert [one.model.built.max_depth for one in candidates_of(job.samplers, job.models)] == [3, 4, 5, 6]


def test_history_from_the_raw_handbook_data(run, datasets):
    """The book's best on this week is 0.658. One fold and the needed days keep the test short."""
    book, ours = (tomllib.loads((JOBS / f"handbook{end}.toml").read_text()) for end in ("", "_history"))
    assert ours["split"] == book["split"]
    days = [["TX_DATETIME", ">=", "2018-06-03"], ["TX_DATETIME", "<", "2018-08-15"]]
    finished = run("handbook_history", datasets / "handbook_raw", {"cv.folds": 0, "data.filters": days})
    assert finished.metrics["rows"]["test"] == {"0": 57_879, "1": 385}
    assert by_sampler(finished)["none"]["test"]["average_precision"] > 0.72

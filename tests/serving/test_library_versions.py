"""A saved model under another version of the library that scores it."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import sklearn

from dimbal import DataError, GateError, JobError, load, run
from tests.job.store.test_format1 import FIXTURES

FOREST = {"kind": "sklearn", "estimator": "sklearn.ensemble.RandomForestClassifier", "n_estimators": 2}
MODELS = {
    "scikit-learn": FOREST,
    "xgboost": {"kind": "boosted", "n_estimators": 3},
    "torch": {"kind": "mlp", "epochs": 1},
}
ROWS = pd.read_parquet(FIXTURES / "rows.parquet")


def nightly(folder, model, date="2026-01-14"):
    data = {"path": str(FIXTURES / "rows.parquet"), "target": "fraud", "time": "at"}
    job = {
        "data": data | {"features": ["amount", "risk", "channel"]},
        "split": {"test": "3d", "end": date},
        "samplers": ["none"],
        "models": [model],
        "cv": {"folds": 0},
        "gate": {"max_drop": 1},
        "cluster": {"threads": 1},
    }
    return run(job, output=folder / date, date=date, quiet=True)


def saved_with(version, folder, scores_moved_by=0):
    """Makes a model's files say that another version wrote them, and gave other scores."""
    if (about := folder / "estimator.json").exists():
        about.write_text(json.dumps(json.loads(about.read_text()) | {"scikit-learn": version}))
    index = json.loads((folder / "model.json").read_text())
    if probe := index.get("probe"):
        probe |= {"version": version, "log_odds": np.add(probe["log_odds"], scores_moved_by).tolist()}
    (folder / "model.json").write_text(json.dumps(index))


@pytest.mark.parametrize("package", MODELS)
def test_a_model_loads_only_if_it_reproduces_its_probe_scores(package, tmp_path):
    expected = nightly(tmp_path, MODELS[package]).model.predict_proba(ROWS)
    saved_with("0.9.0", folder := tmp_path / "2026-01-14/model")
    np.testing.assert_array_equal(load(folder).predict_proba(ROWS), expected)
    assert len(np.unique(load(folder).index["probe"]["log_odds"])) > 1
    saved_with("0.9.0", folder, scores_moved_by=0.05)
    for check in (True, False):
        with pytest.raises(JobError, match=f"probe rows differently.*pip install {package}==0.9.0"):
            load(folder, check=check)


def test_a_model_file_from_another_run_is_noticed(tmp_path):
    nightly(tmp_path, MODELS["xgboost"])
    [name] = nightly(tmp_path, MODELS["xgboost"], "2026-01-17").model.index["files"]
    shutil.copy(tmp_path / "2026-01-14/model" / name, tmp_path / "2026-01-17/model")
    with pytest.raises(DataError, match="damaged"):
        load(tmp_path)


def test_the_gate_compares_with_a_model_that_still_scores_the_same(tmp_path):
    nightly(tmp_path, FOREST)
    saved_with("0.9.0", tmp_path / "2026-01-14/model")
    [check] = nightly(tmp_path, FOREST, "2026-01-17").manifest["gate"]["checks"]
    assert "against the promoted model's" in check["message"]


def test_otherwise_the_gate_fails_with_a_remedy_that_works(tmp_path):
    nightly(tmp_path, FOREST)
    saved_with("0.9.0", tmp_path / "2026-01-14/model", scores_moved_by=1)
    with pytest.raises(
        GateError, match=r"cannot be compared.*0\.9\.0.*delete `latest` and this run's folder"
    ):
        nightly(tmp_path, FOREST, "2026-01-17")
    (tmp_path / "latest").unlink()
    shutil.rmtree(tmp_path / "2026-01-17")
    assert nightly(tmp_path, FOREST, "2026-01-17").manifest["gate"]["passed"]


def test_a_model_without_probe_scores_trusts_a_patch_release_only(tmp_path):
    folder = shutil.copytree(FIXTURES / "sklearn/model", tmp_path / "model")
    expected = list(pd.read_parquet(FIXTURES / "scores/sklearn.parquet")["prediction"])
    saved_with(re.match(r"\d+\.\d+\.", sklearn.__version__)[0] + "99", folder)
    assert list(load(folder).predict(ROWS)) == expected
    saved_with("1.0.2", folder)
    with pytest.raises(JobError, match=r"pip install scikit-learn==1\.0\.2.*check=False"):
        load(folder)
    assert list(load(folder, check=False).predict(ROWS)) == expected

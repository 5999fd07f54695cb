"""An exported folder opens in MLflow, and scores as `dimbal predict` does."""

import sys

import mlflow.pyfunc
import pandas as pd
import pytest

from tests.command_line import dimbal
from tests.export.saved import FORMAT1

ROWS = pd.read_parquet(FORMAT1 / "rows.parquet")


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    """MLflow puts a model's code on the path."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("kind", ["tree", "boosted"])
def test_it_scores_raw_rows_under_its_signature(kind, tmp_path):
    assert not dimbal("export", FORMAT1 / kind, tmp_path, "--format", "mlflow").stderr
    model = mlflow.pyfunc.load_model(str(tmp_path))
    wanted = pd.read_parquet(FORMAT1 / f"scores/{kind}.parquet").loc[:, "score":]
    pd.testing.assert_frame_equal(model.predict(ROWS), wanted, atol=1e-6)
    row = {"amount": 12.5, "visits": 3, "risk": None, "channel": "web", "shop": None}
    assert list(model.predict(row)) == model.metadata.get_output_schema().input_names() == list(wanted)
    assert set(model.metadata.get_input_schema().input_names()) == set(row)
    assert {file.suffix for file in (tmp_path / "data").rglob("*.*")} <= {".json", ".ubj"}
    assert not list(tmp_path.rglob("*.pkl"))
    assert ("xgboost" in (tmp_path / "requirements.txt").read_text()) == (kind == "boosted")


def test_it_replaces_only_its_own_folder_and_only_when_asked(tmp_path):
    out = [tmp_path, "--format", "mlflow"]
    dimbal("export", FORMAT1 / "boosted", *out)
    assert "Pass --overwrite" in dimbal("export", FORMAT1 / "sgd", *out, exit_code=2).stderr
    fixed = ["--set", "threshold.rule=fixed", "--set", "threshold.value=0.05"]
    dimbal("export", FORMAT1 / "sgd", *out, "--overwrite", *fixed)
    scores = mlflow.pyfunc.load_model(str(tmp_path)).predict(ROWS)
    assert (scores["prediction"] == (scores["score"] >= 0.05)).all() and not list(tmp_path.rglob("*.ubj"))
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds notes.txt" in dimbal("export", FORMAT1 / "sgd", *out, "--overwrite", exit_code=2).stderr

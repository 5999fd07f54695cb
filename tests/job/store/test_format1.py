"""Runs that dimbal 0.1.0 wrote open, score the same and show their reports."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dimbal import Run, load
from dimbal.errors import JobError
from dimbal.job.config.loading import load_job
from dimbal.job.store.submission import Submission
from dimbal.report.page import render_report
from tests.command_line import dimbal, predicted

FIXTURES = Path(__file__).parents[2] / "fixtures/format1"
KINDS = ["logistic", "sgd", "tree", "boosted", "mlp", "embedding", "lstm", "sklearn"]

pytestmark = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def path(kind):
    return FIXTURES / ("nightly/latest" if kind == "logistic" else kind)


@pytest.fixture
def scores(kind):
    return pd.read_parquet(FIXTURES / f"scores/{kind}.parquet")


@pytest.fixture
def check(kind):
    """Under another minor version, only this file's scores can vouch for the sklearn model."""
    return kind != "sklearn" or version("scikit-learn").startswith("1.9.")


def test_predict_gives_the_same_scores(kind, path, scores, check, tmp_path):
    data = FIXTURES / ("rows.csv" if kind == "sgd" else "rows.parquet")
    again = predicted(path, data, tmp_path / "out", *([] if check else ["--no-check"]))
    pd.testing.assert_frame_equal(again, scores, atol=1e-5)


def test_a_loaded_model_gives_the_same_scores(path, scores, check):
    rows = pd.read_parquet(FIXTURES / "rows.parquet")
    for model in (load(path), Run(path).model) if check else [load(path, check=False)]:
        np.testing.assert_allclose(model.predict_proba(rows)[:, -1], scores["score"], atol=1e-5)
        assert list(model.predict(rows)) == list(scores["prediction"])


def test_the_run_opens_whole(kind, path, scores):
    run = Run(path)
    assert run.manifest["format_version"] == 1 and kind in run.best and run.verdict in repr(run)
    [best] = (one for one in run.metrics["candidates"] if one["name"] == run.best)
    assert run.comparison().loc[run.best, "roc_auc"] == best["test"]["roc_auc"]
    for rows in ("validation", "test"):
        assert run.thresholds(rows=rows)["recall"].max() == 1 and len(run.calibration(rows=rows))
    assert run.learning_curve().empty == (kind not in ("sgd", "mlp", "embedding", "lstm"))
    assert "risk" in set(run.influence()["feature"])
    tested = run.predictions().compute()
    np.testing.assert_allclose(tested["score"], scores["score"][tested["_row"]], atol=1e-5)


def test_the_run_says_which_figures_it_lacks(path):
    run = Run(path)
    for figures in (
        run.intervals,
        run.differences,
        run.periods,
        run.windows,
        lambda: run.segments("channel"),
    ):
        with pytest.raises(JobError, match="did not compute them"):
            figures()


def test_the_report_and_the_notebook_summary_show(path):
    run = Run(path)
    drawn_again = render_report(run.metrics, run.diagnostics, run.manifest)
    for page in (run.report()._repr_html_(), drawn_again):
        assert run.best in page and "svg" in page
    assert run.best in run._repr_html_()


def test_status_and_logs(kind, path):
    status = json.loads(dimbal("status", path, "--json").stdout)
    assert (status["state"], status["gate"]) == ("finished", "passed" if kind == "logistic" else None)
    assert "publish: done" in dimbal("logs", path).stdout


def test_submitting_again_prints_the_results(path, tmp_path):
    run, data = Run(path), str(FIXTURES / "rows.parquet")
    copy = shutil.copytree(run.path, tmp_path / "run")
    # A fingerprint covers the input's place and age, which differ in every clone.
    claim = Submission.of(load_job({}, {"data.path": data, "data.target": "fraud"})).claim
    (copy / "job.json").write_text(json.dumps(json.loads((copy / "job.json").read_text()) | claim._asdict()))
    again = dimbal("submit", "--data", data, "--target", "fraud", "--output", copy)
    assert "Already finished" in again.stderr and run.best in again.stdout

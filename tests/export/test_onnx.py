"""An exported model gives the scores of the saved one, under onnxruntime."""

import json
from importlib.metadata import version

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from dimbal import load
from dimbal.errors import JobError
from dimbal.export.models import CONVERTERS
from dimbal.export.onnx_file import onnx_file
from dimbal.storage import Location
from tests.command_line import dimbal
from tests.export.saved import FORMAT1, raw_rows, saved

THREE = {"classes": [2, 5, 7], "positive": 2}
OWN_KINDS = {
    "logistic": {"kind": "logistic", "classes": [False, True], "positive": 0, "drop_first": True},
    "logistic, float32": {"kind": "logistic", "dtype": np.float32, **THREE},
    "sgd": {"kind": "sgd", **THREE},
    "tree": {"kind": "tree", "max_depth": 12},
    "boosted": {"kind": "boosted", "positive": 0},
    "boosted, three classes": {"kind": "boosted", "dtype": np.float32, **THREE},
    "balanced_forest": {"kind": "balanced_forest", "positive": 0},
    "self_paced": {"kind": "self_paced", "dtype": np.float32, **THREE},
    "easy_ensemble": {"kind": "easy_ensemble"},
    "rusboost": {"kind": "rusboost", **THREE},
    "embedding": {"kind": "embedding", "epochs": 2, **THREE},
    "lstm": {"kind": "lstm", "num_layers": 2, "epochs": 8},
}
ESTIMATORS = {
    "ensemble.RandomForestClassifier": {"n_estimators": 5, **THREE},
    "ensemble.ExtraTreesClassifier": {"n_estimators": 5},
    "ensemble.HistGradientBoostingClassifier": {"max_iter": 5, **THREE},
    "ensemble.GradientBoostingClassifier": {"n_estimators": 5},
    "linear_model.RidgeClassifier": THREE,
    "naive_bayes.BernoulliNB": {},
    "svm.SVC": {},
}
CASES = OWN_KINDS | {
    name: {"kind": "sklearn", "estimator": f"sklearn.{name}", **options}
    for name, options in ESTIMATORS.items()
}


def outputs(file, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    inputs = {}
    for one in session.get_inputs():
        assert one.shape == ["N", 1]
        column = rows[[one.name.removeprefix("input_")]]
        inputs[one.name] = column.fillna("").to_numpy(str) if "string" in one.type else column.to_numpy(float)
    return dict(zip((one.name for one in session.get_outputs()), session.run(None, inputs), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_scores_and_predictions_are_the_models_own(case, tmp_path):
    model = saved(tmp_path, **CASES[case])
    assert model.scorer.preparation.encoded
    rows = pd.concat([raw_rows(len(model.classes_), seed)[0] for seed in (0, 3)])
    file = onnx_file(model)
    onnx.checker.check_model(file, full_check=True)
    found, wanted = outputs(file, rows), model.predict_proba(rows)
    np.testing.assert_allclose(found["score"], wanted[:, model.scorer.positive], rtol=0, atol=1e-5)
    np.testing.assert_array_equal(found["prediction"], model.predict(rows))
    assert len(set(found["prediction"])) == len(model.classes_)
    for column, label in enumerate(model.classes_ if len(model.classes_) > 2 else ()):
        np.testing.assert_allclose(found[f"score_{label}"], wanted[:, column], rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "kind", ["logistic", "sgd", "tree", "boosted", "mlp", "embedding", "lstm", "sklearn"]
)
def test_a_run_of_format_1_gives_the_scores_of_its_release(kind, tmp_path):
    if kind == "sklearn" and not version("scikit-learn").startswith("1.9."):
        pytest.skip("this model opens only under the scikit-learn that saved it")
    dimbal("export", FORMAT1 / kind.replace("logistic", "nightly/latest"), tmp_path / "model.onnx")
    found = outputs(tmp_path / "model.onnx", pd.read_parquet(FORMAT1 / "rows.parquet"))
    wanted = pd.read_parquet(FORMAT1 / f"scores/{kind}.parquet")
    np.testing.assert_allclose(found["score"], wanted["score"], rtol=0, atol=1e-5)
    np.testing.assert_array_equal(found["prediction"], wanted["prediction"])


def test_a_row_at_a_split_goes_the_same_way(tmp_path):
    model, rows = saved(tmp_path, "tree", max_depth=12), raw_rows()[0]
    arrays, scaling = model.scorer.fitted.arrays, model.scorer.preparation.scaling
    at = arrays["threshold"][arrays["feature"] == 0] * scaling.spread[0] + scaling.centre[0]
    near = np.outer(at, 1 + 1e-8 * np.arange(-8, 9)).ravel()
    rows = rows[:60].drop(columns="amount").merge(pd.DataFrame({"amount": near}), how="cross")
    wanted = model.calibration.probabilities(model.log_odds(rows))[:, 1]
    np.testing.assert_allclose(outputs(onnx_file(model), rows)["score"], wanted, rtol=0, atol=1e-5)


def test_the_usual_spellings_of_a_level_or_a_gap_are_known(tmp_path):
    model, rows = saved(tmp_path, "logistic"), raw_rows()[0]
    file = onnx_file(model)
    for gap in ("nan", "None", "NULL"):
        other = rows.assign(shop=rows.shop + ".0", channel=rows.channel.fillna(gap))
        np.testing.assert_array_equal(outputs(file, other)["score"], outputs(file, rows)["score"])
    padded = rows.assign(shop=" " + rows.shop, channel=rows.channel.fillna("") + " ")
    np.testing.assert_allclose(outputs(file, padded)["score"], model.predict_proba(padded)[:, 1], atol=1e-5)


def test_a_classifier_without_a_converter_is_refused_by_name(tmp_path):
    saved(tmp_path / "model", "sklearn", estimator="sklearn.neighbors.NearestCentroid")
    error = dimbal("export", tmp_path / "model", tmp_path / "model.onnx", exit_code=2).stderr
    assert "The NearestCentroid model has no ONNX form" in error and "--format mlflow" in error
    assert not (tmp_path / "model.onnx").exists()


def test_a_conversion_that_scores_differently_is_refused(monkeypatch):
    model, right = load(FORMAT1 / "sgd"), CONVERTERS["sgd"]
    monkeypatch.setitem(CONVERTERS, "sgd", lambda fitted, rows: right(fitted, rows) + 0.01)
    with pytest.raises(JobError, match="scores differ from its own"):
        onnx_file(model)


def test_another_threshold_changes_the_predictions_alone(tmp_path):
    file, rows = tmp_path / "model.onnx", pd.read_parquet(FORMAT1 / "rows.parquet")
    dimbal("export", FORMAT1 / "nightly", file)
    before, fixed = outputs(file, rows), ["--set", "threshold.rule=fixed", "--set", "threshold.value=0.05"]
    assert "Pass --overwrite" in dimbal("export", FORMAT1 / "nightly", file, *fixed, exit_code=2).stderr
    dimbal("export", FORMAT1 / "nightly", file, *fixed, "--overwrite")
    after = outputs(file, rows)
    np.testing.assert_array_equal(after["score"], before["score"])
    np.testing.assert_array_equal(after["prediction"], after["score"] >= 0.05)
    assert after["prediction"].sum() > before["prediction"].sum()
    assert {one.key: json.loads(one.value) for one in onnx.load(file).metadata_props}["threshold"] == 0.05


def test_only_an_onnx_file_is_ever_replaced(tmp_path):
    (data := tmp_path / "rows.parquet").write_text("rows")
    assert "not an .onnx file" in dimbal("export", FORMAT1 / "sgd", data, "--overwrite", exit_code=2).stderr
    assert data.read_text() == "rows"


def test_the_run_and_the_file_may_be_remote(s3):
    url, options = s3
    Location(url, options).fs.put(str(FORMAT1 / "nightly"), f"{url}/nightly", recursive=True)
    settings = [f"--set=output.storage.{key}={value}" for key, value in options.items()]
    dimbal("export", f"{url}/nightly/latest", f"{url}/model.onnx", *settings)
    assert Location(f"{url}/model.onnx", options).read_bytes() == onnx_file(load(FORMAT1 / "nightly"))

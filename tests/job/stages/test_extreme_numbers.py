"""Huge values, and columns that differ only by rounding, through every way in."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dimbal as library
from dimbal.errors import DataError
from tests.command_line import QUICK, dimbal

SIZE = 3000
HUGE = {
    "three of 1e160": (np.float64, [1e160] * 3),
    "1.7e308": (np.float64, [1.7e308]),
    "beyond float32": (np.float64, [-1e39]),
    "the end of float32": (np.float32, [3.4e38]),
}


def rows(dtype=np.float64):
    rng = np.random.default_rng(0)
    y = (rng.random(SIZE) < 0.1).astype(int)
    numbers = rng.normal(size=(SIZE, 3)) + y[:, None]
    return pd.DataFrame(numbers * [1, 1, 1e-12], columns=["a", "b", "tiny"]).astype(dtype).assign(y=y)


@pytest.fixture(params=HUGE)
def spoilt(request):
    dtype, values = HUGE[request.param]
    frame = rows(dtype)
    frame.loc[: len(values) - 1, "b"] = np.array(values, dtype)
    return frame


def submit(frame, folder, *options, exit_code=0):
    frame.to_parquet(folder / "rows.parquet")
    data = "--data", folder / "rows.parquet", "--target", "y"
    return dimbal("submit", *data, *QUICK, *options, "--output", folder / "run", exit_code=exit_code)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    submit(rows(np.float32), folder := tmp_path_factory.mktemp("float32"))
    return folder / "run"


def test_every_command_names_the_column_with_a_huge_value(spoilt, run, tmp_path):
    data = tmp_path / "rows.parquet"
    commands = [
        submit(spoilt, tmp_path, exit_code=3),
        dimbal("resample", data, tmp_path / "out", "--target", "y", "--sampler", "smote", exit_code=3),
        dimbal("predict", run, data, tmp_path / "scores", exit_code=3),
    ]
    assert all("'b'" in command.stderr for command in commands)


def test_python_names_the_column_with_a_huge_value(spoilt, run):
    X, y = spoilt.drop(columns="y"), spoilt.y
    clean, lazy = rows(X.a.dtype).drop(columns="y"), dd.from_pandas(spoilt, npartitions=2)
    calls = [
        lambda: library.load(run).predict_proba(X),
        lambda: library.LogisticRegression().fit(X, y),
        lambda: library.LogisticRegression().fit(lazy.drop(columns="y"), lazy.y),
        lambda: library.LogisticRegression().fit(clean, y).predict_proba(X),
        lambda: library.TreeClassifier().fit(X, y),
        lambda: library.StandardScaler().fit(X),
        lambda: library.SMOTE().fit_resample(X, y),
    ]
    for call in calls:
        with pytest.raises(DataError, match="'b'"):
            call()


def test_a_value_that_scaling_makes_huge_is_named(run):
    frame = rows(np.float32)
    frame.loc[0, "tiny"] = np.float32(1e29)
    with pytest.raises(DataError, match="'tiny'"):
        library.load(run).predict_proba(frame)


@pytest.mark.parametrize(
    "name", ["LogisticRegression", "SGDClassifier", "MLPClassifier", "BoostedClassifier"]
)
def test_the_largest_values_that_pass_get_a_score(name):
    X, y = rows(np.float32).drop(columns="y"), rows().y
    model = getattr(library, name)(random_state=0).fit(X, y)
    signs = np.random.default_rng(0).choice([-1, 1], X.shape)
    assert np.isfinite(model.predict_proba((signs * 9.9e29).astype(np.float32))).all()


def with_rounding(value=0.3):
    """The rounding tells the label, so a model that can see it will use it."""
    frame = rows()
    return frame.assign(rate=np.where(frame.y, value, np.nextafter(value, np.inf)))


@pytest.mark.parametrize(
    ("scale", "model"), [("standard", "logistic"), ("minmax", "boosted"), ("robust", "sgd"), ("none", "sgd")]
)
def test_a_job_scores_a_column_of_rounding_errors_the_same_in_float32(scale, model, tmp_path):
    submit(frame := with_rounding(), tmp_path, "--model", model, "--set", f"prepare.scale={scale}")
    score = library.load(tmp_path / "run").predict_proba
    np.testing.assert_allclose(score(frame.astype({"rate": np.float32})), score(frame), atol=1e-4)


@pytest.mark.parametrize("value", [0.3, 1234567.89])
@pytest.mark.parametrize("scaler", [None, "StandardScaler", "MinMaxScaler", "RobustScaler"])
def test_a_pipeline_scores_a_column_of_rounding_errors_the_same_in_float32(scaler, value):
    frame = with_rounding(value)
    X, steps = frame.drop(columns="y"), [getattr(library, scaler)()] if scaler else []
    score = library.make_pipeline(*steps, library.SGDClassifier(random_state=0)).fit(X, frame.y).predict_proba
    np.testing.assert_allclose(score(X.astype({"rate": np.float32})), score(X), atol=1e-4)


@pytest.mark.parametrize("role", ["weight", "amount"])
def test_a_huge_weight_or_amount_is_refused_by_name(role, tmp_path):
    frame = rows().assign(w=[1.7e308] + [1] * (SIZE - 1))
    options = "--set", f"data.{role}=w", "--set", "data.features=[a, b]"
    assert "'w'" in submit(frame, tmp_path, *options, exit_code=3).stderr


def test_times_are_not_scored_as_numbers(run):
    with pytest.raises(DataError, match="'a' must hold numbers"):
        library.load(run).predict(rows().head().assign(a=pd.Timestamp("2027-01-01")))


def test_a_masked_value_is_missing():
    X = np.ma.masked_equal([[1], [3], [-999]], -999)
    assert library.SimpleImputer().fit_transform(X).ravel().tolist() == [1, 3, 2]

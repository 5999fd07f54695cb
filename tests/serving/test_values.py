"""Amounts as text, binary strings and `data.missing` give the scores of clean rows, in every way."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest

from dimbal import load
from dimbal.errors import DataError
from dimbal.export.onnx_file import onnx_file
from tests.command_line import QUICK, dimbal, predicted

N = 1500
JOB = """
[data]
target = "y"
time = "time"
amount = "amount"
filters = [["amount", ">", -50]]
[[history]]
by = "card"
windows = ["1d"]
of = ["amount", "age"]
[split]
test = "8d"
gap = "1d"
"""


def clean_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "time": pd.date_range("2027-01-01", periods=N, freq="30min"),
            "card": rng.integers(-1000, -970, N),
            "amount": rng.normal(600, 500, N).round(2),
            "age": np.where(rng.random(N) < 0.1, np.nan, rng.integers(18, 90, N)),
            "channel": rng.choice(np.array(["web", "café", None]), N),
        }
    )
    risk = 0.05 + 0.3 * (rows.amount > 1000) + 0.2 * rows.channel.isna() + 0.2 * (rows.age > 70)
    return rows.assign(y=np.where(rng.random(N) < risk, "yes", "no"))


CLEAN = clean_rows()
TEXT = CLEAN.assign(
    amount=[f"€{amount:,.2f}".translate(str.maketrans(".,", ",.")) for amount in CLEAN.amount],
    age=CLEAN.age.fillna(-999).astype(int),
    channel=CLEAN.channel.fillna("unknown"),
)
MESSY = TEXT.assign(channel=TEXT.channel.str.encode("utf-8"), y=TEXT.y.str.encode("utf-8"))
IS_TODAY = (CLEAN.time >= "2027-01-31") & (CLEAN.amount > -50)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("values")
    (folder / "job.toml").write_text(JOB)
    for name, rows, options in (
        ("clean", CLEAN, []),
        ("messy", MESSY, ["--set=data.missing=[-999,unknown]"]),
    ):
        rows.to_parquet(data := folder / f"{name}.parquet")
        log = dimbal(
            "submit", folder / "job.toml", "--data", data, *QUICK, *options, "--output", folder / name
        )
        assert "-999" not in log.stderr
    TEXT.to_csv(folder / "messy.csv", index=False)
    TEXT[IS_TODAY].to_csv(folder / "today.csv", index=False)
    MESSY[IS_TODAY].to_parquet(folder / "today.parquet")
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    model = load(folder / "clean")
    return model.predict_proba(model.add_history(CLEAN[IS_TODAY], history=CLEAN))[:, 1]


def test_a_job_learns_what_it_would_from_clean_rows(folder):
    clean, messy = (pd.read_parquet(folder / name / "predictions") for name in ("clean", "messy"))
    pd.testing.assert_frame_equal(messy, clean)
    clean, messy = (
        json.loads((folder / name / "model/model.json").read_text()) for name in ("clean", "messy")
    )
    assert (clean["format_version"], messy["format_version"]) == (2, 3)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_files_and_their_history_are_read_as_in_training(folder, expected, kind, tmp_path):
    history = "--history", folder / f"messy.{kind}"
    log = dimbal("predict", folder / "messy", folder / f"today.{kind}", tmp_path / "out", *history).stderr
    assert "unknown" not in log
    np.testing.assert_allclose(pd.read_parquet(tmp_path / "out")["score"], expected, rtol=1e-9)


def test_alerts_and_monitor_use_the_amounts(folder, expected, tmp_path):
    inputs = folder / "messy", folder / "today.parquet"
    dimbal("alerts", *inputs, tmp_path / "alerts.csv", "--top", 1, "--history", folder / "messy.parquet")
    assert pd.read_csv(tmp_path / "alerts.csv").amount[0] == CLEAN.amount[IS_TODAY].iloc[expected.argmax()]
    for name in ("clean", "messy"):
        dimbal("monitor", folder / name, folder / f"{name}.parquet", tmp_path / name, "--no-check")
    clean, messy = (json.loads((tmp_path / name / "monitor.json").read_text()) for name in ("clean", "messy"))
    assert (messy["drift"], messy["periods"]) == (clean["drift"], clean["periods"])


@pytest.mark.parametrize(
    "rows", [MESSY, TEXT, MESSY.astype({"channel": "category", "y": pd.ArrowDtype(pa.binary())})]
)
def test_rows_in_memory_are_read_as_in_training(folder, expected, rows):
    model = load(folder / "messy")
    today = model.add_history(rows[IS_TODAY], history=rows)
    for given in (today, pa.table(today), today[model.features].to_numpy(), today.to_dict("records")):
        np.testing.assert_allclose(model.predict_proba(given)[:, 1], expected, rtol=1e-9)
    with_numbers = today.assign(amount=CLEAN.amount)
    for dicts in (today[:8].to_dict("records"), with_numbers.to_dict("records")):
        scores = [model.predict_proba(row)[0, 1] for row in dicts]
        np.testing.assert_allclose(scores, expected[: len(scores)], rtol=1e-9)
    clean = load(folder / "clean")
    assert model.reasons(today).equals(clean.reasons(clean.add_history(CLEAN[IS_TODAY], history=CLEAN)))


def test_an_onnx_graph_knows_the_missing_values(folder, expected):
    model = load(folder / "messy")
    today = model.add_history(TEXT[IS_TODAY], history=TEXT).assign(amount=CLEAN.amount)
    assert (today.age == -999).any() and (today.channel == "unknown").any()
    inputs = {name: today[[name]].to_numpy(object if name == "channel" else float) for name in model.features}
    [scores] = onnxruntime.InferenceSession(onnx_file(model)).run(["score"], inputs)
    np.testing.assert_allclose(scores, expected, atol=1e-6)


def test_another_currency_is_refused(folder, tmp_path):
    model = load(folder / "messy")
    today = model.add_history(TEXT[IS_TODAY], history=TEXT).assign(amount="$1.50")
    with pytest.raises(DataError, match=r"'\$1.50' is not an amount in €"):
        model.predict_proba(today)
    today.to_csv(tmp_path / "new.csv")
    today.to_parquet(tmp_path / "new.parquet")
    for file in ("new.csv", "new.parquet"):
        log = dimbal("predict", folder / "messy", tmp_path / file, tmp_path / "out", exit_code=3).stderr
        assert "as amounts in €, but it has $" in log


def test_scoring_can_list_more_missing_values(folder, expected, tmp_path):
    for name, rows in (("today", CLEAN[IS_TODAY]), ("lake", CLEAN)):
        rows.fillna({"age": -999}).to_parquet(tmp_path / f"{name}.parquet")
    options = "--history", tmp_path / "lake.parquet", "--set", "data.missing=-999"
    scores = predicted(folder / "clean", tmp_path / "today.parquet", tmp_path / "out", *options)
    np.testing.assert_allclose(scores["score"], expected, rtol=1e-9)

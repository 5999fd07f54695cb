"""A model knows what its input should look like."""

import json
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dimbal import DataError, load, run
from tests.command_line import dimbal, predicted
from tests.job.store.test_format1 import FIXTURES

DAY = 1440
CONTAINERS = [lambda rows: rows, pa.table, pl.from_pandas, lambda rows: dd.from_pandas(rows, 2)]


def days(first, count=1):
    """A row a minute, with features that are easily taken for faulty."""
    minute = np.arange(first * DAY, (first + count) * DAY)
    rng, n = np.random.default_rng(first), len(minute)
    fraud, channel = rng.random(n) < 0.03, rng.choice(["till", "web", "atm"], n, p=[0.6, 0.3, 0.1])
    return pd.DataFrame(
        {
            "amount": rng.lognormal(3 + fraud, 1.5).round(2),
            "age": np.where(channel == "atm", np.nan, rng.normal(40 - 5 * fraud, 10)),
            "balance": rng.normal(0, 500, n),
            "chargebacks": np.where(rng.random(n) < 0.01, rng.random(n), np.nan),
            "risk": np.where(fraud, rng.uniform(0.2, 1, n), rng.exponential(0.02, n) * (rng.random(n) < 0.2)),
            "days_since": np.where(rng.random(n) < 0.97, -1, rng.uniform(150, 250, n)),
            "counter": minute * 1.5,
            "clock": minute % DAY / 60,
            "weekend": minute // DAY % 7 > 4,
            "channel": channel,
            "shop": np.char.add("shop ", (rng.zipf(1.2, n) % 400).astype(str)),
            "fraud": (fraud ^ (rng.random(n) < 0.005)) * 1,
            "price": np.where(rng.random(n) < 0.7, 9.99, rng.lognormal(2, 1, n)),
        }
    )


def trained(data, folder, **settings):
    features = [name for name in days(0) if name != "fraud"]
    job = {"data": {"path": str(data), "target": "fraud", "features": features}, "samplers": ["random_under"]}
    return run(job, output=folder, settings={"cv.folds": 0, "cluster.threads": 1} | settings, quiet=True)


def scored(model, rows):
    return np.asarray(model.predict_proba(rows))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked")
    days(0, 28).to_parquet(folder / "rows.parquet")
    trained(folder / "rows.parquet", folder / "run")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return load(folder / "run")


FAULTS = [
    (lambda rows: rows.assign(age=np.nan), r"'age' is missing in 100% of the rows, against 10% in training"),
    (lambda rows: rows.assign(price=rows["price"] * 100), r"'price' has a typical size of 999"),
    (lambda rows: rows.assign(channel=None), r"'channel' is missing or unknown in 100% .* against 0%"),
    (lambda rows: rows.assign(shop="new"), r"'shop' is missing or unknown in 100%"),
    (lambda rows: rows.assign(amount=rows["amount"] * 100), r"'amount' .* size of [12],\d{3} .* against 2\d"),
    (lambda rows: rows.assign(amount=rows["amount"] / 100), r"'amount' has a typical size of 0\.[12]"),
]


@pytest.mark.parametrize(("spoil", "message"), FAULTS)
def test_a_spoilt_day_stops_predict(folder, tmp_path, spoil, message):
    spoil(days(30)).to_parquet(data := tmp_path / "day.parquet")
    stopped = dimbal("predict", folder / "run", data, tmp_path / "out", exit_code=3).stderr
    assert pd.Series(stopped).str.contains(message).all() and "--no-check" in stopped
    assert not [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert len(predicted(folder / "run", data, tmp_path / "out", "--no-check")) == DAY


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("spoil", "message"), FAULTS)
def test_a_spoilt_day_stops_a_loaded_model(folder, model, container, spoil, message):
    rows = container(spoil(days(30)))
    for method in (model.predict, model.predict_proba):
        with pytest.raises(DataError, match=f"{message}.*check=False"):
            np.asarray(method(rows))
    assert len(scored(load(folder / "run", check=False), rows)) == DAY


@pytest.mark.parametrize(("spoil", "message"), FAULTS)
def test_one_spoilt_day_in_a_month_is_found(model, spoil, message):
    month = pd.concat([days(30, 12), spoil(days(42)), days(43, 18)])
    with pytest.raises(DataError, match=message.split()[0] + r".* rows 17,\d{3} to 18,\d{3}"):
        model.predict(month)


def test_predict_finds_it_too_on_real_workers(folder, tmp_path, client):
    (tmp_path / "month").mkdir()
    for day in range(30, 61):
        days(day).assign(**{"age": np.nan} if day == 42 else {}).to_parquet(tmp_path / f"month/{day}.parquet")
    command = ["predict", folder / "run", tmp_path / "month", tmp_path / "out"]
    stopped = dimbal(*command, "--scheduler", client.scheduler.address, exit_code=3)
    assert "'age' is missing in 100% of rows 17," in stopped.stderr


ORDINARY = {
    "a weekend day": lambda: days(33),
    "years later": lambda: days(3000),
    "the first hours": lambda: days(0).head(120),
    "just after midnight": lambda: days(30, 14).query("clock < 0.3"),
    "only frauds": lambda: days(30, 14).query("fraud == 1"),
    "only large amounts": lambda: days(30, 14).query("amount > 700"),
    "only rows without the sentinel": lambda: days(30, 14).query("days_since > 0"),
    "prices tripled": lambda: days(30).eval("amount = amount * 3"),
    "a sparse column empty": lambda: days(30).assign(chargebacks=np.nan),
    "sorted by channel": lambda: days(30, 7).sort_values("channel"),
    "sorted by amount": lambda: days(30, 7).sort_values("amount"),
    "sorted by a signed number": lambda: days(30, 7).sort_values("balance"),
    "a small batch with gaps": lambda: days(30).head(50).assign(age=np.nan, channel="new"),
    "a burst at a new shop": lambda: pd.concat([days(30, 28), days(58).head(250).assign(shop="new")]),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_rows_pass(model, name):
    rows = ORDINARY[name]()
    assert len(scored(model, rows)) == len(rows) >= 50


def test_the_profile_describes_the_real_training_rows(model):
    rows, profile = days(0, 28), model.profile
    for name, column in zip(model.layout.numeric, profile.numeric, strict=True):
        values = rows[name].astype(float)
        bins = pd.cut(values, [-np.inf, *column.edges, np.inf]).value_counts(sort=False)
        np.testing.assert_allclose(column.shares, bins / len(rows), atol=0.01)
        assert column.missing == pytest.approx(values.isna().mean(), abs=0.01)
        assert column.sequential == (name in ("counter", "clock", "weekend"))
    amount, weekend = (profile.numeric[model.layout.numeric.index(name)] for name in ("amount", "weekend"))
    assert amount.shares == pytest.approx([0.1] * 10, abs=0.002) and weekend.edges == [0.5]
    assert not set(profile.numeric[1].edges) & set(rows["age"])
    for (name, levels), column in zip(model.layout.levels.items(), profile.categorical, strict=True):
        np.testing.assert_allclose(column.shares, rows[name].value_counts(normalize=True)[levels], atol=0.01)
        assert column.unknown == pytest.approx(1 - rows[name].isin(levels).mean(), abs=0.01)


def test_the_profile_is_the_same_on_any_files_and_workers(model, tmp_path, client):
    (tmp_path / "data").mkdir()
    rows = days(0, 28)
    for index, part in enumerate([rows[:777], rows[777:30_000], rows[30_000:]]):
        part.to_parquet(tmp_path / f"data/{index}.parquet", index=False)
    assert trained(tmp_path / "data", tmp_path / "run").model.profile == model.profile


def test_the_check_imports_no_scikit_learn(folder, tmp_path):
    command = ["-X", "importtime", "-m", "dimbal", "predict", "run", "rows.parquet", tmp_path / "out"]
    done = subprocess.run([sys.executable, *command], cwd=folder, capture_output=True, text=True, check=True)
    assert "dimbal.serving.input_check" in done.stderr and "sklearn" not in done.stderr.split()


@pytest.mark.parametrize(
    ("spoilt", "message"),
    [
        ({"risk": np.nan}, "'risk' is missing in 100%"),
        ({"channel": "app"}, "'channel' is missing or unknown in 100%"),
        ({"shop": None}, "'shop' is missing or unknown in 100%"),
        ({"amount": lambda rows: rows["amount"] * 100}, "'amount' has a spread of [23],"),
    ],
)
def test_a_model_without_a_profile_checks_what_it_can(spoilt, message):
    assert "profile" not in json.loads((FIXTURES / "boosted/model/model.json").read_text())
    rows, model = pd.read_parquet(FIXTURES / "rows.parquet"), load(FIXTURES / "boosted")
    with pytest.raises(DataError, match=message):
        model.predict(rows.assign(**spoilt))
    for ordinary in (
        rows.assign(**spoilt)[:50],
        rows[rows["fraud"] == 1],
        rows.eval("visits = visits + 900"),
    ):
        assert len(model.predict(ordinary)) == len(ordinary)


@pytest.mark.parametrize("kind", [object, "str", pd.ArrowDtype(pa.string())])
def test_a_flag_is_scored_the_same_from_text(model, kind):
    rows = days(32, 2)
    spelt = rows.assign(weekend=rows["weekend"].map({True: "TRUE", False: "false"}).astype(kind))
    np.testing.assert_array_equal(scored(model, spelt), scored(model, rows))


@pytest.mark.parametrize(("name", "code"), [("age", -999), ("balance", 999999), ("amount", 0)])
def test_a_column_of_codes_for_missing_is_refused(model, name, code):
    with pytest.raises(DataError, match=f"'{name}' is {code} in 100% of the rows"):
        model.predict(days(30).assign(**{name: code}))

"""Invented rows in the layout of IBM's card transactions, from `dimbal init` to alerts, with no editing."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from dimbal import load
from tests.command_line import QUICK, dimbal, predicted

PARTS = ["Year", "Month", "Day", "Time"]


def card_rows(n_rows=5000, n_users=40, days=900, rate=0.04):
    """Every cell as text, sorted by user, card and time; and the times."""
    rng = np.random.default_rng(0)
    user, shop = rng.integers(n_users, size=n_rows), rng.integers(60, size=n_rows)
    card, is_fraud = rng.integers(1 + user % 4), rng.random(n_rows) < rate
    times = pd.Timestamp("2016-01-01") + pd.to_timedelta(rng.integers(days * 1440, size=n_rows), "min")
    is_online = rng.random(n_rows) < np.where(is_fraud, 0.7, 0.1)
    columns = {
        "User": user,
        "Card": card,
        "Year": times.year,
        "Month": times.month,
        "Day": times.day,
        "Time": times.strftime("%H:%M"),
        "Amount": [f"${one:.2f}" for one in rng.lognormal(3.5 + is_fraud) - 10],
        "Use Chip": np.where(is_online, "Online Transaction", "Swipe Transaction"),
        "Merchant Name": rng.integers(-(2**63), 2**63, 60)[shop],
        "Merchant City": np.where(is_online, "ONLINE", np.char.add("Town ", (shop % 25).astype(str))),
        "Merchant State": np.where(is_online, "", np.array(["CA", "NY", "TX"])[shop % 3]),
        "Zip": np.where(is_online, "", (91_750.0 + shop % 25).astype(str)),
        "MCC": 5411 + 13 * (shop % 30),
        "Errors?": np.where(rng.random(n_rows) < 0.02, "Bad PIN,Insufficient Balance", ""),
        "Is Fraud?": np.where(is_fraud, "Yes", "No"),
    }
    order = np.lexsort([times, card, user])
    return pd.DataFrame(columns).astype(str).iloc[order].reset_index(drop=True), times[order]


def save(rows, name):
    rows.to_csv(name, index=False) if name.endswith(".csv") else rows.to_parquet(name)
    return name


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_from_init_to_alerts(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, times = card_rows()
    data = save(rows, f"cards.{kind}")
    init = dimbal("init", data, "--target", "Is Fraud?")
    text, job = init.stdout, tomllib.loads(init.stdout)
    assert "Year" not in init.stderr  # The log must not list it among the features.
    assert [job["data"][key] for key in ("time", "group", "amount")] == [PARTS, "User", "Amount"]
    assert [table["by"] for table in job["history"]] == ["User", ["User", "Card"], "Merchant Name"]

    (tmp_path / "job.toml").write_text(text)
    dimbal("submit", "job.toml", *QUICK, "--model", "logistic", "--output", "run")
    model = load("run")
    assert model.index["format_version"] == 3 and {"MCC", "Zip"} <= model.layout.levels.keys()
    assert [name for name in model.own_features if name in model.layout.numeric] == ["Amount"]
    assert not {*PARTS, "User", "Card", "Merchant Name"} & {*model.features}
    tested = pd.read_parquet("run/predictions").set_index("_row")["score"]
    assert times[tested.index].min() > times.delete(tested.index).max()

    is_new = times >= "2018-06-01"
    new = save(rows[is_new], f"new.{kind}")
    scores = predicted("run", new, "scores", "--history", data)["score"]
    np.testing.assert_allclose(scores, tested[rows.index[is_new]])
    dimbal("alerts", "run", new, "alerts.csv", "--history", data, "--top", 1)
    alerts = pd.read_csv("alerts.csv")
    assert len(alerts) == 18 and {*pd.to_datetime(alerts["Year_Month_Day_Time"])} <= {*times[is_new]}

    if kind == "csv":
        frame = pd.read_csv(data).assign(Amount=rows["Amount"].str[1:].astype(float))
        np.testing.assert_allclose(model.predict_proba(frame)[is_new, 1], scores)
        dimbal("monitor", "run", data, "monitored")
        lacking = save(rows[is_new].drop(columns="Day"), "lacking.csv")
        assert "'Day'" in dimbal("predict", "run", lacking, "out", "--history", data, exit_code=3).stderr

"""A small raw lake of card transactions, and jobs with history on it."""

import json

import numpy as np
import pandas as pd

from dimbal import run
from tests.command_line import dimbal

START = pd.Timestamp("2027-01-01")
WINDOWS = ["1d", "3d"]  # With the gap of two days, features look back five days.
TABLES = [{"by": "card", "windows": WINDOWS, "distinct": ["shop"]}, {"by": "shop", "windows": WINDOWS}]


def day(number):
    return START + pd.Timedelta(days=number)


def raw_rows(n_days=24, per_day=300):
    """Two shops at a time are compromised, for a week. Only their history can show it."""
    rng, n_rows = np.random.default_rng(0), n_days * per_day
    days = np.sort(rng.uniform(0, n_days, n_rows))
    shops = rng.integers(30, size=n_rows)
    is_compromised = (shops == days // 7) | (shops == 10 + (days + 3) // 7)
    return pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "time": (START + pd.to_timedelta(days, "D")).floor("s").as_unit("us"),
            "card": [f"c{card}" for card in rng.integers(200, size=n_rows)],
            "shop": shops,
            "channel": rng.choice(["web", "store"], n_rows),
            "amount": rng.lognormal(3, 1, n_rows).round(2),
            "fraud": (rng.random(n_rows) < np.where(is_compromised, 0.9, 0.005)) * 1,
        }
    )


def between(rows, first, stop):
    return rows[(rows["time"] >= day(first)) & (rows["time"] < day(stop))]


def write_lake(rows, folder, days=None):
    for date, own in rows.groupby(rows["time"].dt.date if days is None else days):
        (folder / f"day={date}").mkdir(parents=True)
        own.to_parquet(folder / f"day={date}/part-0.parquet", index=False)
    return folder


def job_keys(path, history=TABLES, split=None, **data):
    return {
        "data": {"path": str(path), "target": "fraud", "id": ["id"], "time": "time", "amount": "amount"}
        | data,
        "history": history,
        "split": {"gap": "2d", "test": "4d"} if split is None else split,
        "samplers": ["none"],
        "cv": {"folds": 0},
    }


def trained(keys, output, **settings):
    return run(keys, output=output, settings={"cluster.threads": 1} | settings, quiet=True)


def command(name, keys, folder, *arguments, exit_code=0):
    """`dimbal NAME JOB.toml ...`, for a job with these keys."""
    (folder / "job.toml").write_text("".join(f"{key} = {_toml(value)}\n" for key, value in keys.items()))
    return dimbal(name, folder / "job.toml", *arguments, exit_code=exit_code)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(one)}" for key, one in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)

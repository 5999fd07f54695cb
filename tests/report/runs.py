"""Small jobs that strain the report."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from tests.command_line import dimbal as command

FEATURE = '<img src=x onerror="window.injected=1">'
TARGET = "</title><script>window.injected=1</script>"
FRAUD, HONEST = '"><b id=injected>{{7*7}}', "ok & fine"
FIRST_ID = "00734921"


def payments_job(folder, n_rows=3000):
    """Its column names and labels are markup."""
    rng = np.random.default_rng(0)
    is_fraud = rng.random(n_rows) < 0.06
    frame = pd.DataFrame(
        {
            "payment": [f"{FIRST_ID}{row:04}" for row in range(n_rows)],
            "time": pd.date_range("2026-01-01", periods=n_rows, freq="15min"),
            "amount": rng.lognormal(4, 1, n_rows).round(2),
            FEATURE: rng.normal(2.0 * is_fraud),
            "noise": rng.normal(size=n_rows),
            TARGET: np.where(is_fraud, FRAUD, HONEST),
        }
    )
    frame.to_csv(folder / "payments.csv", index=False)
    data = {"path": str(folder / "payments.csv"), "target": TARGET, "id": ["payment"]}
    return {
        "name": "payments",
        "data": data | {"time": "time", "amount": "amount"},
        "samplers": ["none"],
        "cv": {"folds": 2},
        "output": {"path": str(folder / "runs" / "first")},
    }


KINDS = [
    f"{way} {channel}"
    for way in ("Card not present,", "Account takeover by", "Merchant collusion:")
    for channel in ("domestic e-commerce", "cross-border telephone order", "subscription", "stolen password")
]
LONG_FRAUD = "confirmed \N{RIGHT-TO-LEFT OVERRIDE}duarf " + "chargeback" * 13
LONG_HONEST = "no dispute was raised by the cardholder within the time that the scheme allows " * 2 + "for it"


def demo_job(folder):
    command("generate", folder / "lake", "--rows", 12_000, "--fraud-rate", 0.04)
    job = tomllib.loads((Path(__file__).parents[2] / "jobs/demo.toml").read_text())
    job["data"]["path"] = str(folder / "lake")
    return job | {"gate": {"min_roc_auc": 0.6}, "evaluate": {"by": ["channel", "merchant_id"]}}


def classes_job(folder):
    """Twelve classes with long names."""
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(12), [5000, *range(400, 70, -30)]))
    frame = _rows(labels).assign(label=np.array(KINDS)[labels])
    return _job(folder, frame, time="time", amount="amount") | {"samplers": ["none", "random_over"]}


def grid_job(folder):
    """Thirty points with long names, chosen by a small metric, with an alert budget and a first gate."""
    frame = _rows((np.random.default_rng(0).random(1500) < 0.04).astype(int))
    grid = {"max_iter": [100], "tol": [0.0001], "C": [round(0.01 * 1.2**n, 4) for n in range(30)]}
    return _job(folder, frame, time="time", amount="amount") | {
        "models": [{"kind": "logistic", "name": "regression_for_the_card_review_team" * 3, "grid": grid}],
        "cv": {"folds": 0, "select_by": "brier"},
        "threshold": {"rule": "alerts", "value": 4},
        "gate": {"max_drop": 0.02},
    }


def labels_job(folder):
    """Very long labels and names, weights, and a precision that is out of reach."""
    rng = np.random.default_rng(0)
    is_fraud = rng.random(1500) < 0.1
    frame = pd.DataFrame(
        {
            "signal" * 25: rng.normal(1.0 * is_fraud),
            "region": rng.choice(["north", "south" * 30, LONG_FRAUD], 1500, p=[0.9, 0.05, 0.05]),
            "weight": np.where(is_fraud, 1.0, 10.0),
            "label": np.where(is_fraud, LONG_FRAUD, LONG_HONEST),
        }
    )
    return _job(folder, frame, weight="weight") | {
        "models": [{"kind": "tree", "max_depth": 2}],
        "evaluate": {"by": ["region"]},
        "threshold": {"rule": "precision", "value": 0.95},
    }


def _rows(labels):
    rng, times = np.random.default_rng(1), pd.date_range("2026-01-01", periods=len(labels), freq="30min")
    amounts = rng.lognormal(4, 1, len(labels))
    return pd.DataFrame({"x": rng.normal(3 * labels), "amount": amounts, "time": times, "label": labels})


def _job(folder, frame, **columns):
    frame.to_parquet(folder / "rows.parquet")
    data = {"path": str(folder / "rows.parquet"), "target": "label", **columns}
    return {"data": data, "samplers": ["none"], "cv": {"folds": 0}}

"""A small job whose column names and labels are markup."""

import numpy as np
import pandas as pd

FEATURE = '<img src=x onerror="window.injected=1">'
TARGET = "</title><script>window.injected=1</script>"
FRAUD, HONEST = '"><b id=injected>{{7*7}}', "ok & fine"
FIRST_ID = "00734921"


def payments_job(folder, n_rows=3000):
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

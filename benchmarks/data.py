"""Rows to time. They are drawn from the public data sets in the folder that DIMBAL_DATASETS names."""

import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

ROWS_PER_FILE = 250_000
SHAPES = [
    *("2 columns", "500 columns", "many duplicates", "heavy tails"),
    *("mostly categorical", "ten classes", "10% minority", "sorted by label"),
]


def datasets():
    if "DIMBAL_DATASETS" not in os.environ:
        sys.exit("Set DIMBAL_DATASETS to the folder of public data sets; see docs/performance.md.")
    return Path(os.environ["DIMBAL_DATASETS"])


@cache
def _cards():
    cards = pd.read_csv(datasets() / "creditcard_sample.csv")
    features = cards.drop(columns=["Time", "Class"])
    features["Amount"] = (features["Amount"] - features["Amount"].mean()) / features["Amount"].std()
    return features.to_numpy(), cards["Class"].to_numpy()


def labels(n_rows, n_minority, rng):
    return rng.permutation(np.arange(n_rows) < n_minority).astype(np.int64)


def card_like(n_rows, n_minority, seed=0):
    """Credit-card rows drawn by class, with noise of 0.3 standard deviations."""
    (real, classes), rng = _cards(), np.random.default_rng(seed)
    y = labels(n_rows, n_minority, rng)
    sources = np.empty(n_rows, np.int64)
    for label in (0, 1):
        sources[y == label] = rng.choice(np.flatnonzero(classes == label), (y == label).sum())
    return real[sources] + rng.standard_normal((n_rows, 29), np.float32) * (0.3 * real.std(axis=0)), y


def handbook(n_rows):
    frame = pd.read_parquet(datasets() / "handbook")[:n_rows]
    X = frame.filter(regex="TX_AMOUNT|TX_DURING|_WINDOW").to_numpy(float)
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0)), frame["TX_FRAUD"].to_numpy()


def awkward(kind, n_rows):
    """Shapes that the search is not built around."""
    rng = np.random.default_rng(1)
    y = labels(n_rows, n_rows // (10 if kind == "10% minority" else 100), rng)
    if kind == "ten classes":
        y = rng.choice(10, n_rows, p=[0.82, *np.linspace(0.01, 0.03, 9)])
    y = np.sort(y) if kind == "sorted by label" else y
    width = {"2 columns": 2, "500 columns": 500}.get(kind, 20)
    X = rng.standard_t(1.5, (n_rows, width)) if kind == "heavy tails" else rng.normal(size=(n_rows, width))
    X += rng.normal(0, min(0.5, 2 / width**0.5), (10, width))[y]
    if kind == "many duplicates":
        X = X[rng.integers(500, size=n_rows)]
    if kind == "mostly categorical":
        X[:, 4:] = np.digitize(X[:, 4:], [-1, -0.3, 0.3, 1])
    return X, y


def write_lake(folder, n_rows, share, dtype=np.float64, with_time=False):
    """Card-like rows as Parquet files. A finished folder is used again."""
    if (folder / "_SUCCESS").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, n_rows, ROWS_PER_FILE)):
        size = min(ROWS_PER_FILE, n_rows - start)
        X, y = card_like(size, round((start + size) * share) - round(start * share), seed=number)
        frame = pd.DataFrame(X.astype(dtype), columns=[f"V{i}" for i in range(1, 30)])
        if with_time:
            frame["Time"] = np.arange(start, start + size) * 0.6
        frame.assign(Class=y).to_parquet(folder / f"part-{number:05}.parquet", use_dictionary=["Class"])
    (folder / "_SUCCESS").touch()
    return folder

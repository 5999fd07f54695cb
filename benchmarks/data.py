"""Rows to time. They are drawn from the public data sets in the folder that DIMBAL_DATASETS names."""

import os
import sys
from functools import cache, partial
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


def text_like(n_rows, n_words, commonest):
    """Word counts of unit length, with Zipf's frequencies from the word of rank `commonest` on."""
    from scipy.sparse import csr_matrix
    from sklearn.preprocessing import normalize

    rng = np.random.default_rng(0)
    words = np.exp(rng.uniform(np.log(commonest), np.log(100_000), n_rows * n_words)).astype(np.int32)
    counts = csr_matrix((np.ones(len(words)), (np.arange(n_rows).repeat(n_words), words)))
    return normalize(counts), labels(n_rows, n_rows // 20, rng)


def handbook(n_rows):
    frame = pd.read_parquet(datasets() / "handbook")[:n_rows]
    X = frame.filter(regex="TX_AMOUNT|TX_DURING|_WINDOW").to_numpy(float)
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0)), frame["TX_FRAUD"].to_numpy()


def public(name):
    """A small public set as it is: a frame of features, and whether each row is of the rare class."""
    file, options, target, rare, unused = {
        "mammography": ("mammography.csv", {"header": None}, 6, "'1'", []),
        "bank": ("bank.csv", {"sep": ";"}, "y", "yes", []),
        "attrition": ("Attrition_train_validation.CSV", {}, "Attrition", "Yes", ["EmployeeNumber"]),
        "cards": ("creditcard_sample.csv", {}, "Class", 1, ["Time"]),
    }[name]
    frame = pd.read_csv(datasets() / file, **options)
    return frame.drop(columns=[target, *unused]).rename(columns=str), (frame[target] == rare).to_numpy(int)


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


def correlated(n_rows, n_minority, seed=0, width=24):
    """Columns that mix six factors. The minority is shifted along them, and more spread out."""
    fixed, rng = np.random.default_rng(101), np.random.default_rng(seed)
    y, factors = labels(n_rows, n_minority, rng), rng.standard_normal((n_rows, 6), np.float32)
    factors[y == 1] = 1.5 * factors[y == 1] + fixed.choice([-1.2, 1.2], 6)
    noise = 0.3 * rng.standard_normal((n_rows, width), np.float32)
    return factors @ fixed.normal(0, 0.4, (6, width)) + noise, y


def clustered(n_rows, n_minority, seed=0, width=24, degrees=None):
    """Forty clusters of unequal size and spread. The minority lies at the edge of eight of them.

    With `degrees`, each row's distance from its centre has the tails of Student's t.
    """
    fixed, rng = np.random.default_rng(102), np.random.default_rng(seed)
    centres, spreads = fixed.normal(0, 2, (40, width)), fixed.uniform(0.5, 1.5, (40, 1))
    y, cluster = labels(n_rows, n_minority, rng), rng.choice(40, n_rows, p=fixed.dirichlet(np.ones(40)))
    cluster[y == 1] = rng.integers(8, size=n_minority)
    offsets = rng.standard_normal((n_rows, width), np.float32)
    if degrees:
        offsets *= np.sqrt(degrees / rng.chisquare(degrees, (n_rows, 1)))
    offsets[y == 1] += fixed.normal(0, 0.8, (8, width))[cluster[y == 1]]
    return centres[cluster] + spreads[cluster] * offsets, y


def heavy_tailed(n_rows, n_minority, seed=0, width=24):
    """Log-normal amounts and Student's t columns. Each of four kinds of minority row differs in five."""
    fixed, rng = np.random.default_rng(103), np.random.default_rng(seed)
    y, X = labels(n_rows, n_minority, rng), rng.standard_t(2.5, (n_rows, width))
    X[:, ::2] = rng.standard_normal(X[:, ::2].shape, np.float32)
    shifts = np.array([fixed.permutation(np.arange(width) < 5) for _ in range(4)]) * 2.2
    X[y == 1] += shifts[rng.integers(4, size=n_minority)]
    X[:, ::2] = np.exp(1.5 * X[:, ::2])
    return X, y


# Each is `draw(n_rows, n_minority, seed)`. The seed changes the rows, but not their distribution.
GENERATORS = {
    "correlated": correlated,
    "clustered": clustered,
    "heavy-tailed": heavy_tailed,
    "clustered heavy-tailed": partial(clustered, degrees=3),
}


def write_lake(folder, n_rows, share, dtype=np.float64, with_time=False, draw=card_like):
    """Drawn rows as Parquet files. A finished folder is used again."""
    if (folder / "_SUCCESS").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, n_rows, ROWS_PER_FILE)):
        size = min(ROWS_PER_FILE, n_rows - start)
        X, y = draw(size, round((start + size) * share) - round(start * share), seed=number)
        frame = pd.DataFrame(X.astype(dtype), columns=[f"V{i}" for i in range(1, X.shape[1] + 1)])
        if with_time:
            frame["Time"] = np.arange(start, start + size) * 0.6
        frame.assign(Class=y).to_parquet(folder / f"part-{number:05}.parquet", use_dictionary=["Class"])
    (folder / "_SUCCESS").touch()
    return folder

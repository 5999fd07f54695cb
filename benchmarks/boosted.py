"""Boosted trees beside XGBoost on every row, with the same trees: `python -m benchmarks.boosted [words]`.

The sample was not tuned on these shapes. `SHRINK=10` in the environment uses a tenth of the rows.
"""

import json
import os
import shutil
import time
from functools import partial

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.data import GENERATORS, write_lake
from benchmarks.jobs import OURS, PEER, THEIRS
from benchmarks.peer_script import boosted_by_xgboost
from benchmarks.timing import DIMBAL, SCRATCH, apart, command, heading, report, wanted

SHRINK = int(os.environ.get("SHRINK", "1"))
SHAPES, SHARE, FOLDS = ("correlated", "clustered", "heavy-tailed"), 0.005, 3


def fitted(side, shape, n_rows):
    """The seconds of one fit after a small one, and its average precision on as many new rows."""
    (X, y), (X_test, y_test) = (GENERATORS[shape](n_rows, int(SHARE * n_rows), seed) for seed in (0, 1))
    X, X_test = X.astype(np.float32), X_test.astype(np.float32)

    def fit(X, y, **settings):
        if side == "peer":
            return boosted_by_xgboost(X, y, **settings)
        from dimbal import BoostedClassifier

        return BoostedClassifier(random_state=0, **settings).fit(X, y)

    fit(X[:200_000], y[:200_000], n_estimators=2)
    started = time.perf_counter()
    model = fit(X, y)
    return time.perf_counter() - started, average_precision_score(y_test, model.predict_proba(X_test)[:, 1])


def fit(shape, work):
    (peer, expected), (ours, found) = (
        apart(side, fitted, side, shape, 2_000_000 // SHRINK) for side in ("peer", "dimbal")
    )
    missed = "" if found >= expected - 0.005 else ", missed"
    report(work, peer, ours, 10, f"AP {found:.4f} / {expected:.4f}{missed}")


def job(shape, millions, target, work):
    def submit(n_rows):
        lake = write_lake(SCRATCH / f"{shape}-{n_rows}", n_rows, SHARE, np.float32, draw=GENERATORS[shape])
        for folder in OURS, THEIRS:
            shutil.rmtree(folder, ignore_errors=True)
        options = ["--model", "boosted", "--sampler", "none", "--set", f"cv.folds={FOLDS}"]
        return lake, command(
            *DIMBAL, "submit", "--data", lake, "--target", "Class", "--output", OURS, *options
        )

    submit(250_000)  # Compiles the kernels.
    lake, ours = submit(millions * 1_000_000 // SHRINK)
    peer = command(*PEER, "boost-job", lake, THEIRS, FOLDS)
    [found] = json.loads((OURS / "metrics.json").read_text())["candidates"]
    expected = json.loads((THEIRS / "metrics.json").read_text())
    precisions = f"{found['test']['average_precision']:.3f} / {expected['test']:.3f} on other splits"
    memory = f"{ours.total / 1e9:.2f} GB / {peer.total / 1e9:.2f} GB"
    report(
        work,
        peer.seconds,
        ours.seconds,
        target,
        f"AP {precisions}; {found['rows_used']:,} rows used; {memory}",
    )


CASES = {
    **{f"BoostedClassifier.fit, 2M x 24, {shape}": partial(fit, shape) for shape in SHAPES},
    **{f"Job, three folds, 3M x 24, {shape}": partial(job, shape, 3, 5) for shape in SHAPES},
    **{f"Job, three folds, 20M x 24, {shape}": partial(job, shape, 20, 10) for shape in SHAPES},
}

if __name__ == "__main__":
    heading()
    for work, case in wanted(CASES).items():
        case(work)

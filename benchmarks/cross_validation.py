"""How often `cross_validate` reads its input, and its CPU time: `python benchmarks/cross_validation.py`.

The input is Parquet, on a worker with too little memory to persist it. With `n_jobs=1` the folds run one at
a time and share nothing. The exit code is 1 if the scores differ between the two.
"""

import sys
import tempfile
import time
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB

import dimbal

ROWS, COLUMNS, FILES = 400_000, 20, 8
MEMORY_LIMIT = "400MB"
ESTIMATORS = {
    "LogisticRegression": dimbal.LogisticRegression(),
    "scaler, SMOTE, logistic": dimbal.make_pipeline(
        dimbal.StandardScaler(),
        dimbal.SMOTE(sampling_strategy=0.1, random_state=0),
        dimbal.LogisticRegression(),
    ),
    "undersampler, PCA, GaussianNB": dimbal.make_pipeline(
        dimbal.RandomUnderSampler(random_state=0), PCA(5), GaussianNB()
    ),
}


def write_files(folder):
    rng = np.random.default_rng(0)
    for number in range(FILES):
        frame = pd.DataFrame(rng.normal(size=(ROWS // FILES, COLUMNS))).add_prefix("x")
        frame["label"] = (frame["x0"] + rng.normal(size=len(frame)) > 3.5).astype(int)
        frame.to_parquet(folder / f"{number}.parquet")


def read_and_log(file):
    with open(file.with_name("reads"), "a") as log:
        log.write(".")
    return pd.read_parquet(file)


def measure(estimator, folder, n_folds, n_jobs):
    """Reads of each file, CPU seconds, and the scores."""
    files = sorted(folder.glob("*.parquet"))
    frame = dd.from_map(read_and_log, files, meta=pd.read_parquet(files[0])[:0])
    (folder / "reads").write_text("")
    started = time.process_time()
    scores = dimbal.cross_val_score(
        estimator, frame.drop(columns="label"), frame["label"], cv=n_folds, scoring="roc_auc", n_jobs=n_jobs
    )
    return (folder / "reads").stat().st_size / FILES, time.process_time() - started, scores


def main():
    # The worker is in this process, so that its CPU time counts. Its limit is only a figure to plan by.
    settings = {
        "distributed.worker.memory." + key: False for key in ("target", "spill", "pause", "terminate")
    }
    cluster = {"n_workers": 1, "processes": False, "dashboard_address": "127.0.0.1:0", "silence_logs": 40}
    with (
        tempfile.TemporaryDirectory() as name,
        dask.config.set(settings),
        Client(memory_limit=MEMORY_LIMIT, **cluster),
    ):
        write_files(folder := Path(name))
        print(f"{'':36}{'reads of each file':>24}{'CPU seconds':>24}")
        print(f"{'estimator':30}{'folds':>6}" + f"{'n_jobs=1':>12}{'shared':>12}" * 2)
        agree = True
        for title, estimator in ESTIMATORS.items():
            measure(estimator, folder, 2, None)  # Loads the compiled kernels.
            for n_folds in (2, 5):
                alone, shared = (measure(estimator, folder, n_folds, n_jobs) for n_jobs in (1, None))
                figures = alone[0], shared[0], alone[1], shared[1]
                print(f"{title:30}{n_folds:6}" + "".join(f"{figure:12.1f}" for figure in figures), flush=True)
                agree &= np.array_equal(alone[2], shared[2])
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())

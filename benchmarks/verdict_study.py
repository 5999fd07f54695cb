"""How often the verdict says "helped", with and without a real gain: `python -m benchmarks.verdict_study`."""

import tempfile

import numpy as np
import pandas as pd
from distributed import Client

import dimbal

ROWS, TRIALS = 8_000, 40
CASES = {
    # A tree changes with the smallest change to its rows, but these are too small to make it better.
    "no gain, best of three": [
        {"kind": "random_under", "sampling_strategy": 0.054},
        {"kind": "random_under", "sampling_strategy": 0.055},
        {"kind": "random_under", "sampling_strategy": 0.056},
    ],
    "a real gain": [{"kind": "random_under", "sampling_strategy": 0.5}],
}


def rows(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(20)[np.arange(ROWS) % 20] == 0
    frame = pd.DataFrame(rng.normal(size=(ROWS, 8)) + 0.5 * y[:, None]).add_prefix("x")
    return frame.assign(y=y, card=rng.integers(ROWS // 5, size=ROWS), time=np.arange(ROWS))


def trial(samplers, method, seed):
    """Whether it said "helped", and the first sampler's gain on the test rows."""
    with tempfile.TemporaryDirectory() as folder:
        rows(seed).to_parquet(f"{folder}/rows.parquet")
        job = {
            "seed": seed,
            "data": {"path": f"{folder}/rows.parquet", "target": "y", "time": "time", "group": "card"},
            "split": {"method": method},
            "samplers": ["none", *samplers],
            "models": [{"kind": "tree", "max_depth": 12}],
            "cv": {"select_by": "roc_auc"},
        }
        run = dimbal.run(job, output=f"{folder}/run", quiet=True)
    plain, sampled, *_ = (one["test"]["roc_auc"] for one in run.metrics["candidates"])
    return "Resampling helped" in run.verdict, sampled - plain


if __name__ == "__main__":
    print('| Case | Folds | Gain in test ROC AUC | Said "helped" |\n|---|---|---|---|')
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, **loopback):
        for case, samplers in CASES.items():
            for method in ("stratified", "group", "time"):
                said, gain = np.mean([trial(samplers, method, seed) for seed in range(TRIALS)], axis=0)
                print(f"| {case} | {method} | {gain:.3f} | {said * TRIALS:.0f} of {TRIALS} |", flush=True)

"""How often the verdict says "helped", with and without a real gain: `python -m benchmarks.verdict_study`."""

import tempfile

import numpy as np
import pandas as pd
from distributed import Client

import dimbal
from benchmarks.timing import wanted

ROWS, TRIALS = 8_000, 40
# A tree changes with the smallest change to its rows, but these three are too slight to make it better.
SLIGHT = [{"kind": "random_under", "sampling_strategy": ratio} for ratio in (0.054, 0.055, 0.056)]
BALANCING = [{"kind": "random_under", "sampling_strategy": 0.5}]
CASES = {  # the samplers, and how far the positive rows are shifted
    "No gain, best of three": (SLIGHT, 0.5),
    "A small gain": (BALANCING, 0.5),
    "A large gain": (BALANCING, 0.9),
}


def rows(shift, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(20)[np.arange(ROWS) % 20] == 0
    frame = pd.DataFrame(rng.normal(size=(ROWS, 8)) + shift * y[:, None]).add_prefix("x")
    return frame.assign(y=y, card=rng.integers(ROWS // 5, size=ROWS), time=np.arange(ROWS))


def trial(samplers, shift, method, seed):
    """Whether it said "helped", and the first sampler's gain on the test rows."""
    with tempfile.TemporaryDirectory() as folder:
        rows(shift, seed).to_parquet(f"{folder}/rows.parquet")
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
        for case, settings in wanted(CASES).items():
            for method in ("stratified", "group", "time"):
                said, gain = np.mean([trial(*settings, method, seed) for seed in range(TRIALS)], axis=0)
                print(f"| {case} | {method} | {gain:.3f} | {said * TRIALS:.0f} of {TRIALS} |", flush=True)

"""Whole commands, as processes, beside the script they replace: `python -m benchmarks.jobs [words]`."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.data import write_lake
from benchmarks.timing import DIMBAL, SCRATCH, command, heading, report, wanted

PEER = [sys.executable, Path(__file__).with_name("peer_script.py")]
OURS, THEIRS, SCORES = SCRATCH / "dimbal-run", SCRATCH / "peer-run", SCRATCH / "scores"
FRAUD_SHARE = 492 / 284_807


def median_usage(runs, output, *arguments):
    def once():
        shutil.rmtree(output, ignore_errors=True)
        return command(*arguments)

    return sorted((once() for _ in range(runs)), key=lambda usage: usage.seconds)[runs // 2]


def train(lake, folds, samplers, runs, peer_runs):
    options = ["--set", f"cv.folds={folds}", *(word for name in samplers for word in ("--sampler", name))]
    if "284807" in lake.name:  # dimbal would take `Time` for a time, and leave it out.
        options += ["--set", f"data.features={[*(f'V{i}' for i in range(1, 30)), 'Time']}"]
    submit = [*DIMBAL, "submit", "--data", lake, "--target", "Class", "--output", OURS, *options]
    peer = median_usage(peer_runs, THEIRS, *PEER, "train", lake, THEIRS, folds, *samplers)
    return peer, median_usage(runs, OURS, *submit)


def job(work, lake, folds, samplers, target, runs=3, peer_runs=3):
    peer, ours = train(lake, folds, samplers, runs, peer_runs)
    expected = json.loads((THEIRS / "metrics.json").read_text())
    found = json.loads((OURS / "metrics.json").read_text())["candidates"]
    pairs = [
        f"{one['test']['average_precision']:.3f} / {expected[one['sampler']]['test']:.3f}" for one in found
    ]
    memory = f"{ours.total / 1e9:.2f} GB / {peer.total / 1e9:.2f} GB"
    report(work, peer.seconds, ours.seconds, target, f"AP {', '.join(pairs)}; memory {memory}")


def large_job(work):
    job(work, write_lake(SCRATCH / "5M", 5_000_000, FRAUD_SHARE), 5, ["none", "smote"], 5, peer_runs=1)


def small_job(work):
    lake = write_lake(SCRATCH / "284807", 284_807, FRAUD_SHARE, with_time=True)
    job(work, lake, 0, ["none", "smote", "nearmiss"], 1, runs=5, peer_runs=5)


def predict_logistic(work):
    train(write_lake(SCRATCH / "1M", 1_000_000, FRAUD_SHARE), 0, ["none"], 1, 1)
    predict(work, 2.5, peer_runs=3)


def predict_boosted(work):
    lake = write_lake(SCRATCH / "1M", 1_000_000, FRAUD_SHARE)
    options = ["--target=Class", "--sampler=none", "--model=boosted", "--set=cv.folds=0"]
    median_usage(1, THEIRS, *PEER, "boost", lake, THEIRS)
    median_usage(1, OURS, *DIMBAL, "submit", "--data", lake, "--output", OURS, *options)
    predict(work, 2, peer_runs=1)


def predict(work, target, peer_runs):
    lake, theirs = write_lake(SCRATCH / "10M", 10_000_000, FRAUD_SHARE), SCRATCH / "scores.parquet"
    peer = median_usage(peer_runs, SCORES, *PEER, "predict", THEIRS, lake, theirs)
    ours = median_usage(3, SCORES, *DIMBAL, "predict", OURS, lake, SCORES)
    scored = (pd.read_parquet(path, columns=["Class", "score"]) for path in (SCORES, theirs))
    found, expected = (average_precision_score(frame["Class"], frame["score"]) for frame in scored)
    memory = f"{ours.total / 1e9:.2f} GB / {peer.total / 1e9:.2f} GB"
    report(work, peer.seconds, ours.seconds, target, f"AP {found:.3f} / {expected:.3f}; memory {memory}")


CASES = {
    "Job: none, SMOTE and NearMiss, hold-out, 284,807 x 30": small_job,
    "Job: none and SMOTE, five folds, 5M x 29": large_job,
    "dimbal predict, logistic, 10M x 29": predict_logistic,
    "dimbal predict, boosted, 10M x 29": predict_boosted,
}

if __name__ == "__main__":
    heading()
    for work, case in wanted(CASES).items():
        case(work)

"""The reference jobs' quality beside their targets: `python benchmarks/workflows.py [creditcard ...]`.

DIMBAL_DATASETS names the folder of public data. The exit code is 1 if a target is missed.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import dimbal

JOBS = Path(__file__).parents[1] / "jobs"
MARGIN = 0.03

# scikit-learn and imbalanced-learn on the credit-card sample, over 30 splits.
MEASURES = "fraud recall", "other recall", "average precision"
PEERS = {"none": (0.860, 0.997, 0.943), "smote": (0.916, 0.973, 0.941), "nearmiss": (0.941, 0.754, 0.796)}


def metrics_of(job, data, seed=0, settings=None):
    path = str(Path(os.environ["DIMBAL_DATASETS"]) / data)
    settings = {"data.path": path, "seed": seed, **(settings or {})}
    with tempfile.TemporaryDirectory() as folder:
        return dimbal.run(JOBS / f"{job}.toml", output=f"{folder}/run", settings=settings, quiet=True).metrics


def best_of(job, data, seed=0, settings=None):
    metrics = metrics_of(job, data, seed, settings)
    return next(one for one in metrics["candidates"] if one["name"] == metrics["best"])


def at_least(name, values, target):
    spread = f", {len(values)} seeds from {min(values):.3f} to {max(values):.3f}" if len(values) > 1 else ""
    return name + spread, np.mean(values), f">= {target}", np.mean(values) >= target


def creditcard():
    found = {sampler: [] for sampler in PEERS}
    for seed in range(10):
        # The folds have no bearing on the uncalibrated figures.
        for one in metrics_of("creditcard", "creditcard_sample.csv", seed, {"cv.folds": 0})["candidates"]:
            raw = one["test_uncalibrated"]
            recalls = [raw["per_class"][label]["recall"] for label in "10"]
            found[one["sampler"]].append([*recalls, raw["average_precision"]])
    for sampler, peers in PEERS.items():
        for name, ours, peer in zip(MEASURES, np.mean(found[sampler], axis=0), peers, strict=True):
            yield f"{sampler}: {name}, 10 seeds", ours, f"{peer:.3f} +- {MARGIN}", abs(ours - peer) <= MARGIN


def attrition():
    runs = [metrics_of("attrition", "Attrition_train_validation.CSV", seed) for seed in range(5)]
    for same in zip(*(run["candidates"] for run in runs), strict=True):
        values = [one["cv"]["roc_auc"]["mean"] for one in same]
        yield at_least(f"{same[0]['sampler']}: CV ROC AUC", values, 0.78)


def titanic():
    values = [best_of("titanic", "titanic/train.csv", seed)["cv"]["accuracy"]["mean"] for seed in range(5)]
    yield at_least("CV accuracy", values, 0.79)


def creditcard_lstm():
    yield at_least(
        "test ROC AUC", [best_of("creditcard_lstm", "creditcard_sample.csv")["test"]["roc_auc"]], 0.93
    )


def handbook_boosted():
    best = best_of("handbook_boosted", "handbook")
    yield at_least(f"{best['name']}: test average precision", [best["test"]["average_precision"]], 0.67)


def handbook_history():
    weeks = [
        best_of("handbook_history", "handbook_raw", 0, {"split.end": f"2018-08-{end}"}) for end in (15, 29)
    ]
    first, second = values = [week["test"]["average_precision"] for week in weeks]
    yield at_least(f"test average precision, mean of {first:.3f} and {second:.3f}", [np.mean(values)], 0.74)


CHECKS = {
    check.__name__: check
    for check in (creditcard, attrition, titanic, creditcard_lstm, handbook_boosted, handbook_history)
}


def main(names):
    missed = False
    print(f"{'job':<18}{'measure':<58}{'figure':>6}  target")
    for job in names:
        for measure, figure, target, met in CHECKS[job]():
            print(
                f"{job:<18}{measure:<58}{figure:>6.3f}  {target:<15}{'met' if met else 'MISSED'}", flush=True
            )
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or CHECKS))

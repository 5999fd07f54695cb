"""`dimbal alerts` and `monitor` beside `predict`, on the same rows: `python -m benchmarks.alerts [ROWS]`."""

import json
import shutil
import sys

import numpy as np
import pandas as pd

from benchmarks.data import ROWS_PER_FILE, card_like
from benchmarks.jobs import FRAUD_SHARE, median_usage
from benchmarks.timing import DIMBAL, SCRATCH, command

MOST_TIMES_PREDICT = {"alerts": 1.3, "monitor": 2}
DAYS, CARDS = 30, 500_000
FOLDER = SCRATCH / "alerts"
ROLES = {"id": "id", "time": "time", "group": "card", "amount": "V29"}


def write_transactions(folder, n_rows, first_seed, first_day):
    """Credit-card rows in time order, with ids and cards. A finished folder is used again."""
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for seed, start in enumerate(range(0, n_rows, ROWS_PER_FILE), first_seed):
            ids = np.arange(start, min(start + ROWS_PER_FILE, n_rows))
            X, y = card_like(len(ids), round(len(ids) * FRAUD_SHARE), seed)
            frame = pd.DataFrame(X, columns=[f"V{i}" for i in range(1, 30)]).assign(id=ids, Class=y)
            frame["time"] = pd.to_datetime(ids * DAYS * 86_400 // n_rows, unit="s", origin=first_day)
            frame["card"] = 4 * 10**15 + np.random.default_rng(seed).integers(CARDS, size=len(ids))
            frame.to_parquet(folder / f"part-{seed:05}.parquet", use_dictionary=["Class"])
        (folder / "_SUCCESS").touch()
    return folder


def main(n_rows=10_000_000):
    training = write_transactions(FOLDER / "earlier", ROWS_PER_FILE, 1000, "2026-12-01")
    lake, blocked, out = (
        write_transactions(FOLDER / str(n_rows), n_rows, 0, "2027-01-01"),
        FOLDER / "blocked.txt",
        FOLDER / "out.csv",
    )
    blocked.write_text("\n".join(map(str, 4 * 10**15 + np.arange(0, CARDS, 100))))
    lists = {
        "above the threshold": [],
        "top 100 cards": ["--top", 100, "--per", "card", "--exclude", blocked],
    }
    print("| Model | Work | Alerts | predict | This | Ratio | Memory |\n|---|---|---|---|---|---|---|")
    for kind in ("logistic", "boosted"):
        shutil.rmtree(run := FOLDER / kind, ignore_errors=True)
        keys = [word for role, name in ROLES.items() for word in ("--set", f"data.{role}={name}")]
        job = (
            "--data",
            training,
            "--target",
            "Class",
            "--sampler",
            "none",
            "--model",
            kind,
            "--set",
            "cv.folds=0",
        )
        command(*DIMBAL, "submit", *job, *keys, "--output", run)
        predict = median_usage(3, FOLDER / "scores", *DIMBAL, "predict", run, lake, FOLDER / "scores")
        for name, options in lists.items():
            alerts = median_usage(3, out, *DIMBAL, "alerts", run, lake, out, "--overwrite", *options)
            print_row(kind, "alerts", name, len(pd.read_csv(out)), predict, alerts)
        watched, delay = FOLDER / "monitor", ("--set", "data.label_delay=7d")
        monitor = median_usage(3, watched, *DIMBAL, "monitor", run, lake, watched, "--overwrite", *delay)
        overall = json.loads((watched / "monitor.json").read_text())["overall"]
        print_row(
            kind, "monitor", f"{overall['labelled_rows']:,} labelled", overall["alerts"], predict, monitor
        )


def print_row(kind, name, details, n_alerts, predict, usage):
    ratio = usage.seconds / predict.seconds
    print(
        f"| {kind} | {name}, {details} | {n_alerts:,} | {predict.seconds:.3g} s | {usage.seconds:.3g} s "
        f"| {ratio:.2f}{', missed' * (ratio > MOST_TIMES_PREDICT[name])} | {usage.total / 1e9:.2f} GB |",
        flush=True,
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

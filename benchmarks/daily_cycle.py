"""The daily cycle on the raw handbook data, by dimbal's commands alone: `python -m benchmarks.daily_cycle`.

It trains on one date, lists each later day's alerts, and monitors those days before and after their labels
arrive. Then it monitors copies with a planted shift and a planted decay. It fails unless each is found on its
days, and the unchanged data raises nothing. `DIMBAL_DATASETS` names the folder that holds `handbook_raw`.
"""

import datetime as dt
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import DIMBAL, SCRATCH

FOLDER = SCRATCH / "daily_cycle"
TRAINED, DELAY = dt.date(2018, 8, 15), dt.timedelta(7)
BOUNDS = ["--set", "gate.max_drift=0.2", "--set", "gate.max_drop=0.2"]
JOB = """
history = [{by = "CUSTOMER_ID"}, {by = "TERMINAL_ID"}]
samplers = ["none"]
models = ["boosted"]
split = {train = "7d", gap = "7d", test = "7d", end = "{date-7d}"}
cv = {folds = 2}
gate = {min_average_precision = 0.5}
output = {refit = "all"}

[data]
target = "TX_FRAUD"
id = ["TRANSACTION_ID"]
time = "TX_DATETIME"
group = "CUSTOMER_ID"
amount = "TX_AMOUNT"
filters = [["TX_DATETIME", ">=", "{date-95d}"], ["TX_DATETIME", "<", "{date}"]]
"""


def dimbal(*arguments):
    """Whether the command kept its bounds."""
    done = subprocess.run([*DIMBAL, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (0, 5):
        sys.exit(f"{arguments} failed:\n{done.stderr}")
    return not done.returncode


def scoring(name, lake, out, first, stop, *options):
    days = json.dumps([["TX_DATETIME", ">=", str(first)], ["TX_DATETIME", "<", str(stop)]])
    return dimbal(
        name, FOLDER / "runs/latest", lake, out, "--history", lake, "--set", f"data.filters={days}", *options
    )


def monitored(name, lake, stop, as_of):
    is_kept = scoring("monitor", lake, FOLDER / name, TRAINED, stop, "--as-of", as_of, *BOUNDS)
    result = json.loads((FOLDER / name / "monitor.json").read_text())
    print(f"\n{name}, as of {as_of}: exit {0 if is_kept else 5}. {result['verdict']}")
    for finding in result["findings"]:
        print(f"  {finding['title']}: {' '.join(finding['details'])}", flush=True)
    return is_kept, result


def planted(lake, first, stop):
    """From `first` on, amounts double in one copy. In the other, frauds move to rows that look honest."""
    rows = pd.read_parquet(lake, filters=[("TX_DATETIME", ">=", pd.Timestamp(TRAINED - dt.timedelta(45)))])
    later = rows["TX_DATETIME"].between(pd.Timestamp(first), pd.Timestamp(stop), inclusive="left")
    shifted, decayed = rows.copy(), rows.copy()
    shifted.loc[later, "TX_AMOUNT"] *= 2
    decayed.loc[later, "TX_FRAUD"] = np.random.default_rng(0).permutation(rows["TX_FRAUD"][later])
    shifted.to_parquet(FOLDER / "shifted.parquet")
    decayed.to_parquet(FOLDER / "decayed.parquet")


def main(n_days=4):
    lake = Path(os.environ["DIMBAL_DATASETS"]) / "handbook_raw"
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    (job := FOLDER / "handbook.toml").write_text(JOB)
    if not dimbal("submit", job, "--data", lake, "--date", TRAINED, "--output", FOLDER / "runs/{date}"):
        sys.exit("The run failed its gate.")
    *days, stop = (TRAINED + dt.timedelta(number) for number in range(n_days + 1))
    listed = {}
    for day in days:
        scoring("alerts", lake, out := FOLDER / f"alerts/{day}.csv", day, day + dt.timedelta(1))
        listed[str(day)] = len(alerts := pd.read_csv(out))
        print(f"{day}: {len(alerts)} alerts. The first: {alerts['reason_1'][0]}", flush=True)

    changed = [str(day) for day in days[n_days // 2 :]]
    planted(lake, changed[0], stop)
    early_kept, early = monitored("early", lake, stop, stop)
    late_kept, late = monitored("unchanged", lake, stop, stop + DELAY)
    shift_kept, shift = monitored("shift", FOLDER / "shifted.parquet", stop, stop)
    decay_kept, decay = monitored("decay", FOLDER / "decayed.parquet", stop, stop + DELAY)
    checks = {
        "The alerts are those listed": {day: one["alerts"] for day, one in late["periods"].items()} == listed,
        "Young rows have no labels": not any(
            one["labelled_rows"] for one in list(early["periods"].values())[-DELAY.days :]
        ),
        "Old rows have theirs": late["overall"]["labelled_rows"] == late["overall"]["rows"],
        "Unchanged data raises nothing": early_kept
        and late_kept
        and not early["findings"] + late["findings"],
        "The shift is found": not shift_kept
        and [day for day, one in shift["periods"].items() if "TX_AMOUNT" in one["drifted"]] == changed,
        "The decay is found": not decay_kept and [one["key"] for one in decay["findings"]] == ["decay"],
    }
    print("", *(f"{name}: {'yes' if holds else 'NO'}" for name, holds in checks.items()), sep="\n")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

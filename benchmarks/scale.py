"""Large runs on two small workers: `python -m benchmarks.scale [words]`. It needs about 20 GB of disk."""

import json
import shutil

import numpy as np
import pyarrow.dataset

from benchmarks.data import write_lake
from benchmarks.timing import DIMBAL, SCRATCH, command, wanted

OUT = SCRATCH / "scale-output"
JOB = ["submit", "--set", "cv.folds=3", "--output", OUT]
CANDIDATES = {
    "SMOTE": ["--sampler", "smote"],
    "Boosted": ["--sampler", "none", "--model", "boosted"],
    "Forest": ["--sampler", "none", "--model", "balanced_forest", "--set", "cv.folds=0"],
}
CANDIDATES["20-tree"] = [*CANDIDATES["Forest"], "--set", "models.0.n_estimators=20"]


def run(work, millions, memory, workers=2):
    lake = write_lake(SCRATCH / f"{millions}M-float32", millions * 1_000_000, 0.0017, np.float32)
    shutil.rmtree(OUT, ignore_errors=True)
    is_job, sampler = "job" in work, "smote" if work.startswith("SMOTE") else "nearmiss"
    arguments = (
        [*JOB, *CANDIDATES[work.split()[0]], "--data", lake]
        if is_job
        else ["resample", lake, OUT, "--sampler", sampler]
    )
    cluster = ["--workers", workers, "--memory-limit", memory, "--set", "cluster.threads=1"]
    usage = command(*DIMBAL, *arguments, "--target", "Class", *cluster, watch_ports=True)
    if is_job:
        stages = json.loads((OUT / "manifest.json").read_text())["stage_seconds"]
        result = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages.items())
        result += f"; listened on {', '.join(sorted(usage.addresses))}"
    else:
        result = f"{pyarrow.dataset.dataset(OUT).count_rows():,} rows written"
    # A restarted worker would be one more process.
    memory = f"{usage.driver / 1e9:.2f} GB | {usage.largest_child / 1e9:.2f} GB | {usage.children}"
    print(f"| {work} | {usage.seconds:.0f} s | {memory} | {result} |", flush=True)


CASES = {
    "SMOTE job, 10M rows, 2 x 2 GB": (10, "2GB"),
    "SMOTE job, 10M rows, 1 x 2 GB": (10, "2GB", 1),
    "SMOTE job, 100M rows, 2 x 2 GB": (100, "2GB"),
    "SMOTE job, 100M rows, 1 x 2 GB": (100, "2GB", 1),
    "SMOTE job, 20M rows, 2 x 1 GB": (20, "1GB"),
    "Boosted job, 2M rows, 2 x 2 GB": (2, "2GB"),
    "Boosted job, 100M rows, 2 x 2 GB": (100, "2GB"),
    "Forest job, 10M rows, 2 x 2 GB": (10, "2GB"),
    "Forest job, 100M rows, 2 x 2 GB": (100, "2GB"),
    "20-tree forest job, 100M rows, 2 x 2 GB": (100, "2GB"),
    "SMOTE resample, 10M rows, 2 x 2 GB": (10, "2GB"),
    "NearMiss-1 resample, 10M rows, 2 x 2 GB": (10, "2GB"),
    "NearMiss-1 resample, 100M rows, 2 x 2 GB": (100, "2GB"),
}

if __name__ == "__main__":
    print("| Work | Time | Driver | Largest worker | Processes started | Result |\n|---|---|---|---|---|---|")
    for work, case in wanted(CASES).items():
        run(work, *case)

"""A five-fold NearMiss job against a hold-out job: `python -m benchmarks.folds [words of a shape's name]`."""

import json

from benchmarks.data import GENERATORS, write_lake
from benchmarks.jobs import OURS, median_usage
from benchmarks.timing import DIMBAL, SCRATCH, wanted

N_ROWS, SHARE, TARGET = 3_000_000, 0.005, 1.5


def job_seconds(lake, folds, runs):
    """Of the whole command, and of its stage that resamples."""
    options = ["--target=Class", "--sampler=nearmiss", f"--set=cv.folds={folds}"]
    usage = median_usage(runs, OURS, *DIMBAL, "submit", "--data", lake, "--output", OURS, *options)
    return usage.seconds, json.loads((OURS / "manifest.json").read_text())["stage_seconds"]["resample"]


def compare(shape, draw, n_rows=N_ROWS, runs=3):
    lake = write_lake(SCRATCH / f"folds-{shape}-{n_rows}", n_rows, SHARE, draw=draw)
    (one, one_search), (five, five_searches) = (job_seconds(lake, folds, runs) for folds in (0, 5))
    missed = ", missed" * (five / one > TARGET)
    stage = f"{one_search:.3g} s and {five_searches:.3g} s"
    print(
        f"| {shape} | {one:.3g} s | {five:.3g} s | {five / one:.2f} | {TARGET}{missed} | {stage} |",
        flush=True,
    )


if __name__ == "__main__":
    print(
        "| Rows | Hold-out | Five folds | Ratio | Target | Of which resampling |\n|---|---|---|---|---|---|"
    )
    for case in wanted(GENERATORS).items():
        compare(*case)

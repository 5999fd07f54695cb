"""Each command, as a process, on awkward shapes: `python -m benchmarks.width_commands [words of a name]`."""

import os
import tempfile
from contextlib import contextmanager
from functools import partial

import pandas as pd

from benchmarks.data import SHAPES, awkward
from benchmarks.jobs import OURS, PEER, SCORES, job, median_usage
from benchmarks.jobs import THEIRS as PEER_RUN
from benchmarks.timing import DIMBAL, SCRATCH, heading, report, wanted

THEIRS = SCRATCH / "peer.parquet"


def lake_of(shape, n_rows):
    path = SCRATCH / f"{shape} {n_rows}.parquet"
    if not path.exists():
        X, y = awkward(shape, n_rows)
        frame = pd.DataFrame(X).add_prefix("V")
        if shape == "mostly categorical":
            frame = frame.astype(dict.fromkeys(frame.columns[4:], str))
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.assign(Class=y).to_parquet(path)
    return path


def commands(work, shape, n_rows):
    lake = lake_of(shape, n_rows)
    job(f"submit, {work}", lake, 3, ["none", "smote"], 1, runs=1, peer_runs=1)
    beside(f"predict, {work}", ["predict", PEER_RUN, lake], ["predict", OURS, lake])
    beside(f"resample, {work}", ["resample", lake], ["resample", "--target=Class", "--sampler=smote", lake])


def beside(work, theirs, ours):
    peer, own = (
        median_usage(1, SCORES, *PEER, *theirs, THEIRS),
        median_usage(1, SCORES, *DIMBAL, *ours, SCORES),
    )
    found, expected = (
        pd.read_parquet(path, columns=["Class"])["Class"].value_counts() for path in (SCORES, THEIRS)
    )
    check = "same counts" if found.to_dict() == expected.to_dict() else "OTHER COUNTS"
    report(work, peer.seconds, own.seconds, 1, check)


@contextmanager
def cold_cache():
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        yield
    del os.environ["NUMBA_CACHE_DIR"]


def first_run(work, shape):
    with cold_cache():
        job(f"submit, {work}", lake_of(shape, 100_000), 3, ["none", "smote"], 0.7, runs=1, peer_runs=1)


CASES = {
    **{
        f"{shape}, {n_rows:,} rows": partial(commands, shape=shape, n_rows=n_rows)
        for n_rows in (100_000, 1_000_000)
        for shape in SHAPES
        if n_rows == 100_000 or shape != "500 columns"
    },
    **{
        f"cold kernel cache, {shape}, 100,000 rows": partial(first_run, shape=shape)
        for shape in ("10% minority", "heavy tails", "mostly categorical")
    },
}

if __name__ == "__main__":
    heading()
    for work, case in wanted(CASES).items():
        case(work)

"""The bootstrap's share of a job's CPU time: `python -m benchmarks.interval_cost`, with words of a case."""

import tempfile
import time
from functools import wraps

import numpy as np
import pandas as pd
from distributed import Client

import dimbal
from benchmarks.timing import wanted
from dimbal.metrics import bootstrap

TARGET = 0.1
BY_TIME = {"data.time": "time", "data.group": "card", "data.amount": "amount"}
CASES = {  # the rows, and settings
    "small": (20_000, {}),
    "small, by day and channel": (20_000, BY_TIME | {"evaluate.by": "channel"}),
    "large, by day and channel": (2_000_000, BY_TIME | {"evaluate.by": "channel"}),
}
SECONDS = []


def rows(size):
    rng = np.random.default_rng(0)
    y = rng.random(size) < 0.03
    return (
        pd.DataFrame(rng.normal(size=(size, 4)) + y[:, None])
        .add_prefix("x")
        .assign(
            y=y,
            time=pd.date_range("2027-01-01", "2027-03-01", periods=size),
            card=rng.integers(size // 20, size=size),
            amount=rng.lognormal(3, 1, size),
            channel=rng.choice(["web", "shop", "post", "phone"], size),
        )
    )


def timed(method):
    @wraps(method)
    def wrapper(*args):
        started = time.thread_time()
        result = method(*args)
        SECONDS.append(time.thread_time() - started)
        return result

    return wrapper


def job_seconds(size, settings):
    """CPU time of the whole job, and of the bootstrap. Starting Python and a cluster is not counted."""
    with tempfile.TemporaryDirectory() as folder:
        rows(size).to_parquet(path := f"{folder}/rows.parquet")
        job = {"data": {"path": path, "target": "y", "features": ["x0", "x1", "x2", "x3"]}}
        SECONDS.clear()
        started = time.process_time()
        dimbal.run(job, output=f"{folder}/run", settings=settings, quiet=True)
        return time.process_time() - started, sum(SECONDS)


if __name__ == "__main__":
    for measure in (bootstrap.RankingReplicates, bootstrap.OutcomeReplicates, bootstrap.DailyReplicates):
        for step in ("find", "count", "merge", "finish"):
            setattr(measure, step, timed(getattr(measure, step)))
    print("| Job | CPU time | Bootstrap | Share | Target |\n|---|---|---|---|---|")
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, **loopback):  # The worker is here, where it can be timed.
        job_seconds(5_000, BY_TIME)  # loads the kernels
        for case, arguments in wanted(CASES).items():
            whole, part = job_seconds(*arguments)
            target = f"{TARGET:.0%}{', missed' * (part > TARGET * whole)}"
            print(f"| {case} | {whole:.3g} s | {part:.2g} s | {part / whole:.1%} | {target} |", flush=True)

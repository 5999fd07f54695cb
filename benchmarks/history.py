"""History features against Polars and DuckDB, and at scale: `python -m benchmarks.history [words]`.

The cases with 100M rows need about 25 GB of disk.
"""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.dataset

from benchmarks.data import datasets
from benchmarks.history_peers import with_polars
from benchmarks.timing import DIMBAL, SCRATCH, apart, command, heading, median_time, report, wanted

OUT = SCRATCH / "history-output"
DAYS = 180
CHECKED = ["CUSTOMER_ID_TX_AMOUNT_mean_30d", "TERMINAL_ID_positive_rate_30d"]
JOB = """
[data]
path = "{lake}"
target = "TX_FRAUD"
id = ["TRANSACTION_ID"]
time = "TX_DATETIME"
amount = "TX_AMOUNT"
label_delay = "7d"

[[history]]
by = "CUSTOMER_ID"
stats = ["count", "mean"]

[[history]]
by = "TERMINAL_ID"
stats = ["labelled", "positive_rate"]
"""


def write_lake(n_rows, n_cards, is_awkward=False):
    """A file for each day. An awkward lake is unsorted, and one terminal has a third of its rows."""
    lake = SCRATCH / f"history-{n_rows}-{n_cards}{'-awkward' * is_awkward}"
    if (lake / "_SUCCESS").exists():
        return lake
    lake.mkdir(parents=True, exist_ok=True)
    for day in range(DAYS):
        rng, ids = np.random.default_rng(day), np.arange(n_rows * day // DAYS, n_rows * (day + 1) // DAYS)
        seconds = np.sort(rng.integers(86_400, size=len(ids))) + 86_400 * day
        terminals = rng.integers(n_cards // 10, size=len(ids), dtype=np.int32)
        if is_awkward:
            seconds = rng.integers(86_400 * DAYS, size=len(ids))
            terminals[rng.random(len(ids)) < 1 / 3] = 0
        rows = {
            "TRANSACTION_ID": ids,
            "TX_DATETIME": np.datetime64("2027-01-01", "us") + seconds.astype("timedelta64[s]"),
            "CUSTOMER_ID": rng.integers(n_cards, size=len(ids), dtype=np.int32),
            "TERMINAL_ID": terminals,
            "TX_AMOUNT": rng.lognormal(3.5, 1, len(ids)).round(2),
            "TX_FRAUD": (rng.random(len(ids)) < 0.008).astype(np.int8),
        }
        pd.DataFrame(rows).to_parquet(lake / f"{day:03}.parquet")
    (lake / "_SUCCESS").touch()
    return lake


def time_dimbal(windows=("1d", "7d", "30d"), of_cards=("count", "mean")):
    from dimbal import add_history

    rows = pd.read_parquet(datasets() / "handbook_raw")
    add = partial(add_history, time="TX_DATETIME", windows=windows, target="TX_FRAUD", label_delay="7d")

    def twelve_columns():
        cards = add(rows, by="CUSTOMER_ID", of="TX_AMOUNT", distinct=distinct, stats=of_cards)
        return add(cards, by="TERMINAL_ID", stats=["labelled", "positive_rate"])

    distinct = [] if of_cards else ["TERMINAL_ID"]
    twelve_columns()
    seconds, result = median_time(twelve_columns)
    return seconds, result.filter(CHECKED).mean().to_numpy()


def time_polars():
    import polars

    rows = polars.read_parquet(datasets() / "handbook_raw")
    seconds, result = median_time(lambda: with_polars(rows))
    return seconds, result[CHECKED].mean().to_numpy()[0]


def agreement(one, other):
    return "the same means" if np.allclose(one, other, rtol=1e-4) else f"means differ: {one}, {other}"


def in_memory(work):
    (peer, theirs), (seconds, ours) = apart("polars", time_polars), apart("dimbal", time_dimbal)
    report(work, peer, seconds, 3, agreement(ours, theirs))


def window_lengths(work):
    short, long = (apart("dimbal", time_dimbal, [window], None)[0] for window in ("1d", "90d"))
    print(f"| {work} | | {short:.3g} s and {long:.3g} s | | | |", flush=True)


def write_features(lake, *options):
    shutil.rmtree(OUT, ignore_errors=True)
    job = SCRATCH / "history.toml"
    job.write_text(JOB.format(lake=lake.name))
    return command(*DIMBAL, "features", job, OUT, *options)


def means(path):
    return np.array([pd.read_parquet(path, columns=[name])[name].mean() for name in CHECKED])


def to_parquet(work, n_rows, n_cards):
    lake, file = write_lake(n_rows, n_cards), SCRATCH / "history-peer.parquet"
    write_features(write_lake(100_000, 1000))  # Compiles the kernels.
    ours = write_features(lake)
    for name in "polars", "duckdb":
        peer = command(DIMBAL[0], "-m", "benchmarks.history_peers", name, lake, file)
        memory = f"{ours.total / 1e9:.2f} GB against {peer.total / 1e9:.2f} GB"
        report(
            f"{work}, {name}",
            peer.seconds,
            ours.seconds,
            2,
            f"{memory}; {agreement(means(OUT), means(file))}",
        )
    file.unlink()
    shutil.rmtree(OUT)


def on_small_workers(work, n_rows, n_cards, is_awkward):
    cluster = ["--workers", 2, "--memory-limit", "2GB", "--set", "cluster.threads=1"]
    usage = write_features(write_lake(n_rows, n_cards, is_awkward), *cluster)
    # A restarted worker would be one more process.
    check = f"largest worker {usage.largest_child / 1e9:.2f} GB, {usage.children} processes started"
    n_written = pyarrow.dataset.dataset(OUT).count_rows()
    print(f"| {work} | | {usage.seconds:.0f} s | | | {n_written:,} rows; {check} |", flush=True)
    shutil.rmtree(OUT)


CASES = {
    "The handbook's twelve columns in memory, polars": (in_memory,),
    "Every statistic of a card in memory, over 1 day and 90": (window_lengths,),
    "20M rows to Parquet": (to_parquet, 20_000_000, 200_000),
    "100M sorted rows, 5M cards, 2 x 2 GB": (on_small_workers, 100_000_000, 5_000_000, False),
    "100M shuffled rows, a third at one terminal, 2 x 2 GB": (on_small_workers, 100_000_000, 5_000_000, True),
}

if __name__ == "__main__":
    heading()
    for work, (measure, *arguments) in wanted(CASES).items():
        measure(work, *arguments)

"""Times reading 10,000 small Parquet files beside pyarrow's own dataset scan. The target is 1.5x or less.

Both sides list the files and decode every column. dimbal also checks every footer before it reads a row.

    python benchmarks/small_files.py [--files N] [--rows N] [--columns N]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from dimbal.engine import compute, run, task
from dimbal.engine.backends import Threads
from dimbal.read.listing import list_files
from dimbal.read.source import open_source
from dimbal.storage import Location
from dimbal.table.table import rows_per_block

FILES_PER_PARTITION = 100


def write_lake(folder: Path, n_files: int, n_rows: int, n_columns: int) -> None:
    rng = np.random.default_rng(0)
    for number in range(n_files):
        partition = folder / f"batch={number // FILES_PER_PARTITION}"
        partition.mkdir(exist_ok=True)
        columns = {f"x{i}": rng.standard_normal(n_rows) for i in range(n_columns - 1)}
        table = pa.table(columns | {"label": rng.integers(2, size=n_rows)})
        pq.write_table(table, partition / f"part-{number}.parquet")


def with_pyarrow(folder: Path) -> int:
    table = ds.dataset(folder, partitioning="hive").to_table()
    return int(table["label"].to_numpy().sum())


def with_dimbal(folder: Path) -> int:
    async def read(scratch: str) -> int:
        source = await open_source(list_files([Location(str(folder))], []), scratch=Location(scratch))
        frames = source.frames(source.schema.names, rows_per_block(source.n_rows, len(source.schema)))
        return sum(await compute(task("read", lambda f: int(f["label"].sum()), one) for one in frames))

    with tempfile.TemporaryDirectory() as scratch:
        return run(read(scratch), Threads())


def timed(reader: Callable[[Path], int], folder: Path) -> tuple[float, float, int]:
    wall, cpu = time.perf_counter(), time.process_time()
    positives = reader(folder)
    return time.perf_counter() - wall, time.process_time() - cpu, positives


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"files": 10_000, "rows": 100, "columns": 30, "repeats": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_lake(folder, options.files, options.rows, options.columns)
        runs = [[timed(each, folder) for each in (with_pyarrow, with_dimbal)] for _ in range(options.repeats)]
    if len({positives for pair in runs for *_, positives in pair}) > 1:
        raise SystemExit("The readers disagree.")
    print(f"{options.files:,} files of {options.rows:,} rows x {options.columns} columns")
    for place, clock in enumerate(("wall", "CPU")):
        theirs, ours = (median(pair[side][place] for pair in runs) for side in (0, 1))
        print(f"{clock:>4}: pyarrow {theirs:.2f} s, dimbal {ours:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()

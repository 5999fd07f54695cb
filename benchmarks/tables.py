"""A job on Delta, Iceberg and the same rows in plain Parquet: `python -m benchmarks.tables [millions]`."""

import shutil
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from benchmarks.data import ROWS_PER_FILE, correlated
from benchmarks.timing import DIMBAL, SCRATCH, command

FOLDER = (SCRATCH / "tables").absolute()
JOB = ["--target=y", "--sampler=none", "--sampler=smote", "--set=data.id=id", "--set=data.time=time"]


def batch(number, has_fee):
    X, y = correlated(ROWS_PER_FILE, ROWS_PER_FILE // 200, seed=number)
    ids = number * ROWS_PER_FILE + np.arange(ROWS_PER_FILE)
    columns = {
        "id": ids,
        "batch": ids // ROWS_PER_FILE,
        "time": ids.astype("M8[s]").astype("M8[us]"),
        "y": y.astype(np.int64),
    }
    columns |= {f"x{i}": column for i, column in enumerate(X.T)}
    return pa.table(columns | ({"fee": np.round(X[:, 0] ** 2, 2)} if has_fee else {}))


def write_tables(n_batches):
    """Appends, a column added half way, and then a delete and an update that each rewrite a batch.

    All three hold the rows in one order, since that decides SMOTE's draws.
    """
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    catalog = SqlCatalog("lake", uri=f"sqlite:///{FOLDER}/catalog", warehouse=str(FOLDER))
    catalog.create_namespace("iceberg")
    iceberg = catalog.create_table("iceberg.rows", batch(0, False).schema)
    iceberg.update_spec().add_identity("batch").commit()
    for number in range(n_batches):
        rows = batch(number, number >= n_batches // 2)
        write_deltalake(FOLDER / "delta", rows, mode="append", schema_mode="merge", partition_by=["batch"])
        iceberg.update_schema().union_by_name(rows.schema).commit()
        iceberg.append(rows)
    DeltaTable(FOLDER / "delta").delete("batch = 0 and x0 > 1")
    iceberg.delete("batch = 0 and x0 > 1")
    DeltaTable(FOLDER / "delta").update({"x1": "0.0"}, predicate="batch = 1 and x0 > 1")
    rows = batch(1, n_batches < 4)
    iceberg.overwrite(
        rows.set_column(5, "x1", pc.if_else(pc.greater(rows["x0"], 1), 0.0, rows["x1"])), "batch = 1"
    )
    (FOLDER / "parquet").mkdir()
    for number in range(n_batches):  # In the form that reads quickest, with no dictionaries to undo.
        rows = iceberg.scan(f"batch = {number}").to_arrow().sort_by("id")
        pq.write_table(rows, FOLDER / f"parquet/{number}.parquet", use_dictionary=["y", "batch"])
    return {"Parquet": FOLDER / "parquet", "Delta": FOLDER / "delta", "Iceberg": iceberg.location()}


def job(path):
    shutil.rmtree(FOLDER / "run", ignore_errors=True)
    options = [
        *JOB,
        "--set=data.drop=batch",
        "--set=cv.folds=3",
        "--set=split.method=time",
        "--output",
        FOLDER / "run",
    ]
    seconds = command(*DIMBAL, "submit", "--data", path, *options).seconds
    return seconds, pd.read_parquet(FOLDER / "run/predictions", columns=["id", "score"]).sort_values("id")


if __name__ == "__main__":
    paths = write_tables(int(float(sys.argv[1]) * 1e6 if sys.argv[1:] else 1e7) // ROWS_PER_FILE)
    seconds, scores = {name: [] for name in paths}, {}
    for name, path in [*paths.items()] * 3:
        taken, scores[name] = job(path)
        seconds[name].append(taken)
    print(
        "| Input | Time | Times Parquet's (at most 1.2) | Largest difference in a score |\n|---|---|---|---|"
    )
    for name in paths:
        assert np.array_equal(scores[name]["id"], scores["Parquet"]["id"])
        difference = np.abs(scores[name]["score"].to_numpy() - scores["Parquet"]["score"].to_numpy()).max()
        median = np.median(seconds[name])
        print(
            f"| {name} | {median:.1f} s | {median / np.median(seconds['Parquet']):.2f} | {difference:.1g} |"
        )
    shutil.rmtree(FOLDER)

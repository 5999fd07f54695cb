"""Small data, and jobs on it, on local disk or S3."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dimbal.storage import Location

QUICK = {"samplers": ["none"], "cv.folds": 0}
THOROUGH = {"samplers": ["smote", "nearmiss"], "cv.folds": 2}


def transactions(n_rows, first=0, seed=0):
    """One row every ten minutes from the start of 2027, 5% of them fraud."""
    rng, ids = np.random.default_rng([seed, first]), np.arange(first, first + n_rows)
    fraud = rng.random(n_rows) < 0.05
    columns = {"id": ids, "time": np.datetime64("2027-01-01", "us") + ids * np.timedelta64(10, "m")}
    columns |= {name: rng.normal(size=n_rows) + fraud for name in ("a", "b", "c")}
    return pa.table(
        columns
        | {"noise": rng.normal(size=n_rows), "shop": rng.choice(["x", "y"], n_rows), "fraud": fraud * 1}
    )


def set_flags(settings):
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


@dataclass(frozen=True)
class Store:
    """A folder that holds `data`, and whatever the commands write beside it."""

    root: Location

    def __truediv__(self, name):
        return self.root / name

    @property
    def flags(self):
        return set_flags({f"data.storage.{key}": value for key, value in self.root.options.items()})

    def filled(self, rows_per_file=500):
        for index in range(2):
            part = transactions(rows_per_file, index * rows_per_file)
            (self / f"data/part-{index}.parquet").write_parquet(part)
        return self

    def submit(self, run="run", settings=None):
        keys = QUICK | {"data.id": ["id"]} | (settings or {})
        where = ["--data", (self / "data").url, "--output", (self / run).url]
        return ["submit", *where, "--target", "fraud", *self.flags, *set_flags(keys)]

    def command(self, name, *paths):
        return [name, *((self / path).url for path in paths), *self.flags]

    def json(self, name):
        return json.loads((self / name).read_bytes())

    def table(self, folder):
        parts = [file for file in (self / folder).files() if file.parent == self / folder]
        return pa.concat_tables(
            pq.read_table(pa.BufferReader(file.read_bytes())) for file in parts if file.name.endswith("quet")
        )

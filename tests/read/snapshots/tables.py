"""Writing Delta and Iceberg tables, and reading them as a job does."""

import datetime as dt
import tempfile
import zlib

import numpy as np
import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog
from pyroaring import BitMap64

from dimbal.job.config.keys import Files
from dimbal.job.stages.reading import source_of
from dimbal.read.uses import Uses
from dimbal.storage import Location
from tests.read.reading import table_of
from tests.tables import finish

START = dt.datetime(2027, 1, 1)


def payments(first, stop):
    """One row an hour. Every column follows from the id."""
    ids = np.arange(first, stop)
    times = [START + dt.timedelta(hours=int(i)) for i in ids]
    return pa.table(
        {
            "id": ids,
            "day": [time.date() for time in times],
            "time": times,
            "shop": pa.array([["a b", "c%/d", None][i % 3] for i in ids], pa.string()),
            "amount": ids / 4,
        }
    )


def files(path, **keys):
    return Files(path=str(path), **keys)


def read(data, columns=None, block_rows=1000):
    with tempfile.TemporaryDirectory() as scratch:
        return table_of(finish(source_of(data, Uses(), Location(scratch))), columns, block_rows)


def rows(table):
    return table.sort_by("id").to_pylist()


def ids(data, **options):
    return read(data, ["id"], **options)["id"].to_pylist()


def catalog_in(folder, **properties):
    catalog = SqlCatalog(
        "lake", **{"uri": f"sqlite:///{folder}/db", "warehouse": f"file://{folder}"} | properties
    )
    catalog.create_namespace("cards")
    return catalog


def vector(positions):
    return (1681511377).to_bytes(4, "little") + BitMap64(positions).serialize()


def framed(vector):
    return len(vector).to_bytes(4, "big") + vector + zlib.crc32(vector).to_bytes(4, "big")

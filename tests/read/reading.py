"""Writing small inputs, and reading them back whole."""

import tempfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dimbal.engine import compute
from dimbal.read.dataset import open_dataset
from dimbal.read.filters import parse_filters
from dimbal.read.listing import list_files
from dimbal.read.options import CsvOptions
from dimbal.read.roles import Declared
from dimbal.read.source import open_source
from dimbal.read.uses import Uses
from dimbal.storage import Location
from tests.tables import finish


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def opening(locations, scratch, filters=(), **options):
    wanted = parse_filters(filters)
    return open_source(list_files(locations, wanted), wanted, scratch=scratch, **options)


def source_of(paths, scratch, filters=(), uses=None, **csv):
    locations = [Location(str(path)) for path in (paths if isinstance(paths, list) else [paths])]
    return finish(
        opening(locations, Location(str(scratch)), filters, csv=CsvOptions(**csv), uses=uses or Uses())
    )


def table_of(source, columns=None, block_rows=1000):
    frames = finish(compute(source.frames(columns or source.schema.names, block_rows)))
    return pa.Table.from_pandas(pd.concat(frames), preserve_index=False).replace_schema_metadata()


def read(paths, filters=(), **csv):
    with tempfile.TemporaryDirectory() as scratch:
        return table_of(source_of(paths, scratch, filters, **csv))


def dataset_of(folder, columns=None, **roles):
    """The columns, or else the files already in the folder, with `y` as the target."""
    if columns is not None:
        write(folder / "rows.parquet", columns)
    return finish(open_dataset(source_of(folder, folder / "_scratch"), Declared(**{"target": "y"} | roles)))

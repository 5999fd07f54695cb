"""Reads ranges of rows from Parquet files, on a worker."""

from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dimbal.engine import task_cache
from dimbal.errors import DataError
from dimbal.read.conditions import may_pass, passing
from dimbal.read.conversions import Conversions
from dimbal.read.files import parquet_reader
from dimbal.read.filters import Filter
from dimbal.read.listing import DataFile

_BATCH_ROWS = 2**16
_BATCH_CELLS = 2**21
_MANY_GROUPS = 16
_FEW_ROWS = 2048

_Batch = tuple[DataFile, pa.Table]


class Piece(NamedTuple):
    """Rows `start` to `stop` of one row group, counting only live rows that pass the filters."""

    file: DataFile
    group: int
    start: int
    stop: int
    group_rows: int  # as stored
    filtered: bool = False  # whether any row of the group fails the filters

    @property
    def n_rows(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True, eq=False)
class Request:
    """What to read from each piece."""

    schema: pa.Schema  # of the result
    keys: dict[str, int]  # each hive key's position in `DataFile.keys`
    conditions: Sequence[Filter] = ()
    condition_schema: pa.Schema | None = None
    threaded: bool = False  # whether Arrow may decode a group's columns on its own threads
    conversions: Conversions = Conversions()  # noqa: RUF009 (frozen)


def read_table(pieces: Sequence[Piece], request: Request) -> pa.Table:
    inputs = request.conversions.inputs(request.schema)
    stored = pa.schema([field for field in inputs if field.name not in request.keys])
    columns = {}
    if len(stored):
        with task_cache() as cache:
            table = _joined(cache.setdefault(request, _Cursor()).read(pieces, stored, request), stored)
        columns = dict(zip(stored.names, table.columns, strict=True))
    piece_of_row = np.repeat(np.arange(len(pieces), dtype=np.int32), [piece.n_rows for piece in pieces])
    for key in (field for field in inputs if field.name in request.keys):
        values = pa.array([piece.file.keys[request.keys[key.name]] for piece in pieces], key.type)
        columns[key.name] = pa.chunked_array([values.take(piece_of_row)])
    return request.conversions.apply(pa.table(columns), request.schema.names)


class _Cursor:
    """Leaves its last row group open, so that the next block of the same task continues from there."""

    def __init__(self) -> None:
        self.position: tuple[DataFile, int, int] | None = None  # a file, a row group and a row
        self.batches: Any = None
        self.unused: list[_Batch] = []

    def read(self, pieces: Sequence[Piece], stored: pa.Schema, request: Request) -> list[_Batch]:
        """The pieces must be consecutive: only the first may start, and the last stop, inside a group."""
        first, last, taken = pieces[0], pieces[-1], []
        if self.position == (first.file, first.group, first.start):
            taken, pieces = list(self._take(first.n_rows)), pieces[1:]
        if pieces:
            self.close()
            self.batches = _batches(pieces, stored, request)
            deque(self._take(pieces[0].start), maxlen=0)  # Arrow cannot seek inside a row group.
            taken += self._take(sum(piece.n_rows for piece in pieces))
        self.position = last.file, last.group, last.stop
        return taken

    def close(self) -> None:
        self.unused = []
        if self.batches:
            self.batches.close()

    def _take(self, n_rows: int) -> Iterator[_Batch]:
        while n_rows:
            file, rows = self.unused.pop() if self.unused else next(self.batches)
            if len(rows) > n_rows:
                self.unused, rows = [(file, rows[n_rows:])], rows[:n_rows]
            n_rows -= len(rows)
            yield file, rows


def _batches(pieces: Sequence[Piece], stored: pa.Schema, request: Request) -> Generator[_Batch, None, None]:
    for file, in_file in groupby(pieces, lambda piece: piece.file):
        runs = list(in_file)
        footer = _cached_footer(file) if runs[-1].group >= _MANY_GROUPS else None
        # Unless it streams, Arrow holds a group's raw bytes beside its values.
        streaming = file.root.is_local and runs[0].group_rows > _BATCH_ROWS
        with parquet_reader(file, footer, streaming) as reader:
            for piece in runs:
                yield from zip(repeat(file), group_batches(reader, piece, stored, request))


def group_batches(reader: Any, piece: Piece, stored: pa.Schema, request: Request) -> Iterator[pa.Table]:
    """The rows of the piece's whole row group that pass the filters, in batches."""
    tested = request.conversions.inputs(request.condition_schema) if piece.filtered else None
    names = [*dict.fromkeys([*stored.names, *(tested.names if tested else ())])]
    read = _table_batches if piece.file.in_table else _stored_batches
    for table in read(reader, piece, names, request.threaded):
        if tested:
            both = pa.schema({field.name: field.type for field in [*stored, *tested]})
            table = _filtered(table, both, piece.file, request)
        yield table


def _stored_batches(reader: Any, piece: Piece, names: Collection[str], threaded: bool) -> Iterator[pa.Table]:
    wanted, leaves = set(names), None
    if piece.file.in_table or len(wanted) < reader.metadata.num_columns:
        leaves = [i for i, path in enumerate(reader.column_paths) if path[0] in wanted]
    batch_rows = min(_BATCH_ROWS, max(_FEW_ROWS, _BATCH_CELLS // max(len(wanted), 1)))
    if piece.group_rows <= batch_rows:
        yield reader.read_row_groups([piece.group], leaves, use_threads=threaded)
        return
    for batch in reader.iter_batches(batch_rows, [piece.group], leaves, use_threads=threaded):
        yield pa.Table.from_batches([batch])


def _table_batches(reader: Any, piece: Piece, names: Collection[str], threaded: bool) -> Iterator[pa.Table]:
    """As `_stored_batches`, in the table's columns and without deleted rows."""
    rows = piece.file.in_table
    assert rows
    in_file = rows.columns.names_in(reader.schema_arrow, piece.file)
    position = sum(reader.metadata.row_group(i).num_rows for i in range(piece.group if rows.deletes else 0))
    for batch in _stored_batches(
        reader, piece, [in_file[name] for name in names if name in in_file], threaded
    ):
        yield rows.current(batch, position, names, in_file)
        position += len(batch)


def _may_pass(reader: Any, piece: Piece, conditions: Sequence[Filter]) -> bool:
    if rows := piece.file.in_table:
        names = rows.columns.names_in(reader.schema_arrow, piece.file)
        conditions = [replace(each, column=names[each.column]) for each in conditions if each.column in names]
    return may_pass(reader, piece.group, conditions)


def _filtered(table: pa.Table, schema: pa.Schema, file: DataFile, request: Request) -> pa.Table:
    """The rows as they are stored, of those whose converted values pass the filters."""
    for key in (field for field in schema if field.name in request.keys):
        value = pa.scalar(file.keys[request.keys[key.name]], key.type)
        table = table.append_column(key, pa.repeat(value, len(table)))
    table = conformed(table, schema, file)
    tested = request.conversions.apply(table, [each.column for each in request.conditions])
    return table.filter(passing(tested, request.conditions))


def count_passing(groups: Sequence[Piece], request: Request) -> list[int]:
    """How many rows of each whole row group pass the filters."""
    counts = []
    in_footers = [each for each in request.conditions if each.column not in request.conversions.names]
    for file, in_file in groupby(groups, lambda piece: piece.file):
        with parquet_reader(file, streaming=True) as reader:
            for piece in in_file:
                batches = group_batches(reader, piece._replace(filtered=True), pa.schema([]), request)
                skipped = not _may_pass(reader, piece, in_footers)
                counts.append(0 if skipped else sum(map(len, batches)))
    return counts


def groups_that_may_pass(groups: Sequence[Piece], conditions: Sequence[Filter]) -> list[Piece]:
    """Judged by the footers alone."""
    chosen = []
    for file, in_file in groupby(groups, lambda piece: piece.file):
        with parquet_reader(file) as reader:
            chosen += [piece for piece in in_file if _may_pass(reader, piece, conditions)]
    return chosen


def conformed(table: pa.Table, schema: pa.Schema, file: DataFile) -> pa.Table:
    """The schema's columns, in its order and types."""
    columns = table.select(schema.names).columns
    for i, (column, field) in enumerate(zip(columns, schema, strict=True)):
        try:
            if column.type != field.type:
                empty = column.null_count == len(column)
                columns[i] = pa.nulls(len(column), field.type) if empty else column.cast(field.type)
        except pa.ArrowException as error:
            raise DataError(
                f"Column {field.name!r} of {file} does not fit {field.type}, the type that it shares "
                f"with the other files ({error}). Write it with one type in every file."
            ) from None
    return pa.Table.from_arrays(columns, schema=schema)


def _joined(parts: list[_Batch], schema: pa.Schema) -> pa.Table:
    """Consecutive parts with one schema are converted together, which is quicker for many small files."""
    runs = (list(run) for _, run in groupby(parts, lambda part: part[1].schema))
    tables = (conformed(pa.concat_tables(rows for _, rows in run), schema, run[0][0]) for run in runs)
    table = pa.concat_tables(tables)
    return table.combine_chunks() if len(parts) * _FEW_ROWS > len(table) else table


@lru_cache(maxsize=2)
def _cached_footer(file: DataFile) -> pq.FileMetaData:
    """Parsing a long footer for every block would take time quadratic in the file's size."""
    with parquet_reader(file) as reader:
        return reader.metadata

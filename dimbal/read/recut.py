"""Smaller copies of row groups that are too large to decode whole, or again for every block."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from dimbal.engine import capacity, compute, memory, task
from dimbal.read.files import parquet_reader
from dimbal.read.listing import DataFile
from dimbal.read.pieces import Piece, Request, conformed, group_batches
from dimbal.storage import Location

_MOST_REPEATED_ROWS, _MOST_REPEATED_BYTES = 2**18, 2**27
_MOST_SHARED_BYTES = 2**29
_GROUPS_TO_FILL_A_THREAD = 5  # Dask keeps two or three in flight.
_BYTES_PER_TEXT = 32
_COPY_GROUP_ROWS = 2**14
_COPY_FILE_BYTES = 2**24


async def with_small_groups(
    pieces: Sequence[Piece], request: Request, shared: bool, scratch: Location
) -> list[Piece]:
    """The same rows, with each piece of a large row group replaced by pieces of its copy."""
    row_bytes = sum(map(_bytes_per_value, request.schema.types))
    most = max(_COPY_GROUP_ROWS, min(_MOST_REPEATED_ROWS, _MOST_REPEATED_BYTES // row_bytes))
    if shared:
        most = max(most, _most_shared_bytes() // row_bytes)
    large = [i for i, piece in enumerate(pieces) if piece.group_rows > most]
    copies = await compute(task("read-recut", _copy, pieces[i], request, scratch / str(i)) for i in large)
    replaced = dict(zip(large, copies, strict=True))
    return [part for i, piece in enumerate(pieces) for part in replaced.get(i, [piece])]


def _most_shared_bytes() -> int:
    have = capacity()
    return min(_MOST_SHARED_BYTES, memory.room(have, memory.WORK) // have.threads // _GROUPS_TO_FILL_A_THREAD)


def _bytes_per_value(kind: pa.DataType) -> int:
    is_fixed = pa.types.is_primitive(kind) and not pa.types.is_null(kind)
    return -(-kind.bit_width // 8) if is_fixed else _BYTES_PER_TEXT


def _copy(piece: Piece, request: Request, folder: Location) -> list[Piece]:
    pieces = []
    with parquet_reader(piece.file, streaming=True) as reader:
        parts = group_batches(reader, piece, request.schema, request)
        for number, table in enumerate(gathered(conformed(p, request.schema, piece.file) for p in parts)):
            copy = DataFile(folder, f"{number}.parquet", keys=piece.file.keys)
            pieces += write_copy(table, copy)
    return pieces


def write_copy(table: pa.Table, copy: DataFile) -> list[Piece]:
    copy.location.write_parquet(table, durable=False, group_rows=_COPY_GROUP_ROWS)
    sizes = [min(_COPY_GROUP_ROWS, len(table) - start) for start in range(0, len(table), _COPY_GROUP_ROWS)]
    return [Piece(copy, group, 0, size, size) for group, size in enumerate(sizes)]


def gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows in tables that are each worth a file."""
    waiting, size = [], 0
    for table in filter(len, tables):
        waiting.append(table)
        size += table.nbytes
        if size >= _COPY_FILE_BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)

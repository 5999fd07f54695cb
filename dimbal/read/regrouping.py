"""Copies row groups that are too large for one task into smaller ones."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from dimbal.engine import capacity, compute, memory, task
from dimbal.read.files import parquet_reader
from dimbal.read.listing import DataFile
from dimbal.read.pieces import Piece, Request, conformed, group_batches
from dimbal.storage import Location

_MOST_REPEATED_ROWS, _MOST_REPEATED_BYTES = 2**18, 2**27  # of a group that several tasks each decode
_MOST_SHARED_BYTES = 2**29  # of a group that is decoded once for all its blocks
_GROUPS_PER_THREAD = 5  # Dask holds two or three at once, and the work on them needs room too.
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
        have = capacity()
        room = memory.room(have, memory.WORK) // have.threads // _GROUPS_PER_THREAD
        most = max(most, min(room, _MOST_SHARED_BYTES) // row_bytes)
    large = [i for i, piece in enumerate(pieces) if piece.group_rows > most]
    copies = await compute(task("read-regroup", _copy, pieces[i], request, scratch / str(i)) for i in large)
    replaced = dict(zip(large, copies, strict=True))
    return [part for i, piece in enumerate(pieces) for part in replaced.get(i, [piece])]


def _bytes_per_value(kind: pa.DataType) -> int:
    is_fixed = pa.types.is_primitive(kind) and not pa.types.is_null(kind)
    return -(-kind.bit_width // 8) if is_fixed else _BYTES_PER_TEXT


def _copy(piece: Piece, request: Request, folder: Location) -> list[Piece]:
    pieces = []
    with parquet_reader(piece.file, streaming=True) as reader:
        parts = group_batches(reader, piece, request.schema, request)
        for number, table in enumerate(
            in_file_sizes(conformed(p, request.schema, piece.file) for p in parts)
        ):
            pieces += write_copy(table, DataFile(folder, f"{number}.parquet", keys=piece.file.keys))
    return pieces


def write_copy(table: pa.Table, copy: DataFile) -> list[Piece]:
    copy.location.write_parquet(table, durable=False, group_rows=_COPY_GROUP_ROWS)
    sizes = [min(_COPY_GROUP_ROWS, len(table) - start) for start in range(0, len(table), _COPY_GROUP_ROWS)]
    return [Piece(copy, group, 0, size, size) for group, size in enumerate(sizes)]


def in_file_sizes(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, joined into tables that are large enough for a file each."""
    waiting, size = [], 0
    for table in filter(len, tables):
        waiting.append(table)
        size += table.nbytes
        if size >= _COPY_FILE_BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)

"""Row groups of any size, cut into frames of one size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import getitem

import pandas as pd
import pyarrow as pa

from dimbal.engine import Lazy, call, task
from dimbal.read.pieces import Piece, Request, read_table

_FEWEST_CELLS_TO_SHARE = 2**20  # A smaller group is decoded again sooner than a task is scheduled.


def frames_of(
    pieces: Sequence[Piece], request: Request, block_rows: int, share_groups: bool = False
) -> list[Lazy[pd.DataFrame]]:
    blocks = list(_blocks(pieces, block_rows))
    above = max(block_rows, _FEWEST_CELLS_TO_SHARE // max(len(request.schema), 1))
    shared = _decoded_once(blocks, request, above) if share_groups else {}
    frames = []
    for block in blocks:
        parts: list[Lazy[pa.Table]] = []
        for is_shared, run in groupby(block, lambda piece: id(piece) in shared):
            alike = list(run)
            parts += [shared[id(piece)] for piece in alike] if is_shared else [call(_Reading(alike, request))]
        frames.append(call(_as_frame, parts, sum(piece.n_rows for piece in block)))
    return frames


def span(pieces: Sequence[Piece], first_row: int, n_rows: int) -> list[Piece]:
    """The pieces that hold a run of rows."""
    found, start = [], first_row
    for piece in pieces:
        low, high = max(start, 0), min(start + n_rows, piece.n_rows)
        if low < high:
            found.append(piece._replace(start=piece.start + low, stop=piece.start + high))
        start -= piece.n_rows
    return found


def _blocks(pieces: Sequence[Piece], block_rows: int) -> Iterator[list[Piece]]:
    block: list[Piece] = []
    room = block_rows
    for piece in pieces:
        while piece.n_rows >= room:
            yield [*block, piece._replace(stop=piece.start + room)]
            piece, block, room = piece._replace(start=piece.start + room), [], block_rows
        if piece.n_rows:
            block.append(piece)
            room -= piece.n_rows
    if block:
        yield block


def _decoded_once(blocks: list[list[Piece]], request: Request, above: int) -> dict[int, Lazy[pa.Table]]:
    """The rows of each piece of a large group, by its `id`. Alone, it would decode all the rows before it."""
    large = (piece for piece in chain(*blocks) if piece.group_rows > above)
    shared: dict[int, Lazy[pa.Table]] = {}
    for _, run in groupby(large, lambda piece: (piece.file, piece.group)):
        if len(parts := list(run)) > 1:
            whole = parts[0]._replace(stop=parts[-1].stop)
            group = task("read-group", _Reading([whole], request), is_source=True)
            for piece in parts:  # A task for each, so that its memory is freed when its block is done.
                rows = slice(piece.start - whole.start, piece.stop - whole.start)
                shared[id(piece)] = task("read-piece", getitem, group, rows)
    return shared


@dataclass(frozen=True, eq=False, repr=False)
class _Reading:
    """One opaque callable, so that Dask neither walks the pieces nor prints them."""

    pieces: Sequence[Piece]
    request: Request

    def __call__(self) -> pa.Table:
        return read_table(self.pieces, self.request)


def _as_frame(parts: list[pa.Table], n_rows: int) -> pd.DataFrame:
    table = pa.concat_tables(parts)
    columns = {name: pd.arrays.ArrowExtensionArray(table[name]) for name in table.column_names}
    return pd.DataFrame(columns, index=pd.RangeIndex(n_rows), copy=False)

"""Turns row groups of any size into frames of one size."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, groupby
from operator import getitem

import pandas as pd
import pyarrow as pa

from dimbal.engine import Lazy, call, task
from dimbal.read.pieces import Piece, Request, read_table

_FEWEST_CELLS_TO_SHARE = 2**20  # Decoding a smaller group again is quicker than scheduling a task.


def frames_of(
    groups: Sequence[Piece], request: Request, starts: Iterable[int], block_rows: int, share_groups: bool
) -> list[Lazy[pd.DataFrame]]:
    """A frame of `block_rows` rows from each start. `share_groups` decodes each large group only once."""
    blocks = list(_blocks(groups, starts, block_rows))
    above = max(block_rows, _FEWEST_CELLS_TO_SHARE // max(len(request.schema), 1))
    shared = _decoded_once(blocks, request, above) if share_groups else {}
    frames = []
    for block in blocks:
        parts: list[Lazy[pa.Table]] = []
        for is_shared, run in groupby(block, lambda piece: id(piece) in shared):
            alike = list(run)
            parts += [shared[id(piece)] for piece in alike] if is_shared else [call(Reading(alike, request))]
        frames.append(call(_as_frame, parts, sum(piece.n_rows for piece in block)))
    return frames


def _blocks(groups: Sequence[Piece], starts: Iterable[int], block_rows: int) -> Iterator[list[Piece]]:
    """For each start, the pieces that hold the block's rows."""
    offsets = [0, *accumulate(group.n_rows for group in groups)]
    for start in starts:
        stop = min(start + block_rows, offsets[-1])
        yield [
            groups[i]._replace(start=max(start - offsets[i], 0), stop=min(stop, offsets[i + 1]) - offsets[i])
            for i in range(bisect_right(offsets, start) - 1, bisect_left(offsets, stop))
        ]


def _decoded_once(blocks: list[list[Piece]], request: Request, above: int) -> dict[int, Lazy[pa.Table]]:
    """The rows of each piece of a large group, by the piece's `id`, sliced from one reading of the group."""
    large = (piece for piece in chain(*blocks) if piece.group_rows > above)
    shared: dict[int, Lazy[pa.Table]] = {}
    for _, run in groupby(large, lambda piece: (piece.file, piece.group)):
        if len(parts := list(run)) > 1:
            whole = parts[0]._replace(stop=parts[-1].stop)
            group = task("read-group", Reading([whole], request), is_source=True)
            for piece in parts:  # A task for each, so that its memory is freed when its block is done.
                rows = slice(piece.start - whole.start, piece.stop - whole.start)
                shared[id(piece)] = task("read-piece", getitem, group, rows)
    return shared


@dataclass(frozen=True, eq=False, repr=False)
class Reading:
    """Hides the pieces from Dask, which would otherwise search and print them as arguments."""

    pieces: Sequence[Piece]
    request: Request

    def __call__(self) -> pa.Table:
        return read_table(self.pieces, self.request)


def _as_frame(parts: list[pa.Table], n_rows: int) -> pd.DataFrame:
    table = pa.concat_tables(parts)
    columns = {name: pd.arrays.ArrowExtensionArray(table[name]) for name in table.column_names}
    return pd.DataFrame(columns, index=pd.RangeIndex(n_rows), copy=False)

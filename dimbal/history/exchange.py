"""Sending rows from each of many tasks to each of many others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import getitem
from typing import Protocol

import numpy as np

from dimbal.engine import Constant, Lazy, call, compute, task, visit
from dimbal.history.encoding import Columns
from dimbal.storage import Location

Pieces = list[Columns]  # a sender's rows, for each receiver in turn
_Types = dict[str, np.dtype]


class Exchange(Protocol):
    def received(self, receiver: int) -> Lazy[Pieces]:
        """The piece from each sender, in a list that is the receiver's own."""

    def discard(self) -> None:
        """Delete the files, if there are any."""


async def exchange(name: str, senders: Sequence[Lazy[Pieces]], folder: Location | None) -> Exchange:
    """Through files in a folder that all workers see, or without one through Dask's own transfers."""
    if folder is None:
        return _ThroughDask(name, [sender.as_task(name) for sender in senders])
    files = [folder / str(number) for number in range(len(senders))]
    written = await compute(visit(name, _write, *pair) for pair in zip(senders, files, strict=True))
    offsets, dtypes = zip(*written, strict=True)
    return _ThroughFiles(folder, np.array(offsets), Constant(dtypes))


def cut(columns: Columns, bounds: Iterable[int]) -> Pieces:
    return [
        {name: values[start:stop] for name, values in columns.items()} for start, stop in pairwise(bounds)
    ]


def joined(pieces: Pieces) -> Columns:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


@dataclass(frozen=True, eq=False)
class _ThroughDask:
    name: str
    senders: list[Lazy[Pieces]]

    def received(self, receiver: int) -> Lazy[Pieces]:
        return call(list, [task(f"{self.name}-piece", getitem, one, receiver) for one in self.senders])

    def discard(self) -> None:
        pass


@dataclass(frozen=True, eq=False)
class _ThroughFiles:
    """A sender's file holds one piece after another, and a piece one column after another."""

    folder: Location
    offsets: np.ndarray  # by sender, of each piece and of the file's end
    dtypes: Lazy[Sequence[_Types]]  # by sender

    def received(self, receiver: int) -> Lazy[Pieces]:
        return call(_read, self.folder, self.offsets[:, receiver : receiver + 2].copy(), self.dtypes)

    def discard(self) -> None:
        for sender in range(len(self.offsets)):
            (self.folder / str(sender)).remove()


def _write(pieces: Pieces, file: Location) -> tuple[np.ndarray, _Types]:
    names = sorted(pieces[0], key=lambda name: -pieces[0][name].itemsize)  # Widest first keeps all aligned.
    file.write_parts((piece[name].data for piece in pieces for name in names), durable=False)
    sizes = [sum(values.nbytes for values in piece.values()) for piece in pieces]
    return np.cumsum([0, *sizes]), {name: pieces[0][name].dtype for name in names}


def _read(folder: Location, ranges: np.ndarray, dtypes: Sequence[_Types]) -> Pieces:
    parts = folder.read_ranges([(str(i), start, stop) for i, (start, stop) in enumerate(ranges.tolist())])
    return list(map(_piece, parts, dtypes))


def _piece(data: bytes, dtypes: _Types) -> Columns:
    piece, offset, n_rows = {}, 0, len(data) // sum(dtype.itemsize for dtype in dtypes.values())
    for name, dtype in dtypes.items():
        piece[name] = np.frombuffer(data, dtype, n_rows, offset)
        offset += n_rows * dtype.itemsize
    return piece

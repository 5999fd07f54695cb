"""The rows before the filters, from which a source chooses its conversions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from dimbal.engine import Lazy, compute, task
from dimbal.read.conversions import Conversion
from dimbal.read.files import in_batches
from dimbal.read.frames import Reading
from dimbal.read.options import CsvOptions
from dimbal.read.pieces import Piece, Request, read_table

_SAMPLE_GROUPS, _ROWS_PER_GROUP = 5, 2000


@dataclass(frozen=True, eq=False)
class Preview:
    """Shows the columns after the conversions that have been chosen so far."""

    pieces: Sequence[Piece]
    request: Request  # for all the columns
    csv: CsvOptions = field(default_factory=CsvOptions)  # They also say how to read text in Parquet.
    is_csv: bool = False

    @property
    def schema(self) -> pa.Schema:
        return self.request.schema

    def with_conversions(self, steps: Iterable[Conversion]) -> Preview:
        conversions = self.request.conversions.then(steps)
        request = replace(self.request, schema=conversions.results(self.schema), conversions=conversions)
        return replace(self, request=request)

    async def sample(self, names: Sequence[str]) -> pa.Table:
        """The first rows of a few row groups, from the first to the last. Other rows are slow to reach."""
        if not (names and self.pieces):
            return self.schema.empty_table().select(names)
        last = len(self.pieces) - 1
        places = sorted({last * i // (_SAMPLE_GROUPS - 1) for i in range(_SAMPLE_GROUPS)})
        heads = [self.pieces[i]._replace(stop=min(self.pieces[i].stop, _ROWS_PER_GROUP)) for i in places]
        return pa.concat_tables(await compute(self._tables(heads, names)))

    async def texts(self, names: Sequence[str]) -> dict[str, pa.Array]:
        """Some cells of each text or binary column, none of them empty, however few rows have one."""
        sample = await self.sample(names)
        texts = {name: _filled(sample[name]).combine_chunks() for name in names}
        if empty := [name for name in names if not len(texts[name])]:
            texts |= await in_batches("read-preview", _first_filled, self.pieces, self._request(empty))
        return texts

    def tables(self, names: Sequence[str]) -> list[Lazy[pa.Table]]:
        """Every row, by row group, for a choice that the sample leaves open."""
        return self._tables(self.pieces, names)

    def _tables(self, pieces: Sequence[Piece], names: Sequence[str]) -> list[Lazy[pa.Table]]:
        request = self._request(names)
        return [task("read-preview", Reading([piece], request), is_source=True) for piece in pieces]

    def _request(self, names: Sequence[str]) -> Request:
        return replace(self.request, schema=pa.schema(map(self.schema.field, names)))


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.filter(pc.greater(pc.binary_length(cells), 0))


def _first_filled(pieces: Sequence[Piece], request: Request) -> list[tuple[str, pa.Array]]:
    """For each column, some cells of the first piece that has any."""
    found: dict[str, pa.Array] = {}
    for piece in pieces:
        table = read_table([piece], request)
        for name in table.column_names:
            if name not in found and len(cells := _filled(table[name])):
                # Unlike a slice, this copy does not send the whole column to the driver.
                found[name] = pa.concat_arrays(cells[:_ROWS_PER_GROUP].chunks)
        if len(found) == table.num_columns:
            break
    return list(found.items())

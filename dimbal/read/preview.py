"""The rows before the filters, from which a source chooses its conversions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from dimbal.engine import Lazy, compute, task
from dimbal.read.conversions import Conversion
from dimbal.read.frames import Reading
from dimbal.read.options import CsvOptions
from dimbal.read.pieces import Piece, Request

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

    def tables(self, names: Sequence[str]) -> list[Lazy[pa.Table]]:
        """Every row, by row group, for a choice that the sample leaves open."""
        return self._tables(self.pieces, names)

    def _tables(self, pieces: Sequence[Piece], names: Sequence[str]) -> list[Lazy[pa.Table]]:
        request = replace(self.request, schema=pa.schema(map(self.schema.field, names)))
        return [task("read-preview", Reading([piece], request), is_source=True) for piece in pieces]

"""Presents many files as one sequence of rows with one schema, readable in blocks of any size."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property

import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.engine import Lazy, call, capacity
from dimbal.errors import DataError, did_you_mean
from dimbal.read.binary_text import binary_as_text
from dimbal.read.conditions import bind, bind_hints
from dimbal.read.conversions import Conversions
from dimbal.read.file_format import are_csv
from dimbal.read.files import in_batches
from dimbal.read.filters import Filter
from dimbal.read.footers import read_row_groups
from dimbal.read.frames import frames_of
from dimbal.read.listing import Listing
from dimbal.read.missing import placeholders_as_missing
from dimbal.read.options import CsvOptions
from dimbal.read.pieces import Piece, Request, count_passing, groups_that_may_pass
from dimbal.read.preview import Preview
from dimbal.read.regrouping import with_small_groups
from dimbal.read.text_amounts import AmountsIn, text_as_amounts
from dimbal.read.times import with_time
from dimbal.read.uses import Money, Uses
from dimbal.storage import Location

FramesOf = Callable[[Sequence[str], int], list[Lazy[pd.DataFrame]]]  # as `Source.frames`

# Each chooses conversions for the columns that those before it have left.
_CONVERSIONS = (binary_as_text, text_as_amounts, placeholders_as_missing)
_SAMPLE_RUNS = 5
_KEY_TYPES = {
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
    str: pa.string(),
}


@dataclass(frozen=True, eq=False)
class Source:
    dictionary_columns: list[str]  # saved as categories; the schema has the type of their values
    index_columns: list[str]  # saved by pandas from a frame's index
    n_rows: int  # that pass the filters
    n_files: int
    csv: CsvOptions
    decimal_commas: bool
    money: Mapping[str, Money]  # how the columns that have a currency write their amounts
    scratch: Location  # a folder for this source alone, which every worker sees
    _pieces: Sequence[Piece]
    _all_columns: Request
    _shares_groups: bool  # whether blocks are cut from a row group that is decoded once
    added: Sequence[pa.Field] = ()  # the columns that are not in the files
    _added_frames: FramesOf | None = None

    @cached_property
    def schema(self) -> pa.Schema:
        stored = self._all_columns.schema
        return pa.schema({one.name: one.type for one in (*stored, *self.added)}) if self.added else stored

    @property
    def conversions(self) -> Conversions:
        return self._all_columns.conversions

    def with_columns(self, schema: pa.Schema, frames: FramesOf | None) -> Source:
        """The files' columns and these, in place of any that have their names or were added before."""
        return replace(self, added=list(schema), _added_frames=frames)

    async def with_time(self, names: Sequence[str]) -> Source:
        """With the time that these columns hold, as if `Uses.times` had named it."""
        preview = await with_time(Preview(self._pieces, self._all_columns), names, self.csv)
        return replace(self, _all_columns=preview.request)

    def frames(self, columns: Sequence[str], block_rows: int) -> list[Lazy[pd.DataFrame]]:
        """Block `i` holds `block_rows` rows from row `i * block_rows`, indexed from 0."""
        starts = range(0, self.n_rows, block_rows)
        added = [column.name for column in self.added if column.name in columns]
        request = self._request([name for name in columns if name not in added])
        frames = frames_of(self._pieces, request, starts, block_rows, self._shares_groups)
        if not (added and self._added_frames):
            return frames
        return [
            call(_side_by_side, *pair)
            for pair in zip(frames, self._added_frames(added, block_rows), strict=True)
        ]

    def sample(self, columns: Sequence[str], n_rows: int) -> list[Lazy[pd.DataFrame]]:
        """About `n_rows` rows in order, in runs spread from the first row to the last. No added columns."""
        if self.n_rows <= n_rows:
            return self.frames(columns, n_rows)
        request, size = self._request(columns), n_rows // _SAMPLE_RUNS
        starts = [(self.n_rows - size) * run // (_SAMPLE_RUNS - 1) for run in range(_SAMPLE_RUNS)]
        return frames_of(self._pieces, request, starts, size, share_groups=False)

    def _request(self, columns: Sequence[str]) -> Request:
        for name in sorted(set(columns) - set(self.schema.names)):
            raise DataError(f"The data has no column {name!r}. {did_you_mean(name, self.schema.names)}")
        return replace(self._all_columns, schema=_select(self.schema, columns))


async def open_source(
    listing: Listing,
    wanted: Sequence[Filter] = (),
    *,
    csv: CsvOptions = CsvOptions(),  # noqa: B008 (frozen)
    uses: Uses = Uses(),  # noqa: B008 (frozen)
    scratch: Location,
    hints: Sequence[Filter] = (),
) -> Source:
    """Check every file and count the rows. The source needs `scratch` for as long as it is read.

    `hints` only save reading: a row group is left out if its footer shows that no row passes them.
    """
    if others := listing.left_out:
        more = f" and {len(others) - 3:,} more" if len(others) > 3 else ""
        events.note(f"Left out as neither Parquet nor CSV: {', '.join(others[:3])}{more}.")
    scratch /= uuid.uuid4().hex
    uses = uses.also_typing([condition.column for condition in wanted])
    if is_csv := not listing.snapshot and are_csv(listing.files, csv):
        from dimbal.read.csv.convert import convert

        columns, pieces = await convert(listing.files, csv, uses, scratch / "csv")
    else:
        columns, pieces = await read_row_groups(listing.files)

    # A key that the files also hold as a column is read from them.
    keys = {name: place for place, name in enumerate(listing.keys) if name not in columns.schema.names}
    schema = pa.schema([*columns.schema, *((name, _KEY_TYPES[listing.keys[name]]) for name in keys)])
    preview = Preview(pieces, Request(schema, keys), csv, is_csv)
    for choose in _CONVERSIONS:
        preview = preview.with_conversions(await choose(preview, uses))
    as_listed = keys.keys() - preview.request.conversions.names
    wanted = [each for each in wanted if not (each.column in as_listed and listing.has_applied(each))]
    # Dates such as 01/13/09 are in another order as text.
    ordered = [(each.column,) for each in wanted if each.op in ("<", "<=", ">", ">=")]
    for names in dict.fromkeys([*map(tuple, uses.times), *ordered]):
        preview = await with_time(preview, names, csv)
    schema, conversions = preview.schema, preview.request.conversions
    conditions = [bind(condition, schema) for condition in wanted]
    tested = _select(schema, [each.column for each in conditions])
    stored = Request(columns.schema, keys, conditions, tested, conversions=conversions)
    if hints := bind_hints([hint for hint in hints if hint.column not in conversions.names], columns.schema):
        pieces = await in_batches("read-filter", groups_that_may_pass, pieces, hints)
    if conditions:
        pieces = await _filtered(pieces, stored)
    shares = capacity().workers == 1  # Between workers, sending decoded rows costs more than decoding them.
    has_idle_threads = len(pieces) < capacity().threads and all(p.file.root.is_local for p in pieces)
    money = columns.money or {name: one.money for name, one in conversions.of_kind(AmountsIn).items()}
    return Source(
        dictionary_columns=[
            name for name in schema.names if name in columns.dictionary and name not in money
        ],
        index_columns=[name for name in schema.names if name in columns.index],
        n_rows=sum(piece.n_rows for piece in pieces),
        n_files=len(listing.files),
        csv=csv,
        scratch=scratch,
        decimal_commas=columns.decimal_commas,
        money=money,
        _pieces=await with_small_groups(pieces, stored, shares, scratch / "regrouped"),
        _all_columns=replace(stored, schema=schema, threaded=shares and has_idle_threads),
        _shares_groups=shares,
    )


async def _filtered(groups: Sequence[Piece], request: Request) -> list[Piece]:
    counts = await in_batches("read-filter", count_passing, groups, request)
    if not any(counts):
        described = " and ".join(map(str, request.conditions))
        raise DataError(f"No row passes the filter {described}. Change data.filters.")
    return [
        group._replace(stop=count, filtered=count < group.n_rows)
        for group, count in zip(groups, counts, strict=True)
        if count
    ]


def _side_by_side(*frames: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(frames, axis=1)


def _select(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    return pa.schema([schema.field(name) for name in dict.fromkeys(names)])

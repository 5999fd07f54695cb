"""Makes a time of text, which is read as a CSV file's cells are, or of several columns."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.engine import call, compute, tree_reduce
from dimbal.errors import DataError
from dimbal.read.conversions import TEXT_TYPES, Conversion, as_cells
from dimbal.read.csv.cells import DATES, CellCounts, count_cells
from dimbal.read.csv.inference import ColumnType, infer_types
from dimbal.read.csv.values import as_values
from dimbal.read.declared import time_name
from dimbal.read.options import CsvOptions
from dimbal.read.preview import Preview
from dimbal.read.time_parts import JOINED_TYPE, joined_time
from dimbal.read.uses import Uses

_ORDERS = "day first", "month first"


async def with_time(preview: Preview, names: Sequence[str], options: CsvOptions) -> Preview:
    """With the time that these columns hold, if the data has them all."""
    if not {*names} <= {*preview.schema.names}:
        return preview
    first = preview.schema.field(names[0])
    if first.type in TEXT_TYPES and first.name not in options.text:
        preview = preview.with_conversions(await _text_as_times(preview, first, options))
    if len(names) == 1:
        return preview
    parts, joined = tuple(map(preview.schema.field, names)), pa.field(time_name(names), JOINED_TYPE)
    return preview.with_conversions([Conversion(joined, parts, partial(joined_time, names))])


def frame_with_time(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """As `with_time`, for rows in memory."""
    if not {*names} <= {*frame.columns} or not (names[1:] or pd.api.types.is_string_dtype(frame[names[0]])):
        return frame
    first, *others = (as_cells(frame[name]) for name in names)
    if first.type in TEXT_TYPES and _are_dates(counts := _counted(first, CsvOptions())):
        try:
            first = _as_times(names[0], counts, CsvOptions(), first)
        except DataError as error:  # Its remedies are job keys.
            cause = str(error).rpartition(". ")[0]
            raise DataError(f"{cause}. Convert the column with pandas.to_datetime and its format.") from None
    times = joined_time(names, first, *others) if others else first
    return frame.assign(**{time_name(names): pd.arrays.ArrowExtensionArray(times)})


async def _text_as_times(preview: Preview, column: pa.Field, options: CsvOptions) -> list[Conversion]:
    """All the rows are read only if a sample shows no time of day, or not whether the day comes first."""
    name = column.name
    counts = _counted((await preview.sample([name]))[0], options)
    if counts.counts.total() and not _are_dates(counts):
        return []
    if not counts.has_time or (counts.counts["either first"] and not counts.count(_ORDERS)):
        parts = [call(_counted_column, table, options) for table in preview.tables([name])]
        counts = await compute(tree_reduce("read-times", _added, parts)) if parts else counts
    if not _are_dates(counts):
        return []
    result = column.with_type(_type_of(name, counts, options).type)
    return [Conversion(result, (column,), partial(_as_times, name, counts, options))]


def _as_times(name: str, seen: CellCounts, options: CsvOptions, cells: pa.ChunkedArray) -> pa.Array:
    """The cells must agree with those that were `seen`."""
    expected = _type_of(name, seen, options).type
    if not options.date_format and not options.missing:
        with suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601, and only that, thirty times as fast.
            return (pc.replace_substring(cells, " UTC", "Z") if seen.counts["zoned"] else cells).cast(
                expected
            )
    kind = _type_of(name, _added([seen, _counted(cells, options)]), options)
    try:
        return as_values(_trimmed(cells), kind).cast(expected)
    except ValueError as error:
        raise DataError(f"Cannot read column {name!r}: {error}. Mend the cell.") from None


def _type_of(name: str, counts: CellCounts, options: CsvOptions) -> ColumnType:
    kind = infer_types({name: counts}, options, Uses(), set())[name]
    if not pa.types.is_temporal(kind.type):
        other = counts.first(set(counts.firsts) - {*DATES, "missing", "gap"})
        raise DataError(f"Column {name!r} holds dates, but also {other}. Mend such cells.")
    return kind


def _are_dates(counts: CellCounts) -> bool:
    return 2 * counts.count(DATES) > counts.counts.total() - counts.counts["gap"]


def _trimmed(cells: pa.ChunkedArray) -> pa.Array:
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null("")).combine_chunks()


def _counted(cells: pa.ChunkedArray, options: CsvOptions) -> CellCounts:
    return count_cells(_trimmed(cells), "", 0, options)


def _counted_column(table: pa.Table, options: CsvOptions) -> CellCounts:
    return _counted(table[0], options)


def _added(parts: Sequence[CellCounts]) -> CellCounts:
    total = CellCounts()
    for part in parts:
        total.add(part)
    return total

"""Converts a column's cells to values, once its type is known."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from dimbal.read.amounts import as_amounts
from dimbal.read.csv.cells import normalized
from dimbal.read.csv.inference import ColumnType

_NUMERIC_DATE = re.compile(r"\d\d?([-/.])\d\d?\1(\d\d|\d{4})(?:([ T,]+)\d\d?:\d\d(:\d\d)?(?:( ?)[AP]M)?)?")


def as_values(cells: pa.Array, kind: ColumnType) -> pa.Array:
    """The cells' values. Raises ValueError, naming the cell, for a date that does not exist."""
    missing = pc.is_in(cells, pa.array(kind.missing))
    if missing.true_count:
        cells = pc.if_else(missing, None, cells)
    if kind.money:
        return as_amounts(cells, kind.money)
    if pa.types.is_temporal(kind.type):
        encoded = cells.dictionary_encode()
        return _as_times(encoded.dictionary.to_pandas(), kind).take(encoded.indices)
    if kind.type in (pa.int64(), pa.float64()):
        return _as_numbers(cells, kind)
    return normalized(cells) if kind.type == pa.string() and kind.normalize else cells.cast(kind.type)


def _as_numbers(cells: pa.Array, kind: ColumnType) -> pa.Array:
    if kind.decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    try:
        return cells.cast(kind.type)
    except pa.ArrowInvalid:  # Only quotes, plus signs, thousands marks and ".0" can be in the way.
        cells = pc.replace_substring_regex(cells, r"(\d)\.0*$", r"\1")
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        return pc.replace_substring_regex(cells, r"[^-.\w]", "").cast(kind.type)


def _as_times(cells: pd.Series, kind: ColumnType) -> pa.Array:
    """Each format is tried on the cells that earlier formats could not read. The last format is slow."""
    year_first = cells.str.match(r"\d{4}\D")
    times = pd.Series(pd.NaT, cells.index, "datetime64[us, UTC]")
    for group, day_first in ((cells[year_first], False), (cells[~year_first], kind.day_first)):
        for form in _formats(group, day_first, kind.date_format):
            parsed = pd.to_datetime(group, format=form, dayfirst=day_first, errors="coerce", utc=True)
            times[parsed.index] = parsed.dt.as_unit("us")
            group = group[parsed.isna()]
        if len(group):
            raise ValueError(f"{group.iloc[0]!r} is not a real date")
    return pa.array(times).cast(kind.type)


def _formats(cells: pd.Series, day_first: bool, given: str | None) -> list[str]:
    if cells.empty:
        return []
    first = cells.iloc[0]
    iso = "ISO8601" if first[:4].isdigit() else None
    likely = _numeric_format(first, day_first) or guess_datetime_format(first, dayfirst=day_first)
    return [form for form in (given, iso, likely, "mixed") if form]


def _numeric_format(cell: str, day_first: bool) -> str | None:
    """pandas guesses no format for a year of two digits, or for 1:22 PM."""
    if not (match := _NUMERIC_DATE.fullmatch(cell)):
        return None
    mark, year, gap, seconds, space = match.groups()
    date = mark.join([*(("%d", "%m") if day_first else ("%m", "%d")), "%y" if len(year) == 2 else "%Y"])
    clock = f"%H:%M{':%S' * bool(seconds)}"
    return date + (gap + (clock if space is None else f"{clock.replace('%H', '%I')}{space}%p") if gap else "")

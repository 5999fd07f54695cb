"""Cells to values, once their column's kind is known."""

from __future__ import annotations

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from dimbal.read.csv.cells import tidied
from dimbal.read.csv.kinds import Kind


def as_values(cells: pa.Array, kind: Kind) -> pa.Array:
    """Raises ValueError, naming the cell, for a date that does not exist."""
    missing = pc.is_in(cells, pa.array(kind.missing))
    if missing.true_count:
        cells = pc.if_else(missing, None, cells)
    if pa.types.is_temporal(kind.type):
        encoded = cells.dictionary_encode()
        return _as_times(encoded.dictionary.to_pandas(), kind).take(encoded.indices)
    if kind.type in (pa.int64(), pa.float64()):
        return _as_numbers(cells, kind)
    return tidied(cells) if kind.type == pa.string() and kind.tidy else cells.cast(kind.type)


def _as_numbers(cells: pa.Array, kind: Kind) -> pa.Array:
    if kind.decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    try:
        return cells.cast(kind.type)
    except pa.ArrowInvalid:  # Quotes, plus signs, marks between thousands and ".0" are all that is left.
        cells = pc.replace_substring_regex(cells, r"(\d)\.0*$", r"\1")
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        return pc.replace_substring_regex(cells, r"[^-.\w]", "").cast(kind.type)


def _as_times(cells: pd.Series, kind: Kind) -> pa.Array:
    """Each format is tried on what the ones before it could not read. The last goes cell by cell."""
    year_first = cells.str.match(r"\d{4}\D")
    times = pd.Series(pd.NaT, cells.index, "datetime64[us, UTC]")
    for group, day_first in ((cells[year_first], False), (cells[~year_first], kind.day_first)):
        for form in _formats(group, day_first, kind.date_format):
            found = pd.to_datetime(group, format=form, dayfirst=day_first, errors="coerce", utc=True)
            times[found.index] = found.dt.as_unit("us")
            group = group[found.isna()]
        if len(group):
            raise ValueError(f"{group.iloc[0]!r} is not a real date")
    return pa.array(times).cast(kind.type)


def _formats(cells: pd.Series, day_first: bool, given: str | None) -> list[str]:
    if cells.empty:
        return []
    formats = [given] if given else []
    if cells.iloc[0][:4].isdigit():
        return [*formats, "ISO8601", "mixed"]
    guessed = guess_datetime_format(cells.iloc[0], dayfirst=day_first)
    return [*formats, *([guessed] if guessed else []), "mixed"]

"""Finds the Total row at the end of a spreadsheet."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.read.csv.inference import ColumnType
from dimbal.read.csv.values import as_values
from dimbal.table.spelling import MISSING_TEXTS

_FOOT_ROWS = 5  # An average or a footnote may follow the total.
_TITLE = re.compile(r"(?i)(\w+[ -])?(sub)?(totals?|sum|average|mean)( [\w ()]+)? ?:?")
_BLANK = (*MISSING_TEXTS, "-")
# A single letter after a digit is no word: it may be an exponent, or the T of a timestamp.
_COUNTED = {"worded": r"^\pL|\pL\pL", "titles": f"^(?:{_TITLE.pattern})$", "nonzero": "[1-9]"}


def split_off_totals(last: pa.Table, earlier: Iterable[pa.Table]) -> tuple[pa.Table, list[str]]:
    """A file's last table without its total rows, and their titles. `earlier` is read only to check one."""
    start = max(0, len(last) - _FOOT_ROWS)
    foot = {start + i: row for i, row in enumerate(last[start:].to_pylist())}
    suspects = {place: row for place, row in foot.items() if _title_column(row)}
    if not suspects:
        return last, []
    above = sum(map(_summary, chain(earlier, [last[: min(suspects)]])))
    totals = {place: row for place, row in suspects.items() if _is_total(row, above)}
    titles = [row[_title_column(row)] for row in totals.values()]
    return last.filter(~np.isin(np.arange(len(last)), list(totals))), titles


def _title_column(row: dict[str, str]) -> str | None:
    """The column in which a row says Total, or None if it does not or has other words too."""
    worded = [name for name, cell in row.items() if cell not in _BLANK and re.search(r"[^\W\d]{2}", cell)]
    return worded[0] if worded and all(_TITLE.fullmatch(row[name]) for name in worded) else None


def _summary(table: pa.Table) -> pd.DataFrame:
    """Counts and sums for each column, which can be added to those of other tables."""
    summary = {}
    for name in table.column_names:
        cells = table[name].combine_chunks()
        present = cells.filter(pc.invert(pc.is_in(cells, pa.array(_BLANK))))
        counts = {key: pc.match_substring_regex(present, text).true_count for key, text in _COUNTED.items()}
        sums = {mark: _sum(present, mark) for mark in ".,"}  # NaN unless the cells have this decimal mark
        summary[name] = {"rows": len(cells), "filled": len(present), **counts, **sums}
    return pd.DataFrame(summary)


def _adds_up_to(column: pd.Series, cell: str) -> bool:
    for mark in ".,":
        stated, total, decimals = _sum(pa.array([cell]), mark), column[mark], len(cell.partition(mark)[2])
        # The total is rounded, and so may each cell be, unless all are whole numbers.
        slack = 10.0**-decimals * (np.sqrt(column.filled) if decimals else 0.5)
        if abs(stated) > 1 and abs(stated - total) <= min(slack + 1e-6 * abs(total), 0.01 * abs(total)):
            return bool(column.nonzero >= 2)
    return False


def _sum(cells: pa.Array, mark: str) -> float:
    with suppress(ValueError):
        return pc.sum(as_values(cells, ColumnType(pa.float64(), decimal=mark)), min_count=0).as_py()
    return np.nan


def _is_total(row: dict[str, str], columns: Any) -> bool:
    """A real row may be of a category called Total, so the word alone is not enough."""
    title = columns[str(_title_column(row))]
    others = [(row[name], column) for name, column in columns.items() if not _TITLE.fullmatch(row[name])]
    sums = [_adds_up_to(column, cell) for cell, column in others if cell not in _BLANK]
    if title.titles:
        return 2 * sum(sums) > len(sums)
    among_numbers = title.filled > 1 and not title.worded
    gaps = [cell in _BLANK for cell, column in others if column.filled == column.rows > 1]
    return bool(among_numbers or any(sums) or 2 * sum(gaps) >= len(gaps) > 0)

"""The Total row at the foot of a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.read.csv.kinds import Kind
from dimbal.read.csv.values import as_values
from dimbal.table.spelling import MISSING_TEXTS

_FOOT_ROWS = 5  # An average or a footnote may follow the total.
_TITLE = re.compile(r"(?i)(\w+[ -])?(sub)?(totals?|sum|average|mean)( [\w ()]+)? ?:?")
_BLANK = (*MISSING_TEXTS, "-")
_LETTERS = r"\pL\pL"  # One letter may be an exponent, or the T of a timestamp.


def split_off_totals(last: pa.Table, earlier: Iterable[pa.Table]) -> tuple[pa.Table, list[str]]:
    """A file's last cells without its total rows, and those rows' titles. `earlier` is seldom read."""
    start = max(0, len(last) - _FOOT_ROWS)
    foot = {start + i: row for i, row in enumerate(last[start:].to_pylist())}
    suspects = {place: row for place, row in foot.items() if _title_column(row)}
    if not suspects:
        return last, []
    columns = {name: _Column() for name in last.column_names}
    for tables in (earlier, [last[: min(suspects)]]):
        for table in tables:
            for name, column in columns.items():
                column.add(table[name].combine_chunks())
    totals = {place: row for place, row in suspects.items() if _is_total(row, columns)}
    titles = [row[_title_column(row)] for row in totals.values()]
    return last.filter(~np.isin(np.arange(len(last)), list(totals))), titles


def _title_column(row: dict[str, str]) -> str | None:
    """Where a row says Total, if it has no other words."""
    worded = [name for name, cell in row.items() if cell not in _BLANK and re.search(r"[^\W\d]{2}", cell)]
    return worded[0] if worded and all(_TITLE.fullmatch(row[name]) for name in worded) else None


class _Column:
    """What the cells above a suspected total show."""

    def __init__(self) -> None:
        self.rows = self.filled = self.worded = self.titles = self.nonzero = 0
        self.sums = {".": 0.0, ",": 0.0}  # by decimal mark; NaN if the cells are no such numbers

    def add(self, cells: pa.Array) -> None:
        present = cells.filter(pc.invert(pc.is_in(cells, pa.array(_BLANK))))
        worded = present.filter(pc.match_substring_regex(present, _LETTERS))
        self.rows += len(cells)
        self.filled += len(present)
        self.worded += pc.match_substring_regex(present, rf"^\pL|{_LETTERS}").true_count
        self.titles += pc.match_substring_regex(worded, f"^(?:{_TITLE.pattern})$").true_count
        self.nonzero += pc.match_substring_regex(present, "[1-9]").true_count
        self.sums = {mark: total + _sum(present, mark) for mark, total in self.sums.items()}

    def adds_up_to(self, cell: str) -> bool:
        if cell in _BLANK or self.nonzero < 2:
            return False
        for mark, total in self.sums.items():
            stated, decimals = _sum(pa.array([cell]), mark), len(cell.partition(mark)[2])
            # The total is rounded, and so may each cell be, unless all are whole numbers.
            slack = 10.0**-decimals * (np.sqrt(self.filled) if decimals else 0.5)
            if abs(stated) > 1 and abs(stated - total) <= min(slack + 1e-6 * abs(total), 0.01 * abs(total)):
                return True
        return False


def _sum(cells: pa.Array, mark: str) -> float:
    with suppress(ValueError):
        return pc.sum(as_values(cells, Kind(pa.float64(), decimal=mark)), min_count=0).as_py()
    return np.nan


def _is_total(row: dict[str, str], columns: dict[str, _Column]) -> bool:
    """A real row may be of a category called Total, so the word alone is not enough."""
    title = columns[str(_title_column(row))]
    others = [(row[name], column) for name, column in columns.items() if not _TITLE.fullmatch(row[name])]
    sums = [column.adds_up_to(cell) for cell, column in others if cell not in _BLANK]
    if title.titles:
        return 2 * sum(sums) > len(sums)
    stands_among_numbers = title.filled > 1 and not title.worded
    gaps = [cell in _BLANK for cell, column in others if column.filled == column.rows > 1]
    return stands_among_numbers or any(sums) or 2 * sum(gaps) >= len(gaps) > 0

"""Where a CSV file's table starts, and what its columns are called."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from dimbal.errors import DataError
from dimbal.read.csv.cells import is_value
from dimbal.read.options import CsvOptions
from dimbal.table.spelling import MISSING_TEXTS

UNNAMED = "Unnamed: "  # as pandas calls them, so that a saved index has one name either way
_SEPARATORS = "\t;,|"  # a tie goes to the first, since commas turn up inside numbers and text
_SPARK_QUOTE = re.compile(r'(?<!\\)\\"[^\t;,|\n"]')  # a quote after a backslash, in the middle of a cell


@dataclass(frozen=True)
class Layout:
    separator: str
    escape: str
    names: list[str]
    has_header: bool
    title_lines: int
    lines_before_data: int


class _Row(NamedTuple):
    cells: list[str]
    start: int  # in lines
    stop: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def reach(self) -> int:
        """The width without empty cells at the end."""
        return max(i for i, cell in enumerate(self.cells) if cell) + 1


def find_layout(file: str, head: Sequence[str], options: CsvOptions) -> Layout | None:
    """The layout shown by a file's first lines, or None if they are blank."""
    escape = options.escape or ("\\" if _SPARK_QUOTE.search("".join(head)) else options.quote)
    # DuckDB's own guess answers one ragged line by reading a single column, or by skipping all above it.
    readings = {each: _rows(head, each, escape, options) for each in options.separator or _SEPARATORS}
    separator = max(readings, key=lambda each: _fit(readings[each]))
    if not (rows := readings[separator]):
        return None
    width = _usual_width(rows)
    if width == 1 and options.separator is None and all(" " in row.cells[0] for row in rows):
        raise DataError(
            f"{file} has no comma, semicolon, tab or bar between columns. Set data.csv.separator."
        )
    titles = _count_titles(rows, width) if options.skip_rows is None else 0
    first, *body = rows[titles:]
    has_header = _is_header(file, first, body) if options.header is None else options.header
    if titles and (not has_header or any(sum(map(is_value, row.cells)) > 1 for row in rows[:titles])):
        raise DataError(
            f"Line {rows[0].start + 1} of {file} does not fit the {width} columns of line {first.start + 1}. "
            "If the lines above the table are a title, set data.csv.skip_rows to their number. Otherwise "
            "give every line the same columns, and set data.csv.skip_rows=0."
        )
    if has_header:
        cells = first.cells[: max(width, first.reach)] + [""] * (width - len(first.cells))
        names = [cell or f"{UNNAMED}{i}" for i, cell in enumerate(cells)]
    else:
        names = [f"column{i}" for i in range(width)]
    title_lines = first.start if titles else 0
    return Layout(
        separator, escape, names, has_header, title_lines, first.stop if has_header else first.start
    )


def _rows(head: Sequence[str], separator: str, escape: str, options: CsvOptions) -> list[_Row]:
    escapechar = None if escape == options.quote else escape
    reader = csv.reader(
        head, delimiter=separator, quotechar=options.quote, escapechar=escapechar, skipinitialspace=True
    )
    rows, start = [], 0
    for cells in reader:
        rows.append(_Row([cell.strip() for cell in cells], start, reader.line_num))
        start = reader.line_num
    return [row for row in rows if row.filled]


def _usual_width(rows: list[_Row]) -> int:
    return Counter(len(row.cells) for row in rows[::-1]).most_common(1)[0][0]


def _fit(rows: list[_Row]) -> int:
    """A good separator cuts most rows alike, and leaves cells that are numbers."""
    if not rows or (width := _usual_width(rows)) == 1:
        return 0
    return sum(1 + any(map(is_value, row.cells)) for row in rows if len(row.cells) == width)


def _count_titles(rows: list[_Row], width: int) -> int:
    """A title has other columns than the table, or next to nothing in them as a spreadsheet saves it."""
    usual = median(row.filled for row in rows)
    reach = max(row.reach for row in rows if len(row.cells) == width)
    for count, row in enumerate(rows):
        sparse = row.filled <= 2 and row.filled < usual and row.reach < reach and not is_value(row.cells[0])
        if len(row.cells) >= reach and row.reach <= width and not sparse:
            return count
    return 0


def _is_header(file: str, first: _Row, body: list[_Row]) -> bool:
    columns = [
        (cell, [row.cells[i] for row in body if i < len(row.cells) and row.cells[i] not in MISSING_TEXTS])
        for i, cell in enumerate(first.cells)
        if cell not in MISSING_TEXTS
    ]
    values = [cell for cell, _ in columns if is_value(cell)]
    if len(values) > 2 and values == [str(i) for i in range(len(values))]:
        return True  # pandas numbers the columns of an array.
    names = [c for c, below in columns if not is_value(c) and 2 * sum(map(is_value, below)) > len(below)]
    if not values:
        return bool(names) or 2 * sum(cell in below for cell, below in columns) <= len(columns)
    if names and any("." in cell for cell in values):
        raise DataError(
            f"Line {first.start + 1} of {file} could be a header or data: it has both {names[0]!r} and "
            f"{values[0]!r} above numbers. Set data.csv.header to true or false."
        )
    return bool(names)

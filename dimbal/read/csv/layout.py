"""Where a CSV file's table starts, and what its columns are called.

DuckDB's sniffer is not asked: it takes a title that is padded with separators for the header, skips every
row above a line that is too long, and takes a first row for the header if it has a cell such as NA.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from statistics import median
from typing import NamedTuple

from dimbal.errors import DataError
from dimbal.read.csv.cells import is_value
from dimbal.read.csv.dialect import Dialect
from dimbal.read.options import CsvOptions
from dimbal.table.spelling import MISSING_TEXTS

UNNAMED = "Unnamed: "  # pandas's name for a column without one

_CLOCK = re.compile(r"\d\d:\d\d")


@dataclass(frozen=True)
class CsvLayout:
    dialect: Dialect
    names: list[str]
    lines_before_data: int
    guesses: list[str]  # what was found out rather than given, as phrases for the log


class _Row(NamedTuple):
    cells: list[str]
    start: int  # line numbers, from 0
    stop: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def used_width(self) -> int:
        """The width without empty cells at the end."""
        return max(i for i, cell in enumerate(self.cells) if cell) + 1


def find_layout(file: str, head: Sequence[str], options: CsvOptions, dialect: Dialect) -> CsvLayout | None:
    """The layout that a file's first lines show, or None if they are blank."""
    if not (rows := _rows(head, dialect)):
        return None
    width = Counter(len(row.cells) for row in rows[::-1]).most_common(1)[0][0]
    if width == 1 and options.separator is None and dialect.separator != "\t":
        # Keep a rare comma in its cell.
        return find_layout(file, head, options, replace(dialect, separator="\t"))
    guesses = []
    if dialect.separator != "," and options.separator is None and width > 1:
        guesses.append(f"columns are separated by {dialect.separator!r}")
    top = next(place for place, row in enumerate(rows) if len(row.cells) == width)
    if top and options.header is not False and _has_row_names(file, head, rows[top - 1 :], dialect):
        rows[top - 1].cells.insert(0, "")
        guesses.append("the header is one cell short, so the first column is taken for R's row names")
    titles = _count_titles(rows, width) if options.skip_rows is None else 0
    first, *body = rows[titles:]
    has_header = _is_header(file, first, body) if options.header is None else options.header
    if titles and (not has_header or any(sum(map(is_value, row.cells)) > 1 for row in rows[:titles])):
        raise DataError(
            f"Line {rows[0].start + 1} of {file} does not fit the {width} columns of line {first.start + 1}. "
            "If the lines above the table are a title, set data.csv.skip_rows to their number. Otherwise "
            "give every line the same columns, and set data.csv.skip_rows=0."
        )
    if titles:
        guesses.append(f"the header is on line {first.start + 1}, and what is above it is skipped")
    if not has_header:
        names = [f"column{i}" for i in range(width)]
        if options.header is None:
            guesses.append(
                f"there is no header (see data.csv.header), so the columns are column0 to {names[-1]}"
            )
        return CsvLayout(dialect, names, first.start, guesses)
    cells = first.cells[: max(width, first.used_width)] + [""] * (width - len(first.cells))
    names = _numbered([cell or f"{UNNAMED}{i}" for i, cell in enumerate(cells)])
    if renamed := [(cell, name) for cell, name in zip(cells, names, strict=True) if cell not in ("", name)]:
        more = f", and {len(renamed) - 1:,} more likewise" if renamed[1:] else ""
        guesses.append(f"the second column named {renamed[0][0]!r} is renamed {renamed[0][1]!r}{more}")
    if len(names) > 1 and body and not "".join(body[0].cells).strip("-"):
        guesses.append("the row of dashes under the header is skipped")
        return CsvLayout(dialect, names, body[0].stop, guesses)
    return CsvLayout(dialect, names, first.stop, guesses)


def _numbered(names: list[str]) -> list[str]:
    """A second `a` becomes `a.1`, as in pandas, so that a model also scores the frame that pandas reads."""
    distinct: dict[str, None] = {}
    for name in names:
        free = (new for n in count(1) if (new := f"{name}.{n}") not in distinct and new not in names)
        distinct[next(free) if name in distinct else name] = None
    return list(distinct)


def _has_row_names(file: str, head: Sequence[str], rows: list[_Row], dialect: Dialect) -> bool:
    """R's `write.table` starts each row with a name of its own, which has no cell in the header."""
    header, first, *others = rows
    body, width = [first, *others], len(first.cells)
    if not len(header.cells) == header.filled == width - 1 or all(row.used_width < width for row in body):
        return False
    # Otherwise the extra cell may be half of a text, or of a number with a decimal comma.
    is_whole = dialect.separator == "\t" or head[first.start].startswith(dialect.quote)
    if dialect.separator == " " and any(_CLOCK.match(cell) for row in body for cell in row.cells):
        return False  # R puts no quotes around a date and its time.
    is_title = width <= 3 and _is_header(file, first, others)
    return is_whole and not is_title and len({row.cells[0] for row in body}) == len(body)


def _rows(head: Sequence[str], dialect: Dialect) -> list[_Row]:
    """The rows that are not blank. Python's reader gives their line numbers, which DuckDB's does not."""
    reader = csv.reader(
        head,
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        escapechar=None if dialect.escape == dialect.quote else dialect.escape,
        skipinitialspace=dialect.separator != " ",
    )
    rows, start = [], 0
    for cells in reader:
        rows.append(_Row([cell.strip() for cell in cells], start, reader.line_num))
        start = reader.line_num
    return [row for row in rows if row.filled]


def _count_titles(rows: list[_Row], width: int) -> int:
    """The rows above the header. A title has another width than the table, or is mostly empty cells."""
    usual = median(row.filled for row in rows)
    widest = max(row.used_width for row in rows if len(row.cells) == width)
    for above, row in enumerate(rows):
        is_short = row.filled <= 2 and row.filled < usual and row.used_width < widest
        sparse = is_short and not is_value(row.cells[0])
        if len(row.cells) >= widest and row.used_width <= width and not sparse:
            return above
    return 0


def _is_header(file: str, first: _Row, body: list[_Row]) -> bool:
    """Whether the first row has names above numbers, or text that seldom recurs below it."""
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

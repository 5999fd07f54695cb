"""How a CSV file marks off its cells. DuckDB's sniffer finds the escape, and any separator but a space."""

import glob
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from dimbal.read.options import CsvOptions

HEAD_LINES = 200  # that show the dialect and the layout

_DUCKDB = {"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
_SEPARATOR = re.compile("[,;\t|]")
_OTHER_SEPARATOR_FIRST = re.compile(r"[^,]*.*[;\t|]")  # on the line of the first comma, or above it
_COMMA_IN_CELL = re.compile(r",(?= |\d+[;\t|])|([;\t|][-\d.]+),(?=\d)")  # in a sentence or a number
# Without `null_padding`, a title or one short line can make the sniffer see a single column.
_SNIFF = """select Delimiter, Escape from sniff_csv(
    ?, quote = ?, {} comment = '', null_padding = true, ignore_errors = true, all_varchar = true)"""


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    escape: str
    is_aligned: bool = False  # whether a run of spaces is one separator

    def without_padding(self, text: str) -> str:
        """Whole lines without the spaces that DuckDB would misread. It allows one before a quote."""
        quote, separator = re.escape(self.quote), re.escape(self.separator)
        if self.is_aligned:
            cell = re.compile(rf"(?:{quote}[^{quote}]*{quote}|[^ \t])+")
            return "\n".join(" ".join(cell.findall(line)) for line in text.split("\n"))
        blanks = " \t".replace(self.separator, "")
        if self.separator == " " or not any(f"{pad}{self.quote}" in text for pad in ("  ", *blanks[1:])):
            return text
        doubled = rf"{quote} *[^ {quote}{separator}\n]"  # Such a quote is inside a cell.
        return re.sub(rf"(?<![^{separator}\n])[{blanks}]+(?={quote}(?!{doubled}))", " ", text)


def connect() -> Any:
    database = duckdb.connect(config=dict(_DUCKDB))
    database.execute("set enable_progress_bar = false")
    return database


def find_dialect(database: Any, head: str, options: CsvOptions, folder: Path) -> Dialect:
    """The dialect of a file's first lines, as far as the options do not give it."""
    quote = re.escape(options.quote)
    unquoted = re.sub(f"{quote}[^{quote}]*{quote}?", "x", head.replace(f"\\{options.quote}", ""))
    lines = [line for line in unquoted.split("\n") if line.strip()]
    if options.separator is None and _are_spaced(lines):
        options = options.model_copy(update={"separator": " "})
    separator, escape = _sniff(database, head, options, folder)
    return Dialect(separator, options.quote, escape, separator == " " and _are_aligned(lines))


def separator_of(lines: list[str]) -> str:
    """The separator of a list that is held in memory. It is never a space, which an id may hold."""
    telling = [line for line in lines if _SEPARATOR.search(line)]  # Most lines may have one cell.
    with connect() as database, tempfile.TemporaryDirectory() as folder:
        return _sniff(database, "".join(telling[:HEAD_LINES]), CsvOptions(), Path(folder))[0]


def _are_spaced(lines: list[str]) -> bool:
    """Whether every line has a space, and few have another separator."""
    if not lines or not all(" " in line.strip() for line in lines):
        return False
    with_others = [line for line in lines if _SEPARATOR.search(line)]
    only_decimal_commas = not any(re.search(r"[;\t|]|(?<!\d),|,(?!\d)", line) for line in with_others)
    return 2 * len(with_others) < len(lines) or (only_decimal_commas and lines[0] not in with_others)


def _are_aligned(lines: list[str]) -> bool:
    """Two spaces are padding or else an empty cell. The reading that gives more lines one width wins."""

    def agreement(rows: Iterable[list[str]]) -> int:
        return max(Counter(map(len, rows)).values())

    is_padded = any(re.search("^ |  |\t| $", line) for line in lines)
    return is_padded and agreement(map(str.split, lines)) >= agreement(line.split(" ") for line in lines)


def _sniff(database: Any, head: str, options: CsvOptions, folder: Path) -> tuple[str, str]:
    """The separator and the escape character in a file's first lines, unless the options give them.

    The sniffer is misled by line breaks inside quotes, and by commas in the cells of a file that has another
    separator. It is shown a copy without them, which is written to `folder`.
    """
    if options.separator and options.escape:
        return options.separator, options.escape
    quote, ends = re.escape(options.quote), re.escape(options.separator or ",;\t|") + r"\n"
    quoted = rf"(?<![^{ends}]) *{quote}((?:\\{quote}(?![{ends}])|{quote}{quote}|[^{quote}])*){quote}?"
    text = re.sub(quoted, lambda cell: options.quote + cell[1].replace("\n", " ") + options.quote, head)
    if _OTHER_SEPARATOR_FIRST.match(text):
        text = _COMMA_IN_CELL.sub(r"\1.", text)
    sample = folder / "head.csv"
    sample.write_text(text.strip("\n") + "\n", "utf-8", newline="")
    query = _SNIFF.format("delim = ?," if options.separator else "")
    arguments = [glob.escape(str(sample)), options.quote, *(options.separator or "")]
    [(separator, escape)] = database.execute(query, arguments).fetchall()
    return options.separator or separator, options.escape or ("\\" if escape == "\\" else options.quote)

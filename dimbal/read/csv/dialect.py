"""Asks DuckDB's sniffer for a CSV file's separator and escape character."""

import glob
import re
from pathlib import Path
from typing import Any

from dimbal.read.options import CsvOptions

_OTHER_SEPARATOR_FIRST = re.compile(r"[^,]*.*[;\t|]")  # on the line of the first comma, or above it
_COMMA_IN_CELL = re.compile(r",(?= |\d+[;\t|])|([;\t|][-\d.]+),(?=\d)")  # in a sentence or a number
# Without `null_padding`, a title or one short line can make the sniffer see a single column.
_SNIFF = """select Delimiter, Escape from sniff_csv(
    ?, quote = ?, {} comment = '', null_padding = true, ignore_errors = true, all_varchar = true)"""


def sniff(database: Any, head: str, options: CsvOptions, folder: Path) -> tuple[str, str]:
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

"""Whether the input is CSV or Parquet: by the files' names or, where they do not say, by the first bytes."""

import re
from collections.abc import Sequence

from dimbal.errors import DataError
from dimbal.read.files import opened
from dimbal.read.listing import PARQUET_NAME, DataFile
from dimbal.read.options import CsvOptions

_CSV_NAME = re.compile(r"\.((csv|tsv|tab|psv|txt|dat|data)(\.(gz|bz2|xz|zst))?|zip)$", re.IGNORECASE)


def are_csv(files: Sequence[DataFile], options: CsvOptions) -> bool:
    """Of the files whose names do not say, one is opened, and stands for the rest."""
    first: dict[bool | None, DataFile] = {}
    for file in files:
        first.setdefault(_is_named_csv(file.plain_name), file)
    if unknown := first.pop(None, None):
        first.setdefault(_holds_text(unknown, options), unknown)
    if len(first) > 1:
        raise DataError(
            f"The input mixes CSV and Parquet: {first[True]} and {first[False]}. "
            "Choose one kind with a glob in data.path, such as '**/*.parquet'."
        )
    return True in first


def _is_named_csv(name: str) -> bool | None:
    return True if _CSV_NAME.search(name) else False if PARQUET_NAME.search(name) else None


def _holds_text(file: DataFile, options: CsvOptions) -> bool:
    """Compressed or UTF-16 text has zero bytes, as other formats do, so it needs an option to say so."""
    with opened(file) as handle:
        head = handle.read(1024)
    return not head.startswith(b"PAR1") and (b"\0" not in head or options != CsvOptions())

"""Reads the file of `--exclude`: the cards, or other keys, that must raise no alert."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dimbal import events
from dimbal.errors import DataError, JobError
from dimbal.job.commands.spreadsheet import unprotected
from dimbal.storage import Location
from dimbal.table.groups import group_hashes
from dimbal.table.spelling import tidy

_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d", re.IGNORECASE)  # as a spreadsheet saves a long number
_GROUPED = r"\d{1,3}(?:[,.'\s]\d{3})+|\d{4}(?:[\s-]\d{3,6}){2,}"  # as thousands, or as on a card


@dataclass(frozen=True, eq=False)
class Exclusions:
    column: str
    hashes: np.ndarray  # sorted

    @staticmethod
    def read(file: Location, keys: Sequence[str], others: Sequence[str]) -> Exclusions:
        """The ids are of the first of the data's `keys` that the file's header names.

        A file of one column may name one of the `others` instead. Without a name, the first key counts.
        """
        content = _content_of(file)
        if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
            table = pq.read_table(pa.BufferReader(content))
            _, place, column = _header([table.column_names], keys, others, file)
            ids = table[place].to_pandas(types_mapper=pd.ArrowDtype).dropna()
        else:
            rows = _rows_of(content, file)
            start, place, column = _header(rows, keys, others, file)
            ids = _ids_in(rows[start:], place, len(rows[start - 1]) if start else None, file)
        events.note(f"--exclude lists {ids.index.nunique():,} ids of {column!r}.")
        hashes = group_hashes(ids.rename(column), 0)
        return Exclusions(column, np.unique(hashes[hashes != ~np.arange(len(ids))]))  # A blank is no id.

    def among(self, values: pd.Series) -> np.ndarray:
        """Marks the values that are excluded."""
        hashes = group_hashes(values, 0)
        return np.searchsorted(self.hashes, hashes) < np.searchsorted(self.hashes, hashes, "right")


def _content_of(file: Location) -> bytes:
    if list(file.stamps()) != [""]:
        raise JobError(f"--exclude names {file}, which is not a file. Check the path.")
    return file.read_bytes()


def _rows_of(content: bytes, file: Location) -> list[list[str]]:
    """The rows that are not blank, with tidy cells."""
    from dimbal.read.csv.dialect import separator_of  # DuckDB is slow to import.

    # Another encoding does no harm, unless it spoils an id.
    text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "replace").read()
    if "\0" in text:
        raise _unreadable(file)
    lines = io.StringIO(re.sub(r"\Asep=.\s", "", text)).readlines()
    try:
        read = csv.reader(lines, delimiter=separator_of(lines), skipinitialspace=True, strict=True)
        rows = [[unprotected(cell.strip()) for cell in row] for row in read]
    except csv.Error as error:
        raise DataError(
            f"Line {read.line_num} of {file} is not valid CSV ({error}). Check its quotes."
        ) from None
    return [row for row in rows if any(row) and not row[0].startswith("# ")]


def _header(
    rows: list[list[str]], keys: Sequence[str], others: Sequence[str], file: Location
) -> tuple[int, int, str]:
    """The first row of ids, their place in each row, and their column in the data."""
    filled = {place for row in rows for place, cell in enumerate(row) if cell}
    first_rows = [[_name_key(cell) for cell in row] for row in rows[:20]]  # A title may come first.
    for column in [*keys, *(others if len(filled) == 1 else ())]:
        for number, names in enumerate(first_rows):
            if _name_key(column) in names:
                return number + 1, names.index(_name_key(column)), column
    if keys and len(filled) <= 1:
        return 0, min(filled, default=0), keys[0]
    wanted = f"a column {keys[0]!r}" if keys else "one column, named as in the data"
    raise DataError(
        f"It is not clear which ids {file} lists. Give it a header with {wanted}"
        f"{', or one id on each line' * bool(keys)}."
    )


def _ids_in(rows: list[list[str]], place: int, width: int | None, file: Location) -> pd.Series:
    """An id with its digits in groups comes twice, under one index: as written, and as digits alone."""
    for row in rows:
        if width and any(row[width:]):
            raise DataError(
                f"The line of {file} that starts {row[0]!r} has more cells than its header. Put "
                "quotes around a cell that holds the separator."
            )
    ids = pd.Series([row[place] for row in rows if place < len(row) and row[place]], dtype=object)
    if any("\N{REPLACEMENT CHARACTER}" in one for one in ids):
        raise _unreadable(file)
    for rounded in filter(_ROUNDED.fullmatch, ids):
        raise DataError(
            f"{file} holds {rounded!r}, an id that a spreadsheet has rounded. Format the column as text, "
            "enter the ids again and save it."
        )
    return pd.concat([ids, ids[ids.str.fullmatch(_GROUPED)].str.replace(r"\D", "", regex=True)])


def _unreadable(file: Location) -> DataError:
    return DataError(f'{file} is neither UTF-8 text nor a whole Parquet file. Save it as "CSV UTF-8".')


def _name_key(name: str) -> str:
    return re.sub(r"[ _-]", "", tidy(name).casefold())

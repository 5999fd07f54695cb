"""CSV that a spreadsheet opens without running a formula or rounding an id."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = "\\s*[-=+@\uff0d\uff1d\uff0b\uff20]|[\t\r]"  # The signs also come in full width.
_NEGATIVE_NUMBER = r"^-\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?$"  # no formula, even if it was read as text
# A spreadsheet would round these, drop their zeros or read an exponent.
_FRAGILE_NUMBER = r"-?(?:\d{12,}|0\d+|\d+[eE]\d+)"
_LARGEST_WHOLE = 2**53


def cells_of(values: Any, plain: bool = False) -> pa.Array:
    """An Arrow array as text. Unless `plain`, a formula gets an apostrophe, and a fragile number a tab."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind, cells = values.type, _as_text(values)
    if plain:
        return cells
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        guarded = pc.replace_substring_regex(cells, f"^(?:{_FORMULA})", r"'\0", max_replacements=1)
        cells = pc.if_else(pc.match_substring_regex(cells, _NEGATIVE_NUMBER), cells, guarded)
    return pc.replace_substring_regex(cells, f"^(?:{_FRAGILE_NUMBER})$", "\\0\t")


def has_marks(lines: bytes) -> bool:
    """Whether a cell after the first column has the apostrophe or the tab of `cells_of`."""
    return any(mark in lines for mark in (b",'", b",\"'", b"\t,", b"\t\r"))


def unprotected(cell: str) -> str:
    """Without the apostrophe of `cells_of`, or the marks with which people keep an id as text."""
    return match[1] if (match := re.fullmatch(r'="(.*)"', cell)) else cell.removeprefix("'").removesuffix("'")


def csv_lines(rows: Iterable[Sequence[str | None]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _as_text(values: Any) -> pa.Array:
    kind = values.type
    if pa.types.is_nested(kind) or pa.types.is_duration(kind) or "binary" in str(kind):
        return pa.array([None if one is None else str(one) for one in values.to_pylist()], pa.string())
    cells = values.cast(pa.string())
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring_regex(cells, r"\.0+(\D|$)", r"\1")
    if pa.types.is_floating(kind):  # pandas saves whole numbers with gaps as floats.
        numbers = values.cast(pa.float64())
        is_whole = pc.and_(
            pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), float(_LARGEST_WHOLE))
        )
        whole = pc.if_else(is_whole, numbers, None).cast(pa.int64()).cast(pa.string())
        return pc.if_else(pc.is_nan(numbers), None, pc.coalesce(whole, cells))
    return cells

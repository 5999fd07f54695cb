"""The shapes that a cell can have, and counts of a column's cells by shape."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.read.amounts import SPACERS, figure_pattern, split_amounts
from dimbal.read.options import CsvOptions
from dimbal.table.spelling import GAP, MISSING_TEXTS

MOST_SPELLINGS = 21

_SIGN = "[-+\N{MINUS SIGN}]?"
_LEAD = r"[1-9]\d{0,2}"  # the digits before the first thousands mark
_EXPONENT = r"([eE][-+]?\d+)"
_TIME = r"([ T,]+\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?(?i:[ap]m))?)?"
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_YEAR = r"(\d\d|\d{4})"
_MONTH = "(0?[1-9]|1[0-2])"
_DAY_OVER_12 = r"(1[3-9]|2\d|3[01])"
_MONTH_NAME = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FIGURE = rf"{_SIGN}\d[\d.,]*"
_CURRENCY = "([$€£¥₹]|USD|EUR|GBP)"


# A cell has the first shape that it matches. An amount in a currency has the shape of its figure.
SHAPES = {
    "whole": rf"'?{_SIGN}(0|[1-9]\d{{0,17}}|{_LEAD}([{SPACERS}]\d{{3}}){{1,5}})'?",
    "digits": r"\d+|-\d{19,}",  # with leading zeros, or too many for an integer
    "point or thousands": rf"{_SIGN}{_LEAD}\.\d{{3}}",
    "comma or thousands": rf"{_SIGN}{_LEAD},\d{{3}}",
    "exponent": rf"{_SIGN}(\d+{_EXPONENT}?|(?i:inf|infinity))",
    "point": f"'?{_SIGN}{figure_pattern('.')}{_EXPONENT}?'?",
    "comma": f"{_SIGN}{figure_pattern(',')}{_EXPONENT}?",
    "gap": GAP,
    "boolean": "(?i:true|false)",
    "year first": rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}",
    "zoned": rf"\d{{4}}-\d\d-\d\d{_TIME}{_ZONE}",
    "day first": rf"{_DAY_OVER_12}[-/.]{_MONTH}[-/.]{_YEAR}{_TIME}",
    "month first": rf"{_MONTH}[-/.]{_DAY_OVER_12}[-/.]{_YEAR}{_TIME}",
    "either first": rf"{_MONTH}[-/.]{_MONTH}[-/.]{_YEAR}{_TIME}",
    "named month": rf"(\d\d?[- ]{_MONTH_NAME}[- ]|{_MONTH_NAME} \d\d?,? ){_YEAR}{_TIME}",
    "with unit": rf"{_SIGN}{_CURRENCY}\pZ?{_FIGURE}|{_FIGURE}(\pZ?(%|{_CURRENCY})|\pZ\pL\pL?|-)"
    rf"|\({_CURRENCY}?{_FIGURE}\)",
}
NUMBERS = tuple(SHAPES)[:7]
DATES = ("year first", "zoned", "day first", "month first", "either first", "named month", "date_format")
_VALUE = re.compile("|".join(f"(?:{SHAPES[shape]})" for shape in (*NUMBERS, *DATES[:-1], "boolean")))


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a truth value, as a column's name seldom is."""
    return bool(_VALUE.fullmatch(cell))


def needs_text(cells: pa.Array) -> bool:
    """Whether reading a cell as a number would change it: +4479, 038.9, 12E3 or 250.10, but not 742.0."""
    return bool(pc.match_substring_regex(cells, r"^\+|^0\d|\d[eE][-+]?\d|[.,]\d+0$").true_count)


def normalized(texts: pa.Array) -> pa.Array:
    """The texts with plain spaces and composed accents. macOS saves an accent apart from its letter."""
    if not pc.string_is_ascii(texts).false_count:
        return texts
    distinct = pc.unique(texts).drop_null()
    composed = pa.array([unicodedata.normalize("NFC", text) for text in distinct.to_pylist()], texts.type)
    return pc.replace_substring(composed, "\N{NO-BREAK SPACE}", " ").take(pc.index_in(texts, distinct))


class Cell(NamedTuple):
    file: str  # empty if the cell's place is not known
    row: int  # among the file's data rows, from 1
    text: str

    def __str__(self) -> str:
        return repr(self.text[:60]) + (f" in data row {self.row:,} of {self.file}" if self.file else "")


@dataclass
class CellCounts:
    """A column's cells by shape. Counts from several batches and files can be added."""

    counts: Counter[str] = field(default_factory=Counter)  # by shape, with "text" for the rest
    firsts: dict[str, Cell] = field(default_factory=dict)  # the first cell of each shape
    spellings: dict[str, set[str]] = field(default_factory=dict)  # a few of each shape
    currencies: dict[str, Cell] = field(default_factory=dict)  # the first cell in each
    has_time: bool = False
    needs_text: bool = False  # only checked in ids and categories

    @property
    def missing(self) -> tuple[str, ...]:
        """The spellings of a missing value among text."""
        return ("", *self.spellings.get("missing", ()))

    @property
    def gaps(self) -> tuple[str, ...]:
        """The spellings of a missing value among numbers, dates and truth values."""
        return (*self.missing, *self.spellings.get("gap", ()))

    def count(self, shapes: Iterable[str]) -> int:
        return sum(self.counts[shape] for shape in shapes)

    def n_distinct(self, shapes: Iterable[str]) -> int:
        """How many different cells have these shapes. The count is exact below MOST_SPELLINGS."""
        return sum(len(self.spellings.get(shape, ())) for shape in shapes)

    def first(self, shapes: Iterable[str]) -> Cell:
        return min(self.firsts[shape] for shape in shapes if shape in self.firsts)

    def add(self, other: CellCounts) -> None:
        self.counts += other.counts
        self.firsts = other.firsts | self.firsts
        self.currencies = other.currencies | self.currencies
        self.has_time |= other.has_time
        self.needs_text |= other.needs_text
        for shape, spellings in other.spellings.items():
            self.spellings[shape] = set(sorted(self.spellings.get(shape, set()) | spellings)[:MOST_SPELLINGS])


def count_cells(cells: pa.Array, file: str, first_row: int, options: CsvOptions) -> CellCounts:
    column = CellCounts()

    def first_cell(text: str) -> Cell:
        return Cell(file, first_row + pc.index(cells, text).as_py(), text)

    def record(shape: str, spellings: pa.Array, count: int) -> None:
        column.counts[shape] = count
        column.firsts[shape] = first_cell(spellings[0].as_py())
        column.spellings[shape] = set(spellings[:MOST_SPELLINGS].to_pylist())
        column.has_time |= shape in DATES and pc.any(pc.match_substring(spellings, ":")).as_py()

    missing = pc.is_in(cells, pa.array([*MISSING_TEXTS, *options.missing]))
    if len(spelt := pc.unique(cells.filter(pc.and_(missing, pc.not_equal(cells, ""))))):
        record("missing", spelt, 0)
    present = cells.filter(pc.invert(missing)) if missing.true_count else cells
    if len(fractions := _plain_fractions(present)):
        record("point", fractions, len(present))
        return column
    spellings, counts = pc.value_counts(present).flatten()
    has_digits = pc.match_substring_regex(spellings, r"\d").true_count
    bare, examples = split_amounts(spellings)
    column.currencies = {currency: first_cell(text) for currency, text in examples.items()}
    for shape in (*SHAPES, "date_format", "text") if has_digits else ("exponent", "gap", "boolean", "text"):
        if len(spellings) and (matched := _matches(bare, shape, options)).true_count:
            record(shape, spellings.filter(matched), pc.sum(counts.filter(matched)).as_py())
            spellings, bare, counts = (one.filter(pc.invert(matched)) for one in (spellings, bare, counts))
    return column


def _plain_fractions(cells: pa.Array) -> pa.Array:
    """Some cells with a decimal point if all cells are plain numbers, else none. Far quicker than SHAPES."""
    head = pc.unique(cells[:256])
    fractions = head.filter(pc.match_substring_regex(head, r"^-?\d*\.(\d\d?|\d{4,})$"))
    with suppress(pa.ArrowInvalid):
        if len(fractions) >= MOST_SPELLINGS:
            cells.cast(pa.float64())
            return fractions
    return cells[:0]


def _matches(spellings: pa.Array, shape: str, options: CsvOptions) -> pa.BooleanArray:
    if shape in SHAPES:
        return pc.match_substring_regex(spellings, f"^(?:{SHAPES[shape]})$")
    if shape == "date_format" and options.date_format:
        dates = pd.to_datetime(spellings.to_pandas(), format=options.date_format, errors="coerce", utc=True)
        return pa.array(dates.notna())
    return pa.repeat(shape == "text", len(spellings))

"""The type of each CSV column, inferred from its cells in all files."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.errors import DataError
from dimbal.read.csv.cells import DATES, MOST_SPELLINGS, NUMBERS, Cell, CellCounts, normalized
from dimbal.read.options import CsvOptions
from dimbal.read.uses import PLAIN_VALUE, Money, Uses
from dimbal.table.levels import UNKNOWN, LevelFinder, levels_of

_MARKS = {".": "point", ",": "comma"}
_WHOLE_WITH_POINT = re.compile(r"-?\d{1,15}[.,]0*")


@dataclass(frozen=True)
class ColumnType:
    """An Arrow type, and how a column's cells spell its values."""

    type: pa.DataType
    missing: tuple[str, ...] = ("",)
    decimal: str = "."
    day_first: bool = False
    date_format: str | None = None
    normalize: bool = True
    money: Money | None = None


def infer_types(
    columns: Mapping[str, CellCounts], options: CsvOptions, uses: Uses, separators: set[str]
) -> dict[str, ColumnType]:
    mostly_numbers = [cells for cells in columns.values() if 2 * cells.count(NUMBERS) > cells.counts.total()]
    marks = {mark for mark, shape in _MARKS.items() if any(cells.counts[shape] for cells in mostly_numbers)}
    if not marks and (";" in separators or uses.decimal_commas):
        marks = set(_MARKS)  # Countries that write a decimal comma separate columns by semicolons.
    types = {}
    for name, cells in columns.items():
        try:
            types[name] = _infer(name, cells, marks, options, uses)
        except DataError as error:
            if not uses.may_be_text(name):
                raise
            events.note(f"{str(error).partition('. ')[0]}. It is read as text.")
            types[name] = ColumnType(pa.string(), cells.missing)
    if commas := [name for name, read in types.items() if read.decimal == "," and read.type == pa.float64()]:
        events.note(f"Read numbers with a decimal comma, as in column {commas[0]!r}.")
    return types


def _infer(name: str, cells: CellCounts, marks: set[str], options: CsvOptions, uses: Uses) -> ColumnType:
    if name in options.text:
        return ColumnType(pa.string())
    levels = uses.levels.get(name, ())
    listed = {str(value).strip() for value in uses.missing.of(name)}
    if not all(map(PLAIN_VALUE.fullmatch, levels)):
        return _as_levels(name, cells, levels, listed)
    if cells.count(NUMBERS):  # Elsewhere, data.missing needs no help from the type.
        cells = _with_gaps(cells, listed)
    if cells.counts["boolean"] and not _other_shapes(cells, ("boolean",)):
        return ColumnType(pa.bool_(), cells.gaps)
    needs_numbers = name in uses.numbers or len(levels) > 0
    if needs_numbers and (others := _other_shapes(cells, NUMBERS)):
        raise DataError(
            f"The model needs numbers in column {name!r}, but it has {cells.first(others)}. Mend the cell "
            "or, if it means a missing value, add it to data.csv.missing."
        )
    if needs_numbers or _holds_numbers(name, cells):
        if cells.needs_text or (cells.currencies and not uses.may_hold_amounts(name)):
            return ColumnType(pa.string(), cells.gaps)
        if cells.currencies:
            money = money_of(name, cells, marks, options, uses)
            return ColumnType(pa.float64(), cells.gaps, money.decimal or ".", money=money)
        if name in uses.money and (known := uses.money[name].decimal):
            marks = {known}  # A model's amounts may come without their currency.
        return _numbers(cells, _decimal_mark(name, cells, marks, options))
    if _holds(name, cells, DATES, "dates", "its format in data.csv.date_format"):
        return _dates(name, cells, options)
    if not uses.may_be_text(name):
        _announce_text(name, cells)
    return ColumnType(pa.string() if cells.counts.total() else pa.float64(), cells.missing)


def _with_gaps(cells: CellCounts, missing: set[str]) -> CellCounts:
    """Counts in which a shape that is no number, and has only these spellings, is missing."""
    strays = {shape: cells.spellings[shape] - missing for shape in _other_shapes(cells, NUMBERS)}
    shapes = [shape for shape in strays if not strays[shape]]
    # An error must name a cell that is not listed yet.
    firsts = {
        shape: Cell("", 0, min(strays[shape])) if strays.get(shape) and cell.text in missing else cell
        for shape, cell in cells.firsts.items()
    }
    gaps = cells.spellings.get("missing", set()).union(*(cells.spellings[shape] for shape in shapes))
    counts = Counter({shape: count for shape, count in cells.counts.items() if shape not in shapes})
    return replace(cells, counts=counts, firsts=firsts, spellings=cells.spellings | {"missing": gaps})


def _as_levels(name: str, cells: CellCounts, levels: Collection[str], listed: set[str]) -> ColumnType:
    """A category of a saved model is text, even if these cells look like numbers."""
    spelt = pa.array(list(levels), pa.string())
    normalize = normalized(spelt).equals(spelt)  # Levels from Parquet were never normalized.
    seen = pd.Series(
        sorted(cell for shape in +cells.counts for cell in cells.spellings[shape] - listed), name=name
    )
    if len(unknown := seen[LevelFinder(levels_of(list(levels))).codes(seen) == UNKNOWN]):
        events.note(
            f"In column {name!r}, values such as {unknown.iloc[0]!r} are scored as an unknown category."
        )
    trimmed = {level.strip() for level in levels}
    missing = tuple(cell for cell in cells.missing if cell not in trimmed)
    return ColumnType(pa.string(), missing, normalize=normalize)


def _announce_text(name: str, cells: CellCounts) -> None:
    if cells.counts.total() and (spelt := sorted(cells.spellings.get("missing", ()))):
        events.note(
            f"In column {name!r}, {' or '.join(map(repr, spelt))} is read as missing. To keep it as text, "
            "list the column in data.csv.text."
        )
    levels = sorted(cells.spellings.get("text", ()), key=lambda level: (level.casefold(), level))
    if any(first.casefold() == second.casefold() for first, second in pairwise(levels)):
        events.note(
            f"In column {name!r}, spellings that differ only in case are different values, except as labels."
        )


def _other_shapes(cells: CellCounts, shapes: tuple[str, ...]) -> list[str]:
    return [shape for shape in +cells.counts if shape not in (*shapes, "gap")]


def _holds_numbers(name: str, cells: CellCounts) -> bool:
    """False for codes with leading zeros. Raises DataError for amounts with units."""
    if cells.counts["digits"] and not (cells.currencies or cells.count(set(NUMBERS) - {"whole", "digits"})):
        # Ids and postcodes keep every digit. They are equally long, unlike counts with a stray 007.
        widths = {len(cell) for shape in ("whole", "digits") for cell in cells.spellings.get(shape, ())}
        stray = len(widths) > 1 and cells.counts["digits"] <= max(1, 0.02 * cells.counts["whole"])
        if stray and not _other_shapes(cells, ("whole", "digits")):
            _holds(name, cells, ("whole",), "numbers", None)
        if cells.counts["digits"] > cells.count(_other_shapes(cells, ("whole", "digits"))):
            # No example: notes reach the report, and such a cell is often a card or account number.
            events.note(f"Column {name!r} is read as text, to keep leading zeros and every digit.")
        return False
    if cells.counts["with unit"] > cells.count(_other_shapes(cells, (*NUMBERS, "with unit"))):
        raise DataError(
            f"Column {name!r} holds amounts that are not plain numbers: {cells.first(['with unit'])}. Save "
            "them without units or brackets, or list the column in data.csv.text."
        )
    return _holds(name, cells, NUMBERS, "numbers", None)


def _holds(name: str, cells: CellCounts, shapes: tuple[str, ...], what: str, option: str | None) -> bool:
    """Whether the cells have these shapes. A few that do not are mistakes; many make the column text."""
    others = _other_shapes(cells, shapes)
    good, bad = cells.count(shapes), cells.count(others)
    if not bad:
        return good > 0
    if cells.n_distinct(shapes) >= MOST_SPELLINGS:
        mistakes = bad <= 0.1 * (good + bad) or cells.n_distinct(others) <= 3
    else:  # A handful of values, as in 0, 1, 2 and 3+, may well be levels.
        mistakes = bad < good and bad <= max(2, 0.02 * (good + bad))
    if mistakes:
        raise DataError(
            f"Column {name!r} holds {what}, except for {bad:,} of its {good + bad:,} cells, such as "
            f"{cells.first(others)}. If that means a missing value, add it to data.csv.missing. "
            + (f"If it is one of the {what}, give {option}. " if option else "")
            + "If the column is text, list it in data.csv.text."
        )
    if good > bad:
        events.note(f"Column {name!r} is read as text: {bad:,} of its {good + bad:,} cells are not {what}.")
    return False


def money_of(
    name: str, cells: CellCounts, marks_elsewhere: set[str], options: CsvOptions, uses: Uses
) -> Money:
    """For a column of amounts. Its own cells decide the decimal mark before a model's data does."""
    known = uses.money.get(name)
    currencies = {*cells.currencies, *([known.currency] if known else [])}
    if len(currencies) > 1:
        found = "; ".join(f"{one}, as in {cell}" for one, cell in sorted(cells.currencies.items())[:5])
        if known:
            raise DataError(
                f"The model knows column {name!r} as amounts in {known.currency}, but it has {found}. "
                f"Convert them to {known.currency}."
            )
        raise DataError(
            f"Column {name!r} holds amounts in {len(currencies)} currencies: {found}. Convert them to one, "
            "or list the column in data.drop."
        )
    [currency] = currencies
    if options.decimal or cells.count(_MARKS.values()):
        return Money(currency, _decimal_mark(name, cells, set(), options))
    if known and known.decimal:
        return known
    unclear = [shape for shape in ("comma or thousands", "point or thousands") if cells.counts[shape]]
    if not unclear:
        return Money(currency, None)
    # Amounts seldom have three decimals, but fuel prices do, so something else must agree.
    mark = "." if unclear == ["comma or thousands"] else ","
    is_usual = mark == "." and currency in "$£¥₹" and "," not in marks_elsewhere
    if len(unclear) == 1 and (is_usual or marks_elsewhere == {mark}):
        return Money(currency, mark)
    raise _ambiguous(name, cells.first(unclear), "a fraction or thousands", 'decimal to "." or ","')


def _decimal_mark(name: str, cells: CellCounts, marks_elsewhere: set[str], options: CsvOptions) -> str:
    shown = [mark for mark, shape in _MARKS.items() if cells.counts[shape]]
    if shown or options.decimal:
        mark: str = options.decimal or ("," if cells.counts["comma"] > cells.counts["point"] else ".")
        for other in set(shown) - {mark}:
            raise DataError(
                f"Column {name!r} is read with a decimal {_MARKS[mark]}, but has "
                f"{cells.first([_MARKS[other]])}. Write all its numbers one way, check data.csv.decimal, "
                "or list it in data.csv.text."
            )
        return mark
    if len(marks_elsewhere) == 1:
        return next(iter(marks_elsewhere))
    unclear = ["comma or thousands", *(["point or thousands"] if marks_elsewhere else [])]
    if cells.count(unclear):
        raise _ambiguous(name, cells.first(unclear), "a fraction or thousands", 'decimal to "." or ","')
    return "."


def _numbers(cells: CellCounts, mark: str) -> ColumnType:
    thousands = "comma or thousands" if mark == "." else "point or thousands"
    # A few values written both as 1 and as 1.0, as labels often are, stay whole numbers.
    pointed = cells.spellings.get(_MARKS[mark], set())
    are_whole = len(pointed) < MOST_SPELLINGS and all(map(_WHOLE_WITH_POINT.fullmatch, pointed))
    also_whole = [_MARKS[mark]] if cells.counts["whole"] and are_whole else []
    is_whole = not _other_shapes(cells, ("whole", thousands, *also_whole))
    return ColumnType(pa.int64() if is_whole else pa.float64(), cells.gaps, mark)


def _dates(name: str, cells: CellCounts, options: CsvOptions) -> ColumnType:
    orders = [shape for shape in ("day first", "month first") if cells.counts[shape]]
    given = options.date_format or ""
    if "%d" in given and "%m" in given and cells.count(["either first", *orders]):
        orders = list({*orders, "day first" if given.index("%d") < given.index("%m") else "month first"})
    clash = orders if len(orders) > 1 else []
    if cells.counts["zoned"] and (unzoned := _other_shapes(cells, ("zoned",))):
        clash = ["zoned", unzoned[0]]
    if clash:
        setting = f"data.csv.date_format is {given!r}"
        one, other = (cells.firsts.get(shape, setting) for shape in sorted(clash))
        raise DataError(
            f"The dates in column {name!r} do not agree: {one}, but {other}. Write them all one way, "
            "or list the column in data.csv.text."
        )
    if cells.counts["either first"] and not orders:
        remedy = 'date_format to a format such as "%d/%m/%Y" or "%m/%d/%Y"'
        raise _ambiguous(name, cells.first(["either first"]), "day first or month first", remedy)
    zone = "UTC" if cells.counts["zoned"] or (cells.counts["date_format"] and "%z" in given) else None
    has_time = cells.has_time or (cells.counts["date_format"] and re.search("%[HI]", given))
    kind = pa.timestamp("us", zone) if has_time or zone else pa.date32()
    return ColumnType(kind, cells.gaps, day_first=orders == ["day first"], date_format=options.date_format)


def _ambiguous(name: str, cell: Cell, readings: str, setting: str) -> DataError:
    return DataError(
        f"In column {name!r}, {cell} could be {readings}. Set data.csv.{setting}, or list the column in "
        "data.csv.text."
    )

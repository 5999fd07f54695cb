"""Amounts that are written with a currency, such as $134.09 and 1.234,50 €."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from dimbal.read.uses import Money
from dimbal.table.spelling import GAP, MISSING_TEXTS

_CODES = "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"
_SYMBOL = r"[A-Z]{0,3}\p{Sc}"  # as in $ and US$
_CURRENCY = rf"{_SYMBOL}|{_CODES}"
_MINUSES = "-\N{MINUS SIGN}"
_SIGN = rf"(?:[{_MINUSES}+]\pZ*)?"
SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"  # of thousands
_AROUND_A_FIGURE = f"{_MINUSES}+(){SPACERS}"


def figure_pattern(mark: str) -> str:
    """A number without a sign, with this decimal mark. Indian numbers have groups of two digits."""
    point, thousands = (r"\.", ",") if mark == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(({thousands}|[{SPACERS}])\d{{3}})+|\d\d?({thousands}\d\d)+{thousands}\d{{3}}"
    return rf"((\d+|{grouped})({point}\d*)?|{point}\d+)"


def _amount_pattern(before: str, figure: str, after: str) -> str:
    """The currency is on either side. Accounts put a negative amount in brackets."""
    unsigned = rf"({before}\pZ*{figure}|{figure}\pZ*{after})"
    return rf"^({_SIGN}{unsigned}|\({unsigned}\)|{before}\pZ*({_SIGN}{figure}|\({figure}\)))$"


# Without a space, INR20417 may as well be a reference.
_ANY_AMOUNT = _amount_pattern(rf"({_SYMBOL}|({_CODES})\pZ)", rf"[.,]?\d[\d.,{SPACERS}]*", f"({_CURRENCY})")


def split_amounts(cells: pa.Array) -> tuple[pa.Array, dict[str, str]]:
    """The cells with each amount cut down to its figure, and an example of each currency."""
    is_amount = pc.match_substring_regex(cells, _ANY_AMOUNT)
    rest, examples = cells.filter(is_amount), {}
    while len(rest):
        [currency] = pc.extract_regex(rest[:1], f"(?P<currency>{_CURRENCY})")[0].as_py().values()
        examples[currency] = rest[0].as_py()
        rest = rest.filter(pc.invert(pc.match_substring_regex(rest, _alone(currency))))
    if not examples:
        return cells, {}
    return pc.if_else(is_amount, pc.utf8_trim(cells, _AROUND_A_FIGURE + "".join(examples)), cells), examples


def _alone(currency: str) -> str:
    return f"(^|[^A-Z]){re.escape(currency)}"


def as_amounts(cells: pa.Array, money: Money, gaps: Collection[str] = ()) -> pa.Array:
    """Raises ValueError, naming the cell, for any that is neither missing nor a number in this currency."""
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, pa.array([*MISSING_TEXTS, *gaps], cells.type)), None, cells)
    fits = {mark: _fits(cells, money.currency, mark) for mark in money.decimal or ".,"}
    is_amount = fits[money.decimal] if money.decimal else pc.or_(*fits.values())
    others = cells.filter(pc.invert(is_amount))
    if len(strays := others.filter(pc.invert(pc.match_substring_regex(others, f"^(?:{GAP})$")))):
        written = f" with the decimal mark {money.decimal!r}" if money.decimal else ""
        raise ValueError(f"{strays[0].as_py()[:60]!r} is not an amount in {money.currency}{written}")
    cells = pc.if_else(is_amount, cells, None) if len(others) else cells
    figures = pc.utf8_trim(cells, _AROUND_A_FIGURE + money.currency)
    if money.decimal:
        sizes = _sizes(figures, money.decimal)
    else:
        with_point, with_comma = (_sizes(pc.if_else(fits[mark], figures, None), mark) for mark in ".,")
        if len(unclear := cells.filter(pc.not_equal(with_point, with_comma))):
            raise ValueError(f"{unclear[0].as_py()!r} could be a fraction or thousands")
        sizes = pc.coalesce(with_point, with_comma)
    return pc.if_else(pc.match_substring_regex(cells, f"[{_MINUSES}(]"), pc.subtract(0.0, sizes), sizes)


def _fits(cells: pa.Array, currency: str, mark: str) -> pa.BooleanArray:
    optional = f"({re.escape(currency)})?"
    return pc.match_substring_regex(cells, _amount_pattern(optional, figure_pattern(mark), optional))


def _sizes(figures: pa.Array, mark: str) -> pa.Array:
    figures = pc.replace_substring(figures, "," if mark == "." else ".", "")
    figures = pc.replace_substring(figures, ",", ".") if mark == "," else figures
    try:
        return figures.cast(pa.float64())
    except pa.ArrowInvalid:  # Spaces or apostrophes mark the thousands.
        return pc.replace_substring_regex(figures, r"[^\d.]", "").cast(pa.float64())

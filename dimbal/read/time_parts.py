"""One time from several columns: a date, or a year, a month and a day; then a clock, or an hour and so on."""

import calendar
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.errors import DataError
from dimbal.read.conversions import TEXT_TYPES
from dimbal.read.guesses import CLOCK_TEXT, unit_of
from dimbal.table.clock import MICROSECONDS_A_DAY
from dimbal.table.spelling import MISSING_TEXTS

JOINED_TYPE = pa.timestamp("us")

Column = tuple[str, pa.Array]

_DATE_UNITS = "year", "month", "day"
_RANGES = {"year": (1000, 9999), "month": (1, 12), "day": (1, 31), "hour": (0, 24), "minute": (0, 59)}
_RANGES |= {"second": (0, 60), "date": (1000_01_01, 9999_12_31)}
_MICROSECONDS = {"hour": 3600e6, "minute": 60e6, "second": 1e6}
_MONTHS = {
    name.lower(): i for names in (calendar.month_abbr, calendar.month_name) for i, name in enumerate(names)
}
_ORDER = (
    "data.time lists a date, or a year, a month and a day, and then a clock time such as 06:21, or an hour, "
    "a minute and a second"
)


def joined_time(names: Sequence[str], *parts: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Timestamps without a zone, which are missing where any part is. Raises DataError if one cannot be."""
    columns = [(name, _plain(part)) for name, part in zip(names, parts, strict=True)]
    is_whole_date = len(columns) < 3 or pa.types.is_temporal(columns[0][1].type)
    if is_whole_date or unit_of(names[0]) == "date":
        days, clock = _days_of_date(columns[0]), columns[1:]
    else:
        days, clock = _days_of_parts(columns[:3]), columns[3:]
    if len(clock) > len(_MICROSECONDS):
        raise DataError(f"The time has too many columns, up to {names[-1]!r}. {_ORDER}.")
    times = [_time_of_day(column, unit) for column, unit in zip(clock, _MICROSECONDS, strict=False)]
    of_day = sum(times, np.zeros(len(days)))
    missing = np.isnan(days + of_day)
    days, of_day = (np.where(missing, 0, part).round().astype(np.int64) for part in (days, of_day))
    return pa.array(days * MICROSECONDS_A_DAY + of_day, JOINED_TYPE, mask=missing)


def _plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _days_of_date(column: Column) -> np.ndarray:
    """Since 1970, and NaN where missing, as in the functions below."""
    name, values = column
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return _floats(values.cast(pa.date32()).cast(pa.int32()))
    packed = _numbers(column, "date")  # such as 20270131
    return _days([name], packed // 10_000, packed // 100 % 100, packed % 100)


def _days_of_parts(columns: Sequence[Column]) -> np.ndarray:
    """Columns whose names say what they hold may come in any order."""
    by_unit = {unit_of(name): (name, values) for name, values in columns}
    if by_unit.keys() == set(_DATE_UNITS):
        columns = [by_unit[unit] for unit in _DATE_UNITS]
    return _days([name for name, _ in columns], *map(_numbers, columns, _DATE_UNITS))


def _days(names: Sequence[str], *parts: np.ndarray) -> np.ndarray:
    missing = np.isnan(sum(parts))
    year, month, day = (np.where(missing, 1, part).astype(np.int64) for part in parts)
    if not len(year):
        return np.empty(0)
    months = (year - 1970) * 12 + month - 1
    first = months.min()
    starts = np.arange(first, months.max() + 2).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)
    days = starts[months - first] + day - 1
    for row in np.flatnonzero((days >= starts[months - first + 1]) | (day < 1) | (month < 1) | (month > 12)):
        raise DataError(
            f"{year[row]}-{month[row]:02}-{day[row]:02}, in {', '.join(map(repr, names))}, is not a real "
            "date. Mend its row."
        )
    return np.where(missing, np.nan, days)


def _time_of_day(column: Column, unit: str) -> np.ndarray:
    """In microseconds. A whole clock time may stand in the hour's place."""
    name, values = column
    if unit != "hour":
        return _numbers(column, unit) * _MICROSECONDS[unit]
    if pa.types.is_time(values.type):
        return _floats(values.cast(pa.time64("us"), safe=False).cast(pa.int64()))
    if pa.types.is_duration(values.type):
        return _floats(values.cast(pa.duration("us"), safe=False).cast(pa.int64()))
    if pa.types.is_timestamp(values.type):  # Spreadsheets and databases put a clock time on some fixed date.
        return _time_of_day((name, values.cast(pa.time64("us"), safe=False)), unit)
    if values.type in TEXT_TYPES and pc.match_substring(values, ":").true_count:
        return _of_distinct(values, lambda texts: _clock_times(name, texts))
    return _numbers(column, unit) * _MICROSECONDS[unit]


def _clock_times(name: str, texts: pa.Array) -> np.ndarray:
    *fields, half = pc.extract_regex(texts, f"^{CLOCK_TEXT}$").flatten()
    hour, minute, second = (_floats(pc.utf8_lpad(field, 1, "0")) for field in fields)
    is_am, is_pm = (np.asarray(pc.equal(pc.utf8_lower(half), one).fill_null(False)) for one in ("am", "pm"))
    seconds = (np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour) * 60 + minute) * 60 + second
    is_real = (minute < 60) & (second < 61) & (seconds <= 86_400) & ((hour <= 12) | ~(is_am | is_pm))
    for text in texts.filter(~is_real).drop_null():
        raise _not_a(name, text.as_py(), "clock time")
    return seconds * 1e6


def _numbers(column: Column, unit: str) -> np.ndarray:
    name, values = column
    if values.type in TEXT_TYPES:
        numbers = _of_distinct(values, lambda texts: [_number(name, one, unit) for one in texts.to_pylist()])
    elif pa.types.is_temporal(values.type) or pa.types.is_nested(values.type):
        raise DataError(f"Column {name!r} holds {values.type}, where the {unit} is expected. {_ORDER}.")
    else:
        numbers = _floats(values)
    if unit == unit_of(name) == "year":  # as strptime reads two digits
        numbers = np.where((numbers >= 0) & (numbers < 100), (numbers + 31) % 100 + 1969, numbers)
    low, high = _RANGES[unit]
    is_wrong = (numbers < low) | (numbers > high) | ((numbers > np.floor(numbers)) & (unit != "second"))
    if is_wrong.any():
        raise _not_a(name, f"{numbers[is_wrong][0]:.12g}", unit)
    return numbers


def _number(name: str, text: str | None, unit: str) -> float:
    if text is None:
        return np.nan
    try:
        return _MONTHS[text.lower()] if unit == "month" and text.lower() in _MONTHS else float(text)
    except ValueError:
        raise _not_a(name, text, unit) from None


def _not_a(name: str, text: str, unit: str) -> DataError:
    return DataError(
        f"Column {name!r} has {text[:60]!r}, which is not a real {unit}. Mend its row, or leave it out with "
        f"a filter on that column. {_ORDER}."
    )


def _of_distinct(texts: pa.Array, values_of: Callable[[pa.Array], Any]) -> np.ndarray:
    encoded = texts.dictionary_encode()
    distinct = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.string()))
    distinct = pc.if_else(pc.is_in(distinct, pa.array(["", *MISSING_TEXTS])), None, distinct)
    return _floats(pa.array(values_of(distinct), pa.float64()).take(encoded.indices))


def _floats(values: pa.Array) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

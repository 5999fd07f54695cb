"""Times as the plain numbers that blocks carry."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.errors import DataError, JobError
from dimbal.table.block import DAY, TIME
from dimbal.table.layout import as_numbers

MICROSECONDS_A_DAY = 86_400_000_000

_LONGEST = 36_525 * MICROSECONDS_A_DAY
_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(s|m|min|h|d|w)\s*", re.IGNORECASE)
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


@dataclass(frozen=True)
class Clock:
    """What a time column holds: timestamps, with or without a zone, or plain numbers."""

    calendar: bool
    zone: str | None = None

    @staticmethod
    def of(kind: pa.DataType) -> Clock:
        numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        return Clock(not numeric, getattr(kind, "tz", None))

    def extras(self, column: pd.Series) -> dict[str, np.ndarray]:
        times = self.times(column)
        if not self.calendar:
            return {TIME: times}
        return {TIME: times, DAY: (self.local(times) // MICROSECONDS_A_DAY).astype(np.int32)}

    def times(self, column: pd.Series) -> np.ndarray:
        """Microseconds since 1970, or the column's own numbers."""
        if not self.calendar:
            numbers = as_numbers(column)
            _refuse_missing(column, int(np.count_nonzero(~np.isfinite(numbers))))
            return numbers
        instants = self._instants(column)
        _refuse_missing(column, instants.null_count)
        return instants.cast(pa.int64()).to_numpy().astype(np.float64)

    def local(self, times: np.ndarray) -> np.ndarray:
        """Microseconds since 1970 on the column's own clock."""
        instants = pa.array(times.round().astype(np.int64), pa.timestamp("us", self.zone))
        return pc.local_timestamp(instants).cast(pa.int64()).to_numpy()

    def length(self, name: str, given: Any) -> float | None:
        """A duration such as "7d", or a plain number for a numeric column."""
        if given is None or given == 0:
            return given
        length = -1.0
        if not self.calendar and isinstance(given, Real):
            length = float(given)
        elif self.calendar and isinstance(given, dt.timedelta):
            length = given / dt.timedelta(microseconds=1)
        elif self.calendar and (match := _DURATION.fullmatch(str(given))):
            length = float(match[1]) * _SECONDS[match[2].lower()] * 1e6
        if 0 <= length < (_LONGEST if self.calendar else np.inf):
            return length
        duration = 'a duration under 100 years, such as "7d" or "12h"'
        expected = duration if self.calendar else "a positive number in its units"
        holds = "timestamps" if self.calendar else "plain numbers"
        raise JobError(f"The time column holds {holds}, so {name} must be {expected}, not {given!r}.")

    def instant(self, name: str, given: Any) -> float | None:
        """A date or timestamp, on the column's own clock unless it names a zone."""
        if given is None:
            return None
        try:
            if not self.calendar:
                return float(given)
            moment = pd.Timestamp(dt.datetime.fromisoformat(str(given)))
        except (TypeError, ValueError):
            expected = "a date such as 2027-01-31" if self.calendar else "a number, as the time column is"
            raise JobError(f"{name} must be {expected}, not {str(given)!r}.") from None
        if not moment.tz:
            moment = moment.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        return float(moment.as_unit("us").to_datetime64().astype(np.int64))

    def before(self, time: float, length: float) -> float:
        """`time - length`. Whole days keep the time of day, even across a change to or from summer time."""
        earlier = time - length
        if self.zone and not length % MICROSECONDS_A_DAY:
            change = self._moment(time).utcoffset() - self._moment(earlier).utcoffset()
            earlier += change / dt.timedelta(microseconds=1)
        return earlier

    def in_days(self, times: np.ndarray) -> np.ndarray:
        """Days since 1970 on the column's own clock, with the time of day as the fraction."""
        return self.local(times) / MICROSECONDS_A_DAY

    def spelt(self, time: float) -> str:
        return f"{self._moment(time):%Y-%m-%d %H:%M:%S}" if self.calendar else f"{time:.12g}"

    def _moment(self, time: float) -> pd.Timestamp:
        return pd.Timestamp(int(time), unit="us", tz=self.zone)

    def _instants(self, column: pd.Series) -> Any:
        try:
            values = pa.array(column)
            if not pa.types.is_temporal(values.type):  # Text that names a zone is placed in UTC.
                values = pa.array(pd.to_datetime(column.astype("string"), format="ISO8601", utc=True))
            return pc.cast(values, pa.timestamp("us", self.zone), safe=False)
        except (ValueError, pa.ArrowException) as error:
            raise DataError(
                f"Time column {column.name!r} must hold timestamps, numbers or text such as 2027-01-31 "
                f"({str(error).partition('. ')[0]}). Convert it, or name another."
            ) from None


def _refuse_missing(column: pd.Series, count: int) -> None:
    if count:
        raise DataError(
            f"Time column {column.name!r} is missing in {count:,} or more rows, which cannot be placed. "
            "Fill it in, or leave those rows out with a filter on it."
        )

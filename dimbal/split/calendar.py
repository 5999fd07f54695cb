"""The share of each day that some held-out rows cover, which turns counts into daily rates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dimbal.engine import compute
from dimbal.errors import DataError
from dimbal.split.base import Window
from dimbal.split.by_order import time_span
from dimbal.table.block import DAY, TIME, Block
from dimbal.table.clock import Clock
from dimbal.table.table import Table

_LONGEST_PAUSE = 0.2  # of a test window
_UNUSUAL_PAUSE = 1.75  # times the usual pause between rows
_LONGEST_BATCH = 0.1  # of the range of times of day
_TRICKLE = 0.05  # of the rows of the median day so far
_TOTALS = {"rows": "sum", "first": "min", "last": "max"}


@dataclass(frozen=True, eq=False)
class Calendar:
    """The days that count: those with more than a trickle of rows."""

    clock: Clock
    days: pd.DataFrame  # by day: its number of rows, and its first and last time

    @staticmethod
    async def of(table: Table, clock: Clock) -> Calendar:
        days = await _by_day(table)
        is_trickle = (days["rows"] < _TRICKLE * days["rows"].expanding().median()).to_numpy(copy=True)
        is_trickle[-1] &= is_trickle[-2:].all()  # Alone, a small last day has only just begun.
        return Calendar(clock, days[~is_trickle])

    async def day_shares(self, rows: Table, window: Window | None = None) -> dict[int, float]:
        """The share of each day's hours that a time window covers or, for other rows, of each day's rows."""
        days = self.days.index.to_numpy()
        first, last = (self.clock.in_days(self.days[end].to_numpy()) for end in ("first", "last"))
        # A day runs from the earliest to the latest time of day in the data: office hours make whole days.
        opens, closes = (first - days).min(), (last - days).max()
        # Where each day's rows arrive as one batch, the hours of a window say nothing about its rows.
        usual_span = np.median((last - first)[1:-1]) if len(days) > 2 else closes - opens
        has_hours, start, end = usual_span > _LONGEST_BATCH * (closes - opens), first[0], last[-1]
        if window and has_hours:
            start, end = self.clock.in_days(np.array([window.start, window.end])).clip(start, end)
            shares = np.ones(len(days))
        else:
            counts = (await _by_day(window.rows if window else rows))["rows"]
            shares = (counts.reindex(days, fill_value=0) / self.days["rows"]).to_numpy()
        if has_hours:
            hours = (end - days).clip(opens, closes) - (start - days).clip(opens, closes)
            shares = shares * hours / (closes - opens)
        return {day: share for day, share in zip(days.tolist(), shares.tolist(), strict=True) if share > 0}


async def check_covered(window: Window, clock: Clock, calendar: Calendar | None) -> None:
    """Refuse a test window that has no rows for much of its length, as when data stops arriving."""
    if calendar:
        first, last = calendar.days["first"].to_numpy(), calendar.days["last"].to_numpy()
        earlier = (first[1:] - last[:-1])[first[1:] <= window.start]
        usual = np.quantile(earlier, 0.9) if len(earlier) else 0  # such as a night or a weekend
        starts, ends = (
            np.clip(times, window.start, window.end) for times in (last, np.r_[first[1:], np.inf])
        )
    else:
        usual, starts, ends = 1, (await time_span(window.rows)).high, np.array([window.end])
    longest = (ends - starts).argmax()
    pause, length = ends[longest] - starts[longest], window.end - window.start
    if pause > max(_LONGEST_PAUSE * length, _UNUSUAL_PAUSE * usual):
        times = starts[longest], ends[longest], window.start, window.end
        since, until, start, end = map(clock.spelt, times)
        raise DataError(
            f"The test window runs from {start} to {end}, but there are no rows between {since} and {until}, "
            "or hardly any. Wait for those rows, or set split.end to a time up to which the data is "
            "complete. After a holiday, lengthen split.test."
        )


async def _by_day(table: Table) -> pd.DataFrame:
    return await compute(table.without_features.reduce("split-days", _block_by_day, _merge_days))


def _block_by_day(block: Block) -> pd.DataFrame:
    totals = pd.Series(block.extras[TIME]).groupby(block.extras[DAY]).agg(["size", "min", "max"])
    return totals.set_axis(list(_TOTALS), axis=1)


def _merge_days(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts).groupby(level=0).agg(_TOTALS)

"""Which rows `dimbal monitor` may use: those later than the training, and old enough to have their labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dimbal import events
from dimbal.engine import task
from dimbal.errors import JobError
from dimbal.history.options import Length
from dimbal.job.commands.scoring import ModelInput
from dimbal.metrics.estimates import Period, default_period
from dimbal.split.base import Window
from dimbal.split.by_order import time_span
from dimbal.split.calendar import Calendar
from dimbal.table.block import Block
from dimbal.table.clock import Clock
from dimbal.table.encoding import encode_block
from dimbal.table.layout import Layout
from dimbal.table.table import Table, rows_per_block

_TRICKLE = 0.05  # of the median day's rows


@dataclass(frozen=True)
class Times:
    """Without a time column, every row has the time 0 and the day 0."""

    column: str | None = None
    clock: Clock | None = None
    trained_until: float = -np.inf
    has_new_rows: bool = True  # If not, the training rows are shown, but give no metrics.
    as_of: float = np.inf
    labelled_until: float = np.inf
    period: Period | None = None  # None without timestamps
    day_shares: dict[int, float] = field(default_factory=dict)

    @staticmethod
    async def of(
        inputs: Sequence[ModelInput],
        column: str,
        delay: Length | None,
        as_of: str | None,
        period: Period | None,
    ) -> Times:
        source = inputs[0].source
        clock, size = Clock.of(source.schema.field(column).type), rows_per_block(source.n_rows, 1)
        blocks = [task("read-times", _times, one, is_source=True) for one in source.frames([column], size)]
        sizes = np.diff([*range(0, source.n_rows, size), source.n_rows])
        table = Table(blocks, sizes[:, None], [0], size, source.n_rows)
        calendar = await Calendar.of(table, clock) if clock.calendar else None
        if calendar:  # A few rows with a wrong date must not make the others seem old.
            days = calendar.days
            last, newest = (
                days["last"].max(),
                days["last"][days["rows"] >= _TRICKLE * days["rows"].median()].max(),
            )
        else:
            last = newest = (await time_span(table)).high.item()
        now = float(newest) if as_of is None else clock.instant("--as-of", as_of)
        assert now is not None
        length = clock.length("data.label_delay", delay)
        if delay is None:
            events.note(
                "The job has no label delay, so every label counts as final. If labels arrive late, "
                "say how late, as in --set data.label_delay=7d."
            )
        labelled_until = clock.before(now, length or 0) if length or as_of else np.inf
        ends = [one.model.index["trained_until"] for one in inputs]
        trained_until = max((end for end in ends if end is not None), default=-np.inf)
        has_new_rows, shares = bool(last > trained_until), {}
        if calendar:
            start = max(trained_until if has_new_rows else -np.inf, *(one.scored_from for one in inputs))
            start = max(start, calendar.days["first"].min())
            shares = await calendar.day_shares(table, Window(start, last, table))
            shares = {day: share for day, share in shares.items() if calendar.days["last"][day] >= start}
            period = period or default_period(shares)
        elif period:
            raise JobError(f"--period needs timestamps, but {column!r} holds plain numbers.")
        return Times(column, clock, trained_until, has_new_rows, now, labelled_until, period, shares)

    def spelt(self, time: float) -> str | None:
        return self.clock.spelt(time) if self.clock and np.isfinite(time) else None


def _times(frame: pd.DataFrame) -> Block:
    return encode_block(frame, Layout(), times=frame.iloc[:, 0])

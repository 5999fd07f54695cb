import numpy as np
import pytest

from dimbal.split.by_time import Timed
from dimbal.split.calendar import Calendar
from dimbal.table.clock import MICROSECONDS_A_DAY, Clock
from tests.split.sides import rows_in, table_with
from tests.tables import finish

DAYS = np.repeat(np.arange(20, dtype=np.int32), 48)


def last_week(minutes, n_rows=None):
    """The day of each row in a test window of seven days, and the days' shares."""
    days, clock = DAYS[:n_rows], Clock(calendar=True)
    times = (days * 1440 + minutes[:n_rows]) * 60e6
    table = table_with(np.arange(len(days)) % 2, 200, time=times, day=days)
    fold = finish(Timed(test=7.0 * MICROSECONDS_A_DAY, clock=clock).hold_out(table, 0.3))
    calendar = finish(Calendar.of(table, clock))
    return days[rows_in(fold.held_out)], finish(calendar.day_shares(fold.held_out, fold.window))


@pytest.mark.parametrize(
    "minutes",
    [900 * (np.arange(len(DAYS)) == 5), 180 - 3 * DAYS, 180 - 3 * DAYS + np.arange(len(DAYS)) % 2],
    ids=["dates with one stray time", "a daily batch at varying times", "a batch that takes a minute"],
)
def test_each_daily_batch_in_a_window_is_a_whole_day(minutes):
    days, shares = last_week(minutes)
    assert shares == dict.fromkeys(days.tolist(), 1)


def test_office_hours_with_stray_times_make_seven_days_from_any_hour():
    minutes = 540 + 10 * (np.arange(len(DAYS)) % 48)
    minutes[[48, 95]] = 0, 1439
    _, shares = last_week(minutes, n_rows=-20)
    assert sum(shares.values()) == pytest.approx(7)

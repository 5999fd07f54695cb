import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dimbal.errors import DataError, JobError
from dimbal.table.clock import MICROSECONDS_A_DAY as DAY
from dimbal.table.clock import Clock
from dimbal.table.groups import group_hashes

CALENDAR, NUMBERS = Clock(calendar=True), Clock(calendar=False)
LATE = dt.datetime(1970, 1, 11, 23)


def column_of(values, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)), name="when")


def extras_of(values, kind=None):
    return Clock.of(pa.array(values, kind).type).extras(column_of(values, kind))


@pytest.mark.parametrize(
    ("value", "kind", "hours", "day"),
    [
        (LATE, pa.timestamp("s"), 263, 10),
        (LATE, pa.timestamp("ns"), 263, 10),
        (LATE, pa.timestamp("us", "Asia/Tokyo"), 263, 11),
        (LATE, pa.timestamp("ms", "+02:00"), 263, 11),
        (dt.datetime(1969, 12, 31, 23), None, -1, -1),
        (LATE.date(), pa.date32(), 240, 10),
        (LATE.date(), pa.date64(), 240, 10),
        ("1970-01-11", None, 240, 10),
        ("1970-01-11 23:00", None, 263, 10),
        ("1970-01-11T23:00:00.000Z", None, 263, 10),
        ("1970-01-12T01:00:00+02:00", None, 263, 10),
        ("1970-01-11", pa.dictionary(pa.int8(), pa.string()), 240, 10),
    ],
)
def test_times_count_in_utc_and_days_on_the_columns_own_clock(value, kind, hours, day):
    extras = extras_of([value], kind)
    assert (extras["time"].tolist(), extras["day"].tolist()) == ([hours * DAY / 24], [day])


def test_plain_numbers_have_no_days():
    assert {name: values.tolist() for name, values in extras_of([3, -1]).items()} == {"time": [3, -1]}


@pytest.mark.parametrize(
    "values", [[LATE, None], [1, None], [1.0, np.nan], [1.0, np.inf], ["2027-01-31", ""]]
)
def test_a_missing_time_is_refused(values):
    with pytest.raises(DataError, match="'when' is missing in 1 or more rows"):
        extras_of(values)


@pytest.mark.parametrize("value", ["31/01/2027", "soon", True, dt.time(12), dt.timedelta(1)])
def test_what_is_no_time_is_refused(value):
    with pytest.raises(DataError, match="'when' must hold timestamps"):
        extras_of([value])


@pytest.mark.parametrize(
    ("given", "days"),
    [("7d", 7), ("2W", 14), ("1.5 d", 1.5), ("12h", 0.5), ("90min", 1 / 16), (dt.timedelta(3), 3), (0, 0)],
)
def test_durations(given, days):
    assert CALENDAR.length("split.gap", given) == days * DAY


@pytest.mark.parametrize(
    ("clock", "given"),
    [
        (CALENDAR, 7),
        (CALENDAR, "-1d"),
        (CALENDAR, "1 month"),
        (CALENDAR, "999999w"),
        (NUMBERS, "7d"),
        (NUMBERS, -1),
        (NUMBERS, np.nan),
    ],
)
def test_a_length_must_suit_the_column(clock, given):
    with pytest.raises(JobError, match=r"split\.gap must be"):
        clock.length("split.gap", given)


def test_an_end_is_on_the_columns_clock_unless_it_names_a_zone():
    tokyo = Clock(calendar=True, zone="Asia/Tokyo")
    assert CALENDAR.instant("end", LATE.date()) == tokyo.instant("end", "1970-01-11T00:00Z") == 10 * DAY
    assert tokyo.instant("end", "1970-01-11") == 10 * DAY - 9 * DAY / 24
    skips_midnight = Clock(calendar=True, zone="America/Sao_Paulo")
    assert skips_midnight.spelt(skips_midnight.instant("end", "2018-11-04")) == "2018-11-04 01:00:00"
    for clock, wrong in ((CALENDAR, "yesterday"), (NUMBERS, LATE.date())):
        with pytest.raises(JobError, match="end must be"):
            clock.instant("end", wrong)


@pytest.mark.parametrize("cards", [["a", "b"], [2**60, 2**60 + 1], [0.5, 1.5]])
def test_a_card_has_one_hash_in_every_block_and_a_row_without_one_is_alone(cards):
    first = group_hashes(column_of([*cards, None, None]), 0)
    assert group_hashes(column_of(cards[::-1]), 4).tolist() == first[1::-1].tolist()
    assert len(set(first)) == 4

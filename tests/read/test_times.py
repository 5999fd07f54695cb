"""Times in several columns, and as text in Parquet."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dimbal
from dimbal.errors import DataError
from dimbal.job.config.settings import parse_setting
from dimbal.read.time_parts import joined_time
from dimbal.read.uses import Uses
from tests.read.reading import read, source_of, table_of, write

DAY, MOMENT = dt.date(2024, 2, 29), dt.datetime(2024, 2, 29, 18, 21)
DATE = {"Year": 2024, "Month": 2, "Day": 29}


def joined(parts, missing=None):
    arrays = (pa.array([value, None]).take([int(name == missing)]) for name, value in parts.items())
    return joined_time(list(parts), *arrays)[0].as_py()


def times_in(path, names, filters=(), **csv):
    source = source_of(path, path.parent / "_scratch", filters, Uses(times=[names]), **csv)
    return table_of(source, ["_".join(names)])[0].to_pylist()


@pytest.mark.parametrize(
    "parts",
    [
        DATE | {"Time": "18:21"},
        DATE | {"Time": " 6:21:00 pm"},
        DATE | {"Time": dt.time(18, 21)},
        DATE | {"hour": 18.0, "minute": "21", "second": 0},
        {"tx_day": "29", "tx_month": "Feb", "tx_year": 24, "clock": "18:21:00.000"},
        {"y": 2024, "m": "02", "d": 29, "t": dt.timedelta(hours=18, minutes=21)},
        {"date": DAY, "time": dt.datetime(1899, 12, 30, 18, 21)},
        {"on": dt.datetime(2024, 2, 29), "h": 18, "m": 21},
        {"date": 20240229, "hour": 18, "minute": 21},
    ],
)
def test_parts_in_any_type_give_one_time(parts):
    assert joined(parts) == MOMENT
    assert all(joined(parts, missing=name) is None for name in parts)


def test_parts_give_the_times_that_they_came_from():
    times = pd.to_datetime(np.random.default_rng(0).integers(-(2**31), 2**32, 3000), unit="s")
    parts = [pa.array(getattr(times, unit)) for unit in ("year", "month", "day", "hour", "minute", "second")]
    assert joined_time("abcdef", *parts).to_pylist() == times.tolist()
    assert not len(joined_time("abcdef", *(part[:0] for part in parts)))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (DATE | {"Year": 2023}, "2023-02-29, in 'Year', 'Month', 'Day', is not a real date"),
        (DATE | {"Month": 13}, "'Month' has '13', which is not a real month"),
        (DATE | {"Day": 1.5}, "'Day' has '1.5', which is not a real day"),
        (DATE | {"Time": "25:00"}, "'Time' has '25:00', which is not a real clock time"),
        (DATE | {"Time": "13:00 AM"}, "'13:00 AM', which is not a real clock time"),
        (DATE | {"Time": "6:2x"}, "'6:2x', which is not a real clock time"),
        (DATE | {"Time": 1821}, "'Time' has '1821', which is not a real hour"),
        ({"date": 20241301, "hour": 1}, "2024-13-01, in 'date', is not a real date"),
        ({"d": 29, "m": 2, "y": 24}, "'d' has '29', which is not a real year.*lists a date, or a year"),
        ({"time": "18:21", "date": DAY}, "'time' has '18:21', which is not a real date"),
    ],
)
def test_a_time_that_cannot_be_is_named(parts, message):
    with pytest.raises(DataError, match=message):
        joined(parts)


def test_parts_may_be_folders_and_a_filter_leaves_out_a_wrong_date(tmp_path):
    for day in (28, 29, 30):
        write(tmp_path / f"lake/year=2024/month=02/day={day}/rows.parquet", {"clock": ["18:21", None]})
    names = ["year", "month", "day", "clock"]
    with pytest.raises(DataError, match="2024-02-30"):
        times_in(tmp_path / "lake", names)
    filters = [["day", "!=", 30], ["year_month_day_clock", ">=", "2024-02-29"]]
    assert times_in(tmp_path / "lake", names, filters) == [MOMENT]


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-10-26 10:49:29 UTC", "2026-10-27 00:00:00.5 UTC", None],
        ["2026-10-26T10:49:29+02:00", "2026-10-26T10:49:29Z", "NA"],
        ["2026-10-26", " 2026/10/27", ""],
        ["01/02/09", "01/13/09"],
        ["01.02.2009 1:05 PM", "13.01.2009 12:05 AM"],
        ["31 Jan 2027", "1 Feb 2027 10:30"],
    ],
)
def test_text_in_parquet_is_read_as_in_csv(tmp_path, cells):
    pd.DataFrame({"x": 1, "t": cells}).to_csv(tmp_path / "a.csv", index=False)
    expected = read(tmp_path / "a.csv")["t"]
    assert pa.types.is_temporal(expected.type)
    assert times_in(write(tmp_path / "a.parquet", {"t": cells}), ["t"]) == expected.to_pylist()


def test_the_order_of_day_and_month_follows_from_all_rows(tmp_path):
    path, early = tmp_path / "a.parquet", ["01/02/09 10:00"] * 3000
    with pytest.raises(DataError, match=r"'01/02/09 10:00' could be day first or month first.*date_format"):
        times_in(write(path, {"t": early}), ["t"])
    assert times_in(path, ["t"], date_format="%m/%d/%y %H:%M")[0] == dt.datetime(2009, 1, 2, 10)
    write(path, {"t": [*early, "13/02/09 13:00"]})
    assert times_in(path, ["t"])[0] == dt.datetime(2009, 2, 1, 10)
    assert times_in(path, ["t"], [["t", ">", "2009-02-02"]]) == [dt.datetime(2009, 2, 13, 13)]
    for late, message in (("13/02/09", "do not agree"), ("02/30/09", "not a real date"), ("soon", "'soon'")):
        with pytest.raises(DataError, match=message):
            times_in(write(path, {"t": ["01/13/09 10:00", *early, late]}), ["t"])


def test_add_history_takes_the_parts():
    rows = pd.DataFrame({"date": ["01/13/09", "01/14/09", "01/14/09"], "clock": ["9:00", "8:59", "9:01"]})
    added = dimbal.add_history(rows.assign(k=1), time=["date", "clock"], by="k", windows="1d", stats="count")
    assert list(added) == ["date", "clock", "k", "k_count_1d"] and added["k_count_1d"].tolist() == [1, 2, 2]


def test_ambiguous_dates_in_memory_have_a_remedy_in_pandas():
    rows = pd.DataFrame({"t": ["01/02/09 9:00"], "k": 1})
    with pytest.raises(DataError, match=r"day first or month first\. Convert the column with pandas"):
        dimbal.add_history(rows.assign(clock="9:00"), time=["t", "clock"], by="k", windows="1d")


def test_a_list_of_parts_needs_no_quotes_on_the_command_line():
    assert parse_setting("data.time=[Year,Month,Day]")[1] == ["Year", "Month", "Day"]

import datetime as dt

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from dimbal import DataError, JobError, add_history
from tests.history.reference import random_rows

LABELS = {"target": "fraud", "label_delay": "2d"}


@pytest.fixture
def rows():
    frame = random_rows(0, 500, span=60)
    return frame.assign(time=pd.Timestamp("2027-03-01") + pd.to_timedelta(frame["time"], unit="D"))


def new_columns(frame, **options):
    options = {"time": "time", "by": "card", "of": "amount", "distinct": "shop"} | LABELS | options
    return add_history(frame, **options).drop(columns=frame.columns)


def test_the_frame_keeps_its_order_index_and_values(rows):
    rows.index = np.arange(len(rows))[::-1] // 2
    before = rows.copy()
    result = add_history(rows, time="time", by=["card", "shop"], windows="7d")
    pd.testing.assert_frame_equal(result[before.columns], before)
    pd.testing.assert_frame_equal(rows, before)
    assert list(result.columns[5:]) == ["card_shop_count_7d", "card_shop_since_last"]


@pytest.mark.parametrize("on_workers", [False, True])
def test_dask_equals_pandas(rows, on_workers, request):
    if on_workers:
        request.getfixturevalue("client")
    rows["is_wanted"] = (rows.index < 100) | (rows.index > 300)  # Some partitions are left empty.
    lazy = dd.from_pandas(rows, npartitions=7)
    options = {"time": "time", "by": "card", "of": "amount", "distinct": "shop", **LABELS}
    result = add_history(lazy[lazy["is_wanted"]], **options)
    expected = add_history(rows[rows["is_wanted"]], **options)
    pd.testing.assert_frame_equal(result.compute(), expected, check_exact=True)
    assert result.dtypes.equals(expected.dtypes) and result.divisions == lazy.divisions
    again = {"time": "time", "by": "shop"}
    pd.testing.assert_frame_equal(add_history(result, **again).compute(), add_history(expected, **again))


@pytest.mark.parametrize(
    "column, convert",
    [
        ("time", lambda time: time.dt.date),
        ("time", lambda time: time.astype(str)),
        ("time", lambda time: time.dt.as_unit("ns")),
        ("time", lambda time: time.dt.as_unit("s").dt.tz_localize("UTC").dt.tz_convert("America/New_York")),
        ("card", lambda card: card.astype("Int64").astype("string")),
        ("card", lambda card: card.map("card {}".format, na_action="ignore").astype("category")),
        ("fraud", lambda fraud: fraud.astype("boolean")),
        ("fraud", lambda fraud: fraud.map({0: "no", 1: " Yes"}).fillna("")),
        ("amount", lambda amount: amount.astype("float64[pyarrow]")),
    ],
)
def test_the_type_of_a_column_changes_nothing(rows, column, convert):
    converted = rows.assign(**{column: convert(rows[column])})
    pd.testing.assert_frame_equal(new_columns(converted), new_columns(rows), check_exact=True)


def test_durations_and_named_labels(rows):
    named = rows.assign(fraud=rows["fraud"].map({0: "fine", 1: "fraud"}))
    windows = [dt.timedelta(days=days) for days in (1, 7, 30)]
    result = new_columns(named, positive="fraud", windows=windows, label_delay=pd.Timedelta("48h"))
    pd.testing.assert_frame_equal(result, new_columns(rows))
    assert result["card_since_last"].max() == 30 * 86_400
    with pytest.raises(DataError, match="name the positive one"):
        new_columns(named)


def test_no_rows(rows):
    pd.testing.assert_frame_equal(new_columns(rows[:0]), new_columns(rows)[:0])


def test_without_a_delay_the_default_set_leaves_labels_out(rows):
    with pytest.warns(UserWarning, match="need a label_delay"):
        result = new_columns(rows, label_delay=None)
    assert "card_count_1d" in result and result.filter(regex="positive|negative|labelled").empty


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"stats": "positive_rate", "label_delay": None}, JobError, "needs a label_delay"),
        ({"stats": "since_positive", "label_delay": "0d"}, JobError, "needs a label_delay above 0"),
        ({"stats": "labelled", "target": None}, JobError, "needs a target"),
        ({"stats": "mean", "of": []}, JobError, "needs a column of numbers"),
        ({"stats": "maen"}, JobError, "Did you mean 'mean'"),
        ({"of": "fraud"}, JobError, "its own label"),
        ({"windows": [7]}, JobError, "a duration"),
        ({"windows": ["0d"]}, JobError, "longer than 0"),
        ({"by": "cart"}, DataError, "Did you mean 'card'"),
        ({"time": "tine"}, DataError, "Did you mean 'time'"),
        ({"of": "time"}, DataError, "must hold numbers"),
    ],
)
def test_refusals(rows, options, error, message):
    with pytest.raises(error, match=message):
        new_columns(rows, **options)


def test_unusable_data(rows):
    for changes, message in [
        ({"card_count_1d": 0}, "which the data has"),
        ({"amount": np.inf}, "Infinite values"),
        ({"time": rows["time"].shift()}, "is missing"),
    ]:
        with pytest.raises(DataError, match=message):
            new_columns(rows.assign(**changes))


def test_a_mistyped_positive_label_is_refused():
    rows = pd.DataFrame({"time": [1, 2], "card": [1, 1], "y": ["ok", "fraud"]})
    with pytest.raises(DataError, match="Did you mean 'fraud'"):
        add_history(rows, time="time", by="card", windows=[5], target="y", label_delay=1, positive="frod")

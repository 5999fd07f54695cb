import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimbal.report.charts import Axis
from dimbal.report.numbers import count, decimals_apart, duration, interval, percent, score


@given(st.lists(st.floats(-1e9, 1e9), min_size=1))
def test_a_linear_axis_holds_its_values_within_a_few_ticks(values):
    axis = Axis.linear("", [*values, None, float("nan")])
    assert 2 <= len(axis.ticks) <= 8
    assert all(-0.01 <= axis.position(value) <= 1.01 for value in values)


def test_a_log_axis_gives_each_power_of_ten_the_same_room():
    axis = Axis.log("", [0, 0.02, 70, None])
    assert [axis.position(value) for value in (0.01, 1, 100)] == pytest.approx([0, 0.5, 1])


def test_small_numbers_do_not_round_to_nothing():
    assert [percent(0.000017), percent(0.5), count(0.04), count(1234567)] == [
        "0.0017%",
        "50.0%",
        "0.04",
        "1,234,567",
    ]
    assert [duration(0.31), duration(119.7), duration(7260)] == ["0.3 s", "2 min 0 s", "2 h 1 min"]


def test_an_interval_of_no_width_is_not_shown():
    assert [interval(ends, "recall") for ends in ([1, 1], None, [-1e-17, 0.5])] == ["", "", "0.0% to 50.0%"]


def test_digits_are_added_only_where_they_matter():
    assert [percent(share) for share in (0.00996, 0.009, 0.99996, 1)] == [
        "1.0%",
        "0.90%",
        "99.996%",
        "100.0%",
    ]
    assert [score(0.00314), score(-0.5)] == ["0.0031", "-0.500"]
    assert [decimals_apart(values) for values in ([0.5, 0.6], [0.00301, 0.00302], [0.5, 0.50000001])] == [
        3,
        5,
        3,
    ]

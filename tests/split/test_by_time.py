import re

import numpy as np
import pandas as pd
import pytest

from dimbal.errors import DataError
from dimbal.split.base import as_is
from dimbal.split.by_time import Timed
from dimbal.split.timeline import Point, Timeline
from dimbal.table.clock import MICROSECONDS_A_DAY as DAY
from dimbal.table.clock import Clock
from tests.split.sides import rows_in, sides_of, table_with, where
from tests.tables import finish


def timed(times, block_rows=16):
    return table_with(np.arange(len(times)) % 2, block_rows, time=np.asarray(times, float))


def split(splitter, table, n_folds=0, size=0.3):
    final, folds = finish(splitter.split(table, size, n_folds, as_is))
    return sides_of(final), [sides_of(fold) for fold in folds]


@pytest.fixture(params=["sorted", "reversed", "shuffled"])
def times(request):
    """Three rows at each of the times 0 to 99."""
    times = np.arange(300) // 3
    return {
        "sorted": times,
        "reversed": times[::-1],
        "shuffled": np.random.default_rng(0).permutation(times),
    }[request.param]


def window(times, start, end):
    return where((times >= start) & (times < end))


@pytest.mark.parametrize("block_rows", [7, 300])
def test_folds_have_the_tests_shape_and_roll_back_from_the_end_of_training(times, block_rows):
    final, folds = split(Timed(test=10, gap=5, train=20, end=95), timed(times, block_rows), 3)
    assert final == (window(times, 60, 80), window(times, 85, 95))
    assert folds == [(window(times, at - 25, at - 5), window(times, at, at + 10)) for at in (50, 60, 70)]


def test_by_default_training_takes_all_before_the_gap_and_the_test_ends_with_the_data(times):
    final, folds = split(Timed(test=10, gap=5), timed(times), 2)
    assert final == (window(times, 0, 85), window(times, 90, 100))
    assert folds == [(window(times, 0, at - 5), window(times, at, at + 10)) for at in (65, 75)]


@pytest.mark.parametrize("gap", [0, 4])
def test_without_windows_folds_expand(times, gap):
    n_rows = 3 * (80 + gap)
    _, folds = split(Timed(gap=gap), timed(times), 3, size=300 - n_rows)
    assert folds == [(window(times, 0, at - gap), window(times, at, at + 20)) for at in (20, 40, 60)]


def test_a_training_window_with_a_test_size_rolls_too(times):
    final, folds = split(Timed(train=30, end=100), timed(times), 2, size=0.1)
    assert final == (window(times, 60, 90), window(times, 90, 100))
    assert folds == [(window(times, at - 30, at), window(times, at, at + 10)) for at in (70, 80)]


def test_no_folds_means_one_hold_out_at_the_end_of_training(times):
    assert split(Timed(), timed(times), size=0.5)[1] == [(window(times, 0, 40), window(times, 40, 50))]
    assert split(Timed(test=10, gap=1), timed(times))[1] == [(window(times, 0, 78), window(times, 79, 89))]


@pytest.mark.parametrize("seed", range(10))
def test_sizes_are_exact_and_ties_keep_row_order(seed):
    rng = np.random.default_rng(seed)
    times, size = rng.integers(-2, rng.choice([-1, 4, 500]), 200), int(rng.integers(1, 150))
    order = np.argsort(times, kind="stable")
    final, folds = split(Timed(), timed(times, int(rng.choice([5, 64]))), 4, size)
    assert final == (sorted(order[:-size]), sorted(order[-size:]))
    runs = np.array_split(order[:-size], 5)
    assert folds == [(sorted(np.concatenate(runs[:i])), sorted(runs[i])) for i in range(1, 5)]


@pytest.mark.parametrize(
    "splitter", [Timed(test=10, gap=5, train=20), Timed(test=20), Timed(gap=12), Timed(gap=7)]
)
def test_the_error_says_exactly_how_many_folds_fit(splitter):
    table = timed(np.arange(100))
    with pytest.raises(DataError, match="history for 30 time folds") as refused:
        split(splitter, table, 30)
    fitting = int(re.search(r"(\d+) fit\. Set cv.folds = \1,", str(refused.value))[1])
    assert all(train and held_out for train, held_out in split(splitter, table, fitting)[1])
    with pytest.raises(DataError, match=f": {fitting} fit"):
        split(splitter, table, fitting + 1)


@pytest.mark.parametrize("end", [None, 42])
def test_a_fold_fits_only_if_its_whole_training_window_does(end):
    splitter = Timed(test=7, train=14, end=end)
    assert split(splitter, timed(np.arange(42)), 3)[1][0][0] == list(range(14))
    with pytest.raises(DataError, match=": 2 fit"):
        split(splitter, timed(np.arange(1, 42)), 3)


@pytest.mark.parametrize(
    ("splitter", "message"),
    [
        (Timed(test=35), "1 fits. Set cv.folds = 0"),
        (Timed(test=60), "0 fit. Shorten"),
        (Timed(end=-5), "before split.end: they run from 0 to 99"),
        (Timed(test=10, end=500), "test window. The rows run from 0 to 99, and the test starts at 490"),
        (Timed(test=50, gap=50), "training window"),
    ],
)
def test_windows_that_miss_the_data_are_explained(splitter, message):
    with pytest.raises(DataError, match=message):
        split(splitter, timed(np.arange(100)), 2)


def test_hold_out_and_folds_alone_agree_with_a_whole_split(times):
    splitter, table = Timed(test=10, gap=5), timed(times)
    final, folds = split(splitter, table, 2)
    alone = finish(splitter.hold_out(table, 0.3))
    assert sides_of(alone) == final
    assert [sides_of(fold) for fold in finish(splitter.folds(alone.train, 2))[1]] == folds


def test_fractional_times_fill_every_window_alike():
    final, folds = split(Timed(test=0.5, gap=0.2, train=1.0), timed(np.arange(100) / 10), 5)
    assert {(len(train), len(held_out)) for train, held_out in [final, *folds]} == {(10, 5)}


@pytest.mark.parametrize("end", ["2024-04-03", "2024-10-30"])
def test_windows_stay_on_midnight_when_the_clocks_change(end):
    clock = Clock(calendar=True, zone="Europe/Paris")
    stamps = pd.Series(pd.date_range(end=end, periods=24 * 40, freq="h", tz=clock.zone))
    table = table_with(np.arange(len(stamps)) % 2, 100, **clock.extras(stamps))
    splitter = Timed(7 * DAY, DAY, 7 * DAY, clock.instant("end", end), clock=clock)
    final, folds = split(splitter, table, 2)
    for rows in (rows for sides in (final, *folds) for rows in sides):
        assert (stamps[rows].dt.date.nunique(), stamps[rows[0]].hour, stamps[rows[-1]].hour) == (7, 0, 23)


@pytest.mark.parametrize("gap", [0, 3])
def test_cards_are_left_out_once_their_fraud_is_known(gap):
    rng = np.random.default_rng(gap)
    times, cards, frauds = (
        rng.uniform(0, 40 * DAY, 3000),
        rng.integers(150, size=3000),
        rng.random(3000) < 0.03,
    )
    days = (times // DAY).astype(np.int32)
    table = table_with(frauds, 200, time=times, day=days, group=cards)
    final, folds = split(Timed(5 * DAY, gap * DAY, 10 * DAY, 40 * DAY, excluded_label=1), table, 2)
    for start, (train, held_out) in zip((25 - gap, 30 - gap, 35), [*folds, final], strict=True):
        since = start - gap - 10
        known = [
            (frauds & (cards == card) & (days >= since) & (days < day - gap)).any()
            for card, day in zip(cards, days, strict=True)
        ]
        assert train == window(days, since, since + 10)
        assert held_out == where((days >= start) & (days < start + 5) & ~np.array(known))
        assert len(held_out) < len(window(days, start, start + 5))


def test_sorted_data_is_read_only_at_the_edges_of_a_window():
    looked_at = []
    table = timed(np.arange(1000), 10).map(lambda block: looked_at.append(block.rows[0]) or block)
    timeline = finish(Timeline.of(table))
    looked_at.clear()
    assert finish(timeline.at(705)) == Point(705)
    rows = finish(timeline.between(Point(105), Point(705)))
    assert set(looked_at) == {100, 700}
    assert rows_in(rows.table) == list(range(105, 705))

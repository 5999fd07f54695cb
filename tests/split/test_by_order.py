import numpy as np
import pytest

from dimbal.errors import DataError
from dimbal.split.at_random import Stratified
from dimbal.split.base import as_is
from dimbal.split.by_order import Marked, Ordered
from tests.split.sides import sides_of, table_with, where
from tests.tables import finish


@pytest.mark.parametrize("by_time", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_the_last_rows_are_held_out_and_ties_keep_row_order(seed, by_time):
    rng = np.random.default_rng(seed)
    times = rng.integers(rng.choice([1, 7, 10**9]), size=203).astype(float)
    table = table_with(rng.integers(2, size=203), int(rng.choice([9, 203])), time=times)
    order = np.argsort(times, kind="stable") if by_time else np.arange(203)
    final, folds = finish(Ordered(by_time).split(table, 0.25, 3, as_is))
    assert sides_of(final) == (sorted(order[:152]), sorted(order[152:]))
    assert [sides_of(fold) for fold in folds] == [
        (sorted(order[:at]), sorted(order[at : at + 38])) for at in (38, 76, 114)
    ]


def test_no_folds_means_the_last_fifth_of_training():
    table = table_with(np.arange(120) % 2, time=-np.arange(120.0))
    _, [fold] = finish(Ordered(by_time=True).split(table, 20, 0, as_is))
    assert sides_of(fold) == (list(range(40, 120)), list(range(20, 40)))


@pytest.mark.parametrize("n_folds", [0, 3])
def test_marked_rows_are_the_test_and_are_in_no_fold(n_folds):
    marks = np.random.default_rng(0).random(200) < 0.3
    table = table_with(np.arange(200) % 4 == 0, part=marks.astype(np.int16))
    final, folds = finish(Marked(Stratified(0)).split(table, 0.3, n_folds, as_is))
    assert sides_of(final) == (where(~marks), where(marks))
    assert len(folds) == max(n_folds, 1)
    for train, held_out in map(sides_of, folds):
        assert held_out and sorted(train + held_out) == where(~marks)


@pytest.mark.parametrize(("mark", "message"), [(0, "marks no row"), (1, "marks every row")])
def test_marks_must_leave_rows_on_both_sides(mark, message):
    table = table_with(np.arange(20) % 2, part=np.full(20, mark, np.int16))
    with pytest.raises(DataError, match=f"{message}.*split.test_values"):
        finish(Marked(Stratified(0)).hold_out(table, 0.3))

import numpy as np
import pytest

from dimbal.errors import DataError
from dimbal.split.base import as_is
from dimbal.split.by_group import Grouped
from tests.split.sides import sides_of, table_with
from tests.tables import finish


@pytest.fixture(params=[0, 160_000], ids=["few groups", "very many groups"])
def cards(request):
    """20,000 rows of cards of very unequal sizes, with fraud on a tenth of them; then cards of one row."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 0.7, 3000)
    groups = rng.choice(3000, 20_000, p=activity / activity.sum())
    frauds = (groups % 10 == 0) & (rng.random(20_000) < 0.3)
    return np.append(groups, 3000 + np.arange(request.param)), np.pad(frauds, (0, request.param))


def split(groups, labels, seed=0, block_rows=4000, n_folds=4):
    final, folds = finish(
        Grouped(seed).split(table_with(labels, block_rows, group=groups), 0.3, n_folds, as_is)
    )
    return sides_of(final), [sides_of(fold) for fold in folds]


@pytest.mark.parametrize("n_folds", [0, 4])
def test_no_card_is_on_both_sides_and_each_side_has_its_share(cards, n_folds):
    groups, frauds = cards
    final, folds = split(groups, frauds, n_folds=n_folds)
    shares = [0.3, *[1 / (n_folds or 5)] * len(folds)]
    for (train, held_out), whole, share in zip(
        [final, *folds], [range(len(groups)), *[final[0]] * len(folds)], shares, strict=True
    ):
        assert sorted(train + held_out) == list(whole)
        assert not set(groups[train]) & set(groups[held_out])
        assert frauds[held_out].sum() == pytest.approx(share * frauds[whole].sum(), abs=2)
        assert len(held_out) / len(whole) == pytest.approx(share, abs=0.03)
    if n_folds:
        assert sorted(row for _, held_out in folds for row in held_out) == final[0]


def test_the_seed_changes_the_split_and_the_blocks_do_not(cards):
    first = split(*cards)
    assert split(*cards, block_rows=900) == first
    assert len(set(split(*cards, seed=1)[0][1]) & set(first[0][1])) < 0.6 * len(first[0][1])


def test_rows_even_out_when_every_group_has_every_class():
    sizes = np.random.default_rng(0).integers(5, 400, 40)
    groups = np.repeat(np.arange(40), sizes)
    labels = np.diff(groups, prepend=-1)
    _, folds = finish(Grouped(0).folds(table_with(labels, 500, group=groups), 4))
    assert [fold.held_out.class_counts[1] for fold in folds] == [10] * 4
    assert [fold.held_out.n_rows / len(groups) for fold in folds] == pytest.approx([0.25] * 4, abs=0.03)


def test_as_many_groups_as_folds_gives_each_fold_one():
    groups = np.repeat(np.arange(4), [50, 3, 9, 1])
    _, folds = finish(Grouped(0).folds(table_with(groups % 3, group=groups), 4))
    assert sorted(fold.held_out.n_rows for fold in folds) == [1, 3, 9, 50]


def test_too_few_groups_are_refused():
    with pytest.raises(DataError, match="5 parts of 3 groups"):
        finish(Grouped(0).folds(table_with(np.arange(30) % 2, group=np.arange(30) % 3), 5))

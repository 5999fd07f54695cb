import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dimbal.split.at_random import Stratified, Unstratified
from dimbal.split.stopping import stopping_slice
from tests.container_kinds import blobs
from tests.tables import collect, finish, table_of

counts = st.lists(st.integers(5, 200), min_size=2, max_size=4)


@given(counts, st.integers(2, 5), st.integers(7, 90), st.integers(0, 99))
def test_stratified_folds_are_even_and_do_not_depend_on_the_blocks(counts, n_folds, block_rows, seed):
    def folds(size):
        return finish(Stratified(seed).folds(table_of(*blobs(counts), size), n_folds))[1]

    found = [collect(fold.held_out) for fold in folds(block_rows)]
    assert np.ptp([block.class_counts(len(counts)) for block in found], axis=0).max() <= 1
    assert sorted(np.concatenate([block.rows for block in found])) == list(range(sum(counts)))
    for block, fold in zip(found, folds(1000), strict=True):
        np.testing.assert_array_equal(block.rows, collect(fold.held_out).rows)
        assert set(block.rows).isdisjoint(collect(fold.train).rows)


def test_a_hold_out_the_size_of_the_credit_card_data_has_exact_counts():
    labels = np.repeat([0, 1], [284_315, 492])
    fold = finish(Stratified(0).hold_out(table_of(labels[:, None], labels, 50_000), 0.3))
    assert fold.train.class_counts.tolist() == [199_020, 344]
    assert fold.held_out.n_rows == 85_443


def test_every_row_is_equally_likely_to_be_held_out():
    table = table_of(*blobs((30, 10)))
    held = np.concatenate(
        [collect(finish(Unstratified(seed).hold_out(table, 10)).held_out).rows for seed in range(400)]
    )
    assert np.abs(np.bincount(held) / 400 - 0.25).max() < 0.08


def test_early_stopping_takes_a_tenth_unless_a_class_is_too_small():
    assert finish(stopping_slice(table_of(*blobs((900, 100))), 0)).held_out.class_counts.tolist() == [90, 10]
    assert finish(stopping_slice(table_of(*blobs((900, 30))), 0)) is None

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimbal.engine import compute, run, task, together
from dimbal.engine.backends import Cluster
from dimbal.engine.graph import to_graph
from dimbal.errors import DataError
from dimbal.kernels.draws import permuted, uniform
from dimbal.statistics.moments import moments
from dimbal.statistics.sample import evenly_spaced
from tests.tables import blocks_of, collect, finish, table_of

label_lists = st.lists(st.integers(0, 2), min_size=1, max_size=200)


def numbered(labels, block_rows):
    return table_of(np.arange(len(labels), dtype=float)[:, None], labels, block_rows, n_classes=3)


def assert_counts_are_true(table):
    assert table.counts.tolist() == [block.class_counts(3).tolist() for block in blocks_of(table)]


def is_even(block):
    return block.rows % 2 == 0


@given(label_lists, st.integers(1, 40), st.integers(0, 2))
def test_one_class_comes_in_order_and_in_full_blocks(labels, block_rows, label):
    chosen = numbered(labels, block_rows).of_class("test", label, 7)
    assert collect(chosen).rows.tolist() == [row for row, own in enumerate(labels) if own == label]
    assert (chosen.counts[:-1].sum(axis=1) == 7).all()
    assert_counts_are_true(chosen)


@given(label_lists, st.integers(1, 40))
def test_mixing_spreads_every_class_of_sorted_input(labels, block_rows):
    mixed = numbered(sorted(labels), block_rows).shuffled("test", seed=0)
    assert sorted(collect(mixed).rows) == list(range(len(labels)))
    assert (np.ptp(mixed.counts, axis=0) <= 1).all()
    assert_counts_are_true(mixed)


def test_a_mixed_block_draws_on_few_others_when_new_rows_follow_the_real_ones():
    table = numbered([*[1, *[0] * 49] * 40, *[1] * 1920], 50)
    mixed = table.shuffled("test", seed=0)
    assert max(len(np.unique(block.rows // 50)) for block in blocks_of(mixed)) <= 5
    assert_counts_are_true(mixed)


@given(label_lists, st.integers(1, 40))
def test_filtering_and_compacting_keep_order_and_counts(labels, block_rows):
    even = finish(numbered(labels, block_rows).where("test", is_even)).compacted("test")
    assert collect(even).rows.tolist() == list(range(0, len(labels), 2))
    assert_counts_are_true(even)


def test_reductions_over_the_same_blocks_share_one_task_per_block():
    table = numbered([0] * 100, 10)
    graph, _ = to_graph([table.reduce("pass", len, sum) for _ in range(5)])
    assert sum(name.startswith("pass") and "merge" not in name for name, _ in graph) == 10


def test_algorithms_of_different_lengths_run_together_on_a_cluster(client):
    async def count(table, passes):
        table = await table.persist("test")
        return sum([await compute(table.reduce("test", len, sum)) for _ in range(passes)])

    async def both():
        return await together([count(numbered([0] * 100, 3), 1), count(numbered([1] * 50, 7), 3)])

    assert run(both(), Cluster(client)) == [100, 150]


def test_an_error_in_a_task_reaches_the_caller_as_it_was_raised(client):
    def refuse():
        raise DataError("bad cell")

    with pytest.raises(DataError, match="bad cell"):
        run(compute(task("test", refuse)), Cluster(client))


def test_moments_match_numpy_with_gaps_and_a_large_offset():
    numbers = np.random.default_rng(0).normal(1e9, 1, (500, 3))
    numbers[::7, 1] = np.nan
    numbers[:, 2] = 0.1
    found = finish(compute(moments("test", table_of(numbers, [0] * 500))))
    np.testing.assert_allclose(found.mean, np.nanmean(numbers, axis=0))
    np.testing.assert_allclose(found.std, [*np.nanstd(numbers, axis=0)[:2], 0], rtol=1e-6)


@given(st.integers(1, 3000), st.integers(0, 2**62))
def test_a_shuffle_hits_every_position_once(size, seed):
    assert sorted(permuted(seed, np.arange(size), size)) == list(range(size))


def test_draws_are_uniform():
    landed = np.array([permuted(seed, np.arange(1), 6)[0] for seed in range(6000)])
    assert np.abs(np.bincount(landed) - 1000).max() < 130
    assert np.abs(np.histogram(uniform(1, np.arange(100_000)), 10, (0, 1))[0] - 10_000).max() < 400


def test_a_view_reads_like_a_copy_and_travels_without_the_other_rows():
    block = collect(table_of(np.arange(8_000.0).reshape(-1, 8), np.zeros(1_000)))
    half, few = block.rows % 2 == 0, block.rows % 10 == 0
    view = block.view(half).with_extras(kept=np.ones(500))
    assert view.row_view().matrix is block.to_numpy()
    assert block.view(few).row_view().matrix is not block.to_numpy()
    assert len(pickle.dumps(view)) < 0.7 * block.to_numpy().nbytes
    np.testing.assert_array_equal(
        view.view(view.rows < 900).take(slice(9)).to_numpy(), block.to_numpy()[:18:2]
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(view)).to_numpy(), block.to_numpy()[half])


def test_a_sample_reads_few_blocks_but_all_that_hold_a_rare_class():
    labels = (np.arange(10_000) % 3_333 == 777).astype(int)
    sample = finish(compute(evenly_spaced("sample", table_of(labels[:, None], labels, 50), 200)))
    assert sample.labels.sum() == 3
    assert 150 < len(sample) <= 203
    assert len(np.unique(sample.rows // 50)) < 25
    assert np.ptp(sample.rows) > 9_000

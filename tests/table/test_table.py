import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dimbal.engine import compute, run, together
from dimbal.engine.backends import Cluster
from dimbal.engine.graph import to_graph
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
def test_shuffling_spreads_every_class_of_sorted_input(labels, block_rows):
    shuffled = numbered(sorted(labels), block_rows).shuffled("test", seed=0)
    assert sorted(collect(shuffled).rows) == list(range(len(labels)))
    assert (np.ptp(shuffled.counts, axis=0) <= 1).all()
    assert_counts_are_true(shuffled)


def test_a_shuffled_block_draws_on_few_others_when_new_rows_follow_the_real_ones():
    table = numbered([*[1, *[0] * 49] * 40, *[1] * 1920], 50)
    shuffled = table.shuffled("test", seed=0)
    assert max(len(np.unique(block.rows // 50)) for block in blocks_of(shuffled)) <= 5
    assert_counts_are_true(shuffled)


@given(label_lists, st.integers(1, 40))
def test_filtering_and_compacting_keep_order_and_counts(labels, block_rows):
    even = finish(numbered(labels, block_rows).where("test", is_even)).compacted("test")
    assert collect(even).rows.tolist() == list(range(0, len(labels), 2))
    assert_counts_are_true(even)


def test_reductions_over_the_same_blocks_share_their_tasks():
    table = numbered([0] * 100, 10)
    one, five = (to_graph([table.reduce("pass", len, sum) for _ in range(n)])[0] for n in (1, 5))
    assert len(five) - len(one) < len(table.blocks)


def test_algorithms_of_different_lengths_run_together_on_a_cluster(client):
    async def count(table, passes):
        table = await table.persist("test")
        return sum([await compute(table.reduce("test", len, sum)) for _ in range(passes)])

    async def both():
        return await together([count(numbered([0] * 100, 3), 1), count(numbered([1] * 50, 7), 3)])

    assert run(both(), Cluster(client)) == [100, 150]

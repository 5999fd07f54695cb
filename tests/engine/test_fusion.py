from functools import partial

import numpy as np
import pytest

from dimbal.engine import Constant, call, compute, run, task, tree_reduce, visit
from dimbal.engine.backends import Cluster
from dimbal.engine.graph import to_graph
from tests.tables import finish

source = partial(task, is_source=True)


def totals(n_sources):
    """Two sums over the same sources."""
    step = Constant(1)
    blocks = [task("shared", np.negative, source("read", np.add, i, step)) for i in range(n_sources)]
    return [
        tree_reduce("sum", sum, [visit("sum", np.multiply, block, by) for block in blocks]) for by in (1, 10)
    ]


def test_a_pass_has_about_a_task_a_block_and_fewer_where_threads_are_few():
    many, few, one = (len(to_graph(totals(256), lambda n=n: n)[0]) for n in (1000, 8, 1))
    assert one < few < many / 2
    assert 256 <= many < 1.5 * 256


@pytest.mark.parametrize("threads", [1, 8, 100])
def test_every_thread_is_left_several_sources(threads):
    graph, _ = to_graph(totals(256), lambda: threads)
    assert sum(node.data_producer for node in graph.values()) >= 2 * threads


def test_visits_to_two_views_of_a_block_share_its_task():
    blocks = [source("read", int, i) for i in range(32)]
    sums = [
        tree_reduce("sum", sum, [visit("sum", abs, task("view", np.multiply, block, by)) for block in blocks])
        for by in (1, 10)
    ]
    assert len(to_graph(sums)[0]) < 1.5 * len(blocks)
    assert finish(compute(sums)) == [496, 4960]


def test_fused_tasks_give_the_same_results(client):
    expected = [-sum(range(1, 201)) * by for by in (1, 10)]
    assert finish(compute(totals(200))) == run(compute(totals(200)), Cluster(client)) == expected


def test_sources_that_share_an_input_are_spread_over_the_workers(client):
    def worker(_):
        import time

        from distributed import get_worker

        time.sleep(0.02)
        return get_worker().address

    shared = Constant(None)
    parts = [task("read", list, [source("read", worker, shared)]) for _ in range(64)]
    addresses = run(compute(tree_reduce("join", np.concatenate, parts)), Cluster(client))
    counts = np.unique(addresses, return_counts=True)[1]
    assert len(counts) == 2 and counts.min() >= 16


def test_steps_without_features_start_from_the_featureless_source_and_are_shared():
    block = task("shared", np.negative, source("read", int, 100, featureless=source("read", int, 1)))
    assert block.without_features() is block.without_features()
    assert finish(compute([call(abs, block), call(abs, block).without_features()])) == [100, 1]

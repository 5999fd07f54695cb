import numpy as np
import pytest

from dimbal.table.backends import Cluster
from dimbal.table.graph import to_graph
from dimbal.table.lazy import Held, call, lightened, source, task, tree, visit
from dimbal.table.rounds import compute, compute_all, run
from tests.tables import finish


def totals(n_sources):
    """Two sums over the same sources."""
    step = Held(1)
    blocks = [task("shared", np.negative, source("read", np.add, i, step)) for i in range(n_sources)]
    return [tree("sum", sum, [visit("sum", np.multiply, block, by) for block in blocks]) for by in (1, 10)]


@pytest.mark.parametrize(("threads", "n_tasks"), [(1000, 256), (8, 64), (1, 16)])
def test_a_pass_has_at_most_a_task_a_block_and_fewer_where_threads_are_few(threads, n_tasks):
    graph, _ = to_graph(totals(256), lambda: threads)
    assert sum(node.data_producer for key, node in graph.items() if "input" not in key[0]) == n_tasks
    assert len(graph) == n_tasks + 2 * 17 + 1


def test_visits_to_two_views_of_a_block_share_its_task():
    blocks = [source("read", int, i) for i in range(32)]
    sums = [
        tree("sum", sum, [visit("sum", abs, task("view", np.multiply, block, by)) for block in blocks])
        for by in (1, 10)
    ]
    assert len(to_graph(sums)[0]) == 32 + 2 * 3
    assert finish(compute_all(sums)) == [496, 4960]


def test_fused_tasks_give_the_same_results(client):
    expected = [-sum(range(1, 201)) * by for by in (1, 10)]
    assert finish(compute_all(totals(200))) == run(compute_all(totals(200)), Cluster(client)) == expected


def test_sources_that_share_an_input_are_spread_over_the_workers(client):
    def worker(_):
        import time

        from distributed import get_worker

        time.sleep(0.02)
        return get_worker().address

    shared = Held(None)
    parts = [task("read", list, [source("read", worker, shared)]) for _ in range(64)]
    addresses = run(compute(tree("join", np.concatenate, parts)), Cluster(client))
    counts = np.unique(addresses, return_counts=True)[1]
    assert len(counts) == 2 and counts.min() >= 16


def test_lightened_steps_start_from_the_lighter_source_and_are_shared():
    block = task("shared", np.negative, source("read", int, 100, lighter=source("read", int, 1)))
    assert lightened(block) is lightened(block)
    assert finish(compute_all([call(abs, block), lightened(call(abs, block))])) == [100, 1]

"""With memory for a few hundred rows, no graph and no task may grow with the product of the two sides."""

import pytest
from dask.sizeof import sizeof

from dimbal.engine import run
from dimbal.engine.backends import Threads
from dimbal.engine.graph import to_graph
from dimbal.neighbors import nearest, smallest_mean_distance, steps, sweep
from tests.neighbors.cases import cut, renumbered, rows_of, space_for


class Watched(Threads):
    largest_graph = 0

    def execute(self, values, fetch):
        self.largest_graph = max(self.largest_graph, len(to_graph(values)[0]))
        return super().execute(values, fetch)


def in_blocks(block):
    return cut(block, range(20, len(block), 20))


def within_a_class(n_rows):
    block = rows_of("gaussian", n_rows, 3)
    return nearest("test", in_blocks(block), in_blocks(block), 3, space_for(block))


def near_a_class(n_rows):
    block, others = rows_of("gaussian", n_rows, 3), renumbered(rows_of("gaussian", n_rows, 3, seed=1), n_rows)
    return smallest_mean_distance("test", in_blocks(block), in_blocks(others), 3, 20, space_for(block))


@pytest.mark.parametrize("search", [within_a_class, near_a_class])
def test_graphs_and_tasks_do_not_grow_with_the_data(cramped, monkeypatch, search):
    held = []

    def advanced(search, index, projection):
        held.append(sizeof(search) + sizeof(index))
        return steps.advanced(search, index, projection)

    monkeypatch.setattr(sweep, "advanced", advanced)
    peaks = []
    for n_rows in (240, 480):
        backend = Watched(parallel=False)
        run(search(n_rows), backend)
        peaks.append((backend.largest_graph, max(held)))
    (small_graph, small_task), (large_graph, large_task) = peaks
    assert large_graph <= 1.2 * small_graph
    assert large_task <= 1.2 * small_task

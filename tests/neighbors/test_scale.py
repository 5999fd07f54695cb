"""With memory for a few hundred rows, no graph and no task may grow with the product of the two sides."""

import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof

from dimbal.engine import run
from dimbal.engine.graph import to_graph
from dimbal.neighbors import nearest, smallest_mean_distance
from tests.neighbors.cases import CRAMPED, SMALL_GROUPS, cut, renumbered, rows_of, space_for
from tests.tables import Claiming


class Watched(Claiming):
    largest_graph = largest_result = 0

    def execute(self, values, fetch):
        self.largest_graph = max(self.largest_graph, len(to_graph(values)[0]))
        with Callback(posttask=self._measure):
            return super().execute(values, fetch)

    def _measure(self, key, result, *_):
        self.largest_result = max(self.largest_result, sizeof(result))


def in_blocks(block):
    return cut(block, range(20, len(block), 20))


def within_a_class(n_rows):
    block = rows_of("gaussian", n_rows, 3)
    return nearest("test", in_blocks(block), in_blocks(block), 3, space_for(block), **SMALL_GROUPS)


def near_a_class(n_rows):
    block, others = rows_of("gaussian", n_rows, 3), renumbered(rows_of("gaussian", n_rows, 3, seed=1), n_rows)
    return smallest_mean_distance(
        "test", in_blocks(block), in_blocks(others), 3, 20, space_for(block), **SMALL_GROUPS
    )


@pytest.mark.parametrize("search", [within_a_class, near_a_class])
def test_graphs_and_tasks_do_not_grow_with_the_data(search):
    small, large = Watched(CRAMPED), Watched(CRAMPED)
    run(search(240), small)
    run(search(480), large)
    assert large.largest_graph <= 1.2 * small.largest_graph
    assert 0 < large.largest_result <= 1.2 * small.largest_result

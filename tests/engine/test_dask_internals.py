"""What dimbal assumes about Dask beyond its docs. A failure here means that a new release changed it."""

import re
from pathlib import Path

import pytest
from dask.task_spec import TaskRef
from dask.tokenize import tokenize

import dimbal
from dimbal.engine.dask_internals import new_task
from dimbal.engine.graph import Graph


@pytest.mark.parametrize("is_source", [False, True])
def test_the_scheduler_queues_a_source_that_it_would_otherwise_place_at_once(client, is_source):
    key = f"read-{is_source}"
    graph = Graph([("input", (int, -1)), (key, new_task(key, abs, TaskRef("input"), is_source=is_source))])
    future = client.get(graph, key, sync=False)
    assert future.result() == 1
    assert (
        client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.is_rootish(dask_scheduler.tasks[key]))
        is is_source
    )


def test_a_graphs_token_is_found_without_looking_at_its_data():
    class Unhashable:
        def __dask_tokenize__(self):
            raise AssertionError("hashed")

    one, other = Graph([("key", Unhashable())]), Graph([("key", Unhashable())])
    assert tokenize(one) == tokenize(one) != tokenize(other)


def test_only_the_internals_modules_use_what_dask_and_distributed_do_not_document():
    private = re.compile(
        r"_data_producer|client\.(scheduler\.|loop|sync)|http_application|\.extensions\b"
        r"|distributed\.(http|dashboard\.scheduler)|get_worker\(\)\.state"
    )
    users = [
        file.name for file in Path(dimbal.__file__).parent.rglob("*.py") if private.search(file.read_text())
    ]
    assert [name for name in users if not name.endswith("_internals.py")] == []

"""The Dask graph that computes some lazy values."""

import sys
import uuid
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import attrgetter, getitem
from typing import Any

from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import normalize_token

from dimbal.engine.dask_internals import new_task
from dimbal.engine.fusion import batch_sources, fuse_chains, join_visits
from dimbal.engine.lazy import Call, Constant, DaskPartition, Lazy, Persisted, as_tuple, identity
from dimbal.events import current_stage


class Graph(dict[Hashable, Any]):
    """A graph with a random token. To find a plain dict's token, Dask hashes every task and all its data."""

    def __init__(self, tasks: Iterable[tuple[Hashable, Any]] = ()) -> None:
        super().__init__(tasks)
        self.token = uuid.uuid4().hex


normalize_token.register(Graph, attrgetter("token"))


def to_graph(
    values: Sequence[Lazy[Any]], n_threads: Callable[[], int] = lambda: sys.maxsize
) -> tuple[Graph, list[Hashable]]:
    """A Dask graph, and the key of each value in it. Fewer threads get fewer, longer tasks."""
    builder = _GraphBuilder()
    keys = [builder.result_key(value) for value in values]
    return builder.finish(keys, n_threads), keys


class _GraphBuilder:
    def __init__(self) -> None:
        self.graph = Graph()
        self.specs: dict[Lazy[Any], Any] = {}
        self.ready: set[Hashable] = set()
        self.visits: dict[Hashable, tuple[Hashable, list[Task]]] = {}
        self.user_graphs: dict[int, Mapping[Hashable, Any]] = {}
        self.count = 0

    def result_key(self, value: Lazy[Any]) -> Hashable:
        spec = self.spec(value)
        if isinstance(value, Call) and isinstance(spec, TaskRef):
            return spec.key
        return self.add(getattr(value, "name", None) or "collect", identity, spec).key

    def finish(self, results: Sequence[Hashable], n_threads: Callable[[], int]) -> Graph:
        for key, visits in self.visits.values():
            self.graph[key] = Task(key, as_tuple, *visits)
        fuse_chains(self.graph, self.ready, results)
        if join_visits(self.graph, self.ready, [key for key, _ in self.visits.values()]):
            fuse_chains(self.graph, self.ready, results)
        batch_sources(self.graph, self.ready, results, n_threads)
        for graph in self.user_graphs.values():
            self.graph.update(graph)
        return self.graph

    def spec(self, value: Any) -> Any:
        """What stands for a value among the arguments of a Dask task."""
        if isinstance(value, list) and any(isinstance(item, Lazy) for item in value):
            return List(*map(self.spec, value))
        if not isinstance(value, Lazy):
            return value
        if value not in self.specs:
            self.specs[value] = self.convert(value)
        return self.specs[value]

    def convert(self, value: Lazy[Any]) -> Any:
        match value:
            case Constant():
                key = self.new_key("input")
                self.graph[key] = DataNode(key, value.value)
                self.ready.add(key)
                return TaskRef(key)
            case Persisted():
                self.ready.add(value.future.key)
                return value.future
            case DaskPartition():
                self.user_graphs[id(value.graph)] = value.graph
                return TaskRef(value.key)
        assert isinstance(value, Call)
        args = [self.spec(arg) for arg in value.args]
        if not value.name:
            return Task(None, value.function, *args)
        if value.shares_task and (shared := self.share(value.name, Task(None, value.function, *args))):
            return shared
        return self.add(value.name, value.function, *args, is_source=value.is_source)

    def share(self, name: str, work: Task) -> Task | None:
        """Add a visit to its block's task, and return what picks out its result. None if it cannot share."""
        block: Any = work
        while isinstance(block, Task) and block.args:
            block = block.args[0]
        # A visit with other dependencies cannot share, since they might depend on the shared task.
        if not isinstance(block, TaskRef) or not work.dependencies - {block.key} <= self.ready:
            return None
        if block.key not in self.visits:
            self.visits[block.key] = self.new_key(name), []
        key, visits = self.visits[block.key]
        visits.append(work)
        return Task(None, getitem, TaskRef(key), len(visits) - 1)

    def add(self, name: str, function: Callable[..., Any], *args: Any, is_source: bool = False) -> TaskRef:
        key = self.new_key(name)
        # A source with dependencies must not be queued, or their results would pile up.
        queues = is_source and Task(key, function, *args).dependencies <= self.ready
        self.graph[key] = new_task(key, function, *args, is_source=queues)
        return TaskRef(key)

    def new_key(self, name: str) -> Hashable:
        self.count += 1
        if not name.startswith(stage := current_stage.get()):
            name = f"{stage}-{name}"
        # Fresh keys for each graph: a scheduler may still remember the last one's.
        return f"{name}-{self.graph.token}", self.count

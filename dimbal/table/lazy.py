"""Values that are not computed yet, and the Dask graph that computes them.

`call` is work done inside whichever task needs it; `task` is work that Dask schedules and shares.
Arguments may be plain values, `Lazy` values, or lists of `Lazy` values.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter, getitem
from typing import Any, Generic, TypeVar

from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import normalize_token

from dimbal.events import current_stage

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

FAN_IN = 16


class Lazy(Generic[T_co]):
    """A value that a graph can produce."""


@dataclass(eq=False)
class Call(Lazy[T]):
    function: Callable[..., T]
    args: tuple[Any, ...]
    name: str | None = None
    shares_task: bool = False


@dataclass(eq=False)
class Held(Lazy[T]):
    """A value in this process. A graph carries it once, however many tasks use it."""

    value: T


@dataclass(eq=False)
class Stored(Lazy[T]):
    """A value on the cluster, which Dask computes again if its worker dies."""

    future: Any


@dataclass(eq=False)
class Foreign(Lazy[T]):
    """A partition of a user's Dask collection."""

    key: Hashable
    graph: Mapping[Hashable, Any]


def call(function: Callable[..., T], *args: Any) -> Lazy[T]:
    """Cheap work, repeated inside every task that uses it."""
    return Call(function, args)


def task(name: str, function: Callable[..., T], *args: Any) -> Lazy[T]:
    """Work that runs once per graph. The dashboard shows its name, after that of the job's stage."""
    return Call(function, args, name)


def visit(name: str, function: Callable[..., T], block: Lazy[Any], *args: Any) -> Lazy[T]:
    """As `task`, but all visits to one block in a graph run as one task: one pass serves every fold."""
    return Call(function, (block, *args), name, shares_task=True)


def as_task(name: str, value: Lazy[T]) -> Lazy[T]:
    """The value with a task of its own, unless it has one."""
    return Call(value.function, value.args, name) if isinstance(value, Call) and not value.name else value


def tree(
    name: str, combine: Callable[[list[T]], T], parts: Sequence[Lazy[T]], width: int = FAN_IN
) -> Lazy[T]:
    """Combine neighbouring parts, a few at a time and always in the same order, until one is left."""
    level = [as_task(name, part) for part in parts]
    while len(level) > width:
        level = [task(f"{name}-merge", combine, level[i : i + width]) for i in range(0, len(level), width)]
    return task(f"{name}-merge", combine, level)


class Graph(dict[Hashable, Any]):
    """Carries its own name, or Dask would hash every task and all the data in it to find one."""

    def __init__(self, tasks: Iterable[tuple[Hashable, Any]] = ()) -> None:
        super().__init__(tasks)
        self.token = uuid.uuid4().hex


normalize_token.register(Graph, attrgetter("token"))


def to_graph(values: Sequence[Lazy[Any]]) -> tuple[Graph, list[Hashable]]:
    """A Dask graph, and the key of each value in it."""
    builder = _GraphBuilder()
    keys = [builder.own_key(value) for value in values]
    return builder.finish(), keys


class _GraphBuilder:
    def __init__(self) -> None:
        self.graph = Graph()
        self.specs: dict[Lazy[Any], Any] = {}
        self.ready: set[Hashable] = set()
        self.visits: dict[Hashable, tuple[Hashable, list[Task]]] = {}
        self.foreign: dict[int, Mapping[Hashable, Any]] = {}
        self.count = 0

    def own_key(self, value: Lazy[Any]) -> Hashable:
        spec = self.spec(value)
        if isinstance(value, Call) and isinstance(spec, TaskRef):
            return spec.key
        return self.add(getattr(value, "name", None) or "collect", identity, spec).key

    def finish(self) -> Graph:
        for key, visits in self.visits.values():
            self.graph[key] = Task(key, _as_tuple, *visits)
        for graph in self.foreign.values():
            self.graph.update(graph)
        return self.graph

    def spec(self, value: Any) -> Any:
        if isinstance(value, list) and any(isinstance(item, Lazy) for item in value):
            return List(*map(self.spec, value))
        if not isinstance(value, Lazy):
            return value
        if value not in self.specs:
            self.specs[value] = self.convert(value)
        return self.specs[value]

    def convert(self, value: Lazy[Any]) -> Any:
        match value:
            case Held():
                key = self.new_key("input")
                self.graph[key] = DataNode(key, value.value)
                self.ready.add(key)
                return TaskRef(key)
            case Stored():
                self.ready.add(value.future.key)
                return value.future
            case Foreign():
                self.foreign[id(value.graph)] = value.graph
                return TaskRef(value.key)
        assert isinstance(value, Call)
        args = [self.spec(arg) for arg in value.args]
        if not value.name:
            return Task(None, value.function, *args)
        if value.shares_task and (shared := self.share(value.name, Task(None, value.function, *args))):
            return shared
        return self.add(value.name, value.function, *args)

    def share(self, name: str, work: Task) -> Task | None:
        block: Any = work
        while isinstance(block, Task) and block.args:
            block = block.args[0]
        # Work that waits for anything besides its block might be waiting for this very task.
        if not isinstance(block, TaskRef) or not work.dependencies - {block.key} <= self.ready:
            return None
        if block.key not in self.visits:
            self.visits[block.key] = self.new_key(name), []
        key, visits = self.visits[block.key]
        visits.append(work)
        return Task(None, getitem, TaskRef(key), len(visits) - 1)

    def add(self, name: str, function: Callable[..., Any], *args: Any) -> TaskRef:
        key = self.new_key(name)
        self.graph[key] = Task(key, function, *args)
        return TaskRef(key)

    def new_key(self, name: str) -> Hashable:
        self.count += 1
        if not name.startswith(stage := current_stage.get()):
            name = f"{stage}-{name}"
        # Fresh keys for each graph: a scheduler may still remember the last one's.
        return f"{name}-{self.graph.token}", self.count


def identity(value: T) -> T:
    return value


def _as_tuple(*values: Any) -> tuple[Any, ...]:
    return values

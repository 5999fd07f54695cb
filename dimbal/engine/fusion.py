"""Fewer tasks for the same work. A block takes some 20 ms, and the scheduler needs 2 ms for a task.

Keys are a name and a serial number. Those in `ready` are inputs, or are on the workers already.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import groupby
from operator import getitem, itemgetter
from typing import Any

from dask.task_spec import Task, TaskRef

_BATCHES_PER_THREAD = 8
_LONGEST_BATCH = 16


@dataclass
class Relay:
    """Lets a source hand something to the next one in its batch."""

    has_next: bool = False
    handed_on: dict[Hashable, Any] = field(default_factory=dict)


relay: ContextVar[Relay | None] = ContextVar("relay", default=None)


def fuse_chains(graph: dict[Any, Any], ready: set[Hashable], results: Sequence[Hashable]) -> None:
    """A task that alone waits for one other does both. Its block then never waits, and never travels."""
    uses = Counter([*results, *(key for node in graph.values() for key in node.dependencies)])
    for key in sorted(graph, key=itemgetter(1)):  # Each comes after the one that it waits for.
        if len(awaited := graph[key].dependencies - ready) == 1:
            [first] = awaited
            if uses[first] == 1 and first in graph:
                earlier = graph.pop(first)
                graph[key] = _rewired(graph[key], {first: earlier}, earlier.data_producer)


def join_visits(graph: dict[Any, Any], ready: set[Hashable], visits: Iterable[Hashable]) -> bool:
    """Visits to two views of one block, such as its training and test rows, run as one. True if any do."""
    by_block = defaultdict(list)
    for key in visits:
        if key in graph and len(awaited := graph[key].dependencies - ready) == 1:
            by_block[frozenset(awaited)].append(key)
    if batches := [keys for keys in by_block.values() if len(keys) > 1]:
        # A visit that feeds one of these would be looked for under a key that is gone.
        users, joined = _users(graph), {key for keys in batches for key in keys}
        batches = [keys for keys in batches if all(joined.isdisjoint(users[key]) for key in keys)]
        _run_as_one(graph, batches, users, is_source=False)
    return bool(batches)


def batch_sources(
    graph: dict[Any, Any], ready: set[Hashable], results: Sequence[Hashable], n_threads: Callable[[], int]
) -> None:
    """Neighbouring sources that feed the same tasks run as one. Their results are wanted together anyway."""
    others = sorted(graph.keys() - set(results) - ready, key=itemgetter(1))
    sources = [key for key in others if _is_source(graph[key], ready)]
    if len(sources) < 2 * _BATCHES_PER_THREAD:
        return
    size = min(len(sources) // (_BATCHES_PER_THREAD * n_threads()), _LONGEST_BATCH)
    if size < 2:
        return
    users, batches = _users(graph), []
    for _, alike in groupby(sources, users.__getitem__):
        keys = list(alike)
        batches += [keys[start : start + size] for start in range(0, len(keys), size)]
    _run_as_one(graph, batches, users, is_source=True)


def _users(graph: dict[Any, Any]) -> dict[Hashable, set[Hashable]]:
    users = defaultdict(set)
    for key, node in graph.items():
        for needed in node.dependencies:
            users[needed].add(key)
    return users


def _run_as_one(
    graph: dict[Any, Any],
    batches: list[list[Hashable]],
    users: dict[Hashable, set[Hashable]],
    is_source: bool,
) -> None:
    changes: dict[Hashable, dict[Hashable, Task]] = defaultdict(dict)
    for batch in (batch for batch in batches if len(batch) > 1):
        first, work = batch[0], _InTurn([graph.pop(key) for key in batch])
        graph[first] = Task(first, work, *map(TaskRef, work.keys), _data_producer=is_source)
        for place, key in enumerate(batch):
            for user in users[key]:
                changes[user][key] = Task(None, getitem, TaskRef(first), place)
    for user, inputs in changes.items():
        graph[user] = _rewired(graph[user], inputs, is_source=False)


def _is_source(task: Task, ready: set[Hashable]) -> bool:
    return task.dependencies <= ready if task.data_producer else not task.dependencies


def _rewired(task: Task, inputs: dict[Hashable, Task], is_source: bool) -> Task:
    """The task, with some of the values that it depends on worked out inside it."""
    work = _Closed(task, list(task.dependencies))
    arguments = (inputs[key] if key in inputs else TaskRef(key) for key in work.keys)
    return Task(task.key, work, *arguments, _data_producer=is_source)


@dataclass(frozen=True, eq=False, repr=False)
class _Closed:
    """A task as a function of the values that it depends on."""

    task: Task
    keys: list[Hashable]

    def __call__(self, *values: Any) -> Any:
        return self.task(dict(zip(self.keys, values, strict=True)))


class _InTurn:
    def __init__(self, tasks: list[Task]) -> None:
        self.tasks, self.keys = tasks, list({key for task in tasks for key in task.dependencies})

    def __call__(self, *values: Any) -> list[Any]:
        known, results = dict(zip(self.keys, values, strict=True)), []
        token = relay.set(own := Relay())
        try:
            for task in self.tasks:
                own.has_next = task is not self.tasks[-1]
                results.append(task(known))
        finally:
            relay.reset(token)
        return results

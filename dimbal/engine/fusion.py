"""Merges tasks before a graph is sent. A block takes about 20 ms, and the scheduler needs 2 ms for a task.

A key is a name and a serial number. `ready` holds the keys of constants and of persisted values.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import getitem, itemgetter
from typing import Any

from dask.task_spec import Task, TaskRef

from dimbal.engine.dask_internals import new_task
from dimbal.engine.resources import task_cache

_BATCHES_PER_THREAD = 8
_LONGEST_BATCH = 16


def fuse_chains(graph: dict[Any, Any], ready: set[Hashable], results: Sequence[Hashable]) -> None:
    """Merge a task with its only dependency when nothing else uses it, so that no block waits or moves."""
    uses = Counter([*results, *(key for node in graph.values() for key in node.dependencies)])
    for key in sorted(graph, key=itemgetter(1)):  # Serial numbers put a task after its dependencies.
        if len(awaited := graph[key].dependencies - ready) == 1:
            [needed] = awaited
            if uses[needed] == 1 and needed in graph:
                task, earlier = graph[key], graph.pop(needed)
                graph[key] = _fused(key, task, task.dependencies, {needed: earlier}, earlier.data_producer)


def join_visits(graph: dict[Any, Any], ready: set[Hashable], visits: Iterable[Hashable]) -> bool:
    """Merge the visits to views of one block, such as its training and test rows. Return whether any were."""
    by_block = defaultdict(list)
    for key in visits:
        if key in graph and len(awaited := graph[key].dependencies - ready) == 1:
            by_block[frozenset(awaited)].append(key)
    if batches := [keys for keys in by_block.values() if len(keys) > 1]:
        # Merging removes keys, so a visit that another merged visit depends on must be left alone.
        dependents, merged = _dependents(graph), {key for keys in batches for key in keys}
        batches = [keys for keys in batches if all(merged.isdisjoint(dependents[key]) for key in keys)]
        _merge_batches(graph, batches, dependents, is_source=False)
    return bool(batches)


def batch_sources(
    graph: dict[Any, Any], ready: set[Hashable], results: Sequence[Hashable], n_threads: Callable[[], int]
) -> None:
    """Merge consecutive sources that feed the same tasks, leaving enough tasks for every thread."""
    others = sorted(graph.keys() - set(results) - ready, key=itemgetter(1))
    sources = [key for key in others if _is_source(graph[key], ready)]
    if len(sources) < 2 * _BATCHES_PER_THREAD:
        return
    size = min(len(sources) // (_BATCHES_PER_THREAD * n_threads()), _LONGEST_BATCH)
    if size < 2:
        return
    dependents, batches = _dependents(graph), []
    for _, alike in groupby(sources, dependents.__getitem__):
        keys = list(alike)
        batches += [keys[start : start + size] for start in range(0, len(keys), size)]
    _merge_batches(graph, batches, dependents, is_source=True)


def _is_source(task: Task, ready: set[Hashable]) -> bool:
    return task.dependencies <= ready if task.data_producer else not task.dependencies


def _dependents(graph: dict[Any, Any]) -> dict[Hashable, set[Hashable]]:
    dependents = defaultdict(set)
    for key, node in graph.items():
        for needed in node.dependencies:
            dependents[needed].add(key)
    return dependents


def _merge_batches(
    graph: dict[Any, Any],
    batches: list[list[Hashable]],
    dependents: dict[Hashable, set[Hashable]],
    is_source: bool,
) -> None:
    """Make each batch one task that returns a list. Its dependents take their values from that list."""
    inlined: dict[Hashable, dict[Hashable, Task]] = defaultdict(dict)
    for batch in (batch for batch in batches if len(batch) > 1):
        first, tasks = batch[0], [graph.pop(key) for key in batch]
        needed = {key for task in tasks for key in task.dependencies}
        graph[first] = _fused(first, partial(_run_batch, tasks), needed, {}, is_source)
        for position, key in enumerate(batch):
            for dependent in dependents[key]:
                inlined[dependent][key] = Task(None, getitem, TaskRef(first), position)
    for key, inputs in inlined.items():
        graph[key] = _fused(key, graph[key], graph[key].dependencies, inputs, is_source=False)


def _fused(
    key: Hashable,
    work: Callable[[dict[Hashable, Any]], Any],
    needed: Collection[Hashable],
    inlined: Mapping[Hashable, Task],
    is_source: bool,
) -> Task:
    """A task that calls `work` with the `needed` values by key, and computes the `inlined` ones itself.

    Dask's `Task.fuse` does the like, but sorts the merged tasks again each time that they run.
    """
    keys = list(needed)
    arguments = (inlined[one] if one in inlined else TaskRef(one) for one in keys)
    return new_task(key, partial(_call_by_key, work, keys), *arguments, is_source=is_source)


def _call_by_key(work: Callable[[dict[Hashable, Any]], Any], keys: list[Hashable], *values: Any) -> Any:
    return work(dict(zip(keys, values, strict=True)))


def _run_batch(tasks: list[Task], values: dict[Hashable, Any]) -> list[Any]:
    with task_cache():
        return [task(values) for task in tasks]

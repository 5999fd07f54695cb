"""Lets algorithms that each need many passes over the data share those passes.

An algorithm is an `async def` that awaits `compute` or `persist`. `together` advances several in step, and
all that they await in one round goes to Dask as one graph, in which each block is read once.
There is no event loop, so this works the same in a script, a notebook and a Dask task.
"""

from __future__ import annotations

import types
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Hashable, Iterable
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from dimbal.engine.backends import Backend, Capacity, Threads
from dimbal.engine.blas import one_blas_thread
from dimbal.engine.lazy import Lazy
from dimbal.errors import UnavailableError

T = TypeVar("T")
Algorithm = Coroutine[Any, Any, T]
_Requests = list[tuple[Lazy[Any], bool]]


@dataclass
class RunState:
    """What the algorithms of one run share."""

    backend: Backend
    reservations: list[int] = field(default_factory=list)  # bytes, of each fit that is under way
    in_step: Counter[Hashable] = field(default_factory=Counter)  # how many algorithms are in each section
    left_at: dict[Hashable, int] = field(default_factory=dict)  # the round in which one last left it
    round: int = 0


current_run: ContextVar[RunState] = ContextVar("run")


def run(algorithm: Algorithm[T], on: Backend | None = None) -> T:
    """Drive an algorithm to its result, by default in the calling thread."""
    on = on or Threads(parallel=False)
    token = current_run.set(state := RunState(on))
    try:
        with one_blas_thread:
            requests = algorithm.send(None)
            while True:
                state.round += 1
                try:
                    results = on.execute(*zip(*requests, strict=True)) if requests else []
                except Exception as error:
                    requests = algorithm.throw(error)
                else:
                    requests = algorithm.send(results)
    except StopIteration as finished:
        return finished.value
    finally:
        algorithm.close()
        current_run.reset(token)


@overload
async def compute(values: Lazy[T]) -> T: ...
@overload
async def compute(values: Iterable[Lazy[T]]) -> list[T]: ...
async def compute(values: Any) -> Any:
    """Bring a small value, or several, to the driver."""
    return await _request(values, fetch=True)


@overload
async def persist(values: Lazy[T]) -> Lazy[T]: ...
@overload
async def persist(values: Iterable[Lazy[T]]) -> list[Lazy[T]]: ...
async def persist(values: Any) -> Any:
    """Compute a value, or several, and leave it on the workers for as long as the result is referred to."""
    return await _request(values, fetch=False)


@types.coroutine
def together(algorithms: Iterable[Algorithm[T]]) -> Generator[_Requests, list[Any], list[T]]:
    """The results of several algorithms that share their rounds.

    A task's error is raised in each algorithm that awaited the task. If one lets an error out, all stop.
    """
    group = _Group(list(algorithms))
    try:
        for index, algorithm in enumerate(group.algorithms):
            group.resume(index, algorithm.send, None)
        while group.asked:
            yield from group.play_round()
        return group.results
    finally:
        for algorithm in group.algorithms:
            algorithm.close()


class _Group:
    def __init__(self, algorithms: list[Algorithm[Any]]) -> None:
        self.algorithms = algorithms
        self.results: list[Any] = [None] * len(algorithms)
        self.asked: dict[int, _Requests] = {}  # by the algorithms that are not finished

    def resume(self, index: int, method: Callable[[Any], _Requests], reply: Any) -> None:
        try:
            self.asked[index] = method(reply)
        except StopIteration as finished:
            self.results[index] = finished.value
            self.asked.pop(index, None)

    def play_round(self) -> Generator[_Requests, list[Any], None]:
        """A failed graph does not say whose task failed, so its parts are asked for again to find out."""
        error = yield from self._serve(list(self.asked))
        if error is None:
            return
        askers = [index for index, requests in self.asked.items() if requests]
        if len(askers) == 1 or _is_outage(error):
            for index in askers:
                self.resume(index, self.algorithms[index].throw, error)
            return
        # Bad data usually fails them all, and then the first is enough to try.
        parts, has_recurred = [askers[1:], askers[:1]], False
        while parts:
            part = parts.pop()
            if (own_error := (yield from self._serve(part))) is None:
                continue
            if len(part) > 1:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
            else:
                has_recurred = True
                self.resume(part[0], self.algorithms[part[0]].throw, own_error)
        if not has_recurred:
            raise error

    def _serve(self, indexes: list[int]) -> Generator[_Requests, list[Any], Exception | None]:
        """Answer some of the algorithms from one graph, or else return its error."""
        try:
            answers = iter((yield [request for index in indexes for request in self.asked[index]]))
        except Exception as error:
            return error
        for index in indexes:
            self.resume(index, self.algorithms[index].send, [next(answers) for _ in self.asked[index]])
        return None


def _is_outage(error: Exception) -> bool:
    """Whether the cluster or the storage failed, as with dying workers. Asking again would only take long."""
    is_from_dask = type(error).__module__.startswith("distributed.")
    return is_from_dask or isinstance(error, UnavailableError | CancelledError)


class Once:
    """Lets algorithms that run together do a piece of work once between them.

    If the work fails or is stopped, the next one that waits for it does it, as it would alone.
    """

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._under_way: set[Hashable] = set()

    async def __call__(self, key: Hashable, work: Callable[[], Algorithm[T]]) -> T:
        while key in self._under_way:
            await skip_round()
        if key not in self._results:
            self._under_way.add(key)
            try:
                self._results[key] = await work()
            finally:
                self._under_way.remove(key)
        return self._results[key]


@asynccontextmanager
async def in_step(section: Hashable) -> AsyncIterator[None]:
    """Algorithms that are in a section at once leave it together, and so share the passes after it."""
    state = current_run.get()
    state.in_step[section] += 1
    try:
        yield
    finally:
        state.in_step[section] -= 1
        state.left_at[section] = state.round
    while state.in_step[section] or state.left_at[section] == state.round:
        await skip_round()


def capacity() -> Capacity:
    """What the workers of the calling algorithm offer."""
    return current_run.get().backend.capacity()


@types.coroutine
def _request(values: Any, fetch: bool) -> Generator[_Requests, list[Any], Any]:
    if isinstance(values, Lazy):
        return (yield [(values, fetch)])[0]
    requests = [(value, fetch) for value in values]
    return (yield requests) if requests else []


@types.coroutine
def skip_round() -> Generator[_Requests, list[Any], None]:
    yield []

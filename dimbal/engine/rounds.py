"""Lets algorithms that each need many passes over the data share those passes.

An algorithm is an `async def` that awaits `compute` or `persist`. `together` advances several in step, and
all that they await in one round goes to Dask as one graph, in which each block is read once.
There is no event loop, so this works the same in a script, a notebook and a Dask task.
"""

import types
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Hashable, Iterable
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from dimbal.engine.backends import Backend, Threads
from dimbal.engine.blas import one_blas_thread
from dimbal.engine.lazy import Lazy
from dimbal.engine.memory import Capacity
from dimbal.errors import UnavailableError

T = TypeVar("T")
Algorithm = Coroutine[Any, Any, T]  # what calling an `async def` that awaits the engine's verbs returns
_Requests = list[tuple[Lazy[Any], bool]]  # each value, and whether to bring it to the driver
_ROUNDS_TO_JOIN = 2  # An algorithm falls a round behind when it waits for a `Once`.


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
    """Run an algorithm to its result on a back end, by default in the calling thread.

    Use it only where plain code starts an algorithm. Inside an algorithm, await the other one instead.
    """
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
    """Compute a lazy value, or several, and bring the result to the driver.

    Use it for small results, such as sums and counts. Each `await` takes a round, which is usually a pass
    over the data, so ask in one list for values that do not depend on each other.
    """
    return await _request(values, fetch=True)


@overload
async def persist(values: Lazy[T]) -> Lazy[T]: ...
@overload
async def persist(values: Iterable[Lazy[T]]) -> list[Lazy[T]]: ...
async def persist(values: Any) -> Any:
    """Compute a lazy value, or several, and leave the result on the workers. Return a `Lazy` for each.

    Use it for large or costly results that later rounds need. Their memory is freed when nothing refers to
    the returned values. If a worker dies, Dask computes them again.
    """
    return await _request(values, fetch=False)


@types.coroutine
def together(algorithms: Iterable[Algorithm[T]]) -> Generator[_Requests, list[Any], list[T]]:
    """Await this to run several algorithms in shared rounds. It returns their results, in order.

    Use it in place of a loop that awaits independent work, as for each class or fold: the passes are then
    those of the longest algorithm, not the sum of all.

    A task's error is raised in each algorithm that awaited the task. If one does not catch it, all stop.
    """
    group = _Group(list(algorithms))
    try:
        for index, algorithm in enumerate(group.algorithms):
            group.resume(index, algorithm.send, None)
        while group.awaited:
            yield from group.run_round()
        return group.results
    finally:
        for algorithm in group.algorithms:
            algorithm.close()


class _Group:
    def __init__(self, algorithms: list[Algorithm[Any]]) -> None:
        self.algorithms = algorithms
        self.results: list[Any] = [None] * len(algorithms)
        self.awaited: dict[int, _Requests] = {}  # what each unfinished algorithm awaits

    def resume(self, index: int, method: Callable[[Any], _Requests], reply: Any) -> None:
        try:
            self.awaited[index] = method(reply)
        except StopIteration as finished:
            self.results[index] = finished.value
            self.awaited.pop(index, None)

    def run_round(self) -> Generator[_Requests, list[Any], None]:
        """A failed graph does not say whose task failed, so halves of it are run again to find out."""
        error = yield from self._serve(list(self.awaited))
        if error is None:
            return
        waiting = [index for index, requests in self.awaited.items() if requests]
        if len(waiting) == 1 or _is_outage(error):
            for index in waiting:
                self.resume(index, self.algorithms[index].throw, error)
            return
        # Bad data usually fails every algorithm, so try the first one alone.
        parts, has_recurred = [waiting[1:], waiting[:1]], False
        while parts:
            part = parts.pop()
            if (part_error := (yield from self._serve(part))) is None:
                continue
            if len(part) > 1:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
            else:
                has_recurred = True
                self.resume(part[0], self.algorithms[part[0]].throw, part_error)
        if not has_recurred:
            raise error

    def _serve(self, indexes: list[int]) -> Generator[_Requests, list[Any], Exception | None]:
        """Run one graph for some algorithms and resume them, or return its error."""
        try:
            answers = iter((yield [request for index in indexes for request in self.awaited[index]]))
        except Exception as error:
            return error
        for index in indexes:
            self.resume(index, self.algorithms[index].send, [next(answers) for _ in self.awaited[index]])
        return None


def _is_outage(error: Exception) -> bool:
    """Whether the cluster or the storage failed, as with dying workers. A retry would only waste time."""
    is_from_dask = type(error).__module__.startswith("distributed.")
    return is_from_dask or isinstance(error, UnavailableError | CancelledError)


class Once:
    """Does a piece of work once for all the algorithms that ask for it.

    Use it when algorithms that run `together` may need the same result, such as a class's neighbours. Give
    them one `Once`, and let each `await once(key, lambda: work(...))`. The first does the work and the
    others wait. If it fails or is stopped, the next one tries.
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


class Batches:
    """Does similar pieces of work as one, for the algorithms that ask at about the same time.

    Use it when algorithms that run `together` are served faster at once than in turn, as folds are by a
    search. Give them one `Batches`, and let each `await batches(key, request, work)`. `work` is given a list
    of the requests under that key, and returns a result for each. One that asks late starts a new batch.
    """

    def __init__(self) -> None:
        self._open: dict[Hashable, tuple[list[Any], Once]] = {}

    async def __call__(
        self, key: Hashable, request: Any, work: Callable[[list[Any]], Algorithm[list[T]]]
    ) -> T:
        requests, once = batch = self._open.setdefault(key, ([], Once()))
        position = len(requests)
        requests.append(request)

        async def serve() -> list[T]:
            for _ in range(_ROUNDS_TO_JOIN):
                await skip_round()
            if self._open.get(key) is batch:
                del self._open[key]
            return await work(requests)

        results: list[T] = await once(key, serve)
        return results[position]


@asynccontextmanager
async def in_step(section: Hashable) -> AsyncIterator[None]:
    """An `async with` block that algorithms leave in the same round, once the slowest has finished it.

    Use it around cheap rounds, of a number that varies, that come before full passes. Algorithms that name
    the same `section` then start those passes together, and share them. One that raises leaves at once.
    """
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
    """The workers, threads and memory that the calling algorithm runs on.

    Use it to decide how to divide work, never what the result is. On a cluster it asks the scheduler, so
    call it once rather than in a loop.
    """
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

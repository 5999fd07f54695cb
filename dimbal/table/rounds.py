"""Lets algorithms that each need many passes over the data share those passes.

An algorithm is an `async def` that awaits `compute` or `keep`. `together` advances several in step, and
all that they await in one round goes to Dask as one graph, in which each block is read once.
There is no event loop, so this works the same in a script, a notebook and a Dask task.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Coroutine, Generator, Hashable, Iterable
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import Any, TypeVar

from dimbal.errors import UnavailableError
from dimbal.table.backends import Backend, Capacity
from dimbal.table.blas import one_blas_thread
from dimbal.table.lazy import Lazy

T = TypeVar("T")
Algorithm = Coroutine[Any, Any, T]
_Requests = list[tuple[Lazy[Any], bool]]

_backend: ContextVar[Backend] = ContextVar("backend")


def run(algorithm: Algorithm[T], on: Backend) -> T:
    """Drive an algorithm to its result."""
    token = _backend.set(on)
    try:
        with one_blas_thread:
            requests = algorithm.send(None)
            while True:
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
        _backend.reset(token)


async def compute(value: Lazy[T]) -> T:
    """Bring a small value to the driver."""
    return (await compute_all([value]))[0]


async def compute_all(values: Iterable[Lazy[T]]) -> list[T]:
    return await _request([(value, True) for value in values])


async def keep(value: Lazy[T]) -> Lazy[T]:
    """Compute a value and leave it on the workers, for as long as the result is referred to."""
    return (await keep_all([value]))[0]


async def keep_all(values: Iterable[Lazy[T]]) -> list[Lazy[T]]:
    return await _request([(value, False) for value in values])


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
            await sit_out_a_round()
        if key not in self._results:
            self._under_way.add(key)
            try:
                self._results[key] = await work()
            finally:
                self._under_way.remove(key)
        return self._results[key]


def backend() -> Backend:
    """Where the calling algorithm runs."""
    return _backend.get()


def capacity() -> Capacity:
    return backend().capacity()


@types.coroutine
def _request(requests: _Requests) -> Generator[_Requests, list[Any], list[Any]]:
    return (yield requests) if requests else []


@types.coroutine
def sit_out_a_round() -> Generator[_Requests, list[Any], None]:
    yield []

"""Lets algorithms that each need many passes over the data share those passes.

An algorithm is an `async def` that awaits `compute` or `keep`. `together` advances several in step, and
all that they await in one round goes to Dask as one graph, in which each block is read once.
There is no event loop, so this works the same in a script, a notebook and a Dask task.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Coroutine, Generator, Hashable, Iterable
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from dimbal.table.backends import Backend, Capacity
from dimbal.table.lazy import Lazy

T = TypeVar("T")
Algorithm = Coroutine[Any, Any, T]
_Requests = list[tuple[Lazy[Any], bool]]

_backend: ContextVar[Backend] = ContextVar("backend")


def run(algorithm: Algorithm[T], on: Backend) -> T:
    """Drive an algorithm to its result."""
    token = _backend.set(on)
    try:
        # Dask's threads already fill the cores; BLAS threads on top of them only fight.
        with _thread_pools().limit(limits=1, user_api="blas"):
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
    """The results of several algorithms that share their rounds. If one fails, all stop."""
    running = list(algorithms)
    results: list[Any] = [None] * len(running)
    replies: dict[int, Any] = dict.fromkeys(range(len(running)))
    try:
        while True:
            asked: dict[int, _Requests] = {}
            for index, reply in replies.items():
                try:
                    asked[index] = running[index].send(reply)
                except StopIteration as finished:
                    results[index] = finished.value
            if not asked:
                return results
            answers = iter((yield [request for requests in asked.values() for request in requests]))
            replies = {index: [next(answers) for _ in requests] for index, requests in asked.items()}
    finally:
        for algorithm in running:
            algorithm.close()


class Once:
    """Lets algorithms that run together do a piece of work once between them."""

    def __init__(self) -> None:
        self._results: dict[Hashable, list[Any]] = {}

    async def __call__(self, key: Hashable, work: Callable[[], Algorithm[T]]) -> T:
        if key not in self._results:
            self._results[key] = []
            self._results[key].append(await work())
        while not self._results[key]:
            await sit_out_a_round()
        return self._results[key][0]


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


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (brings the second BLAS, which Numba calls)

    return ThreadpoolController()

"""Where the library's algorithms run, and how several blocking calls share their passes over Dask input.

A job's folds are algorithms, so `together` shares their passes. The library's folds call `fit`, which blocks,
and may be anybody's code. `call_together` therefore gives each call a thread. When a call reaches
`run_on_dask`, it hands its algorithm over and waits, and the algorithms of all the calls run `together`.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from dimbal.engine import Algorithm, compute, memory, run, task, together
from dimbal.engine.backends import Threads, ambient_backend

T = TypeVar("T")

_CANCEL = object()
_this_thread = threading.local()  # `call`, in the threads of `call_together`


def run_on_dask(algorithm: Algorithm[T]) -> T:
    """Run on the current client, or on Dask's threads if there is none."""
    call = getattr(_this_thread, "call", None)
    return call.hand_over(algorithm) if call else run(algorithm, ambient_backend())


def run_in_process(algorithm: Algorithm[T], parallel: bool) -> T:
    return run(algorithm, Threads(parallel))


def call_each(name: str, functions: Sequence[Callable[[], T]], parallel: bool) -> list[T]:
    """The results of independent calls: one at a time or, if `parallel`, one on each core."""
    return run_in_process(
        compute(task(name, with_sklearn_config(function)) for function in functions), parallel
    )


def call_together(functions: Sequence[Callable[[], T]]) -> list[T]:
    """The results of calls that share their passes over Dask input. If one fails, all stop."""

    async def serve(calls: list[_Call]) -> None:
        while waiting := {call: algorithm for call in calls if (algorithm := call.next_algorithm())}:
            calls = list(waiting)
            for call, reply in zip(calls, await together(map(_outcome, waiting.values())), strict=True):
                call.replies.put(reply)

    calls: list[_Call] = []
    with ThreadPoolExecutor(len(functions), "dimbal-call") as threads:
        try:
            calls += (_Call(with_sklearn_config(function), threads, len(functions)) for function in functions)
            run_on_dask(serve(calls))
        finally:
            for call in calls:
                call.replies.put(_CANCEL)
    return [call.future.result() for call in calls]


def with_sklearn_config(function: Callable[..., T]) -> Callable[..., T]:
    """The function under the caller's `sklearn.set_config`, which other threads and workers do not see."""
    sklearn = sys.modules.get("sklearn")
    return partial(_configured, sklearn.get_config(), function) if sklearn else function


def _configured(config: dict[str, Any], function: Callable[..., T], *args: Any) -> T:
    from sklearn import config_context

    with config_context(**config):
        return function(*args)


def memory_share(share: float) -> float:
    """The share of memory that the caller may persist, so that calls made together do not overfill it."""
    call = getattr(_this_thread, "call", None)
    return min(share, memory.WORK / call.n_calls) if call else share


async def _outcome(algorithm: Algorithm[T]) -> Future[T]:
    """Its result or its error, which is then raised in the call that it belongs to."""
    outcome: Future[T] = Future()
    try:
        outcome.set_result(await algorithm)
    except Exception as error:
        outcome.set_exception(error)
    return outcome


class _Call:
    """A function in its own thread, which hands over its algorithms and waits for their results."""

    def __init__(self, function: Callable[[], Any], threads: Executor, n_calls: int) -> None:
        self.n_calls = n_calls
        self.replies: SimpleQueue[Any] = SimpleQueue()
        self._algorithms: SimpleQueue[Algorithm[Any] | None] = SimpleQueue()
        self.future = threads.submit(self._start, function)
        self.future.add_done_callback(lambda _: self._algorithms.put(None))

    def next_algorithm(self) -> Algorithm[Any] | None:
        """Wait for it. If the function has ended, return None or raise its error."""
        if (algorithm := self._algorithms.get()) is None:
            self.future.result()
        return algorithm

    def hand_over(self, algorithm: Algorithm[T]) -> T:
        self._algorithms.put(algorithm)
        if (reply := self.replies.get()) is _CANCEL:
            self.replies.put(_CANCEL)  # The function may catch the error and ask again.
            algorithm.close()
            raise CancelledError
        return reply.result()

    def _start(self, function: Callable[[], Any]) -> Any:
        _this_thread.call = self
        return function()

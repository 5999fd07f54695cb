"""Signals as exceptions, so that an interrupted command cleans up before it exits."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_STOPPING = (signal.SIGINT, signal.SIGTERM)
_postponed: ContextVar[list[int] | None] = ContextVar("postponed", default=None)


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}.")
        self.exit_code = 128 + number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    def stop(number: int, frame: Any) -> None:
        for each in _STOPPING:  # A second signal ends the process at once.
            signal.signal(each, signal.SIG_DFL)
        if (postponed := _postponed.get()) is None:
            raise Interrupted(number)
        postponed.append(number)

    earlier = {number: signal.signal(number, stop) for number in _STOPPING}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def stopping_afterwards() -> Iterator[None]:
    """Postpone signals to the end of the body, which starts something that cannot be closed half started."""
    postponed: list[int] = []
    token = _postponed.set(postponed)
    try:
        yield
    finally:
        _postponed.reset(token)
        if postponed:
            raise Interrupted(postponed[0])


def dask_setup(worker: Any) -> None:
    """Dask's preload hook for local workers. They ignore Ctrl-C, because the command closes them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

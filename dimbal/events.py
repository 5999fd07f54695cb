"""A run's progress events, which the terminal, the log and the dashboard all listen to."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Event = dict[str, Any]
Listener = Callable[[Event], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())
current_stage: ContextVar[str] = ContextVar("stage", default="")


@contextmanager
def listening(*listeners: Listener) -> Iterator[None]:
    """Pass this thread's events to the listeners too."""
    token = _listeners.set(_listeners.get() + listeners)
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def muted() -> Iterator[None]:
    """Pass this thread's events to nobody."""
    token = _listeners.set(())
    try:
        yield
    finally:
        _listeners.reset(token)


def emit(kind: str, **fields: Any) -> None:
    """Send an event to the listeners. The fields must be JSON values."""
    event = {"time": time.time(), "event": kind, **fields}
    for listener in _listeners.get():
        listener(event)


def note(message: str) -> None:
    """Tell the user about the data, or about a choice made for them. The report lists the notes too."""
    emit("note", message=message)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Announce the start of a stage and, if it succeeds, its end."""
    emit("stage_started", stage=name)
    started, token = time.perf_counter(), current_stage.set(name)
    try:
        yield
    finally:
        current_stage.reset(token)
    emit("stage_finished", stage=name, seconds=time.perf_counter() - started)

"""A run's progress events, which the terminal, the log and the dashboard all listen to."""

import time
import types
from collections.abc import Callable, Coroutine, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

T = TypeVar("T")
Event = dict[str, Any]
Listener = Callable[[Event], None]

TRANSIENT = ("progress", "fitting", "fitted")  # These only move a progress bar, and no log holds them.

_UNITS = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60}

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


@types.coroutine
def keeping_notes(algorithm: Coroutine[Any, Any, T], notes: list[str]) -> Generator[Any, Any, T]:
    """Await the algorithm, and add its notes to `notes`. Those of algorithms that run beside it stay out."""

    def keep(event: Event) -> None:
        if event["event"] == "note":
            notes.append(event["message"])

    context = copy_context()
    context.run(_listeners.set, (*_listeners.get(), keep))
    resume: Callable[[Any], Any] = algorithm.send
    reply = None
    try:
        while True:
            request = context.run(resume, reply)
            try:
                resume, reply = algorithm.send, (yield request)
            except Exception as error:
                resume, reply = algorithm.throw, error
    except StopIteration as finished:
        return finished.value
    finally:
        context.run(algorithm.close)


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


def roughly(seconds: float) -> str:
    """A time still to come, in words."""
    for unit, length in _UNITS.items():
        if seconds >= 1.5 * length:
            return f"about {seconds / length:,.0f} {unit}"
    return "about a minute" if seconds >= 45 else "under a minute"

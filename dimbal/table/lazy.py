"""Values that are not computed yet.

`call` is work done inside whichever task needs it; `task` is work that Dask schedules and shares.
Arguments may be plain values, `Lazy` values, or lists of `Lazy` values.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

FAN_IN = 16


class Lazy(Generic[T_co]):
    """A value that a graph can produce."""


@dataclass(eq=False)
class Call(Lazy[T]):
    function: Callable[..., T]
    args: tuple[Any, ...]
    name: str | None = None
    shares_task: bool = False
    is_source: bool = False
    lighter: Lazy[T] | None = None


@dataclass(eq=False)
class Held(Lazy[T]):
    """A value in this process. A graph carries it once, however many tasks use it."""

    value: T


@dataclass(eq=False)
class Stored(Lazy[T]):
    """A value on the cluster, which Dask computes again if its worker dies."""

    future: Any


@dataclass(eq=False)
class Foreign(Lazy[T]):
    """A partition of a user's Dask collection."""

    key: Hashable
    graph: Mapping[Hashable, Any]


def call(function: Callable[..., T], *args: Any) -> Lazy[T]:
    """Cheap work, repeated inside every task that uses it."""
    return Call(function, args)


def task(name: str, function: Callable[..., T], *args: Any) -> Lazy[T]:
    """Work that runs once per graph. The dashboard shows its name, after that of the job's stage."""
    return Call(function, args, name)


def source(name: str, function: Callable[..., T], *args: Any, lighter: Lazy[T] | None = None) -> Lazy[T]:
    """As `task`, for work that makes much from little, which Dask then queues for whichever worker is free.

    `lighter` is a cheaper form of the value, which `lightened` puts to use.
    """
    return Call(function, args, name, is_source=True, lighter=lighter)


def visit(name: str, function: Callable[..., T], block: Lazy[Any], *args: Any) -> Lazy[T]:
    """As `task`, but all visits to one block in a graph run as one task: one pass serves every fold."""
    return Call(function, (block, *args), name, shares_task=True)


def as_task(name: str, value: Lazy[T]) -> Lazy[T]:
    """The value with a task of its own, unless it has one."""
    return Call(value.function, value.args, name) if isinstance(value, Call) and not value.name else value


def tree(
    name: str, combine: Callable[[list[T]], T], parts: Sequence[Lazy[T]], width: int = FAN_IN
) -> Lazy[T]:
    """Combine neighbouring parts, a few at a time and always in the same order, until one is left."""
    level = [as_task(name, part) for part in parts]
    while len(level) > width:
        level = [task(f"{name}-merge", combine, level[i : i + width]) for i in range(0, len(level), width)]
    return task(f"{name}-merge", combine, level)


def lightened(value: Any) -> Any:
    """The same steps, taken on the lighter form of their source if it has one."""
    if not isinstance(value, Call) or not value.args:
        return value
    if not value.lighter and (first := lightened(value.args[0])) is not value.args[0]:
        value.lighter = replace(value, args=(first, *value.args[1:]))  # Stored, so that users share it.
    return value.lighter or value


def identity(value: T) -> T:
    return value


def as_tuple(*values: Any) -> tuple[Any, ...]:
    return values

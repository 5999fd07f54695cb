"""Values that are not computed yet.

The arguments of `call`, `task` and `visit` may be plain values, `Lazy` values, or lists of `Lazy` values.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Lazy(Generic[T_co]):
    """A value that a graph can produce."""

    def as_task(self, name: str) -> Lazy[T_co]:
        """The same value, computed once per graph even if it came from `call`."""
        return self

    def without_features(self) -> Lazy[T_co]:
        """The same steps, applied to a block that was read without its features, if its source offers one."""
        return self


@dataclass(eq=False)
class Call(Lazy[T]):
    function: Callable[..., T]
    args: tuple[Any, ...]
    name: str | None = None  # of its task; without one, it runs inside each task that uses it
    shares_task: bool = False
    is_source: bool = False
    featureless: Lazy[T] | None = None

    def as_task(self, name: str) -> Lazy[T]:
        return self if self.name else Call(self.function, self.args, name)

    def without_features(self) -> Lazy[T]:
        block = self.args[0] if self.args else None
        if (
            not self.featureless
            and isinstance(block, Lazy)
            and (bare := block.without_features()) is not block
        ):
            self.featureless = replace(self, args=(bare, *self.args[1:]))  # Cached, so that users share it.
        return self.featureless or self


@dataclass(eq=False)
class Constant(Lazy[T]):
    """A value in this process. A graph carries it once, however many tasks use it."""

    value: T


@dataclass(eq=False)
class Persisted(Lazy[T]):
    """A value on the cluster, which Dask computes again if its worker dies."""

    future: Any


@dataclass(eq=False)
class DaskPartition(Lazy[T]):
    """A partition of a user's Dask collection."""

    key: Hashable
    graph: Mapping[Hashable, Any]


def call(function: Callable[..., T], *args: Any) -> Lazy[T]:
    """Cheap work, which is repeated inside every task that uses its result."""
    return Call(function, args)


def task(
    name: str,
    function: Callable[..., T],
    *args: Any,
    is_source: bool = False,
    featureless: Lazy[T] | None = None,
) -> Lazy[T]:
    """Work that runs once per graph. The dashboard shows its name, after that of the job's stage.

    A source makes a large result from small arguments, as reading a block does, so Dask queues it until a
    worker is free. `featureless` is the same block, read without its features.
    """
    return Call(function, args, name, is_source=is_source, featureless=featureless)


def visit(name: str, function: Callable[..., T], block: Lazy[Any], *args: Any) -> Lazy[T]:
    """Work on a block. All visits to one block in a graph run as one task, so one pass serves every fold."""
    return Call(function, (block, *args), name, shares_task=True)


def tree_reduce(
    name: str, combine: Callable[[list[T]], T], parts: Sequence[Lazy[T]], width: int = 16
) -> Lazy[T]:
    """Combine neighbouring parts, `width` at a time and always in the same order, until one is left."""
    level = [part.as_task(name) for part in parts]
    while len(level) > width:
        level = [task(f"{name}-merge", combine, level[i : i + width]) for i in range(0, len(level), width)]
    return task(f"{name}-merge", combine, level)


def identity(value: T) -> T:
    return value


def as_tuple(*values: Any) -> tuple[Any, ...]:
    return values

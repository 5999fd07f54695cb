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
    """A value that is not computed yet. Pass it to `call`, `task` or `visit`, or await `compute` for it."""

    def as_task(self, name: str) -> Lazy[T_co]:
        """The same value, computed once per graph even if it came from `call`."""
        return self

    def without_features(self) -> Lazy[T_co]:
        """The same value from a block that was read without its features, if its source can do that."""
        return self

    def origin(self) -> Lazy[Any]:
        """What a chain of `call`s starts from, through their first arguments, such as a view's block."""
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
        if not self.featureless and self.args and isinstance(block := self.args[0], Lazy):
            bare = block.without_features()
            # Cached, so that all its users share one task.
            self.featureless = None if bare is block else replace(self, args=(bare, *self.args[1:]))
        return self.featureless or self

    def origin(self) -> Lazy[Any]:
        is_view = not self.name and self.args and isinstance(self.args[0], Lazy)
        return self.args[0].origin() if is_view else self


@dataclass(eq=False)
class Constant(Lazy[T]):
    """A value that the driver has. Wrap a large argument in it, so that it is sent once for all tasks.

    A plain argument is pickled with every task that takes it. The function receives the bare value.
    """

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
    """`function(*args)`, run inside each task that uses its result.

    Use it for cheap steps, such as masking or scaling a block: they add no task and hold no memory.
    Use `task` where repeating the work would cost more than holding its result.
    """
    return Call(function, args)


def task(
    name: str,
    function: Callable[..., T],
    *args: Any,
    is_source: bool = False,
    featureless: Lazy[T] | None = None,
) -> Lazy[T]:
    """`function(*args)` as a Dask task, which runs once in each round that needs it.

    Use it for costly work, or work with several inputs. To keep the result for later rounds, `persist` it.
    The dashboard shows `name`, after the name of the job's stage.

    Only readers need the keywords. A source makes a large result from small arguments, so Dask holds it back
    until a worker is free. `featureless` is the same block, read without its features.
    """
    return Call(function, args, name, is_source=is_source, featureless=featureless)


def visit(name: str, function: Callable[..., T], block: Lazy[Any], *args: Any) -> Lazy[T]:
    """`function(block, *args)`, in one task with all the other visits to that block in the round.

    Use it for work on one block that gives a small result: the block is then read once for every fold, and
    never moves between workers. `Table.reduce` makes a visit to each block for you.
    """
    return Call(function, (block, *args), name, shares_task=True)


def tree_reduce(
    name: str, combine: Callable[[list[T]], T], parts: Sequence[Lazy[T]], width: int = 16
) -> Lazy[T]:
    """One value from many: `combine` is given lists of up to `width` neighbouring values, until one is left.

    Use it to merge the results of blocks on the workers, so that the driver receives only one. `combine`
    must accept its own results. The order is fixed, so a sum of floats is the same on any cluster.
    """
    level = [part.as_task(name) for part in parts]
    while len(level) > width:
        level = [task(f"{name}-merge", combine, level[i : i + width]) for i in range(0, len(level), width)]
    return task(f"{name}-merge", combine, level)


def identity(value: T) -> T:
    """For a `task` or `visit` that only passes its argument on."""
    return value


def as_tuple(*values: Any) -> tuple[Any, ...]:
    return values

"""A call's X, y and other per-row arguments as one table."""

import math
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dimbal.containers.aligned import Aligned, check_same_order, check_same_rows
from dimbal.containers.columns import columns_named, kinds_of, number_type, refuse_repeated, widest_kinds
from dimbal.containers.container import Container
from dimbal.containers.execution import memory_share, run_in_process, run_on_dask
from dimbal.containers.partitions import partitions_of
from dimbal.engine import Algorithm, Constant, Lazy, call, compute, memory, task, tree_reduce
from dimbal.errors import DataError
from dimbal.statistics.survey import Classes, survey_classes, survey_levels
from dimbal.table.block import Block
from dimbal.table.encoding import encode_block
from dimbal.table.layout import Layout
from dimbal.table.table import Table, most_rows_per_block, rows_per_block

T = TypeVar("T")

_ROWS_WORTH_THREADS = 5_000


class Inputs:
    """The containers of one call, by argument name.

    For Dask input, each block carries its rows of every container as extras, under the same names. In memory
    it carries none, and results are looked up by row number at the end.
    """

    def __init__(self, X: Any, y: Any = None, **others: Any) -> None:
        given = {"X": X, "y": y, **others}
        self.containers = {name: Container(value) for name, value in given.items() if value is not None}
        check_same_order(given)
        self.y = y
        self.is_dask = any(container.is_dask for container in self.containers.values())
        self.layout = Layout()
        self._aligned: Aligned | None = None
        self._memory_share = memory_share(memory.TABLE)  # Read here, in the caller's thread.

    def run(self, algorithm: Algorithm[T]) -> T:
        """Dask input goes to the current client; data in memory stays in this process."""
        if self.is_dask:
            return run_on_dask(algorithm)
        return run_in_process(algorithm, parallel=self.containers["X"].n_rows > _ROWS_WORTH_THREADS)

    @cached_property
    def columns(self) -> list[Hashable]:
        empty = self.containers["X"].empty
        if empty.shape[1:] == (0,):
            shape = "" if self.is_dask else f" (shape=({self.containers['X'].n_rows}, 0))"
            raise DataError(f"X has 0 feature(s){shape} while a minimum of 1 is required. Give it a column.")
        if empty.ndim != 2:
            raise DataError(
                f"X must be a table, but each row has shape {empty.shape[1:]}. "
                "Reshape your data: a single feature is X.reshape(-1, 1) or X.to_frame()."
            )
        if isinstance(empty, pd.DataFrame):
            refuse_repeated(empty.columns)
        return list(getattr(empty, "columns", range(empty.shape[1])))

    @property
    def is_all_numbers(self) -> bool:
        """Whether the blocks' numbers are X itself, bit for bit."""
        is_all = len(self.layout.numeric) == self.n_columns
        return is_all and {*self._dtypes.values()} == {np.dtype(self.layout.dtype)}

    def named(self, selection: Any) -> list[Hashable]:
        return columns_named(selection, self.columns)

    def taken(self, rows: np.ndarray) -> dict[str, Any]:
        """The rows at some positions of each in-memory container."""
        return {name: one.take(rows) for name, one in self.containers.items()}

    def describe_to(self, estimator: Any) -> None:
        """Set what scikit-learn expects a fitted estimator to know of its input."""
        columns = self.columns
        estimator.n_features_in_ = len(columns)
        vars(estimator).pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in columns):
            estimator.feature_names_in_ = np.array(columns, object)

    async def kinds(self) -> dict[Hashable, str]:
        empty = self.containers["X"].empty
        if all(dtype != np.dtype(object) for dtype in self._dtypes.values()):
            return kinds_of(empty)
        by_block = [task("read-types", kinds_of, records) for records in await self._records()]
        return await compute(tree_reduce("read-types", widest_kinds, by_block))

    def number_type(self, numeric: Sequence[Hashable]) -> Any:
        return number_type(self._dtypes[name] for name in numeric)

    async def use_features(
        self, categorical: Sequence[Hashable] = (), passthrough: Sequence[Hashable] = ()
    ) -> None:
        """Fill `layout`: numbers and text are features; times, nested values and `passthrough` are not."""
        kinds = await self.kinds()
        kinds |= dict.fromkeys(categorical, "categorical") | dict.fromkeys(passthrough, "other")
        numeric = [name for name, kind in kinds.items() if kind == "numeric"]
        textual = [name for name, kind in kinds.items() if kind == "categorical"]
        if not numeric and not textual:
            raise DataError("X has no numeric or categorical column to use as a feature.")
        levels = await survey_levels(await self._records(), textual) if textual else {}
        self.layout = Layout(numeric, levels, self.number_type(numeric))

    async def aligned(self) -> Aligned:
        self._aligned = self._aligned or Aligned(await partitions_of(self.containers))
        return self._aligned

    async def table(self, classified: bool = True, as_arrays: bool = False) -> Table:
        """With `classified` false, y is not looked at and all rows are of one class.

        `as_arrays` is for rows that will be copied many times and lose their index. A frame with a single
        numeric type is then carried as an array. If that frame is X, the array is the block's numbers.
        """
        aligned = await self.aligned()
        size = rows_per_block(aligned.n_rows, self.layout.width)
        if not self.layout.width:  # With no features to convert, more blocks would gain nothing.
            size = most_rows_per_block(self.n_columns) if self.is_dask else aligned.n_rows
        starts = range(0, aligned.n_rows, size)
        parts = {name: aligned.blocks(name, size) for name in self.containers if self._is_read(name)}
        if "X" not in parts:
            parts["X"] = [
                Constant(np.empty((length, 0))) for length in np.diff(starts, append=aligned.n_rows)
            ]
        targets: Sequence[Lazy[Any] | None] = [None] * len(starts)
        classes = Classes([0], np.diff(starts, append=aligned.n_rows)[:, None])
        if classified:
            targets, classes = await self._classes(parts, aligned.n_rows)
        indexed = tuple(name for name, one in self.containers.items() if self.is_dask and one.is_frame)
        settings = (tuple(parts), indexed, self._carried(as_arrays), self.layout, tuple(classes.labels))
        blocks = [
            task("read", _block, [each[i] for each in parts.values()], targets[i], start, *settings)
            for i, start in enumerate(starts)
        ]
        table = Table(blocks, classes.counts, classes.labels, size, aligned.n_rows)
        return await table.persist("read") if aligned.is_persisted else table

    async def persist_if_fits(self, table: Table, carries_X: bool = True) -> Table:
        """For work that takes many passes."""
        if (await self.aligned()).is_persisted:
            return table
        n_bytes = table.n_rows * (self.n_columns * carries_X + self.layout.width + len(self.containers)) * 8
        return await table.persist_if_fits("read", n_bytes, self._memory_share)

    def _is_read(self, name: str) -> bool:
        """In memory, a container that is only passed along is not converted, so a sparse one stays sparse."""
        is_features = name == "X" and self.layout.width > 0
        return self.is_dask or is_features or name in ("y", "sample_weight", "groups", "times")

    def _carried(self, as_arrays: bool) -> dict[str, bool]:
        """The containers that blocks carry, and whether each becomes an array."""
        carried = {name: as_arrays and one.has_one_plain_type for name, one in self.containers.items()}
        if as_arrays and self.is_all_numbers:
            del carried["X"]
        elif self.layout.width:
            carried["X"] = False
        return carried if self.is_dask else {}

    async def _records(self) -> list[Lazy[Any]]:
        aligned = await self.aligned()
        return aligned.blocks("X", rows_per_block(aligned.n_rows, self.n_columns))

    @cached_property
    def _dtypes(self) -> dict[Hashable, Any]:
        X = self.containers["X"]
        return dict(X.empty.dtypes) if X.is_frame else dict.fromkeys(self.columns, X.empty.dtype)

    @property
    def n_columns(self) -> int:
        return math.prod(self.containers["X"].empty.shape[1:])

    async def _classes(
        self, parts: dict[str, list[Lazy[Any]]], n_rows: int
    ) -> tuple[list[Lazy[Any]], Classes]:
        if "y" not in parts:
            raise DataError("This requires y to be passed, but the target y is None.")
        if any(dtype.kind == "c" for dtype in self.containers["y"].dtypes):
            raise DataError("Complex data not supported: y must hold classes.")
        targets = [call(one_column, part) for part in parts["y"]]
        classes = await survey_classes(targets)
        if any(isinstance(label, float) and not label.is_integer() for label in classes.labels):
            raise DataError("Unknown label type: continuous. y must hold classes, not measurements.")
        if len({isinstance(label, str) for label in classes.labels}) > 1:
            raise DataError(
                f"y mixes numbers and text, such as {classes.labels[0]!r} and {classes.labels[-1]!r}. "
                "Give it one type, as y.astype(str) does."
            )
        if unlabelled := n_rows - int(classes.counts.sum()):
            warnings.warn(f"{unlabelled:,} rows have no label and are left out.", UserWarning, stacklevel=2)
        return targets, classes


def one_column(target: Any) -> Any:
    if target.ndim == 1:
        return target
    if target.shape[1] == 1:
        return target.iloc[:, 0] if isinstance(target, pd.DataFrame) else target[:, 0]
    flags = np.asarray(target)
    if not np.isin(flags, (0, 1)).all() or (flags.sum(axis=1) != 1).any():
        raise DataError("Multilabel and multioutput targets are not supported: give each row one class.")
    return flags.argmax(axis=1)


def _block(
    parts: list[Any],
    target: Any,
    start: int,
    names: Sequence[str],
    indexed: Sequence[str],
    carried: dict[str, bool],
    layout: Layout,
    classes: Sequence[Any],
) -> Block:
    given = dict(zip(names, parts, strict=True))
    if indexed:
        check_same_rows(*(given[name] for name in indexed))
    extras = {name: np.ascontiguousarray(given[name]) if carried[name] else given[name] for name in carried}
    block = encode_block(
        given["X"],
        layout,
        start,
        target=target,
        classes=classes,
        weights=_as_series(given, "sample_weight"),
        groups=_as_series(given, "groups"),
        times=_as_series(given, "times"),
        extras=extras,
    )
    if not carried.get("X"):
        return block
    return replace(block.only_extras(*block.extras.keys() - {"X"}), numbers=block.extras["X"])


def _as_series(given: dict[str, Any], name: str) -> pd.Series | None:
    if (values := given.get(name)) is None:
        return None
    if values.size != len(values):
        raise DataError(f"{name} has several columns. Give every row one value.")
    column = pd.Series(values.squeeze(axis=1) if values.ndim > 1 else values, copy=False)
    return column.rename(name) if column.name is None else column

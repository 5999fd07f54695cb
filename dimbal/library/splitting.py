"""Hold-outs and folds with exact counts, for containers of any size."""

from __future__ import annotations

import datetime as dt
import math
import warnings
from collections.abc import Hashable, Iterator
from dataclasses import field
from fractions import Fraction
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator

from dimbal.containers.inputs import Inputs
from dimbal.containers.outputs import positions, selected_containers
from dimbal.engine import together
from dimbal.errors import DataError, JobError
from dimbal.parameters import Configurable, Count, RandomState, seed_of
from dimbal.split.at_random import Stratified, Unstratified
from dimbal.split.base import Fold, Persist, Size, Splitter, as_is, part_of, rows_of
from dimbal.split.by_group import Grouped
from dimbal.split.by_time import Timed
from dimbal.table.block import TIME, Block
from dimbal.table.clock import Clock
from dimbal.table.encoding import clock_of
from dimbal.table.table import Table

Length = str | float | dt.timedelta | None

_TEST_SHARE = 0.25


def train_test_split(
    *arrays: Any,
    test_size: Size | None = None,
    train_size: Size | None = None,
    random_state: RandomState = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """The training rows and the test rows of each array. A size is a share or a row count."""
    if not arrays:
        raise JobError("train_test_split needs at least one array.")
    if stratify is not None and not shuffle:
        raise JobError("stratify draws rows at random, so it cannot go with shuffle=False. Leave one out.")
    named = {f"array {number}" if number > 1 else "X": array for number, array in enumerate(arrays, 1)}
    inputs, seed = Inputs(y=stratify, **named), seed_of(random_state) if shuffle else None

    async def sides() -> list[dict[str, Any]]:
        table = await inputs.table(classified=stratify is not None)
        splitter = Unstratified(seed) if stratify is None else Stratified(seed)
        labelled = await splitter.label(table, _sizes(table.n_rows, train_size, test_size))
        parts = await together(part_of(labelled, part) for part in (0, 1))
        return await together(selected_containers(inputs, part, seed) for part in parts)

    train, test = inputs.run(sides())
    return [side[name] for name in named for side in (train, test)]


def _sizes(n_rows: int, train_size: Size | None, test_size: Size | None) -> np.ndarray:
    """Training rows, test rows and any left over. As in scikit-learn, the test share is rounded up."""
    for size in (train_size, test_size):
        if size is not None and (size <= 0 or (isinstance(size, float) and size >= 1)):
            raise JobError(f"A size is a share between 0 and 1 or a whole number of rows, not {size}.")
    if train_size is None:
        n_test = rows_of(test_size or _TEST_SHARE, n_rows)
        return np.array([n_rows - n_test, n_test])
    n_train = math.floor(Fraction(str(train_size)) * (n_rows if train_size < 1 else 1))
    n_test = rows_of(test_size or max(n_rows - n_train, 1), n_rows)
    if not 0 < n_train <= n_rows - n_test:
        raise DataError(f"Cannot take {n_train:,} training and {n_test:,} test rows from {n_rows:,}.")
    return np.trim_zeros(np.array([n_train, n_test, n_rows - n_train - n_test]), "b")


class CrossValidator(BaseEstimator, Configurable):
    n_splits: Annotated[int, Field(ge=2)] = field(default=5, kw_only=False)

    _stratifies: ClassVar[bool] = False

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        """Each fold's training and test positions. For Dask input they are Dask arrays."""
        inputs = self.inputs(X, y, groups)
        for fold in inputs.run(self.folds(inputs)):
            yield inputs.run(positions(inputs, fold.train)), inputs.run(positions(inputs, fold.held_out))

    def split_data(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[list[Any]]:
        """Each fold's rows, as `train_test_split(X, y)` returns them."""
        inputs = self.inputs(X, y, groups)
        for fold in inputs.run(self.folds(inputs)):
            sides = [inputs.run(selected_containers(inputs, rows)) for rows in (fold.train, fold.held_out)]
            yield [side[name] for name in ("X", "y") if name in sides[0] for side in sides]

    def inputs(self, X: Any, y: Any, groups: Any, **companions: Any) -> Inputs:
        if groups is not None:
            warnings.warn(
                f"{type(self).__name__} ignores `groups`. GroupKFold keeps them apart.", stacklevel=2
            )
        return Inputs(X, y, **companions)

    async def folds(self, inputs: Inputs, persist: Persist = as_is) -> list[Fold]:
        self.check_parameters()
        table = await inputs.table(classified=self._stratifies)
        if self._stratifies and (fewest := table.class_counts.min()) < self.n_splits:
            warnings.warn(
                f"Class {table.classes[int(table.class_counts.argmin())]!r} has {fewest} rows, so some of "
                f"the {self.n_splits} folds have none to test on.",
                stacklevel=2,
            )
        return (await self._splitter(inputs).folds(self._marked(table, inputs), self.n_splits, persist))[1]

    def _marked(self, table: Table, inputs: Inputs) -> Table:
        return table

    def _splitter(self, inputs: Inputs) -> Splitter:
        raise NotImplementedError


class KFold(CrossValidator):
    """Consecutive runs of rows or, with `shuffle`, rows at random."""

    shuffle: bool = False
    random_state: RandomState = None

    def _splitter(self, inputs: Inputs) -> Splitter:
        return (Stratified if self._stratifies else Unstratified)(self._seed())

    def _seed(self) -> int | None:
        if not self.shuffle and self.random_state is not None:
            raise JobError("random_state has no effect without shuffle=True. Set both or neither.")
        return seed_of(self.random_state) if self.shuffle else None


class StratifiedKFold(KFold):
    """As `KFold` within each class, so that every fold has its share of each."""

    _stratifies = True


class GroupKFold(KFold):
    """Folds of about equal size, with no group on both sides."""

    def inputs(self, X: Any, y: Any, groups: Any, **companions: Any) -> Inputs:
        if groups is None:
            raise JobError(f"{type(self).__name__} needs `groups`: each row's card or customer.")
        return Inputs(X, y, groups=groups, **companions)

    def _splitter(self, inputs: Inputs) -> Splitter:
        return Grouped(self._seed() or 0)


class StratifiedGroupKFold(GroupKFold):
    """As `GroupKFold`, with the classes shared out as evenly as the groups allow."""

    _stratifies = True


class TimeSplit(CrossValidator):
    """Each fold trains on a window, waits for `gap`, and tests on the next window.

    Times come from X's column `time`, else from `groups`, else from the row order. With `test`, folds roll
    back from `end` by that length; without it they expand over equal row counts.
    """

    n_splits: Count = field(default=5, kw_only=False)
    time: Hashable = None
    test: Length = None
    gap: Length = None
    train: Length = None
    end: Any = None

    def inputs(self, X: Any, y: Any, groups: Any, **companions: Any) -> Inputs:
        if self.time is not None:
            alone = Inputs(X)
            [name], records = alone.named([self.time]), alone.containers["X"].values
            groups = records[name] if hasattr(records, "columns") else records[:, name]
        return Inputs(X, y, times=groups, **companions)

    def _marked(self, table: Table, inputs: Inputs) -> Table:
        return table if "times" in inputs.containers else table.map(_timed_by_row)

    def _splitter(self, inputs: Inputs) -> Splitter:
        times = inputs.containers.get("times")
        clock = clock_of(times.empty) if times else Clock(calendar=False)
        return Timed(
            test=clock.length("test", self.test) or None,
            gap=clock.length("gap", self.gap) or 0.0,
            train=clock.length("train", self.train) or None,
            end=clock.instant("end", self.end),
            clock=clock,
        )


def _timed_by_row(block: Block) -> Block:
    return block.with_extras(**{TIME: block.rows.astype(np.float64)})

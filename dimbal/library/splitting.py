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
    """Split arrays or frames into training rows and test rows, with exact counts.

    Parameters
    ----------
    *arrays : arrays or frames
        Containers with the same number of rows, in memory or in Dask.
    test_size : float, int or None, default=None
        The test rows, as a share or a count. None is all that ``train_size`` leaves or, without that, 0.25.
    train_size : float, int or None, default=None
        The training rows, as a share or a count. None is all that ``test_size`` leaves.
    random_state : int, RandomState, Generator or None, default=None
        The seed. The same seed gives the same rows, however the input is partitioned.
    shuffle : bool, default=True
        Whether to draw the rows at random. If not, the test rows follow the training rows.
    stratify : array, series or None, default=None
        Class labels. Each class is then split in the same proportion.

    Returns
    -------
    list
        The training rows and the test rows of each array in turn, in the kind of container that came in.

    Examples
    --------
    >>> import numpy as np
    >>> from dimbal import train_test_split
    >>> X, y = np.arange(200).reshape(100, 2), np.repeat([0, 1], [90, 10])
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y)
    >>> np.bincount(y_train), np.bincount(y_test)
    (array([72,  8]), array([18,  2]))
    """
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
    """Divides rows into folds.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    """

    n_splits: Annotated[int, Field(ge=2)] = field(default=5, kw_only=False)

    _stratifies: ClassVar[bool] = False
    __metadata_request__split = {"groups": False}  # noqa: RUF012

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : any, default=None
            Ignored. scikit-learn passes them.

        Returns
        -------
        int
            ``n_splits``.
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        """Yield the positions of each fold's training rows and test rows.

        Parameters
        ----------
        X : array or frame
            The rows, in memory or in Dask.
        y : array, series or None, default=None
            The class labels, which a stratified splitter needs.
        groups : array, series or None, default=None
            Each row's group for a grouped splitter, or its time for `TimeSplit`.

        Yields
        ------
        train, test : arrays of int
            Row positions. For Dask input they are Dask arrays.
        """
        inputs = self.inputs(X, y, groups)
        for fold in inputs.run(self.folds(inputs)):
            yield inputs.run(positions(inputs, fold.train)), inputs.run(positions(inputs, fold.held_out))

    def split_data(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[list[Any]]:
        """Yield each fold's training rows and test rows.

        Parameters
        ----------
        X : array or frame
            The rows, in memory or in Dask.
        y, groups : array, series or None, default=None
            As in `split`.

        Yields
        ------
        list
            ``X_train, X_test`` and, if ``y`` is given, ``y_train, y_test``.
        """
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
        splitter = self._splitter(inputs)
        _, folds = await splitter.folds(self._with_times(table, inputs), self.n_splits, persist)
        return folds

    def _with_times(self, table: Table, inputs: Inputs) -> Table:
        return table

    def _splitter(self, inputs: Inputs) -> Splitter:
        raise NotImplementedError


class KFold(CrossValidator):
    """Divide the rows into folds of equal size, and test on each in turn.

    Parameters
    ----------
    shuffle : bool
        Whether to assign the folds at random.
    random_state : int, RandomState, Generator or None
        The seed for ``shuffle``.

    Examples
    --------
    >>> import numpy as np
    >>> from dimbal import KFold
    >>> for train, test in KFold(3).split(np.zeros((6, 1))):
    ...     print(train, test)
    [2 3 4 5] [0 1]
    [0 1 4 5] [2 3]
    [0 1 2 3] [4 5]
    """

    shuffle: bool = False
    random_state: RandomState = None

    def _splitter(self, inputs: Inputs) -> Splitter:
        return (Stratified if self._stratifies else Unstratified)(self._seed())

    def _seed(self) -> int | None:
        if not self.shuffle and self.random_state is not None:
            raise JobError("random_state has no effect without shuffle=True. Set both or neither.")
        return seed_of(self.random_state) if self.shuffle else None


class StratifiedKFold(KFold):
    """Divide the rows into folds that each have the same share of every class.

    Examples
    --------
    >>> import numpy as np
    >>> from dimbal import StratifiedKFold
    >>> X, y = np.zeros((6, 1)), [0, 0, 0, 0, 1, 1]
    >>> for train, test in StratifiedKFold(2).split(X, y):
    ...     print(train, test)
    [2 3 5] [0 1 4]
    [0 1 4] [2 3 5]
    """

    _stratifies = True


class GroupKFold(KFold):
    """Divide the rows into folds of about equal size, keeping each group in one fold.

    Examples
    --------
    >>> import numpy as np
    >>> from dimbal import GroupKFold
    >>> X, cards = np.zeros((6, 1)), np.array([7, 7, 8, 8, 9, 9])
    >>> sorted(cards[test].tolist() for train, test in GroupKFold(3).split(X, groups=cards))
    [[7, 7], [8, 8], [9, 9]]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def inputs(self, X: Any, y: Any, groups: Any, **companions: Any) -> Inputs:
        if groups is None:
            raise JobError(f"{type(self).__name__} needs `groups`: each row's card or customer.")
        return Inputs(X, y, groups=groups, **companions)

    def _splitter(self, inputs: Inputs) -> Splitter:
        return Grouped(self._seed() or 0)


class StratifiedGroupKFold(GroupKFold):
    """Keep each group in one fold, and spread the classes over the folds as evenly as the groups allow.

    Examples
    --------
    >>> import numpy as np
    >>> from dimbal import StratifiedGroupKFold
    >>> X, y = np.zeros((8, 1)), np.repeat([0, 1], 4)
    >>> cards = [1, 1, 2, 2, 3, 3, 4, 4]
    >>> [y[test].tolist() for train, test in StratifiedGroupKFold(2).split(X, y, cards)]
    [[0, 0, 1, 1], [0, 0, 1, 1]]
    """

    _stratifies = True


class TimeSplit(CrossValidator):
    """Train on a window of time, leave a gap, and test on the next window.

    A length is text such as ``"7d"`` or a timedelta or, if the times are numbers, a number.
    A window includes its start and not its end.

    Parameters
    ----------
    time : column name, position or None
        The column of ``X`` that holds the times. None takes them from ``groups``, or else from the row order.
    test : length or None
        The length of each test window. The last one finishes at ``end``. None gives the test windows
        equal numbers of rows.
    gap : length or None
        The time between a training window and its test window, such as the wait for labels.
    train : length or None
        The length of each training window. None trains on all earlier rows.
    end : date, time, number or None
        Rows from this time on are left out. None uses all rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import TimeSplit
    >>> X = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=10)})
    >>> splitter = TimeSplit(2, time="day", train="3d", gap="1d", test="2d", end="2026-01-11")
    >>> for train, test in splitter.split(X):
    ...     print(train, test)
    [2 3 4] [6 7]
    [4 5 6] [8 9]
    """

    n_splits: Count = field(default=5, kw_only=False)
    time: Hashable = None
    test: Length = None
    gap: Length = None
    train: Length = None
    end: Any = None

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def inputs(self, X: Any, y: Any, groups: Any, **companions: Any) -> Inputs:
        if self.time is not None:
            features = Inputs(X)
            [name], records = features.named([self.time]), features.containers["X"].values
            groups = records[name] if hasattr(records, "columns") else records[:, name]
        return Inputs(X, y, times=groups, **companions)

    def _with_times(self, table: Table, inputs: Inputs) -> Table:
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

"""A block of rows: their features, labels, row numbers and extra columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dimbal.table.row_view import RowView

# The extras that stages agree on. Each is present only where it applies.
WEIGHT = "weight"  # float64
AMOUNT = "amount"  # float64, missing as 0
TIME = "time"  # float64: microseconds since 1970 in UTC, or the column's own numbers
DAY = "day"  # int32: days since 1970 on the column's own clock; only when it holds timestamps or dates
GROUP = "group"  # int64: a hash of the card or customer
PART = "part"  # int16: which side of a split, or which fold, the row is in
RECORDS = "records"  # the user's own columns (DataFrame, Series or array), to be returned
REAL_CODES = "real codes"  # int32, 2-D: `codes` before resampling, which an added row takes from its parent
ORDER = "order"  # int64, after NearMiss: the row's place, best first, among those kept of its class
PARENT = "parent"  # int64, after oversampling: the input row that this one copies or was made from
NEIGHBOR = "neighbor"  # int64, after oversampling: the other parent, or -1
SYNTHETIC = "synthetic"  # bool, after oversampling: true for every added row


@dataclass(frozen=True)
class Block:
    """Some rows of a table. Never change one in place: other tasks, and retries, read the same arrays.

    Read the numeric features with `to_numpy`. `codes` has the categorical ones, `labels` each row's position
    in `Table.classes`, and `rows` its number in the whole table. `extras` has weights and the like.
    """

    numbers: np.ndarray | RowView  # read with `to_numpy` or `row_view`
    codes: np.ndarray  # (n, categorical columns), int32
    labels: np.ndarray  # (n,), int16 position in the sorted classes
    rows: np.ndarray  # (n,), int64 row numbers, unique in the table
    extras: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __sizeof__(self) -> int:
        """Dask decides from this when to spill and where to run."""
        from dask.sizeof import sizeof

        others = self.codes, self.labels, self.rows, *self.extras.values()
        matrix = self.numbers.matrix if isinstance(self.numbers, RowView) else self.numbers
        return len(self) * matrix[:1].nbytes + sum(map(sizeof, others))

    def to_numpy(self) -> np.ndarray:
        """(n, numeric columns), float32 or float64, C order, missing as NaN. A view is copied once."""
        if isinstance(numbers := self.numbers, RowView):
            object.__setattr__(self, "numbers", numbers := numbers.copied())
        return numbers

    def row_view(self) -> RowView:
        """The numbers without a copy, for kernels that take a matrix and positions in it."""
        numbers = self.numbers
        return numbers if isinstance(numbers, RowView) else RowView(numbers, np.arange(len(numbers)))

    @property
    def weights(self) -> np.ndarray:
        return self.extras[WEIGHT] if WEIGHT in self.extras else np.ones(len(self))

    def take(self, which: np.ndarray | slice) -> Block:
        """The rows at some positions or under a mask, copied; or those in a slice, which is a view."""
        if isinstance(which, np.ndarray) and which.dtype == bool:
            if which.all():
                return self
            which = np.flatnonzero(which)
        if not isinstance(stored := self.numbers, RowView):
            return self._rows(which, take_rows(stored, which))
        narrowed = RowView(stored.matrix, stored.positions[which])
        return self._rows(which, narrowed if isinstance(which, slice) else narrowed.copied())

    def view(self, which: np.ndarray) -> Block:
        """As `take`, but a large selection is not copied until it is read."""
        if which.dtype == bool:
            return self if which.all() else self.view(np.flatnonzero(which))
        matrix, positions = self.row_view()
        # A view keeps the whole matrix in memory, which is not worth it for a few rows.
        if 4 * len(which) < len(matrix):
            return self.take(which)
        return self._rows(which, RowView(matrix, positions[which]))

    def with_extras(self, **extras: Any) -> Block:
        return replace(self, extras={**self.extras, **extras})

    def only_extras(self, *names: str) -> Block:
        return replace(self, extras={name: self.extras[name] for name in names if name in self.extras})

    def _rows(self, which: np.ndarray | slice, numbers: Any) -> Block:
        codes, labels, rows = (take_rows(array, which) for array in (self.codes, self.labels, self.rows))
        extras = {name: take_rows(extra, which) for name, extra in self.extras.items()}
        return Block(numbers, codes, labels, rows, extras)

    def among(self, rows: np.ndarray) -> np.ndarray:
        """A mask of the rows whose row numbers are in a sorted array. The block must be in row order."""
        mask = np.zeros(len(self), bool)
        if len(self):
            near = rows[np.searchsorted(rows, self.rows[0]) : np.searchsorted(rows, self.rows[-1], "right")]
            positions = np.searchsorted(self.rows, near)
            mask[positions[self.rows[positions] == near]] = True
        return mask

    def class_counts(self, n_classes: int) -> np.ndarray:
        return np.bincount(self.labels, minlength=n_classes)

    def class_weights(self, n_classes: int) -> np.ndarray:
        return np.bincount(self.labels, self.weights, n_classes)

    @staticmethod
    def concat(blocks: Sequence[Block]) -> Block:
        blocks = [block for block in blocks if len(block)] or blocks[:1]
        if len(blocks) == 1:
            return blocks[0]
        return Block(
            np.concatenate([block.to_numpy() for block in blocks]),
            np.concatenate([block.codes for block in blocks]),
            np.concatenate([block.labels for block in blocks]),
            np.concatenate([block.rows for block in blocks]),
            {name: concat_rows([block.extras[name] for block in blocks]) for name in blocks[0].extras},
        )


def take_rows(values: Any, which: np.ndarray | slice) -> Any:
    """Rows of an array, Series or DataFrame, by position."""
    if isinstance(which, slice):
        return values[which] if isinstance(values, np.ndarray) else values.iloc[which]
    if isinstance(values, np.ndarray) and 0 in values.shape[1:]:  # `take` would still visit every position.
        return np.empty((len(which), *values.shape[1:]), values.dtype)
    if isinstance(values, np.ndarray) and not values.flags.c_contiguous:
        return values[which]  # `take` would first copy the whole array into C order.
    return values.take(which, axis=0)


def concat_rows(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pd.concat(parts)

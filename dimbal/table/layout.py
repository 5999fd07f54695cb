"""Which of a user's columns are features, and how their values become a block's numbers and codes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.errors import DataError
from dimbal.kernels.columns import transpose_into
from dimbal.table.levels import LevelFinder

_STRIP_ROWS = 4000  # With a power of two, all the columns would compete for one set of the cache.
# Trees and networks work in float32, which ends at 3e38. This leaves room for their sums.
LARGEST = 1e30


@dataclass(frozen=True)
class Layout:
    numeric: Sequence[Hashable] = ()
    levels: Mapping[Hashable, pd.Index] = field(default_factory=dict)  # sorted, by categorical column
    dtype: Any = np.float64

    @property
    def categorical(self) -> list[Hashable]:
        return list(self.levels)

    @property
    def width(self) -> int:
        return len(self.numeric) + len(self.levels)

    @np.errstate(over="ignore")  # What overflows float32 is reported below.
    def numbers(self, records: pd.DataFrame | np.ndarray) -> np.ndarray:
        if isinstance(records, np.ndarray) and self.is_all_of(records):
            numbers = np.ascontiguousarray(records, self.dtype)
        elif self._is_plain(records):
            numbers = np.ascontiguousarray(records)
        else:
            return self._numbers_by_column(pd.DataFrame(records, copy=False) if self.numeric else records)
        check_magnitudes(numbers, self.numeric)
        return numbers

    def is_all_of(self, array: np.ndarray) -> bool:
        """Whether an array's columns are exactly the numeric features, as numbers."""
        return array.dtype.kind in "biuf" and array.shape[1:] == (len(self.numeric),)

    def _is_plain(self, frame: Any) -> bool:
        """Whether a frame's columns are exactly the numeric features, in order and of the right type."""
        if not isinstance(frame, pd.DataFrame) or frame.shape[1] != len(self.numeric):
            return False
        return {*frame.dtypes} == {np.dtype(self.dtype)} and frame.columns.tolist() == list(self.numeric)

    def _numbers_by_column(self, frame: pd.DataFrame) -> np.ndarray:
        columns = [_as_arrow(frame[name], self.dtype) for name in self.numeric]
        matrix, start = np.empty((len(frame), len(columns)), self.dtype), 0
        is_large = False
        # Arrow cuts its chunks into strips without a copy. Each is transposed while it is in the cache.
        for strip in pa.table(columns, [*map(str, range(len(columns)))]).to_batches(_STRIP_ROWS):
            if len(strip):
                by_column = strip.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
                is_large |= transpose_into(by_column, matrix[start : start + len(strip)], LARGEST)
                start += len(strip)
        if is_large:
            check_magnitudes(matrix, self.numeric)
        return matrix

    def codes(self, records: pd.DataFrame | np.ndarray) -> np.ndarray:
        frame: Any = pd.DataFrame(records, copy=False) if self.levels else records
        codes = np.empty((len(frame), len(self.levels)), np.int32)
        for column, (name, finder) in enumerate(self.finders.items()):
            codes[:, column] = finder.codes(frame[name])
        return codes

    @cached_property
    def finders(self) -> dict[Hashable, LevelFinder]:
        return {name: LevelFinder(levels) for name, levels in self.levels.items()}


def check_magnitudes(numbers: np.ndarray, names: Sequence[Hashable]) -> None:
    """Refuse a matrix with values that are infinite or too large to compute with. NaN passes."""
    low, high = (end.reduce(numbers, axis=None, initial=0) for end in (np.fmin, np.fmax))
    if (largest := max(-low, high)) > LARGEST:
        columns = np.flatnonzero((abs(numbers) > LARGEST).any(axis=0)).tolist()
        # In float32, a finite value may have overflowed on its way here.
        is_infinite = np.isinf(largest) and numbers.dtype == np.float64
        what = "Infinite values" if is_infinite else f"Values beyond ±{LARGEST:g}"
        raise DataError(
            f"{what} in column {', '.join(repr(names[i]) for i in columns)}. Replace them with ordinary "
            "numbers or missing values or, for training, leave the column out."
        )


def as_numbers(column: pd.Series, dtype: Any = np.float64) -> np.ndarray:
    """A column of any numeric type as floats, with NaN for what is missing."""
    try:
        if column.dtype.kind in "mM":  # NumPy would count their ticks.
            raise TypeError(f"it holds {column.dtype}")
        if pd.api.types.is_string_dtype(column):  # A CSV file's true and false are read as booleans.
            column = column.str.lower().replace({"true": "1", "false": "0"})
        if isinstance(column.dtype, pd.ArrowDtype):
            arrow = column.array.__arrow_array__()
            return arrow.cast(np.dtype(dtype).name, safe=False).to_numpy()
        if isinstance(column.dtype, np.dtype) and column.dtype != object:
            return column.to_numpy(dtype)
        return column.to_numpy(dtype, na_value=np.nan)
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise DataError(f"Column {column.name!r} must hold numbers, but does not: {error}") from None


def _as_arrow(column: pd.Series, dtype: Any) -> Any:
    is_ready = column.dtype == pd.ArrowDtype(pa.from_numpy_dtype(dtype))
    return column.array.__arrow_array__() if is_ready else pa.array(as_numbers(column, dtype))

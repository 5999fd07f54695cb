"""`data.missing`: values that stand for "unknown" become missing."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.read import guesses
from dimbal.read.conversions import TEXT_TYPES, Conversion
from dimbal.read.preview import Preview
from dimbal.read.uses import Uses

_MANY = 10**9


@dataclass(frozen=True)
class Placeholders:
    """Values that stand for "unknown" in one column. A number matches its text, and the reverse."""

    values: Sequence[Any]

    @cached_property
    def numbers(self) -> list[int | float]:
        numbers: list[int | float] = []
        for value in self.values:
            with suppress(ValueError):
                number = float(value) if isinstance(value, str) else value
                if np.isfinite(float(number)):
                    numbers.append(int(number) if number % 1 == 0 else number)
        # A fraction changes if it has once been stored as float32.
        return list(dict.fromkeys([*numbers, *(float(np.float32(one)) for one in numbers if one % 1)]))

    @cached_property
    def texts(self) -> list[str]:
        whole = [f"{number}{end}" for number in self.numbers if number % 1 == 0 for end in ("", ".0")]
        return list(dict.fromkeys([*(str(value).strip() for value in self.values), *whole]))

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, str):
            return value.strip() in self.texts
        return (
            isinstance(value, int | float | np.number) and type(value) is not bool and value in self.numbers
        )

    def __call__(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """The cells without these values: the same object if it has none."""
        if cells.type in TEXT_TYPES:
            found = [pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(self.texts, cells.type))]
        elif _is_number(cells.type):
            numbers = cells.cast(pa.float64()) if pa.types.is_decimal(cells.type) else cells
            found = [pc.equal(numbers, one) for one in self._scalars(numbers.type)]
        else:
            found = []
        if not (found and pc.any(mask := reduce(pc.or_, found)).as_py()):
            return cells
        return pc.if_else(mask, None, cells)

    def _scalars(self, kind: pa.DataType) -> list[pa.Scalar]:
        """The numbers that the type can hold."""
        if pa.types.is_floating(kind):
            return [pa.scalar(float(number), kind) for number in self.numbers]
        limits = np.iinfo(kind.to_pandas_dtype())
        return [pa.scalar(n, kind) for n in self.numbers if n % 1 == 0 and limits.min <= n <= limits.max]


async def placeholders_as_missing(preview: Preview, uses: Uses) -> list[Conversion]:
    """A column that the job does not name is spared if it looks like an id, an index or a time."""
    missing = uses.missing
    columns = [
        c for c in preview.schema if missing.of(c.name) and (c.type in TEXT_TYPES or _is_number(c.type))
    ]
    unnamed = [column for column in columns if column.name not in missing.by_column]
    sample = await preview.sample(
        [c.name for c in unnamed if not pa.types.is_floating(c.type) or guesses.has_suspect_name(c.name)]
    )
    spared = {name for name in sample.column_names if _identifies_rows(name, sample[name])}
    return [
        Conversion(column, (column,), Placeholders(missing.of(column.name)))
        for column in columns
        if column.name not in spared
    ]


def _identifies_rows(name: str, sample: pa.ChunkedArray) -> bool:
    """The name is enough for an id, since rows that are sorted by it show few of its values."""
    guess = guesses.guess(name, pd.Series(pd.arrays.ArrowExtensionArray(sample)))
    return guess in (guesses.ID, guesses.INDEX, guesses.TIME) or guesses.is_named_as_id(name, _MANY, _MANY)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)

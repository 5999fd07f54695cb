"""Columns that are made from the stored ones as they are read, on the workers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd
import pyarrow as pa

T = TypeVar("T")
TEXT_TYPES = pa.string(), pa.large_string()


@dataclass(frozen=True)
class Conversion:
    """Makes the column `result`, which replaces any of its name. The other inputs stay."""

    result: pa.Field
    inputs: tuple[pa.Field, ...]
    # Takes a chunked array for each input, of any length. Raises DataError for a cell that it cannot read.
    function: Callable[..., pa.Array | pa.ChunkedArray]


@dataclass(frozen=True)
class Conversions:
    """In order: a step may take the result of an earlier one."""

    steps: tuple[Conversion, ...] = ()

    @property
    def names(self) -> set[str]:
        return {step.result.name for step in self.steps}

    def of_kind(self, kind: type[T]) -> dict[str, T]:
        """The functions of this class, by the column that each makes."""
        return {step.result.name: step.function for step in self.steps if isinstance(step.function, kind)}

    def then(self, steps: Iterable[Conversion]) -> Conversions:
        return Conversions((*self.steps, *steps))

    def results(self, stored: pa.Schema) -> pa.Schema:
        """All the columns, after the conversions."""
        return pa.schema({one.name: one.type for one in (*stored, *(step.result for step in self.steps))})

    def inputs(self, wanted: pa.Schema) -> pa.Schema:
        """The stored columns from which these are made."""
        if not self.steps:
            return wanted
        fields = {field.name: field for field in wanted}
        for step in reversed(self._steps_for(wanted.names)):
            del fields[step.result.name]
            fields |= {field.name: field for field in step.inputs}
        return pa.schema(fields.values())

    def apply(self, stored: pa.Table, names: list[str]) -> pa.Table:
        """These columns, from a table that has their inputs."""
        columns = dict(zip(stored.column_names, stored.columns, strict=True))
        for step in self._steps_for(names):
            columns[step.result.name] = step.function(*(columns[field.name] for field in step.inputs))
        return pa.table({name: columns[name] for name in names})

    def _steps_for(self, names: Iterable[str]) -> list[Conversion]:
        needed, steps = set(names), []
        for step in reversed(self.steps):
            if step.result.name in needed:
                needed.remove(step.result.name)
                needed.update(field.name for field in step.inputs)
                steps.append(step)
        return steps[::-1]


def as_cells(column: pd.Series) -> pa.ChunkedArray:
    """A column in memory, as a conversion takes it."""
    try:
        cells = pa.table([pa.array(column, from_pandas=True)], ["cells"])[0]
    except (pa.ArrowException, OverflowError):  # Objects of several types
        cells = pa.chunked_array([pa.array(column.astype("string").array, pa.string())])
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells

"""One version of a Delta or Iceberg table: its files, and what its log says of them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from dimbal.errors import JobError
from dimbal.read.conditions import bind
from dimbal.read.filters import Filter
from dimbal.read.snapshots.rows import FileRows, TableColumns
from dimbal.storage import Location


class TableFile(NamedTuple):
    location: Location
    size: int
    rows: FileRows


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    format: str  # "Delta" or "Iceberg"
    root: Location
    table_id: str
    version: int  # Delta's version, or Iceberg's snapshot id
    columns: TableColumns
    files: Sequence[TableFile]  # by partition, and the oldest first within each
    bounds: Mapping[str, tuple[pa.Array, pa.Array]]  # a column's lowest and highest value in each file

    def __str__(self) -> str:
        return f"{self.title} {self.root}"

    @property
    def title(self) -> str:
        """Without the table's place, which a report must not show."""
        word = "version" if self.format == "Delta" else "snapshot"
        return f"{word} {self.version} of the {self.format} table"

    @property
    def identity(self) -> dict[str, Any]:
        return {"format": self.format.lower(), "table_id": self.table_id, "version": self.version}

    def files_that_may_pass(self, filters: Sequence[Filter]) -> list[TableFile]:
        """Judged by the log alone. The rows of these files still need to be filtered."""
        kept: Sequence[int] = range(len(self.files))
        for condition in filters:
            with suppress(JobError):  # The reader says what is wrong with a filter.
                kept = self._may_pass(bind(condition, self.columns.schema), kept)
        return [self.files[i] for i in kept]

    def _may_pass(self, condition: Filter, among: Sequence[int]) -> list[int]:
        name, unknown = condition.column, pa.nulls(len(self.files))
        kind = self.columns.schema.field(name).type
        lowest, highest = (_in_python(bounds) for bounds in self.bounds.get(name, (unknown, unknown)))
        partitions = [dict(file.rows.partition) for file in self.files]
        values = pa.array([partition.get(name) for partition in partitions], kind).to_pylist()

        def may_pass(i: int) -> bool:
            if name in partitions[i]:
                return condition.may_hold_for(values[i])
            return None in (lowest[i], highest[i]) or condition.may_hold_between(lowest[i], highest[i])

        return list(filter(may_pass, among))


def has_exact_bounds(kind: pa.DataType) -> bool:
    """Logs cut text short, and round fractions. Filters on those use the Parquet footers."""
    return pa.types.is_integer(kind) or pa.types.is_date(kind) or getattr(kind, "unit", None) == "us"


def partition_order(values: Sequence[Any]) -> list[tuple[bool, Any]]:
    """A sort key that puts missing values last."""
    return [(value is None, value) for value in values]


def _in_python(bounds: pa.Array) -> list[Any]:
    try:
        return bounds.to_pylist()
    except (OverflowError, ValueError):  # Python has no dates after the year 9999.
        return [None] * len(bounds)

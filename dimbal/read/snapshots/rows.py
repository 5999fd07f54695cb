"""Shows the rows of a table's file as the snapshot has them: in its columns, and without deleted rows."""

import binascii
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dimbal.errors import DataError
from dimbal.read.snapshots.deletes import Deletes, deleted_rows

PARQUET_ID = b"PARQUET:field_id"


@dataclass(frozen=True, repr=False)
class TableColumns:
    """A table's columns, and how to find each in a file that was written before it was renamed."""

    schema: pa.Schema = field(hash=False)
    id_key: bytes  # of each field's id in its metadata
    by_id: bool  # whether the ids in a file count
    # By id, for files without ids. None if every column is stored under its own name.
    stored_names: Mapping[bytes, Sequence[str]] | None = field(default=None, hash=False)
    defaults: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for files older than the column
    uuids: frozenset[str] = (
        frozenset()
    )  # stored as bytes, and shown as text so that they serve as ids and keys

    @property
    def description(self) -> list[tuple[str, bytes, str]]:
        return [(column.name, _id(column, self.id_key), str(column.type)) for column in self.schema]

    def names_in(self, stored: pa.Schema, file: object) -> dict[str, str]:
        """The file's name for each of the table's columns that it holds."""
        names = {ours.name: theirs.name for theirs, ours in self._pairs(stored, self.schema) if ours}
        if self.by_id and not names and not any(map(_id, stored)):
            raise DataError(
                f"{file} has no field ids, and its table has no name mapping for it, so its columns cannot "
                "be told apart. Write the file again with the table's own engine."
            )
        return names

    def renamed(self, stored: pa.DataType, wanted: pa.DataType) -> pa.DataType:
        """The stored type, with the table's names for the fields nested in it."""
        if pa.types.is_struct(stored) and pa.types.is_struct(wanted):
            return pa.struct(
                self._renamed_field(theirs, ours).with_name(ours.name) if ours else theirs.with_name(f"\0{i}")
                for i, (theirs, ours) in enumerate(self._pairs(stored, wanted))
            )
        if pa.types.is_map(stored) and pa.types.is_map(wanted):
            keys = self._renamed_field(stored.key_field, wanted.key_field)
            return pa.map_(keys, self._renamed_field(stored.item_field, wanted.item_field))
        if hasattr(stored, "value_field") and hasattr(wanted, "value_field"):
            list_of = pa.large_list if pa.types.is_large_list(stored) else pa.list_
            return list_of(self._renamed_field(stored.value_field, wanted.value_field))
        return stored

    def _renamed_field(self, stored: pa.Field, wanted: pa.Field) -> pa.Field:
        return stored.with_type(self.renamed(stored.type, wanted.type))

    def _pairs(self, stored: Any, wanted: Iterable[pa.Field]) -> list[tuple[pa.Field, pa.Field | None]]:
        """Each stored field with the table's, or with None if the table has dropped it."""
        if self.by_id and any(map(_id, stored)):
            by_id = {_id(ours, self.id_key): ours for ours in wanted}
            return [(theirs, by_id.get(_id(theirs))) for theirs in stored]
        if self.stored_names is None:  # Delta's names ignore letter case.
            by_name = {ours.name.lower(): ours for ours in wanted}
            return [(theirs, by_name.get(theirs.name.lower())) for theirs in stored]
        by_name = {
            name: ours for ours in wanted for name in self.stored_names.get(_id(ours, self.id_key), ())
        }
        return [(theirs, by_name.get(theirs.name)) for theirs in stored]


class FileRows(NamedTuple):
    """What the table's log adds to one Parquet file."""

    columns: TableColumns
    partition: tuple[tuple[str, Any], ...] = ()  # columns with one value, which the file need not hold
    deletes: tuple[Deletes, ...] = ()

    def live_counts(self, group_sizes: Sequence[int]) -> list[int]:
        """How many rows of each row group are not deleted."""
        deleted_before = np.searchsorted(deleted_rows(self.deletes), np.cumsum([0, *group_sizes]))
        return (np.array(group_sizes, int) - np.diff(deleted_before)).tolist()

    def current(
        self, stored: pa.Table, first_row: int, wanted: Iterable[str], names: Mapping[str, str]
    ) -> pa.Table:
        """The `wanted` columns of rows that start at `first_row` of the file. `names` is from `names_in`."""
        constants, columns = {**self.columns.defaults, **dict(self.partition)}, {}
        for name in wanted:
            kind = self.columns.schema.field(name).type
            if name not in names:
                columns[name] = pa.repeat(pa.scalar(constants.get(name), kind), len(stored))
            elif pa.types.is_nested((column := stored[names[name]]).type):
                as_named = self.columns.renamed(column.type, kind)
                columns[name] = pa.chunked_array([chunk.view(as_named) for chunk in column.chunks], as_named)
            else:
                columns[name] = _uuids_as_text(column) if name in self.columns.uuids else column
        return self._without_deleted(pa.table(columns), first_row)

    def _without_deleted(self, table: pa.Table, first_row: int) -> pa.Table:
        deleted = deleted_rows(self.deletes)
        start, stop = np.searchsorted(deleted, [first_row, first_row + len(table)])
        if start == stop:
            return table
        is_live = np.ones(len(table), bool)
        is_live[deleted[start:stop] - first_row] = False
        return table.filter(is_live)


def _uuids_as_text(column: pa.ChunkedArray) -> pa.Array:
    stored = column.cast(pa.binary(16)).fill_null(bytes(16)).combine_chunks()
    digits = binascii.hexlify(stored.buffers()[1][16 * stored.offset :][: 16 * len(stored)])
    spelt = np.insert(np.frombuffer(digits, np.uint8).reshape(-1, 32), [8, 12, 16, 20], ord("-"), axis=1)
    text = pa.array(np.ascontiguousarray(spelt).view("S36").ravel(), mask=column.is_null().to_numpy())
    return text.cast(pa.large_string())


def _id(column: pa.Field, key: bytes = PARQUET_ID) -> bytes:
    return (column.metadata or {}).get(key, b"")

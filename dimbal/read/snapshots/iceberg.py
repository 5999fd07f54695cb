"""A snapshot of an Iceberg table, from its manifests."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestEntry
from pyiceberg.schema import Schema, index_by_id
from pyiceberg.table import ManifestGroupPlanner
from pyiceberg.table.delete_file_index import DeleteFileIndex
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import UUIDType

from dimbal.errors import DataError, JobError
from dimbal.read.snapshots.deletes import Deletes, PositionDeletes, PuffinVector
from dimbal.read.snapshots.iceberg_metadata import TableFiles, read_metadata, reading_table
from dimbal.read.snapshots.paths import located, natural_order
from dimbal.read.snapshots.rows import PARQUET_ID, FileRows, TableColumns
from dimbal.read.snapshots.snapshot import Snapshot, TableFile, has_exact_bounds, partition_order
from dimbal.storage import Location

_DELETES: dict[FileFormat, Callable[[Location, str], Deletes]] = {
    FileFormat.PARQUET: PositionDeletes,
    FileFormat.PUFFIN: PuffinVector,
}


def read_snapshot(metadata_file: Location, version: int | str | None) -> Snapshot:
    with reading_table(metadata_file):
        return _read_snapshot(metadata_file, version)


def _read_snapshot(metadata_file: Location, version: int | str | None) -> Snapshot:
    metadata = read_metadata(metadata_file)
    root = located(metadata.location, metadata_file)
    snapshot, schema = _chosen(metadata, version, metadata_file)
    if metadata_file.parent.name == "metadata" and snapshot.manifest_list.startswith(
        f"{metadata.location.rstrip('/')}/metadata/"
    ):
        root = metadata_file.parent.parent
    io = TableFiles(root, metadata.location)
    manifests = ManifestGroupPlanner(metadata, io).plan_manifest_entries(snapshot.manifests(io))
    data, deletes = [], DeleteFileIndex()
    for entry in (entry for manifest in manifests for entry in manifest):
        _check_features(entry.data_file, root)
        if entry.data_file.content == DataFileContent.DATA:
            data.append(entry)
        else:
            deletes.add_delete_file(entry, entry.data_file.partition)
    committed = {each.snapshot_id: each.timestamp_ms for each in metadata.snapshots}
    data.sort(key=lambda entry: _place(entry, committed))
    columns, identities = _columns(metadata, schema, root), _identity_partitions(metadata, schema)
    files = []
    for entry in data:
        file = entry.data_file
        partition = tuple((name, _plain(file.partition[i])) for i, name in identities[file.spec_id])
        applying = deletes.for_data_file(entry.sequence_number or 0, file, file.partition)
        lists = [_DELETES[each.file_format](io.locate(each.file_path), file.file_path) for each in applying]
        rows = FileRows(columns, partition, tuple(lists))
        files.append(TableFile(io.locate(file.file_path), file.file_size_in_bytes, rows))
    bounds = dict(_bounds([entry.data_file for entry in data], columns.schema))
    return Snapshot("Iceberg", root, str(metadata.table_uuid), snapshot.snapshot_id, columns, files, bounds)


def _chosen(metadata: TableMetadata, version: int | str | None, file: Location) -> tuple[Any, Schema]:
    """An earlier snapshot or a tag has the columns of its time, and a branch has today's."""
    if not (current := metadata.current_snapshot()) and version is None:
        raise DataError(f"The Iceberg table of {file} has no rows. Check data.path.")
    if version is None:
        return current, metadata.schema()
    by_version: dict[Any, Any] = {
        each.sequence_number: each for each in metadata.snapshots if each.sequence_number
    }
    by_version |= {each.snapshot_id: each for each in metadata.snapshots}
    by_version |= {name: by_version[ref.snapshot_id] for name, ref in metadata.refs.items()}
    if str(version) in metadata.refs:  # A tag may be called 2026.
        version = str(version)
    if version not in by_version:
        last = sorted(metadata.snapshots, key=lambda each: each.timestamp_ms)[-5:]
        raise JobError(
            f"data.version is {version!r}, which is no snapshot id, sequence number, tag or branch in "
            f"{file}. The last snapshots are {', '.join(str(each.snapshot_id) for each in last) or 'none'}."
        )
    snapshot = by_version[version]
    is_branch = isinstance(version, str) and metadata.refs[version].snapshot_ref_type == "branch"
    then = None if is_branch else metadata.schema_by_id(snapshot.schema_id)
    return snapshot, then or metadata.schema()


def _check_features(file: DataFile, root: Location) -> None:
    formats = [FileFormat.PARQUET] if file.content == DataFileContent.DATA else _DELETES
    features = {
        "equality deletes": file.content == DataFileContent.EQUALITY_DELETES,
        f"{file.file_format.name} files": file.file_format not in formats,
        "encrypted files": file.key_metadata,
    }
    for feature in (name for name, is_used in features.items() if is_used):
        raise _unsupported(
            root, feature, "Rewrite its data files as plain Parquet with the table's own engine."
        )


def _unsupported(root: Location, feature: str, remedy: str) -> DataError:
    return DataError(f"The Iceberg table {root} has {feature}, which dimbal cannot honour. {remedy}")


def _place(entry: ManifestEntry, committed: dict[int, int]) -> tuple[Any, ...]:
    """Format version 1 has no sequence numbers, so the time of the commit counts too."""
    file = entry.data_file
    partition = partition_order([file.partition[i] for i in range(len(file.partition))])
    age = entry.sequence_number or 0, committed.get(entry.snapshot_id or 0, 0)
    return file.spec_id, partition, age, natural_order(file.file_path)


def _columns(metadata: TableMetadata, schema: Schema, root: Location) -> TableColumns:
    defaults = {each.name: _plain(each.initial_default) for each in schema.fields}
    for each in index_by_id(schema).values():
        if each.initial_default is not None and each not in schema.fields:
            feature = f"a default for the nested field {each.name!r}"
            raise _unsupported(root, feature, "Copy its rows to plain Parquet.")
    uuids = frozenset(each.name for each in schema.fields if isinstance(each.field_type, UUIDType))
    fields = [
        each.with_type(pa.large_string()) if each.name in uuids else each
        for each in schema_to_pyarrow(schema)
    ]
    names = dict(_stored_names(metadata.name_mapping() or ()))
    return TableColumns(pa.schema(fields), PARQUET_ID, True, names, defaults, uuids)


def _stored_names(mapping: Any) -> Iterator[tuple[bytes, list[str]]]:
    for mapped in mapping:
        yield str(mapped.field_id).encode(), mapped.names
        yield from _stored_names(mapped.fields)


def _identity_partitions(metadata: TableMetadata, schema: Schema) -> dict[int, list[tuple[int, str]]]:
    """For each partition spec, the columns that are partition values as they are, with their positions."""
    names = {each.field_id: each.name for each in schema.fields}
    return {
        spec_id: [
            (i, names[each.source_id])
            for i, each in enumerate(spec.fields)
            if isinstance(each.transform, IdentityTransform) and each.source_id in names
        ]
        for spec_id, spec in metadata.specs().items()
    }


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, uuid.UUID) else value


def _bounds(files: Sequence[DataFile], schema: pa.Schema) -> Iterator[tuple[str, tuple[pa.Array, pa.Array]]]:
    for column in (column for column in schema if has_exact_bounds(column.type)):
        field_id = int(column.metadata[PARQUET_ID])
        lowest = [(file.lower_bounds or {}).get(field_id) for file in files]
        highest = [(file.upper_bounds or {}).get(field_id) for file in files]
        yield column.name, (_decoded(lowest, column.type), _decoded(highest, column.type))


def _decoded(bounds: Sequence[bytes | None], kind: pa.DataType) -> pa.Array:
    """A bound of another width was written before the column's type changed, and is not used."""
    size = kind.bit_width // 8
    numbers = [int.from_bytes(b, "little", signed=True) if b and len(b) == size else None for b in bounds]
    return pa.array(numbers, kind)

"""A snapshot of a Delta table, from its log."""

import base64
import datetime as dt
import re
import string
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from dimbal.errors import DataError, JobError
from dimbal.read.snapshots.deletes import Deletes, InlineVector, StoredVector
from dimbal.read.snapshots.paths import located
from dimbal.read.snapshots.rows import FileRows, TableColumns
from dimbal.read.snapshots.snapshot import Snapshot, TableFile, has_exact_bounds, partition_order
from dimbal.storage import Location, Stamp

_READER_VERSION = 3
_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"),
    *("typeWidening", "typeWidening-preview", "variantType", "variantType-preview"),
}
_ID, _STORED_NAME = b"delta.columnMapping.id", b"delta.columnMapping.physicalName"
_MILLISECOND = dt.timedelta(milliseconds=1)
_FROM_Z85 = str.maketrans(
    string.digits + string.ascii_lowercase + string.ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#",
    string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~",
)


def read_snapshot(root: Location, log: Mapping[str, Stamp], version: int | str | None) -> Snapshot:
    """`log` is the listing of `_delta_log`."""
    version = _chosen_version(root, log, version)
    try:
        with _with_local_log(root, log, version) as folder:
            table = DeltaTable(folder, version=version)
            _check_protocol(root, table.protocol())
            metadata, schema = table.metadata(), pa.schema(table.schema().to_arrow())
            actions = pa.table(table.get_add_actions())
    except (DeltaError, OSError) as error:
        raise DataError(
            f"Version {version} of the Delta table {root} cannot be read: {str(error).strip().rstrip('.')}. "
            "Choose another data.version, or copy the table's rows to a plain one."
        ) from None
    mode = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
    columns = TableColumns(schema, _ID, mode == "id", None if mode == "none" else dict(_stored_names(schema)))
    statistics = [name for name in ("min", "max", "null_count") if name in actions.column_names]
    listed = actions.drop_columns(statistics).to_pylist()
    order = sorted(range(len(listed)), key=lambda i: _place(listed[i]))
    files = [_file(root, columns, listed[i]) for i in order]
    bounds = dict(_bounds(actions.take(pa.array(order, pa.int64())), columns))
    return Snapshot("Delta", root, str(metadata.id), version, columns, files, bounds)


def _version_of(name: str) -> int | None:
    found = re.match(r"(_sidecars/)?(\d{20})\.", name)
    return int(found[2]) if found else None


def _checkpoints(log: Mapping[str, Stamp]) -> list[int]:
    return sorted({int(name[:20]) for name in log if re.match(r"\d{20}\.checkpoint\.", name)})


def _chosen_version(root: Location, log: Mapping[str, Stamp], wanted: int | str | None) -> int:
    commits = {int(name[:20]) for name in log if re.fullmatch(r"\d{20}\.json", name)}
    starts = [*{0} & commits, *_checkpoints(log)]
    if not starts:
        raise DataError(
            f"The log of the Delta table {root} has no first commit and no checkpoint. Restore it."
        )
    first, last = starts[0], max({*commits, *starts})
    if wanted is None:
        return last
    if isinstance(wanted, str) or not first <= wanted <= last:
        raise JobError(
            f"data.version is {wanted!r}, but the Delta table {root} has versions {first} to {last}."
        )
    return wanted


@contextmanager
def _with_local_log(root: Location, log: Mapping[str, Stamp], version: int) -> Iterator[str]:
    """deltalake has storage clients and credentials of its own. With a copy, `data.storage` is enough."""
    if root.is_local:
        yield root.url
        return
    # The last checkpoint may still be being written, so the one before it is fetched too.
    start = [0, 0, *(each for each in _checkpoints(log) if each <= version)][-2]
    versions = {name: _version_of(name) for name in log}
    needed = [name for name, its in versions.items() if its is not None and start <= its <= version]
    needed += [name for name, its in versions.items() if its is None and name.startswith("_sidecars/")]
    contents = (root / "_delta_log").read_ranges([(name, 0, log[name].size) for name in needed])
    with tempfile.TemporaryDirectory() as folder:
        for name, content in zip(needed, contents, strict=True):
            (Location(folder) / "_delta_log" / name).write_bytes(content, durable=False)
        yield folder


def _check_protocol(root: Location, protocol: Any) -> None:
    unknown = sorted({*(protocol.reader_features or ())} - _READER_FEATURES)
    if protocol.min_reader_version > _READER_VERSION:
        unknown = [f"reader version {protocol.min_reader_version}"]
    if unknown:
        raise DataError(
            f"The Delta table {root} needs {', '.join(unknown)}, which dimbal cannot honour. Copy its rows "
            "to a table without that feature, or to plain Parquet."
        )


def _stored_names(fields: Any) -> Iterator[tuple[bytes, list[str]]]:
    for column in fields:
        if _ID in (column.metadata or {}):
            yield column.metadata[_ID], [column.metadata[_STORED_NAME].decode()]
        yield from _stored_names(column.type.field(i) for i in range(column.type.num_fields))


def _place(action: dict[str, Any]) -> tuple[Any, ...]:
    partition = action.get("partition") or {}
    return partition_order(list(partition.values())), action["modification_time"], action["path"]


def _file(root: Location, columns: TableColumns, action: dict[str, Any]) -> TableFile:
    vector = action.get("deletion_vector")
    deletes = (_deletes(root, vector),) if vector else ()
    rows = FileRows(columns, tuple((action.get("partition") or {}).items()), deletes)
    return TableFile(located(unquote(action["path"]), root), action["size_bytes"], rows)


def _deletes(root: Location, vector: dict[str, Any]) -> Deletes:
    text, size = vector["pathOrInlineDv"], vector["sizeInBytes"]
    if vector["storageType"] == "i":
        return InlineVector(root, _from_z85(text)[:size])
    if vector["storageType"] == "u":  # A folder, if any, and then the file's id in 20 characters.
        text = f"{text[:-20]}/deletion_vector_{uuid.UUID(bytes=_from_z85(text[-20:]))}.bin".lstrip("/")
    return StoredVector(located(unquote(text), root), vector["offset"] or 1, size)


def _from_z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_FROM_Z85))


def _bounds(actions: pa.Table, columns: TableColumns) -> Iterator[tuple[str, tuple[pa.Array, pa.Array]]]:
    if not {"min", "max"} <= {*actions.column_names}:
        return
    lowest, highest = actions["min"], actions["max"]
    for name, stored in columns.names_in(pa.schema(lowest.type), "").items():
        low, high = pc.struct_field(lowest, [stored]), pc.struct_field(highest, [stored])
        if pa.types.is_timestamp(high.type):  # The log cuts times to whole milliseconds.
            low, high = pc.subtract(low, _MILLISECOND), pc.add(high, _MILLISECOND)
        if has_exact_bounds(low.type):
            yield name, (low, high)

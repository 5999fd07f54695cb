"""deltalake's own query engine is the reference. What it cannot write is added to its log here."""

import datetime as dt
import json
import shutil
import uuid

import pyarrow as pa
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake
from zmq.utils import z85

from dimbal.errors import DataError, JobError
from dimbal.storage import Location
from tests.read.snapshots.tables import files, framed, ids, payments, read, rows, vector


def reference(path, version=None):
    return pa.table(DeltaTable(path, version=version).scan()).to_pylist()


def by_id(listed):
    return sorted(listed, key=lambda row: row["id"])


def logged(path, kind):
    lines = (line for log in sorted(path.glob("_delta_log/*.json")) for line in log.read_text().splitlines())
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(path, *actions):
    log = path / f"_delta_log/{DeltaTable(path).version() + 1:020}.json"
    log.write_text("\n".join(map(json.dumps, actions)))


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """Versions 0 to 4: two writes, a delete, an update and a new column."""
    path = tmp_path_factory.mktemp("delta") / "my table"
    write_deltalake(path, payments(0, 48), partition_by=["day", "shop"])
    write_deltalake(path, payments(48, 96), mode="append")
    DeltaTable(path).create_checkpoint()
    DeltaTable(path).delete("id % 5 = 0")
    DeltaTable(path).update({"amount": "-1.0"}, predicate="id % 7 = 0")
    DeltaTable(path).create_checkpoint()
    write_deltalake(
        path, payments(96, 99).append_column("fee", [[1, 2, 3]]), mode="append", schema_mode="merge"
    )
    return path


@pytest.mark.parametrize("version", [None, 0, 1, 2, 3])
def test_each_version_has_its_own_rows_and_columns(changed, version):
    table, expected = read(files(changed, version=version), block_rows=7), reference(changed, version)
    assert rows(table) == by_id(expected)
    assert table.column_names == list(expected[0])
    assert table["day"].to_pylist() == sorted(table["day"].to_pylist())


def test_appends_are_read_in_their_order(tmp_path):
    for first in range(6):
        write_deltalake(tmp_path, payments(first, first + 1), mode="append")
    assert ids(files(tmp_path)) == list(range(6))


@pytest.mark.parametrize(
    ("condition", "passes", "n_files"),
    [
        (["day", "==", "2027-01-02"], lambda row: row["day"].day == 2, 3),
        (["shop", "!=", "a b"], lambda row: row["shop"] == "c%/d", 5),
        (["time", ">=", "2027-01-04T01:00"], lambda row: row["id"] >= 73, 6),
        (["id", "in", [4, 5]], lambda row: row["id"] == 4, 3),
        (["fee", ">", 1], lambda row: row["id"] > 96, 14),
    ],
)
def test_filters_prune_files(changed, condition, passes, n_files):
    data = files(changed, filters=[condition])
    assert rows(read(data)) == by_id(filter(passes, reference(changed)))
    assert len(data.listing().files) <= n_files < len(files(changed).listing().files)


def test_a_time_that_the_log_cuts_short_is_not_pruned(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1], "time": [dt.datetime(2027, 1, 1, 0, 0, 0, 900)]}))
    (add,) = logged(tmp_path, "add")
    commit(tmp_path, {"add": add | {"stats": add["stats"].replace(".000900", ".000")}})
    assert ids(files(tmp_path, filters=[["time", ">", "2027-01-01T00:00:00.000500"]])) == [1]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_renamed_and_dropped_columns(tmp_path, mode):
    first = payments(0, 9).append_column("device", [[{"os": "x", "age": i} for i in range(9)]])
    write_deltalake(tmp_path, first, partition_by=["day"], configuration={"delta.columnMapping.mode": mode})
    (metadata,) = logged(tmp_path, "metaData")
    swaps = {"amount": "shop", "shop": "amount", "os": "system"}
    schema = json.loads(metadata["schemaString"])
    for field in [*schema["fields"], *schema["fields"][-1]["type"]["fields"]]:
        field["name"] = swaps.get(field["name"], field["name"])
    del schema["fields"][2]
    commit(tmp_path, {"metaData": metadata | {"schemaString": json.dumps(schema)}})
    assert rows(read(files(tmp_path))) == by_id(reference(tmp_path))
    assert rows(read(files(tmp_path, filters=[["shop", "==", 1]]))) == [
        {
            "id": 4,
            "day": dt.date(2027, 1, 1),
            "amount": "c%/d",
            "shop": 1,
            "device": {"system": "x", "age": 4},
        }
    ]


@pytest.mark.parametrize("storage", ["inline", "beside", "absolute"])
def test_deletion_vectors(tmp_path, storage):
    small_groups = WriterProperties(max_row_group_size=10)
    configuration = {"delta.enableDeletionVectors": "true"}
    write_deltalake(tmp_path, payments(0, 40), configuration=configuration, writer_properties=small_groups)
    deleted, name = [0, 9, *range(10, 20), 25, 39], uuid.uuid4()
    bitmap, file = vector(deleted), tmp_path / f"ab/deletion_vector_{name}.bin"
    Location(str(file)).write_bytes(b"\1" + framed(vector([1])) + framed(bitmap))
    place = {"offset": 1 + len(framed(vector([1])))}
    descriptor = {
        "inline": {
            "storageType": "i",
            "pathOrInlineDv": z85.encode(bitmap + bytes(-len(bitmap) % 4)).decode(),
        },
        "beside": {"storageType": "u", "pathOrInlineDv": "ab" + z85.encode(name.bytes).decode(), **place},
        "absolute": {"storageType": "p", "pathOrInlineDv": file.as_uri(), **place},
    }[storage] | {"sizeInBytes": len(bitmap), "cardinality": len(deleted)}
    (add,) = logged(tmp_path, "add")
    removal = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(tmp_path, {"remove": removal}, {"add": add | {"deletionVector": descriptor}})
    live = [i for i in range(40) if i not in deleted]
    assert [row["id"] for row in by_id(reference(tmp_path))] == live == ids(files(tmp_path), block_rows=3)
    assert ids(files(tmp_path, filters=[["amount", ">", 6]]), block_rows=3) == [i for i in live if i > 24]
    if storage == "beside":
        damaged = shutil.copytree(tmp_path, tmp_path.with_name("damaged"))
        (damaged / "ab" / file.name).write_bytes(file.read_bytes()[:-6] + bytes(6))
        with pytest.raises(DataError, match=r"deleted rows in .* cannot be read"):
            ids(files(damaged))


@pytest.mark.parametrize("feature", ["catalogManaged", "somethingNew"])
def test_a_feature_that_cannot_be_honoured_is_refused_by_name(tmp_path, feature):
    write_deltalake(tmp_path, payments(0, 3))
    features = {"readerFeatures": [feature, "timestampNtz"], "writerFeatures": [feature, "timestampNtz"]}
    commit(tmp_path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    with pytest.raises(DataError, match=f"(?i){feature.replace('M', '.?M')}"):
        ids(files(tmp_path))


@pytest.mark.parametrize("version", [None, 0, 2])
def test_a_table_in_object_storage_needs_only_fsspec_options(changed, s3, version):
    bucket = Location(*s3) / "table"
    bucket.fs.put(f"{changed}/", bucket.path, recursive=True)
    data = files(bucket.url, storage=bucket.options, version=version)
    assert rows(read(data)) == by_id(reference(changed, version))


def test_mistakes_are_named(changed, tmp_path):
    with pytest.raises(JobError, match="has versions 0 to 4"):
        ids(files(changed, version=5))
    with pytest.raises(JobError, match="not one Delta or Iceberg table"):
        ids(files(tmp_path, version=0))
    with pytest.raises(DataError, match=f"table's own folder, {changed}, as the only path"):
        ids(files(changed / "day=2027-01-01"))
    with pytest.raises(DataError, match=r"No row of version 4 .* passes the filter id > 200"):
        ids(files(changed, filters=[["id", ">", 200]]))
    write_deltalake(tmp_path, payments(0, 3))
    DeltaTable(tmp_path).delete()
    with pytest.raises(DataError, match="no rows in version 1"):
        ids(files(tmp_path))
    DeltaTable(tmp_path).vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(DataError, match="cleaned away"):
        ids(files(tmp_path, version=0))


@pytest.mark.parametrize(("spelling", "n_files"), [("%Y-%m-%d", 1), ("%d/%m/%Y", 2)])
def test_text_partitions_are_compared_as_dates(tmp_path, spelling, n_files):
    days = [f"{day:{spelling}}" for day in (dt.date(2026, 12, 30), dt.date(2027, 1, 13))]
    write_deltalake(tmp_path, pa.table({"id": [0, 1], "day": days}), partition_by=["day"])
    data = files(tmp_path, filters=[["day", ">", "2027-01-01"]])
    assert (ids(data), len(data.listing().files)) == ([1], n_files)


def test_a_version_may_be_in_quotes(changed):
    assert files(changed, version="1").listing().snapshot.version == 1


@pytest.mark.parametrize("pattern", ["*/*.parquet", "c*/part*", "**/*.parquet"])
def test_a_glob_may_pass_a_table_but_not_reach_into_it(tmp_path, pattern):
    write_deltalake(tmp_path / "cards", payments(0, 3))
    write_deltalake(tmp_path / "cards", payments(3, 6), mode="overwrite")
    with pytest.raises(DataError, match=f"table's own folder, {tmp_path / 'cards'}, as"):
        files(tmp_path / pattern).listing()
    (Location(tmp_path) / "plain" / "rows.pq").write_parquet(payments(0, 2))
    assert ids(files(tmp_path / "*" / "*.pq")) == [0, 1]

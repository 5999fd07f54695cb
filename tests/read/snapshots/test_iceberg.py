"""pyiceberg's own scan is the reference. What it cannot write is added to its manifests here."""

import datetime as dt
import json
import shutil
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import catalog as catalogs
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.transforms import DayTransform
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, StringType
from pyiceberg.utils.config import Config

from dimbal.errors import DataError, JobError
from dimbal.job.config.loading import load_job
from dimbal.storage import Location
from tests.read.snapshots.tables import catalog_in, files, framed, ids, payments, read, rows, vector


def created(folder, first, **properties):
    table = catalog_in(folder).create_table("cards.payments", first.schema, properties=properties)
    table.append(first)
    return table


def add_file(table, path, content=DataFileContent.DATA, file_format=FileFormat.PARQUET):
    size, fields = path.stat().st_size, {"partition": Record(), "record_count": 1}
    file = DataFile.from_args(
        content=content, file_path=str(path), file_format=file_format, file_size_in_bytes=size, **fields
    )
    file.spec_id = 0
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(file)


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """Appends under two partitionings, a delete, an update, and columns renamed, widened and made anew."""

    def with_more(table):
        devices = [[{"os": "x", "age": i}] for i in table["id"].to_pylist()]
        return table.append_column("small", table["id"].cast("int32")).append_column("devices", [devices])

    table = created(tmp_path_factory.mktemp("iceberg"), with_more(payments(0, 48)))
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()
    with table.update_spec() as spec:
        spec.add_field("time", DayTransform(), "time_day").add_identity("shop")
    table.append(with_more(payments(48, 96)))
    table.delete("amount < 1 or id = 50")
    table.overwrite(with_more(payments(60, 61)).set_column(4, "amount", [[-1.0]]), "id = 60")
    with table.update_schema() as schema:
        schema.rename_column("amount", "value").rename_column("devices.os", "system").delete_column("day")
        schema.update_column("small", LongType()).delete_column("devices.age")
    with table.update_schema() as schema:
        schema.add_column("amount", StringType()).add_column(("devices", "age"), LongType())
    return table


def test_changes_to_rows_and_columns(changed):
    table, expected = read(files(changed.location()), block_rows=7), changed.scan().to_arrow()
    assert rows(table) == rows(expected)
    assert table.column_names == expected.column_names
    assert rows(table)[0] == {
        "id": 4,
        "time": payments(4, 5)["time"][0].as_py(),
        "shop": "c%/d",
        "value": 1,
        "small": 4,
        "devices": [{"system": "x", "age": None}],
        "amount": None,
    }


def test_earlier_snapshots_have_the_columns_of_their_time(changed):
    for snapshot in changed.snapshots():
        expected = rows(changed.scan(snapshot_id=snapshot.snapshot_id).to_arrow())
        for version in (snapshot.snapshot_id, snapshot.sequence_number):
            assert rows(read(files(changed.location(), version=version))) == expected
    assert ids(files(changed.location(), version="first")) == list(range(48))
    with pytest.raises(JobError, match=f"last snapshots are .*{changed.current_snapshot().snapshot_id}"):
        ids(files(changed.location(), version=99))


@pytest.mark.parametrize(
    ("condition", "expression", "n_files"),
    [
        (["time", ">=", "2027-01-04"], "time >= '2027-01-04T00:00:00'", 3),
        (["shop", "==", "a b"], "shop = 'a b'", 5),
        (["id", "<", 30], "id < 30", 6),
    ],
)
def test_filters_prune_files(changed, condition, expression, n_files):
    data = files(changed.location(), filters=[condition])
    assert rows(read(data)) == rows(changed.scan(expression).to_arrow())
    assert len(data.listing().files) <= n_files < len(files(changed.location()).listing().files)


def test_filters_on_renamed_and_widened_columns(changed):
    data = files(changed.location(), filters=[["value", "<", 20], ["small", "in", [5, 70, 90]]])
    assert ids(data) == [5, 70]


@pytest.mark.parametrize("format_version", ["1", "2"])
def test_appends_are_read_in_their_order(tmp_path, format_version):
    table = created(tmp_path, payments(0, 1), **{"format-version": format_version})
    for first in range(1, 5):
        table.append(payments(first, first + 1))
    assert ids(files(table.location())) == list(range(5))


def test_a_new_name_changes_the_fingerprint_without_a_snapshot(tmp_path):
    table = created(tmp_path, payments(0, 3))
    before = files(table.location()).listing().fingerprint
    table.update_schema().rename_column("amount", "value").commit()
    assert files(table.location()).listing().fingerprint != before


def test_files_that_were_added_without_ids_are_read_by_the_name_mapping(tmp_path):
    table = created(tmp_path, payments(0, 3))
    pq.write_table(payments(3, 6), tmp_path / "old.parquet")
    add_file(table, tmp_path / "old.parquet")
    with pytest.raises(DataError, match="no field ids"):
        ids(files(table.location()))
    pq.write_table(payments(6, 9), tmp_path / "older.parquet")
    table.add_files([str(tmp_path / "older.parquet")])
    table.update_schema().rename_column("amount", "value").commit()
    assert read(files(table.location()))["value"].to_pylist() == [i / 4 for i in range(9)]


def test_position_deletes_and_deletion_vectors(tmp_path):
    table = created(tmp_path, payments(0, 20), **{"write.parquet.row-group-limit": "6"})
    (first,) = (task.file.file_path for task in table.scan().plan_files())
    table.append(payments(20, 30))
    (second,) = {task.file.file_path for task in table.scan().plan_files()} - {first}
    listed = {"file_path": [first] * 8 + [second], "pos": [0, *range(6, 12), 19, 2]}
    pq.write_table(pa.table(listed), tmp_path / "deletes.parquet")
    add_file(table, tmp_path / "deletes.parquet", DataFileContent.POSITION_DELETES)
    blob = framed(vector([2, 3]))
    entry = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
    entry |= {"offset": 4, "length": len(blob), "properties": {"referenced-data-file": second}}
    footer = json.dumps({"blobs": [entry]}).encode()
    ending = len(footer).to_bytes(4, "little") + bytes(4) + b"PFA1"
    (tmp_path / "vectors.puffin").write_bytes(b"PFA1" + blob + b"PFA1" + footer + ending)
    add_file(table, tmp_path / "vectors.puffin", DataFileContent.POSITION_DELETES, FileFormat.PUFFIN)
    live = [i for i in range(30) if i not in (0, *range(6, 12), 19, 22, 23)]
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == live
    assert ids(files(table.location()), block_rows=4) == live
    moved = shutil.move(Location(table.location()).url, tmp_path / "moved")
    assert ids(files(moved, filters=[["amount", "<", 6]])) == [i for i in live if i < 24]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("equality deletes", {"content": DataFileContent.EQUALITY_DELETES}),
        ("ORC files", {"file_format": FileFormat.ORC}),
    ],
)
def test_a_feature_that_cannot_be_honoured_is_refused_by_name(tmp_path, name, kind):
    table = created(tmp_path, payments(0, 3))
    (tmp_path / "other").touch()
    add_file(table, tmp_path / "other", **kind)
    with pytest.raises(DataError, match=f"has {name}, which dimbal cannot honour"):
        ids(files(table.location()))


def test_a_column_default_fills_older_files(tmp_path):
    table = created(tmp_path, payments(0, 2))
    table.update_schema().add_column("fee", LongType()).commit()
    file = Path(Location(table.metadata_location).url)
    metadata = json.loads(file.read_text())
    metadata["schemas"][-1]["fields"][-1]["initial-default"] = 7
    file.write_text(json.dumps(metadata))
    assert read(files(file))["fee"].to_pylist() == [7, 7]


def test_the_catalog_decides_where_the_folder_cannot(tmp_path, monkeypatch):
    table = created(tmp_path, payments(0, 3))
    folder = Path(Location(table.location()).url)
    for first in (3, 4):
        table.append(payments(first, first + 1))
    table.catalog.drop_table("cards.payments")
    table = table.catalog.create_table("cards.payments", payments(0, 1).schema)
    table.append(payments(7, 9))
    with pytest.raises(DataError, match=r"does not show which version .* iceberg://CATALOG"):
        ids(files(folder))
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", f"sqlite:///{tmp_path}/db")
    monkeypatch.setattr(catalogs, "_ENV_CONFIG", Config())  # pyiceberg reads the environment on import.
    assert ids(files("iceberg://lake/cards.payments")) == ids(files(table.metadata_location)) == [7, 8]
    for wrong in ("iceberg://lake/cards.refunds", "iceberg://other/cards.payments", "iceberg://lake"):
        with pytest.raises(JobError, match=r"Cannot find .*CATALOG/NAMESPACE"):
            ids(files(wrong))


def test_a_table_in_object_storage_needs_only_fsspec_options(changed, s3):
    bucket = Location(*s3) / "table"
    bucket.fs.put(f"{Location(changed.location())}/", bucket.path, recursive=True)
    data = files(bucket.url, storage=bucket.options)
    assert {file.root.url for file in data.listing().files} == {bucket.url}
    assert rows(read(data)) == rows(changed.scan().to_arrow())


def test_uuids_are_text(tmp_path):
    cards = [uuid.UUID(int=2**127 + i**20) for i in range(5)]
    stored = pa.array([card.bytes for card in cards] + [None], pa.binary(16)).cast(pa.uuid())
    table = created(tmp_path, pa.table({"id": range(6), "card": stored}))
    assert read(files(table.location()), block_rows=4)["card"].to_pylist() == [*map(str, cards), None]
    assert ids(files(table.location(), filters=[["card", "==", str(cards[1])]])) == [1]


def test_a_tag_may_hold_the_date(tmp_path):
    table = created(tmp_path, payments(0, 2))
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "daily-2027-01-01").commit()
    table.append(payments(2, 3))
    keys = {"data": {"path": table.location(), "target": "shop", "version": "daily-{date-1d}"}}
    assert ids(load_job(keys, {}, dt.date(2027, 1, 2)).data) == [0, 1]
    with pytest.raises(DataError, match="table in Iceberg format"):
        files(tmp_path / "cards/*/data/*.parquet").listing()


def test_a_dropped_table_that_cleaned_its_metadata_is_not_taken_for_the_new_one(tmp_path):
    cleaning = {"delete-after-commit.enabled": "true", "previous-versions-max": "1"}
    table = created(tmp_path, payments(0, 1), **{f"write.metadata.{key}": v for key, v in cleaning.items()})
    for first in (1, 2, 3):
        table.append(payments(first, first + 1))
    assert ids(files(table.location())) == [0, 1, 2, 3]
    table.catalog.drop_table("cards.payments")
    table = table.catalog.create_table("cards.payments", payments(0, 1).schema)
    table.append(payments(7, 9))
    with pytest.raises(DataError, match="does not show which version"):
        files(table.location()).listing()
    Location(table.metadata_location).write_bytes(b"{")
    with pytest.raises(DataError, match="is damaged"):
        files(table.location()).listing()


def test_a_password_in_the_uri_of_a_catalog_is_hidden(monkeypatch):
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", "unknown://me:hunter2@localhost/db")
    monkeypatch.setattr(catalogs, "_ENV_CONFIG", Config())
    with pytest.raises(JobError, match=r"unknown://\*\*\*@localhost"):
        files("iceberg://lake/cards.payments").listing()

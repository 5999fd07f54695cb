import subprocess
import sys
from datetime import date

import pyarrow as pa
import pytest

from dimbal import events
from dimbal.errors import DataError
from dimbal.job.config.keys import Files
from dimbal.storage import Location
from tests.read.reading import read, write


def test_files_come_once_each_in_natural_order(tmp_path):
    for number in (10, 2, 1):
        write(tmp_path / f"a/part-{number}.parquet", {"x": [number]})
    write(tmp_path / "b[1]/part.parquet", {"x": [20]})
    assert read(tmp_path)["x"].to_pylist() == [1, 2, 10, 20]
    assert read(tmp_path / "a/part-1*")["x"].to_pylist() == [1, 10]
    assert read(tmp_path / "**/part-?.parquet")["x"].to_pylist() == [1, 2]
    assert read([tmp_path / "b[1]", tmp_path / "a/part-2.parquet", tmp_path / "a"]).equals(read(tmp_path))


def test_what_is_not_data_is_ignored(tmp_path):
    write(tmp_path / "part-0.parquet", {"x": [1]})
    for name in ("_temporary/0/part-1.parquet", ".hidden.parquet", ".staging/part.parquet"):
        write(tmp_path / name, {"x": [2]})
    write(tmp_path / "empty.parquet", {"other": pa.array([], pa.string())})
    for name in ("_SUCCESS", ".part-0.parquet.crc", "part-0.crc", "README.md"):
        (tmp_path / name).write_text("text")
    (tmp_path / "000001_0").touch()
    heard = []
    with events.listening(heard.append):
        assert read(tmp_path).to_pydict() == {"x": [1]}
    assert "README.md" in heard[0]["message"]


def test_hive_keys_are_typed_columns(tmp_path):
    write(tmp_path / "day=2027-01-01/month=01/_shop=007/city=New%20York/000000_0", {"x": [1]})
    write(tmp_path / "day=__HIVE_DEFAULT_PARTITION__/month=12/_shop=123/city=Oslo/000000_0", {"x": [2]})
    assert read(tmp_path).to_pydict() == {
        "x": [1, 2],
        "day": [date(2027, 1, 1), None],
        "month": [1, 12],
        "_shop": ["007", "123"],
        "city": ["New York", "Oslo"],
    }


@pytest.mark.parametrize("gap", ["NULL", "null", "NA", "None", "nan", "%5CN"])
def test_a_missing_value_in_a_folders_name_is_a_gap_unless_the_key_is_text(tmp_path, gap):
    write(tmp_path / "m=1/day=2027-01-01/region=EU/a.parquet", {"x": [1]})
    write(tmp_path / "m=2/day=2027-01-02/region=NA/a.parquet", {"x": [2]})
    write(tmp_path / f"m={gap}/day={gap}/region=NA/a.parquet", {"x": [3]})
    assert sorted(tuple(row.values()) for row in read(tmp_path).to_pylist()) == [
        (1, 1, date(2027, 1, 1), "EU"),
        (2, 2, date(2027, 1, 2), "NA"),
        (3, None, None, "NA"),
    ]
    assert read(tmp_path, [["m", "!=", 1]])["x"].to_pylist() == [2]
    assert read(tmp_path / "m=2")["region"].to_pylist() == ["NA"]


def test_partitions_keep_their_keys_however_they_are_named(tmp_path):
    for day in (1, 2):
        write(tmp_path / f"lake/day={day}/part.parquet", {"x": [day]})
    (tmp_path / "linked").mkdir()
    for day in (1, 2):
        (tmp_path / f"linked/day={day}").symlink_to(tmp_path / f"lake/day={day}")
    for paths in (tmp_path / "lake/day=*", tmp_path / "linked", list((tmp_path / "lake").iterdir())):
        assert read(paths).to_pydict() == {"x": [1, 2], "day": [1, 2]}
    write(tmp_path / "lake/stray.parquet", {"x": [3]})
    with pytest.raises(DataError, match=r"stray.parquet is in no day= folder"):
        read(tmp_path / "lake")


@pytest.mark.parametrize("inside", ["", "data/day=1", "data/*/*.parquet"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a", "Hudi")],
)
def test_a_tables_files_are_not_read_as_plain_ones(tmp_path, log, kind, inside):
    write(tmp_path / "data/day=1/stale.parquet", {"x": [1]})
    Location(str(tmp_path / log)).write_bytes(b"{}")
    with pytest.raises(DataError, match=f"{kind} format, which keeps deleted"):
        read(tmp_path / inside)


def test_nothing_to_read_or_two_formats(tmp_path):
    for path in (tmp_path, tmp_path / "absent.parquet", tmp_path / "*.csv"):
        with pytest.raises(DataError, match="no Parquet or CSV files"):
            read(path)
    write(tmp_path / "a.parquet", {"x": [1]})
    (tmp_path / "b.csv").write_text("x\n1\n")
    with pytest.raises(DataError, match="mixes CSV and Parquet"):
        read(tmp_path)


def test_the_fingerprint_follows_only_the_files_that_are_read(tmp_path):
    def of(folder):
        return Files(path=str(tmp_path / folder), filters=[["day", "<", "2027-01-02"]]).listing().fingerprint

    write(tmp_path / "lake/day=2027-01-01/part.parquet", {"x": [1]})
    before = of("lake")
    write(tmp_path / "lake/day=2027-01-02/part.parquet", {"x": [2]})
    (tmp_path / "lake/_SUCCESS").touch()
    (tmp_path / "lake").rename(tmp_path / "moved")
    assert of("moved") == before
    write(tmp_path / "moved/day=2027-01-01/part.parquet", {"x": [3]})
    assert of("moved") != before


def test_the_fingerprint_needs_no_heavy_import(tmp_path):
    write(tmp_path / "day=1/part.parquet", {"x": [1]})
    script = (
        "import sys; from dimbal.job.config.keys import Files\n"
        "Files(path=sys.argv[1], filters=[['day', '>', 0]]).listing().fingerprint\n"
        "print(sys.modules.keys() & {'numpy', 'pandas', 'pyarrow', 'dask'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"


def test_a_filter_compares_partitions_as_dates_however_they_are_spelt(tmp_path):
    for number, day in enumerate(["12-30-2026", "01-13-2027", "02-01-2027"]):
        write(tmp_path / f"day={day}/part.parquet", {"x": [number]})
    assert read(tmp_path, [["day", ">=", "2027-01-13"]])["x"].to_pylist() == [1, 2]
    assert read(tmp_path, [["day", "==", "01-13-2027"]])["x"].to_pylist() == [1]

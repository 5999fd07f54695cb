"""What dimbal needs of every back end."""

import gzip
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dimbal
from dimbal.errors import DataError, JobError, UnavailableError
from dimbal.job.store.lease import Lease
from dimbal.job.store.output import replacing
from dimbal.read.files import opened
from dimbal.read.listing import list_files
from dimbal.storage import Location, Stamp
from tests.read.reading import opening, table_of
from tests.tables import finish

HOLD_OUTPUT = ["disk", "memory", "s3", "azure", "gcs"]
HAVE_FOLDERS = [*HOLD_OUTPUT, "cached", "sftp", "arrow"]
ALL = [*HAVE_FOLDERS, "http"]


def on(kinds):
    return pytest.mark.parametrize("place", kinds, indirect=True)


def source_at(location, tmp_path):
    return finish(opening([location], Location(str(tmp_path / "scratch"))))


@on(ALL)
def test_one_file_is_found_and_read(place):
    file = place.root / "a.bin"
    assert file.stamps() == {} and not file.exists()
    with pytest.raises(FileNotFoundError):
        file.read_bytes()
    (place.behind / "a.bin").write_bytes(b"0123456789")
    (place.behind / "a.bin.old").write_bytes(b"")
    assert file.exists() and file.stamps() == {"": file.stamp()} and file.files() == [file]
    assert file.stamp().size == 10 and file.stamp().version
    assert pickle.loads(pickle.dumps(file)).read_bytes() == b"0123456789"
    assert place.root.read_ranges([("a.bin", 2, 4), ("a.bin", 5, 5), ("a.bin", 7, 10)]) == [
        b"23",
        b"",
        b"789",
    ]
    with file.open() as first, file.open() as second:
        first.seek(6)
        assert (second.read(2), first.read()) == (b"01", b"6789")


@on(HAVE_FOLDERS)
def test_listings_are_current_and_agree_with_each_file(place):
    root, names = place.root / "lake", ["a", "day=1/b [1].csv", "day=2/deep/c.csv"]
    assert root.files() == [] and not root.exists() and root.matching("*") == {}
    (place.behind / "lake-beside/d").write_bytes(b"")
    for count, name in enumerate(names, 1):
        (place.behind / "lake" / name).write_bytes(b"1")
        assert sorted(root.stamps()) == names[:count]
    stamps = {name: (root / name).stamp() for name in names}
    assert root.exists() and root.stamps() == stamps
    globs = {"?": [0], "day=*": [1, 2], "*/*.csv": [1], "**/*.csv": [1, 2], "**/deep": [2], "a/*": []}
    for pattern, found in globs.items():
        assert root.matching(pattern) == {names[i]: stamps[names[i]] for i in found}, pattern


@on(HAVE_FOLDERS)
def test_files_are_written_replaced_and_removed(place):
    file = place.root / "deep/down/a"
    file.write_bytes(b"old")
    file.write_parts([b"ne", b"w\r\n"])
    assert file.read_bytes() == (place.behind / "deep/down/a").read_bytes() == b"new\r\n"
    file.remove()
    file.remove()
    assert place.root.files() == []


@on(ALL)
def test_both_formats_are_read(place, tmp_path):
    rows = {"x": np.random.default_rng(0).random(12_000).tolist()}  # too large to be fetched whole
    (place.behind / "a.parquet").write_parquet(pa.table(rows), group_rows=5000)
    (place.behind / "a.csv").write_bytes(b"x,y\n1,a\n2,b\n")
    (place.behind / "a.csv.gz").write_bytes(gzip.compress(b"x,y\n1,a\n2,b\n"))
    assert table_of(source_at(place.root / "a.parquet", tmp_path), block_rows=7000).to_pydict() == rows
    for name in ("a.csv", "a.csv.gz"):
        assert table_of(source_at(place.root / name, tmp_path / name))["x"].to_pylist() == [1, 2]


@on(ALL)
def test_input_that_changes_or_goes_is_an_error(place, tmp_path):
    file, behind = place.root / "a.parquet", place.behind / "a.parquet"
    behind.write_parquet(pa.table({"x": [1]}))
    source = source_at(file, tmp_path)
    # SFTP gives times in whole seconds, so there only the size can show so quick a change.
    new = {"x": [2, 3] if file.url.startswith("sftp") else [2]}
    behind.write_parquet(pa.table(new))
    with pytest.raises(DataError, match=r"a.parquet changed during the run"):
        table_of(source)
    assert table_of(source_at(file, tmp_path)).to_pydict() == new
    behind.remove()
    with pytest.raises(DataError, match=r"a.parquet was listed, but is not there"):
        table_of(source)


@on(["disk", "s3"])
def test_a_change_during_a_read_is_caught_and_a_stamp_without_a_version_checks_the_size(place):
    (place.behind / "a.csv").write_bytes(b"old")
    [listed] = list_files([place.root], []).files
    with pytest.raises(DataError, match="changed"), opened(listed):
        (place.behind / "a.csv").write_bytes(b"newer")
    with pytest.raises(DataError, match="changed"), opened(listed._replace(stamp=Stamp(3, ""))):
        pass
    for stamp in (None, Stamp(5, "")):
        with opened(listed._replace(stamp=stamp)) as handle:
            assert handle.read() == b"newer"


# moto checks a condition apart from its write, and the Google emulator ignores it.
@on(["disk", "azure"])
def test_one_of_many_racing_writers_creates(place):
    lock = place.root / "lock"
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lock.create, [bytes([i]) for i in range(8)]))
    assert sum(won) == 1 and lock.read_bytes() == bytes([won.index(True)])


@on(["disk", "memory", "s3", "azure"])
def test_create_never_replaces(place):
    assert [(place.root / "lock").create(data) for data in (b"first", b"second")] == [True, False]
    assert [file.read_bytes() for file in place.root.files()] == [b"first"]


@on(HOLD_OUTPUT)
def test_a_writer_whose_lease_is_written_over_stops(place):
    with Lease(place.root, resumable=True) as lease:
        lease.confirm()
        (place.behind / "lease-1.json").write_bytes(b'{"host": "rival"}')
        with pytest.raises(UnavailableError, match="taken over"):
            lease.confirm()


@on(HOLD_OUTPUT)
def test_an_output_folder_is_replaced(place):
    for content in (b"old", b"new"):
        with replacing(place.root, overwrite=True) as draft:
            (draft.parts / "part-000000.parquet").write_bytes(content)
    assert [file.read_bytes() for file in place.root.files()] == [b"", b"new"]


def rows_and_job(data, output):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 5 == 0
    rows = pd.DataFrame({"x": y + rng.normal(size=300), "y": y.astype(int)})
    return rows, {
        "data": {"path": data.url, "target": "y", "storage": dict(data.options)},
        "samplers": [{"kind": "none"}],
        "cv": {"folds": 0},
        "gate": {"min_average_precision": 0.01},
        "output": {"path": f"{output.url}/first", "storage": dict(output.options)},
    }


@pytest.fixture(scope="module")
def threads():
    """Workers in this process, which see `memory://` and the wrapper around Arrow."""
    from distributed import Client

    settings = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "dashboard_address": None}
    with Client(**settings, host="127.0.0.1", protocol="tcp"):
        yield


@pytest.fixture(scope="module")
def scores_on_disk(tmp_path_factory, threads):
    folder = Location(str(tmp_path_factory.mktemp("reference")))
    rows, job = rows_and_job(folder / "rows.parquet", folder)
    rows.to_parquet(job["data"]["path"])
    return dimbal.load(dimbal.run(job, quiet=True).path).predict_proba(rows[["x"]])


@on([kind for kind in ALL if kind != "disk"])
def test_a_job_gives_the_model_that_it_gives_on_disk(place, request, tmp_path, scores_on_disk):
    can_hold_output = request.node.callspec.params["place"] in HOLD_OUTPUT
    runs = place.root / "runs" if can_hold_output else Location(str(tmp_path / "runs"))
    rows, job = rows_and_job(place.root / ("lake/rows.parquet" if place.root.is_web else "lake"), runs)
    (place.behind / "lake/rows.parquet").write_parquet(pa.table(rows))
    dimbal.run(job, quiet=True)
    promoted = dimbal.load((runs / "latest").url, runs.options)
    np.testing.assert_array_equal(promoted.predict_proba(rows[["x"]]), scores_on_disk)
    assert not (runs / "first/_work").stamps()


@on(["sftp", "arrow", "http"])
def test_storage_that_cannot_keep_a_second_writer_out_holds_no_output(place, tmp_path):
    rows, job = rows_and_job(Location(str(tmp_path / "rows.parquet")), place.root)
    rows.to_parquet(job["data"]["path"])
    with pytest.raises(JobError, match="cannot hold output"):
        dimbal.run(job, quiet=True)
    with pytest.raises(JobError, match="cannot hold output"), replacing(place.root, overwrite=True):
        pass
    assert place.behind.files() == []

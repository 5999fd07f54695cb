"""Storage that refuses, fails or lacks something."""

import errno
import os
import socket
import subprocess
import sys
import traceback

import flask
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dimbal
from dimbal.errors import DataError, JobError, UnavailableError
from dimbal.job.store.lease import Lease
from dimbal.read.listing import list_files
from dimbal.storage import Location
from tests.read.reading import read
from tests.storage.servers import SFTP_PASSWORD, serving
from tests.storage.test_contract import on, rows_and_job, source_at


@pytest.fixture
def closed_port():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


@pytest.fixture
def faulty_s3(s3):
    """A bucket, and a list of faults. Each may answer a request in moto's place, given a way to ask moto."""
    from moto.server import DomainDispatcherApplication, create_backend_app

    moto, faults = DomainDispatcherApplication(create_backend_app), []

    @flask.Request.application
    def application(request):
        answers = (
            fault(request, lambda: flask.Response.from_app(moto, request.environ, True)) for fault in faults
        )
        return next(filter(None, answers), moto)

    with serving(application) as address:
        yield Location(s3[0], s3[1] | {"endpoint_url": f"http://{address}"}), faults


def s3_error(status, code):
    return flask.Response(f"<Error><Code>{code}</Code><Message>{code}</Message></Error>", status)


@pytest.mark.parametrize("lands", [True, False], ids=["lost reply", "conflict"])
def test_the_lease_is_taken_although_its_first_write_fails(faulty_s3, lands):
    bucket, faults = faulty_s3

    def fail_once(request, ask_moto):
        if "If-None-Match" not in request.headers:
            return None
        faults.clear()
        if lands:
            ask_moto()
            return s3_error(500, "InternalError")
        request.get_data()
        return s3_error(409, "ConditionalRequestConflict")

    faults.append(fail_once)
    with Lease(bucket / "work", resumable=True) as lease:
        lease.confirm()
        assert not faults and list(bucket.stamps()) == ["work/lease-1.json"]


def test_one_object_is_read_without_permission_to_list(faulty_s3, tmp_path):
    bucket, faults = faulty_s3
    (bucket / "lake/a.parquet").write_parquet(pa.table({"x": [1]}))
    faults.append(lambda request, _: "list-type" in request.args and s3_error(403, "AccessDenied"))
    assert source_at(bucket / "lake/a.parquet", tmp_path).schema.names == ["x"]
    with pytest.raises(UnavailableError, match=r"Cannot list .*AccessDenied"):
        list_files([bucket / "lake"], [])


def test_a_partition_in_s3_that_cannot_be_listed_is_not_skipped(faulty_s3):
    bucket, faults = faulty_s3
    for day in (1, 2):
        (bucket / f"day={day}/a.parquet").write_bytes(b"1")
    faults.append(lambda request, _: request.args.get("prefix") == "day=2/" and s3_error(403, "AccessDenied"))
    with pytest.raises(UnavailableError, match=r"Cannot list .*day=2"):
        list_files([bucket / "*/*.parquet"], [])


@on(["arrow"])
@pytest.mark.parametrize("path", ["lake", "lake/*/*/*.parquet"])
def test_a_folder_that_cannot_be_listed_is_not_skipped(place, path):
    for name in ("public", "private"):
        (place.behind / f"lake/deep/{name}/a.parquet").write_bytes(b"1")
    with pytest.raises(UnavailableError, match="Permission denied"):
        list_files([place.root / path], [])


@on(["sftp"])
def test_sftp_follows_links_and_connects_again(place, sftp, tmp_path):
    (place.behind / "elsewhere/a").write_bytes(b"123")
    (tmp_path / "served/day=1").symlink_to("elsewhere")
    assert place.root.stamps()["day=1/a"].size == 3
    for connection in sftp[1]:
        connection.close()
    with pytest.raises(UnavailableError, match="Check the host"):
        place.root.stamps()
    assert len(place.root.stamps()) == 2
    with pytest.raises(UnavailableError, match="Authentication failed") as raised:
        Location(place.root.url.replace(SFTP_PASSWORD, "hush"), place.root.options).stamps()
    assert "hush" not in str(raised.value)


@pytest.fixture(scope="module")
def odd_website():
    site, sink = flask.Flask(__name__), pa.BufferOutputStream()
    pq.write_table(pa.table({"x": range(30_000)}), sink)
    site.add_url_rule("/<int:status>.csv", "status", lambda status: ("", status))
    site.add_url_rule("/streamed.csv", "streamed", lambda: iter([b"x,y\n", b"1,2\n"]))
    site.add_url_rule("/no-ranges.parquet", "whole", lambda: sink.getvalue().to_pybytes())
    with serving(site) as address:
        yield f"http://me:hush@{address}"


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("503.csv?sig=hush", UnavailableError, "503"),
        ("403.csv?sig=hush", UnavailableError, "403"),
        ("404.csv", DataError, "no Parquet or CSV files"),
        ("streamed.csv", DataError, "no Content-Length"),
        ("no-ranges.parquet", UnavailableError, "put simplecache:: before"),
        ("*.csv", JobError, "cannot be listed"),
    ],
)
def test_a_web_servers_fault_is_named(odd_website, name, kind, message):
    with pytest.raises(kind, match=message) as raised:
        read(f"{odd_website}/{name}")
    assert "hush" not in str(raised.value)


def test_a_cache_reads_from_a_server_without_ranges(odd_website):
    assert read(f"simplecache::{odd_website}/no-ranges.parquet").num_rows == 30_000


def test_a_link_is_never_written_to(odd_website):
    with pytest.raises(JobError, match="can only read"):
        Location(f"{odd_website}/200.csv").write_bytes(b"")


@pytest.mark.parametrize("ask", [Location.files, Location.exists])
def test_an_unreachable_server_is_not_an_empty_folder(s3, closed_port, ask):
    endpoint = f"http://127.0.0.1:{closed_port}"
    options = s3[1] | {"endpoint_url": endpoint, "config_kwargs": {"retries": {"max_attempts": 0}}}
    with pytest.raises(UnavailableError, match="Check the bucket, the endpoint"):
        ask(Location(f"{s3[0]}/a", options))
    with pytest.raises(UnavailableError, match="Check the link"):
        ask(Location(f"{endpoint}/a.csv"))


def test_failures_show_no_credentials(s3):
    options = s3[1]
    user = f"{options['key']}:{options['secret']}"
    chained = Location("simplecache::s3://no-such-bucket/a", {"s3": options})
    for file in (
        Location("s3://no-such-bucket/a", options),
        Location(f"s3://{user}@lake/a", options),
        chained,
    ):
        with pytest.raises(UnavailableError, match="Cannot write") as raised:
            file.write_bytes(b"")
        shown = "".join(traceback.format_exception(raised.value))
        assert options["secret"] not in shown and options["key"] not in shown


def test_only_a_cache_may_be_chained():
    with pytest.raises(JobError, match="only a cache") as raised:
        Location("zip://*.csv::memory://me:hush@lake/a.zip").stamps()
    assert "hush" not in str(raised.value)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    file = Location(str(tmp_path / "model"))
    file.write_bytes(b"old")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UnavailableError, match="Free some space"):
        file.write_bytes(b"new")
    assert file.read_bytes() == b"old" and os.listdir(tmp_path) == ["model"]


@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOTSUP, errno.ENOSYS])
def test_a_mount_without_hard_links_holds_no_output(tmp_path, monkeypatch, code):
    def refuse(source, target):
        raise OSError(code, os.strerror(code))

    folder = Location(str(tmp_path))
    rows, job = rows_and_job(folder / "rows.parquet", folder / "runs")
    rows.to_parquet(job["data"]["path"])
    monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(JobError, match="without hard links"):
        dimbal.run(job, quiet=True)
    assert (folder / "runs").files() == []


@on(["memory"])
@pytest.mark.parametrize("in_memory", ["input", "output"])
def test_workers_in_other_processes_are_refused_files_in_memory(place, tmp_path, client, in_memory):
    folders = [place.root, Location(str(tmp_path))]
    data, output = folders if in_memory == "input" else folders[::-1]
    rows, job = rows_and_job(data / "rows.parquet", output)
    (data / "rows.parquet").write_parquet(pa.table(rows))
    with pytest.raises(UnavailableError, match="cannot see memory://"):
        dimbal.run(job, quiet=True)


def test_a_missing_package_names_its_extra():
    script = """
import sys
sys.modules.update(s3fs=None, adlfs=None, gcsfs=None, paramiko=None)
from dimbal.errors import UnavailableError
from dimbal.storage import Location
for protocol in ["s3", "abfss", "gs", "simplecache::sftp"]:
    try:
        Location(f"{protocol}://127.0.0.1").fs
    except UnavailableError as error:
        print(str(error).split()[-1])
"""
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert shown.split() == ['".[s3]"', '".[azure]"', '".[gcs]"', '".[sftp]"']

import errno
import os
import pickle
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dimbal.errors import UnavailableError
from dimbal.storage import Location, redact


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    root = Location(str(tmp_path)) if request.param == "disk" else Location(*request.getfixturevalue("s3"))
    return root / "folder"


def test_files_are_written_listed_and_removed(folder):
    first, second = folder / "a", folder / "deep/down/b"
    assert folder.files() == [] and not first.exists() and not folder.exists()
    first.write_bytes(b"old")
    first.write_bytes(b"new")
    second.write_parquet(pa.table({"x": [1.5], "y": ["a"]}))
    (folder.parent / "folder-beside/c").write_bytes(b"")
    assert folder.exists() and folder.files() == [first, second] and first.files() == [first]
    assert pickle.loads(pickle.dumps(first)).read_bytes() == b"new"
    assert pq.read_table(pa.BufferReader(second.read_bytes())).to_pydict() == {"x": [1.5], "y": ["a"]}
    first.remove()
    assert folder.files() == [second]
    with pytest.raises(FileNotFoundError):
        first.read_bytes()


def test_create_never_replaces(folder):
    assert [(folder / "lock").create(data) for data in (b"first", b"second")] == [True, False]
    assert [file.read_bytes() for file in folder.files()] == [b"first"]


def test_one_of_many_racing_writers_creates(tmp_path):
    lock = Location(str(tmp_path / "lock"))
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lock.create, [bytes([i]) for i in range(32)]))
    assert sum(won) == 1 and lock.read_bytes() == bytes([won.index(True)])


def test_listings_see_other_writers(s3):
    bucket = Location(*s3)
    (bucket / "a").write_bytes(b"1")
    assert len(bucket.files()) == 1
    fsspec.filesystem("s3", skip_instance_cache=True, **s3[1]).pipe_file(f"{bucket.path}/b", b"2")
    assert len(bucket.files()) == 2 and (bucket / "b").exists()


def test_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Location("a/../b/").url == str(tmp_path / "b")
    remote = Location("s3://lake/a/", {"secret": "hush"}) / "b"
    assert (remote.name, remote.parent.url, remote.parent.parent.parent.url) == (
        "b",
        "s3://lake/a",
        "s3://lake",
    )
    assert "hush" not in repr(remote)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at s3://id:hush@lake/a, then", "at s3://***@lake/a, then"),
        ("s3://id:hu/s+h@lake/a", "s3://***@lake/a"),
        ("sftp://me:h@sh@host/a", "sftp://***@host/a"),
        ("https://hush@host/a", "https://***@host/a"),
        ("'https://host/a?sig=hush&b=1' failed", "'https://host/a?***' failed"),
        ("s3://lake/part-?.parquet", "s3://lake/part-?.parquet"),
        ("http://host:80/a@b", "http://host:80/a@b"),
    ],
)
def test_redact(text, shown):
    assert redact(text) == shown


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    file = Location(str(tmp_path / "model"))
    file.write_bytes(b"old")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UnavailableError, match="Free some space"):
        file.write_bytes(b"new")
    assert file.read_bytes() == b"old" and os.listdir(tmp_path) == ["model"]


def test_failures_show_no_credentials(s3):
    options = s3[1]
    for url in ("s3://no-such-bucket/a", f"s3://{options['key']}:{options['secret']}@lake/a"):
        with pytest.raises(UnavailableError, match="Cannot write") as raised:
            Location(url, options).write_bytes(b"")
        shown = "".join(traceback.format_exception(raised.value))
        assert options["secret"] not in shown and options["key"] not in shown


def test_an_unreachable_endpoint_is_not_an_empty_folder(s3):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        options = s3[1] | {"endpoint_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        for ask in (Location.files, Location.exists):
            with pytest.raises(UnavailableError, match="Check the bucket, the endpoint"):
                ask(Location(f"{s3[0]}/a", options))


def test_a_missing_extra_names_its_install_command():
    script = (
        "import sys; sys.modules['s3fs'] = None\n"
        "from dimbal.storage import Location; Location('s3://lake').fs"
    )
    failed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "UnavailableError" in failed.stderr and 'pip install ".[s3]"' in failed.stderr

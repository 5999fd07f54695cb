"""Names and URLs, which need no storage."""

import pytest

from dimbal.storage import Location, redact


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
    signed = Location("https://host/a.csv?sig=b/c")
    assert (signed.parent.url, signed.name) == ("https://host", "a.csv?sig=b/c")
    assert Location("simplecache::file:///a/b") == Location("simplecache::/a/b") == Location("/a/b")


@pytest.mark.parametrize("url", ["memory://a.csv", "hdfs:///a.csv", "hdfs://name:8020/a.csv", "/a.csv"])
def test_a_file_at_the_root_has_a_parent(url):
    file = Location(url)
    assert file.parent / file.name == file and file.parent.parent == file.parent


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at s3://id:hush@lake/a, then", "at s3://***@lake/a, then"),
        ("s3://id:hu/s+h@lake/a", "s3://***@lake/a"),
        ("sftp://me:h@sh@host/a", "sftp://***@host/a"),
        ("https://hush@host/a", "https://***@host/a"),
        ("'https://host/a?sig=hush&b=1' failed", "'https://host/a?***' failed"),
        ("s3://lake/part-?.parquet", "s3://lake/part-?.parquet"),
        ("simplecache::sftp://me:hush@host/a", "simplecache::sftp://***@host/a"),
        ("simplecache::https://host/a?sig=hush", "simplecache::https://host/a?***"),
        ("abfss://lake@bank.dfs.core.windows.net/a", "abfss://lake@bank.dfs.core.windows.net/a"),
        ("abfss://me:hush@bank.dfs.core.windows.net/a", "abfss://***@bank.dfs.core.windows.net/a"),
        ("http://host:80/a@b", "http://host:80/a@b"),
    ],
)
def test_redact(text, shown):
    assert redact(text) == shown

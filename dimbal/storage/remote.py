"""A URL, reached through fsspec.

Every back end has `info`, `ls`, `open`, `cat_file` and `pipe_file`. Only the object stores are also trusted
to list a whole tree, to replace a file whole, and to create one for just one of several writers.
"""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from dimbal.errors import DataError, JobError, UnavailableError
from dimbal.storage.credentials import redact, without_secrets
from dimbal.storage.disk import Disk, draft_in
from dimbal.storage.stamp import Stamp

_CACHES = ("simplecache", "filecache", "blockcache", "cached")
CACHE_PREFIX = re.compile(rf"({'|'.join(_CACHES)})(://)?::")
_CHAIN = re.compile(r"^\w+::|::\w+://|^(zip|tar)://.*::")
_AZURE = ("abfs", "abfss", "az")
_EXTRAS = {"s3": ("s3", "s3a"), "azure": _AZURE, "gcs": ("gs", "gcs"), "sftp": ("sftp", "ssh")}
_OBJECT_STORES = (*_EXTRAS["s3"], *_AZURE, *_EXTRAS["gcs"], "memory")
_READ_AHEAD_BYTES = 2**24
_SECONDS_FOR_A_COPY = 600


class Remote:
    """Does the work of `Location` for a URL. Use one for one operation, so that it sees current files."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        prefix = CACHE_PREFIX.match(url)
        self._url = url[prefix.end() :] if prefix else url
        self._cache_kind = prefix[1] if prefix else ""
        self._options = options
        self._protocol = self._url.partition("://")[0]
        self.is_web = self._protocol in ("http", "https")
        self.is_object_store = self._protocol in _OBJECT_STORES

    @property
    def fs(self) -> Any:
        return self._resolved[0]

    @property
    def path(self) -> str:
        return self._resolved[1]

    def stamp(self) -> Stamp:
        return Stamp.of_info(self._info())

    def children(self) -> Iterator[tuple[str, Stamp | None]]:
        if self.is_web:
            raise JobError(f"{redact(self._url)} is a link, and cannot be listed. Name each file.")
        for path, info in self._entries(self.path):
            yield path.rpartition("/")[2], None if info["type"] == "directory" else Stamp.of_info(info)

    def stamps(self) -> dict[str, Stamp]:
        if self.is_object_store:
            files = self._objects()
        elif (info := self._info())["type"] == "directory":
            files = dict(self._walk(self.path))
        elif info["size"] is None:
            raise DataError(
                f"The server does not say how large {redact(self._url)} is: it sends no Content-Length, or "
                "compresses the file on the way. Download the file, and read the copy."
            )
        else:
            files = {self.path: info}
        start = len(self.path.rstrip("/")) + 1
        return {path[start:]: Stamp.of_info(info) for path, info in files.items()}

    def open(self, size: int | None, read_ahead: bool) -> Any:
        from fsspec.spec import AbstractBufferedFile

        if self._cache_kind:
            return self._local_copy().open(size, read_ahead)
        if not (self.is_web or self.is_object_store):
            return self.fs.open(self.path)
        buffering = {
            "size": self.stamp().size if size is None else size,
            "cache_type": "readahead" if read_ahead else "none",
            "block_size": _READ_AHEAD_BYTES,
        }
        if self.is_web:
            return self.fs.open(self.path, **buffering)
        # A store's own file asks for the size again, and in memory all its readers share one position.
        return AbstractBufferedFile(self.fs, self.path, **buffering)

    def read_ranges(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        if not (self.is_web or self.is_object_store):  # These seek, and gain nothing from `cat_ranges`.
            return [self._read_range(*one) for one in ranges]
        names, starts, stops = ([one[i] for one in ranges] for i in range(3))
        parts = self.fs.cat_ranges([f"{self.path}/{name}" for name in names], starts, stops)
        for part in parts:
            if isinstance(part, Exception):
                raise part
        return parts

    def write(self, parts: Iterable[Any], durable: bool) -> None:
        if self.is_web:
            raise JobError(f"{redact(self._url)} is a link, which dimbal can only read. Write elsewhere.")
        if not self.is_object_store:
            with suppress(OSError):  # Another worker may have just made it. If not, the write fails too.
                self.fs.makedirs(self.path.rpartition("/")[0], exist_ok=True)
        self.fs.pipe_file(self.path, b"".join(parts))

    def create(self, data: bytes) -> None:
        self.fs.pipe_file(self.path, data, mode="create")

    def move_to(self, path: str) -> None:
        self.fs.cp_file(self.path, path)  # fsspec's `mv` would read brackets in a name as a pattern.
        deadline = time.monotonic() + _SECONDS_FOR_A_COPY
        # Azure may answer before it has copied, and the copy is empty until it has.
        while self._protocol in _AZURE and self.fs.size(path) != self.fs.size(self.path):
            if time.monotonic() > deadline:
                raise TimeoutError("the copy did not finish")
            time.sleep(0.5)
        self.fs.rm_file(self.path)

    def remedy(self, error: BaseException) -> str:
        if self.is_web and "range requests" in str(error):
            return "To download the file whole, put simplecache:: before the link."
        if self.is_web:
            return "Check the link, and that its server is up and lets you in."
        place = "the bucket, the endpoint" if self.is_object_store else "the host, the path"
        return f"Check {place} and the credentials (data.storage or the environment)."

    def forget_connection(self) -> None:
        """fsspec would go on using an SSH connection that has dropped."""
        import fsspec

        if not (self.is_web or self.is_object_store):
            with suppress(ImportError, ValueError):
                fsspec.get_filesystem_class(self._protocol).clear_instance_cache()

    @cached_property
    def _resolved(self) -> tuple[Any, str]:
        """The file system, with no listing remembered, and the path in it."""
        import fsspec

        if _CHAIN.search(self._url):
            raise JobError(
                f"Cannot use {redact(self._url)}: only a cache, such as simplecache::, may be chained "
                "to a URL. Name the files themselves, and unpack an archive first."
            )
        options = {key: value for key, value in self._options.items() if key not in _CACHES}
        options.pop("cache_storage", None)
        try:
            # Threads share an asynchronous file system, so one could refill a cache that another has emptied.
            if fsspec.get_filesystem_class(self._protocol).async_impl:
                return fsspec.url_to_fs(self._url, **options | {"use_listings_cache": False})
            fs, path = fsspec.url_to_fs(self._url, **options)
        except ImportError as error:
            extra = next((name for name, protocols in _EXTRAS.items() if self._protocol in protocols), None)
            remedy = f'In a checkout of dimbal, run: pip install ".[{extra}]"' if extra else error
            message = f"{self._protocol}:// needs a package that is not installed. {remedy}"
            raise UnavailableError(message) from None
        except (ValueError, TypeError) as error:
            cause = without_secrets(str(error), self._options, self._url)
            message = f"Cannot use {self._protocol}://: {cause}. Check the URL and the storage options."
            raise JobError(message) from None
        fs.invalidate_cache()
        return fs, path

    def _info(self) -> dict[str, Any]:
        try:
            return self.fs.info(self.path)
        except FileNotFoundError as error:  # Over HTTP, fsspec raises this for every failure.
            if self.is_web and error.__cause__ and getattr(error.__cause__, "status", 0) not in (404, 410):
                raise OSError(str(error.__cause__) or type(error.__cause__).__name__) from None
            raise

    def _entries(self, folder: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for info in self.fs.ls(folder or "/", detail=True):
            if (path := info["name"].rstrip("/")) != folder.rstrip("/"):
                yield path, self.fs.info(path) if info["type"] == "link" else info

    def _walk(self, folder: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """fsspec's walk leaves out, without a word, any folder that it fails to list."""
        for path, info in self._entries(folder):
            yield from self._walk(path) if info["type"] == "directory" else [(path, info)]

    def _read_range(self, name: str, start: int, stop: int) -> bytes:
        with self.fs.open(f"{self.path}/{name}") as file:
            file.seek(start)
            return file.read(stop - start)

    def _objects(self) -> dict[str, dict[str, Any]]:
        try:
            found = self.fs.find(self.path, detail=True)
        except OSError:  # A reader may be allowed to get an object, and not to list its bucket.
            with suppress(OSError):
                if (info := self._info())["type"] == "file":
                    return {self.path: info}
            raise
        if isinstance(found, list):  # adlfs gives no detail for one file.
            return {self.path: self._info()}
        here = f"{self.path.rstrip('/')}/"  # A store lists by prefix, which a neighbour's name may share.
        return {
            path: info
            for path, info in found.items()
            if info["type"] == "file" and path[-1] != "/" and f"{path}/".startswith(here)
        }

    def _local_copy(self) -> Disk:
        """A copy of the file's current version. fsspec's caches can serve an old or half-written one."""
        folder = self._options.get(self._cache_kind, self._options).get("cache_storage", "TMP")
        folder = _temporary_folder().name if folder == "TMP" else os.path.expanduser(folder)
        stamp = self.stamp()
        name = hashlib.blake2b(ascii([self._url, *stamp]).encode(), digest_size=16).hexdigest()
        copy = os.path.join(folder, name)
        if not (stamp.version and os.path.exists(copy)):
            with draft_in(folder) as draft:
                self.fs.get_file(self.path, draft)
                if self.stamp() != stamp or os.path.getsize(draft) != stamp.size:
                    raise OSError("it changed or was cut short during the download")
                os.replace(draft, copy)
        return Disk(copy)


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """Deleted when the process ends."""
    return tempfile.TemporaryDirectory(prefix="dimbal-cache-")

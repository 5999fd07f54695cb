"""Files on local disk or in object storage, written whole or not at all, with credentials kept hidden."""

from __future__ import annotations

import errno
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from dimbal.errors import DimbalError, JobError, UnavailableError

if TYPE_CHECKING:
    import pyarrow as pa

# A secret key may hold slashes, so a user part with a colon extends to its `@`.
_USER_PART = re.compile(r"(?<=://)(?:[^\s/@:]*:(?!\d+/)[^\s@]*|[^\s/]*)(?:@[^\s/]*)?(?=@)")
_QUERY = re.compile(r"""(://[^\s?]*\?)([^\s=/'"]+=[^\s'"]*)""")
_SECRET_OPTION = re.compile("key|secret|token|pass|credential|auth|connection_string", re.IGNORECASE)
_INSTALL_S3 = 'In a checkout of dimbal, run: pip install ".[s3]"'
_VERSION_FIELDS = (
    *("ETag", "etag", "generation", "Content-MD5", "Digest"),
    *("mtime", "LastModified", "last_modified", "Last-Modified", "created"),
)


def draft_name() -> str:
    """A hidden name for a file that is being written. The file stays only if its writer is killed."""
    return f".{uuid.uuid4().hex}.tmp"


def is_draft(name: str) -> bool:
    return bool(re.search(r"(^|/)\.[0-9a-f]{32}\.tmp$", name))


def redact(text: str) -> str:
    """The text with the user part and the query of each URL hidden."""
    return _QUERY.sub(r"\1***", _USER_PART.sub("***", text))


def without_secrets(text: str, options: Mapping[str, Any], *others: str) -> str:
    """As `redact`, and without the values of the options that look like credentials."""
    for secret in sorted(filter(None, [*others, *_secrets(options)]), key=len, reverse=True):
        text = text.replace(secret, "***")
    return redact(text)


class Stamp(NamedTuple):
    """A file's size and version, which show whether it has changed."""

    size: int
    version: str  # empty if the storage gives neither a tag nor a time

    @staticmethod
    def of_stat(stat: os.stat_result) -> Stamp:
        return Stamp(stat.st_size, str(stat.st_mtime_ns))

    @staticmethod
    def of_info(info: Mapping[str, Any]) -> Stamp:
        versions = (info[name] for name in _VERSION_FIELDS if info.get(name) is not None)
        return Stamp(info["size"], str(next(versions, "")))


@dataclass(frozen=True, repr=False)
class Location:
    """A file or folder, and the fsspec options that reach it."""

    url: str
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        url = os.fspath(self.url).removeprefix("file://")
        url = re.sub("(?<![:/])/+$", "", url) if "://" in url else os.path.abspath(os.path.expanduser(url))
        object.__setattr__(self, "url", url)

    def __str__(self) -> str:
        return redact(self.url)

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.url.removesuffix('/')}/{name}", self.options)

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def is_web(self) -> bool:
        return self.url.startswith(("http://", "https://"))

    @property
    def parent(self) -> Location:
        if self.is_local:
            return Location(os.path.dirname(self.url), self.options)
        return Location(re.sub("(?<!/)/[^/]*$", "", self.url), self.options)

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def fs(self) -> Any:
        return self._resolved()[0]

    @property
    def path(self) -> str:
        """The path to give to `fs`."""
        return self.url if self.is_local else self._resolved()[1]

    def exists(self) -> bool:
        with self.reaching("read"), suppress(FileNotFoundError, NotADirectoryError):
            return bool(os.stat(self.url) if self.is_local else self.fs.info(self.path))
        return False

    def read_bytes(self) -> bytes:
        """The whole file. Raises FileNotFoundError if there is none."""
        with self.reaching("read", expected=FileNotFoundError):
            return self.fs.cat_file(self.path)

    def write_bytes(self, data: bytes, *, durable: bool = True) -> None:
        """Write or replace the file. Unless `durable`, it need not outlast a power cut."""
        self.write_parts([data], durable=durable)

    def write_parts(self, parts: Iterable[Any], *, durable: bool = True) -> None:
        """As `write_bytes`, from buffers that follow each other."""
        with self.reaching("write"):
            if self.is_local:
                self._publish(parts, os.replace, durable)
            else:
                self.fs.pipe_file(self.path, b"".join(parts))

    def read_ranges(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        """Parts of the files in this folder, by name, start and stop. Object storage sends them at once."""
        wanted = [(name, start, stop) for name, start, stop in ranges if start < stop]
        with self.reaching("read"):
            if self.is_local:  # fsspec takes longer to find a small part than to read it.
                parts = [_read_range(f"{self.url}/{name}", start, stop) for name, start, stop in wanted]
            else:
                names, starts, stops = ([one[i] for one in wanted] for i in range(3))
                folder = self.path
                parts = self.fs.cat_ranges([f"{folder}/{name}" for name in names], starts, stops)
            for part in parts:
                if isinstance(part, Exception):
                    raise part
        found = iter(parts)
        return [next(found) if start < stop else b"" for _, start, stop in ranges]

    def create(self, data: bytes) -> bool:
        """Write the file unless it exists. Of several writers that race, one gets True."""
        with self.reaching("write"):
            if self.is_local:
                os.makedirs(self.parent.url, exist_ok=True)  # Raises FileExistsError for another reason.
            try:
                if self.is_local:
                    self._publish([data], os.link, durable=True)
                else:
                    self.fs.pipe_file(self.path, data, mode="create")
            except FileExistsError:
                return False
            except OSError as error:
                # S3 answers the loser of a race with a failed precondition or a conflict.
                if error.errno in (errno.EINVAL, errno.EBUSY) and self.exists():
                    return False
                raise
        return True

    def write_parquet(self, table: pa.Table, *, durable: bool = True, group_rows: int = 2**16) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        # Trying to shrink measurements, times or ids takes most of the writer's time, for little.
        numbers = [f.name for f in table.schema if pa.types.is_primitive(f.type) and f.type != pa.float16()]
        varied = {name for name in numbers if len(table[name][:1024].unique()) > 256}
        sink = pa.BufferOutputStream()
        pq.write_table(
            table,
            sink,
            row_group_size=group_rows,
            use_dictionary=[name for name in table.column_names if name not in varied],
            compression={name: "none" if name in varied else "snappy" for name in table.column_names},
        )
        self.write_bytes(sink.getvalue(), durable=durable)

    def files(self) -> list[Location]:
        """Every file at or below here."""
        return [self / name if name else self for name in sorted(self.stamps())]

    def stamps(self) -> dict[str, Stamp]:
        """Every file below here by its relative name. A file lists itself under the empty name."""
        with self.reaching("list"), suppress(FileNotFoundError):
            if self.is_web:  # fsspec would fetch it and look for links.
                return {"": Stamp.of_info(self.fs.info(self.path))}
            if not self.is_local:
                found, start = self.fs.find(self.path, detail=True), len(self.path) + 1
                return {path[start:]: Stamp.of_info(info) for path, info in found.items() if path[-1] != "/"}
            if os.path.isdir(self.url):
                return dict(_walk(self.url, ""))
            return {"": Stamp.of_stat(os.stat(self.url))}
        return {}

    def move_to(self, target: Location) -> None:
        with target.reaching("write"):
            if self.is_local:
                os.replace(self.url, target.url)
            else:  # fsspec's `mv` would read brackets in a name as a pattern.
                self.fs.cp_file(self.path, target.path)
                self.fs.rm_file(self.path)

    def remove(self) -> None:
        """Delete one file, if it is there."""
        with self.reaching("delete"), suppress(FileNotFoundError):
            self.fs.rm_file(self.path)

    @contextmanager
    def reaching(self, verb: str, expected: Any = ()) -> Iterator[None]:
        """Report whatever the storage library raises as UnavailableError, unless it is `expected`."""
        try:
            yield
        except (DimbalError, MemoryError):
            raise
        except expected:
            raise
        except Exception as error:  # Each of fsspec's back ends has exceptions of its own.
            raise self.unavailable(verb, error) from None

    def unavailable(self, verb: str, error: BaseException) -> UnavailableError:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            remedy = "Free some space, or write somewhere else."
        elif self.is_local:
            remedy = "Check the path and its permissions."
        else:
            remedy = "Check the bucket, the endpoint and the credentials (data.storage or the environment)."
        return UnavailableError(f"Cannot {verb} {self}: {self._redacted(error).rstrip('.')}. {remedy}")

    def _resolved(self) -> tuple[Any, str]:
        """The fsspec file system, and the path in it."""
        import fsspec

        if self.is_local:
            return fsspec.filesystem("file"), self.url
        protocol = self.url.partition("://")[0]
        try:
            return fsspec.url_to_fs(self.url, **{**self.options, "use_listings_cache": False})
        except ImportError as error:
            remedy = _INSTALL_S3 if protocol in ("s3", "s3a") else str(error)
            raise UnavailableError(f"{protocol}:// needs a package that is not installed. {remedy}") from None
        except (ValueError, TypeError) as error:
            raise JobError(f"Cannot use {self}: {self._redacted(error)}.") from None

    def _redacted(self, error: BaseException) -> str:
        text = getattr(error, "strerror", None) or str(error) or type(error).__name__
        in_url = [part for user in _USER_PART.findall(self.url) for part in re.split("[:/@]", user)]
        queries = [query for _, query in _QUERY.findall(self.url)]
        return without_secrets(text, self.options, *in_url, *queries)

    def _publish(self, parts: Iterable[Any], move: Callable[[str, str], None], durable: bool) -> None:
        folder = os.path.dirname(self.url)
        os.makedirs(folder, exist_ok=True)
        draft = os.path.join(folder, draft_name())
        try:
            with open(draft, "wb") as file:
                file.writelines(parts)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            move(draft, self.url)
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)


def _read_range(path: str, start: int, stop: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(stop - start)


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, Stamp]]:
    """Unlike fsspec's walk, this follows links: a linked partition holds rows like any other."""
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # Another writer's draft may vanish during the listing.
                if entry.is_dir():
                    yield from _walk(entry.path, f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name, Stamp.of_stat(entry.stat(follow_symlinks=entry.is_file()))


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and _SECRET_OPTION.search(name):
            yield value

"""A file or folder, wherever it is stored."""

from __future__ import annotations

import errno
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from dimbal.errors import DimbalError, JobError, UnavailableError
from dimbal.storage.credentials import redact, without_secrets
from dimbal.storage.disk import Disk
from dimbal.storage.remote import CACHE_PREFIX, Remote
from dimbal.storage.stamp import Stamp

if TYPE_CHECKING:
    import pyarrow as pa

_LOCAL_PREFIX = re.compile(rf"^({CACHE_PREFIX.pattern})?(file://|(?=/))")
_BELOW_A_ROOT = re.compile(r"(.*://(?:/|(?<=memory://)))[^/]*")  # in a URL that has no host
_SECONDS_BETWEEN_TRIES = (0.1, 0.2, 0.4, 0.8, 1.6)


@dataclass(frozen=True, repr=False)
class Location:
    """A file or folder, and the fsspec options that reach it.

    On disk and in an object store, a file is written whole or not at all.
    """

    url: str
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        url = _LOCAL_PREFIX.sub("", os.fspath(self.url))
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
        return not self.is_local and self._remote.is_web

    @property
    def is_object_store(self) -> bool:
        return not self.is_local and self._remote.is_object_store

    @property
    def parent(self) -> Location:
        if self.is_local:
            return Location(os.path.dirname(self.url), self.options)
        url = self._without_query
        top = _BELOW_A_ROOT.fullmatch(url)
        return Location(top[1] if top else re.sub("(?<!/)/[^/]*$", "", url), self.options)

    @property
    def name(self) -> str:
        return self.url[self._without_query.rfind("/") + 1 :]

    @property
    def fs(self) -> Any:
        return self._store.fs

    @property
    def path(self) -> str:
        """The path to give to `fs`."""
        return self._store.path

    def exists(self) -> bool:
        with self.reaching("read"), suppress(FileNotFoundError, NotADirectoryError):
            self._store.stamp()
            return True
        return False

    def stamp(self) -> Stamp:
        """Raises FileNotFoundError if there is no such file."""
        with self.reaching("read", expected=FileNotFoundError):
            return self._store.stamp()

    def open(self, size: int | None = None, read_ahead: bool = False) -> Any:
        """A seekable file, to use within `reaching`. Giving its `size` may save a request."""
        return self._store.open(size, read_ahead)

    def read_bytes(self) -> bytes:
        """The whole file. Raises FileNotFoundError if there is none."""
        with self.reaching("read", expected=FileNotFoundError):
            store = self._store
            return store.fs.cat_file(store.path)

    def read_ranges(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        """Parts of the files in this folder, by name, start and stop. Object storage sends them at once."""
        with self.reaching("read"):
            found = iter(self._store.read_ranges([one for one in ranges if one[1] < one[2]]))
        return [next(found) if start < stop else b"" for _, start, stop in ranges]

    def write_bytes(self, data: bytes, *, durable: bool = True) -> None:
        """Write or replace the file. Unless `durable`, it need not outlast a power cut."""
        self.write_parts([data], durable=durable)

    def write_parts(self, parts: Iterable[Any], *, durable: bool = True) -> None:
        """As `write_bytes`, from buffers that follow each other."""
        with self.reaching("write"):
            self._store.write(parts, durable)

    def check_can_lock(self) -> None:
        """Refuse storage on which `create` could let two writers win."""
        if not (self.is_local or self.is_object_store):
            raise JobError(
                f"{self} cannot hold output: that kind of storage gives dimbal no way to keep a second "
                "writer out. Write to a disk, S3, Azure or Google Cloud Storage, and copy the result."
            )

    def create(self, data: bytes) -> bool:
        """Write the file unless it exists. Of racing writers, each with its own `data`, one gets True.

        After a failure, the file shows who won. The write may have landed although its reply was lost, or
        have been refused for a conflict with another, which S3 asks its clients to try again.
        """
        self.check_can_lock()
        pauses = iter(_SECONDS_BETWEEN_TRIES)
        with self.reaching("write"):
            while True:
                try:
                    self._store.create(data)
                    return True
                except (DimbalError, PermissionError, FileNotFoundError):
                    raise
                except Exception:
                    with suppress(FileNotFoundError):
                        return self.fs.cat_file(self.path) == data
                    if (seconds := next(pauses, None)) is None:
                        raise
                    time.sleep(seconds)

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
        with self.reaching("read" if self.is_web else "list"), suppress(FileNotFoundError):
            return self._store.stamps()
        return {}

    def matching(
        self, pattern: str, on_seen: Callable[[str], object] = lambda name: None
    ) -> dict[str, Stamp]:
        """As `stamps`, for what a glob matches. fsspec's glob would skip a folder that it fails to list.

        `on_seen` gets each name that the search comes across. A folder's name ends in a slash.
        """
        return dict(self._matching(pattern, "", on_seen))

    def _matching(
        self, pattern: str, prefix: str, on_seen: Callable[[str], object]
    ) -> Iterator[tuple[str, Stamp]]:
        from fsspec.utils import glob_translate

        first, _, rest = pattern.partition("/")
        with self.reaching("list"), suppress(FileNotFoundError, NotADirectoryError):
            if "**" in first:
                wanted = re.compile(f"{glob_translate(pattern)}|{glob_translate(f'{pattern}/**')}")
                for name, found in self.stamps().items():
                    on_seen(prefix + name)
                    if name and wanted.match(name):
                        yield prefix + name, found
                return
            for name, stamp in list(self._store.children()):
                path = prefix + name if stamp else f"{prefix}{name}/"
                on_seen(path)
                if not fnmatchcase(name, first):
                    continue
                if stamp is None:
                    yield from (self / name)._matching(rest or "**", path, on_seen)
                elif not rest:
                    yield path, stamp

    def move_to(self, target: Location) -> None:
        with target.reaching("write"):
            self._store.move_to(target.path)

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
            if not self.is_local:
                self._remote.forget_connection()
            raise self._unavailable(verb, error) from None

    def _unavailable(self, verb: str, error: BaseException) -> UnavailableError:
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some space, or write somewhere else." if is_full else self._store.remedy(error)
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        cause = without_secrets(cause, self.options, self.url).rstrip(".")
        return UnavailableError(f"Cannot {verb} {self}: {cause}. {remedy}")

    @property
    def _without_query(self) -> str:
        """A link's signature may hold slashes."""
        return self.url.partition("?")[0] if self.is_web else self.url

    @property
    def _remote(self) -> Remote:
        return Remote(self.url, self.options)

    @property
    def _store(self) -> Disk | Remote:
        return Disk(self.url) if self.is_local else self._remote

"""A path on a mounted file system. fsspec would take longer to find a small file than to read it."""

import errno
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from dimbal.errors import JobError
from dimbal.storage.stamp import Stamp

_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK, errno.EXDEV)


def draft_name() -> str:
    """A hidden name for a file that is being written. The file stays only if its writer is killed."""
    return f".{uuid.uuid4().hex}.tmp"


def is_draft(name: str) -> bool:
    return bool(re.search(r"(^|/)\.[0-9a-f]{32}\.tmp$", name))


@contextmanager
def draft_in(folder: str) -> Iterator[str]:
    """The path for a draft, which is deleted unless it has been moved."""
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, draft_name())
    try:
        yield draft
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


@dataclass(frozen=True)
class Disk:
    """Does the work of `Location` for a local path."""

    path: str

    @property
    def fs(self) -> Any:
        import fsspec

        return fsspec.filesystem("file")

    def stamp(self) -> Stamp:
        return Stamp.of_stat(os.stat(self.path))

    def children(self) -> Iterator[tuple[str, Stamp | None]]:
        """Unlike fsspec's listing, this follows links: a linked partition holds rows like any other."""
        with os.scandir(self.path) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # Another writer's draft may vanish during the listing.
                    stat = None if entry.is_dir() else entry.stat(follow_symlinks=entry.is_file())
                    yield entry.name, stat and Stamp.of_stat(stat)

    def stamps(self) -> dict[str, Stamp]:
        return dict(self._walk("")) if os.path.isdir(self.path) else {"": self.stamp()}

    def open(self, size: int | None, read_ahead: bool) -> Any:
        import pyarrow as pa

        return pa.OSFile(self.path)

    def read_ranges(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        parts = []
        for name, start, stop in ranges:
            with open(f"{self.path}/{name}", "rb") as file:
                file.seek(start)
                parts.append(file.read(stop - start))
        return parts

    def write(
        self, parts: Iterable[Any], durable: bool, move: Callable[[str, str], None] | None = None
    ) -> None:
        with draft_in(os.path.dirname(self.path)) as draft:
            with open(draft, "wb") as file:
                file.writelines(parts)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            (move or os.replace)(draft, self.path)

    def create(self, data: bytes) -> None:
        self.write([data], durable=True, move=_link)

    def move_to(self, path: str) -> None:
        os.replace(self.path, path)

    def remedy(self, error: BaseException) -> str:
        return "Check the path and its permissions."

    def _walk(self, prefix: str) -> Iterator[tuple[str, Stamp]]:
        for name, stamp in self.children():
            if stamp:
                yield prefix + name, stamp
            else:
                with suppress(FileNotFoundError):
                    yield from Disk(f"{self.path}/{name}")._walk(f"{prefix}{name}/")


def _link(draft: str, path: str) -> None:
    """A hard link makes a file appear whole, and fails if the name is taken."""
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        raise JobError(
            f"{os.path.dirname(path)} is on a file system without hard links, which dimbal needs to keep a "
            "second writer out. Write to another disk. For a mounted bucket, give its URL."
        ) from None

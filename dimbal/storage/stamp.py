"""What a listing says about a file."""

import datetime as dt
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

# fsspec promises only a name, a size and a type. Each back end has its own word for a tag or a time.
_VERSION_FIELDS = (
    *("ETag", "etag", "generation", "Content-MD5", "Digest"),
    *("mtime", "LastModified", "last_modified", "Last-Modified", "modificationTime", "modify", "created"),
)


class Stamp(NamedTuple):
    """A file's size and version, which show whether it has changed."""

    size: int
    version: str  # empty if the storage gives neither a tag nor a time

    @staticmethod
    def of_stat(stat: os.stat_result) -> "Stamp":
        return Stamp(stat.st_size, str(stat.st_mtime_ns))

    @staticmethod
    def of_info(info: Mapping[str, Any]) -> "Stamp":
        version = next((info[name] for name in _VERSION_FIELDS if info.get(name) is not None), "")
        # One back end may give a time as a number in a listing, and as a datetime for a single file.
        return Stamp(info["size"], str(version.timestamp() if isinstance(version, dt.datetime) else version))

    def still_holds(self, now: "Stamp") -> bool:
        """Without a version, only the size counts."""
        return self.size == now.size and self.version in ("", now.version)

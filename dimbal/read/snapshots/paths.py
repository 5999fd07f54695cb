"""The paths of data files: where those in a table's log lead, and their order."""

import re
from typing import Any

from dimbal.storage import Location

# Hadoop's names for what fsspec calls otherwise. It writes `file:/data` for a local path.
_SCHEMES = {"file:(//)?/": "/", "s3[an]://": "s3://"}


def located(path: str, root: Location) -> Location:
    """A path that is not absolute is below the table's root."""
    for theirs, ours in _SCHEMES.items():
        path = re.sub(f"^{theirs}", ours, path)
    return Location(path, root.options) if re.match(r"/|\w+://", path) else root / path


def natural_order(url: str) -> tuple[list[Any], str]:
    """A sort key that puts `part-2` before `part-10`."""
    parts: list[Any] = re.split("([0-9]+)", url)
    parts[1::2] = map(int, parts[1::2])
    return parts, url

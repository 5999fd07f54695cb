"""The JSON files that dimbal stores, and their format version."""

import json
from typing import Any

from dimbal.errors import DataError, JobError
from dimbal.storage import Location

FORMAT_VERSION = 1
# Only for a model that a reader of format 1 would score wrongly, such as one with history features.
EXTENDED_FORMAT_VERSION = 2
# Only for a model whose input is converted as it is read, such as one whose time is in several columns.
LATEST_FORMAT_VERSION = 3


def read_json(file: Location) -> Any:
    if not file.exists():
        return None
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise DataError(
            f"{file} is damaged, or was not written by dimbal. Restore it, or use another folder."
        ) from None


def read_versioned(file: Location) -> dict[str, Any] | None:
    stored = read_json(file)
    if stored is not None and not (
        isinstance(stored, dict) and isinstance(stored.get("format_version"), int)
    ):
        raise JobError(f"{file} was not written by dimbal. Use another folder.")
    if stored and stored["format_version"] > LATEST_FORMAT_VERSION:
        raise DataError(
            f"{file} has format {stored['format_version']}, from a newer dimbal. Upgrade to open it."
        )
    return stored


def write_json(file: Location, value: Any, indent: int | None = 1) -> None:
    file.write_bytes(json.dumps(value, indent=indent, allow_nan=False).encode())

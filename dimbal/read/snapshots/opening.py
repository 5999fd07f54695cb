"""Tells a Delta or Iceberg table from a folder of files. Only a table's own library is imported."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from dimbal.errors import DataError, JobError, UnavailableError
from dimbal.storage import Location, Stamp

if TYPE_CHECKING:
    from dimbal.read.snapshots.snapshot import Snapshot

_LOGS = {"Delta": r"_delta_log/", "Hudi": r"\.hoodie/", "Iceberg": r"metadata/[^/]*metadata\.json"}
_LOG_FOLDERS = ("_delta_log", ".hoodie", "metadata")


def snapshot_at(locations: Sequence[Location], version: int | str | None) -> Snapshot | None:
    """None unless the input is one table."""
    if isinstance(version, str) and re.fullmatch("0|[1-9][0-9]*", version):  # a number in quotes
        version = int(version)
    snapshot = _snapshot(locations[0], version) if len(locations) == 1 else None
    if version is not None and not snapshot:
        raise JobError(f"data.version is {version!r}, but data.path is not one Delta or Iceberg table.")
    return snapshot


def refuse_files_of_tables(root: Location, names: Iterable[str]) -> None:
    """Look for a table's log among the files, and above a glob or a partition that is inside a table."""
    table = root
    while ("=" in table.name or table.name in ("data", *_LOG_FOLDERS)) and table.parent != table:
        table = table.parent
    nearby = [name for name in names if "_delta_log/" in name or ".hoodie/" in name or "metadata/" in name]
    for log in _LOG_FOLDERS:
        nearby += [f"{log}/{name}" for name in _listed(table / log)]
    for kind, pattern in _LOGS.items():
        if found := next(filter(None, (re.match(f"(.*/|){pattern}", name) for name in nearby)), None):
            own = root / found[1] if found[1] else table
            remedy = f"Give the table's own folder, {own}, as the only path. data.filters chooses rows."
            if kind == "Hudi":
                remedy = "Export its current snapshot as plain Parquet, and read that."
            raise DataError(
                f"{root} holds files of a table in {kind} format, which keeps deleted and replaced rows "
                f"beside the current ones. {remedy}"
            )


def refuse_matches_in_tables(root: Location, names: Collection[str], seen: Iterable[str]) -> None:
    """A glob can reach into a table and not match its log. `seen` is all that the search came across."""
    logs = (re.match(f"(.*/)({'|'.join(map(re.escape, _LOG_FOLDERS))})/", name) for name in seen)
    for table in sorted({found[1] for found in logs if found}):
        if any(name.startswith(table) for name in names):
            refuse_files_of_tables(root / table, ())


def _snapshot(location: Location, version: int | str | None) -> Snapshot | None:
    is_in_catalog, is_metadata = (
        location.url.startswith("iceberg://"),
        location.name.endswith(".metadata.json"),
    )
    names: list[str] = []
    if not (is_in_catalog or is_metadata):
        if log := _listed(location / "_delta_log"):
            with _needing("delta"):
                from dimbal.read.snapshots import delta
            return delta.read_snapshot(location, log, version)
        names = [name for name in _listed(location / "metadata") if name.endswith(".metadata.json")]
        if not names:
            return None
    with _needing("iceberg"):
        from dimbal.read.snapshots import iceberg, iceberg_metadata
    if is_in_catalog:
        location = iceberg_metadata.in_catalog(location)
    elif names:
        location = iceberg_metadata.in_folder(location / "metadata", names)
    return iceberg.read_snapshot(location, version)


def _listed(folder: Location) -> dict[str, Stamp]:
    """A reader may be allowed into its own prefix only, and a web server lists nothing."""
    with suppress(UnavailableError):
        return {} if folder.is_web else folder.stamps()
    return {}


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise JobError(
            f"Reading {extra.title()} tables needs a package that is missing or too old ({error}). In a "
            f'checkout of dimbal, run: pip install ".[{extra}]"'
        ) from None

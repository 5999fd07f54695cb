"""Which files hold the rows, and in what order. Needs neither a cluster nor any heavy import."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from dimbal.errors import DataError, JobError
from dimbal.read.filters import Filter
from dimbal.read.partitions import keys_in, typed_values
from dimbal.read.snapshots.opening import refuse_files_of_tables, refuse_matches_in_tables
from dimbal.read.snapshots.paths import natural_order
from dimbal.storage import Location, Stamp

if TYPE_CHECKING:
    from dimbal.read.snapshots.rows import FileRows
    from dimbal.read.snapshots.snapshot import Snapshot

_GLOB = re.compile(r"[*\[]|\?(?![^/]*=)")
_HIDDEN = re.compile(r"(^|/)(\.|_(?![^/]*=[^/]*/))")
PARQUET_NAME = re.compile(r"\.(parquet|parq|pq)$", re.IGNORECASE)
_OTHER_FORMAT = re.compile(r"\.(xls[xmb]?|ods|jsonl?|ndjson|orc|avro|feather|arff)$", re.IGNORECASE)
_NOT_DATA = re.compile(
    r"\.(crc|md|rst|json|ya?ml|toml|xml|html|pdf|png|log|lock|tmp|py|ipynb|sql|sh|names)$"
    r"|(^|/)(readme|licen[cs]e|manifest)(\.txt)?$|\$folder\$$",
    re.IGNORECASE,
)


class DataFile(NamedTuple):
    root: Location
    name: str  # below the root
    stamp: Stamp | None = None  # None for dimbal's own copies, which a retry may write again
    keys: tuple[Any, ...] = ()  # the values of the listing's hive keys
    in_table: FileRows | None = None  # for a file of a Delta or Iceberg table

    def __str__(self) -> str:
        return str(self.location)

    @property
    def location(self) -> Location:
        return self.root / self.name

    @property
    def plain_name(self) -> str:
        """The name without the query of a signed link, which is a credential."""
        return self.name.partition("?")[0] if self.root.is_web else self.name


@dataclass(frozen=True)
class Listing:
    files: list[DataFile]  # in natural order, without the partitions that the filters prune
    keys: dict[str, type]
    left_out: list[str]  # visible files that are not data
    snapshot: Snapshot | None = None

    @property
    def fingerprint(self) -> str:
        """A hash that changes when the files that a job reads do."""
        entries: list[Any] = [(file.name, *(file.stamp or ()), *map(str, file.keys)) for file in self.files]
        if self.snapshot:  # Iceberg changes columns without making a snapshot.
            entries.append((self.snapshot.identity, self.snapshot.columns.description))
        return hashlib.blake2b(ascii(entries).encode(), digest_size=16).hexdigest()

    @property
    def shows_changes(self) -> bool:
        """False if a file could change and leave the fingerprint as it is."""
        return bool(self.snapshot) or all(file.stamp and file.stamp.version for file in self.files)

    def has_applied(self, condition: Filter) -> bool:
        """Whether the files were chosen by this filter, so that all their rows pass it."""
        places = [place for place, name in enumerate(self.keys) if name == condition.column]
        return any(all(condition.can_judge(file.keys[place]) for file in self.files) for place in places)

    def narrowed(self, hints: Sequence[Filter]) -> Listing:
        """Without the files in which a table's log shows that no row passes."""
        return replace(self, files=_files_of(self.snapshot, hints)) if self.snapshot else self


def list_snapshot(snapshot: Snapshot, filters: Sequence[Filter]) -> Listing:
    if not snapshot.files:
        raise DataError(f"There are no rows in {snapshot}. Check data.path and data.version.")
    if not (files := _files_of(snapshot, filters)):
        described = " and ".join(map(str, filters))
        raise DataError(f"No row of {snapshot} passes the filter {described}. Change data.filters.")
    return Listing(files, {}, [], snapshot)


def _files_of(snapshot: Snapshot, filters: Sequence[Filter]) -> list[DataFile]:
    """A table never changes a file, so the log keeps no version of it."""
    files, start = [], f"{snapshot.root.url}/"
    for location, size, rows in snapshot.files_that_may_pass(filters):
        root = snapshot.root if location.url.startswith(start) else location.parent
        files.append(DataFile(root, location.url[len(root.url) + 1 :], Stamp(size, ""), in_table=rows))
    return files


def list_files(locations: Sequence[Location], filters: Sequence[Filter]) -> Listing:
    if not locations:
        raise JobError("data.path is empty. Name a file, a folder, a glob or a URL.")
    by_url: dict[str, DataFile] = {}
    left_out: list[str] = []
    for location in locations:
        data, others = _find(location)
        by_url.update((f"{file.root.url}/{file.name}", file) for file in data)
        left_out += others
    files = [by_url[url] for url in sorted(by_url, key=natural_order)]
    if other := next((file for file in files if _OTHER_FORMAT.search(file.plain_name)), None):
        raise DataError(
            f"{other} is neither CSV nor Parquet. Save it as one of those, or leave it out of data.path."
        )
    files, keys = _with_keys(files)
    for position, (name, kind) in enumerate(keys.items()):
        for condition in (each.typed(kind) for each in filters if each.column == name):
            values = [file.keys[position] for file in files if file.keys[position] is not None]
            files = [file for file in files if condition.may_hold_for(file.keys[position])]
            if not files:
                span = f" Its partitions run from {min(values)} to {max(values)}." if values else ""
                raise DataError(f"No row passes the filter {condition}.{span} Change data.filters.")
    return Listing(files, keys, left_out)


def _find(location: Location) -> tuple[list[DataFile], list[str]]:
    """The data files at a location, and the names of its other visible files."""
    root, stamps = location, {}
    if location.is_local or location.is_web or not _GLOB.search(location.url):
        stamps = location.stamps()
    if list(stamps) == [""]:
        return [DataFile(location.parent, location.name, stamps[""])], []
    if not stamps and _GLOB.search(location.url):
        root, stamps = _expand(location)
    refuse_files_of_tables(root, stamps)
    visible = [name for name in stamps if not _HIDDEN.search(name)]
    # Hive writes an empty part as an empty file, but an empty `.parquet` file has been cut short.
    names = {n for n in visible if not _NOT_DATA.search(n) and (stamps[n].size or PARQUET_NAME.search(n))}
    names = {name for name in names if not name.lower().endswith(".txt")} or names
    if not names:
        raise DataError(f"There are no Parquet or CSV files at {location}. Check data.path.")
    others = [name for name in visible if name not in names and stamps[name].size]
    return [DataFile(root, name, stamps[name]) for name in names], sorted(others)


def _expand(pattern: Location) -> tuple[Location, dict[str, Stamp]]:
    """The folder above a glob's first wildcard, and the matching files below it."""
    root = pattern
    while _GLOB.search(root.url) and root.parent != root:
        root = root.parent
    seen: list[str] = []
    stamps = root.matching(pattern.url.removeprefix(root.url).lstrip("/"), seen.append)
    refuse_matches_in_tables(root, stamps, seen)
    return root, stamps


def _with_keys(files: list[DataFile]) -> tuple[list[DataFile], dict[str, type]]:
    """Read hive keys from the folders below each root, and from the last folders of the root itself."""
    above = {
        url: keys_in([*takewhile(lambda folder: "=" in folder, url.split("/")[::-1])][::-1])
        for url in {file.root.url for file in files}
    }
    texts = [above[file.root.url] | keys_in(file.name.split("/")[:-1]) for file in files]
    names = [name for name in texts[0] if all(name in keys for keys in texts)]
    for file, keys in zip(files, texts, strict=True):
        for name in keys.keys() - names - above[file.root.url].keys():
            lacking = next(other for other, has in zip(files, texts, strict=True) if name not in has)
            raise DataError(
                f"{lacking} is in no {name}= folder, but {file} is. Move it into its partition, or leave "
                "it out with a glob in data.path."
            )
    typed = {name: typed_values({keys[name] for keys in texts}) for name in names}
    keyed = [
        DataFile(file.root, file.name, file.stamp, tuple(typed[name][1].get(keys[name]) for name in names))
        for file, keys in zip(files, texts, strict=True)
    ]
    return keyed, {name: kind for name, (kind, _) in typed.items()}

"""Finds an Iceberg table's current metadata file, and reads the files that it names."""

import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from pyiceberg.exceptions import ResolveError, ValidationError
from pyiceberg.io import FileIO, InputFile
from pyiceberg.serializers import FromInputFile
from pyiceberg.table.metadata import TableMetadata

from dimbal.errors import DataError, DimbalError, JobError
from dimbal.read.snapshots.paths import located
from dimbal.storage import Location, redact

_NUMBERED = re.compile(r"v?(\d+)[-.][^/]*metadata\.json")
_MOST_RIVALS = 10


def in_catalog(table: Location) -> Location:
    """The metadata file of `iceberg://CATALOG/NAMESPACE.TABLE`, by pyiceberg's own configuration."""
    from pyiceberg.catalog import load_catalog
    from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError, NotInstalledError

    catalog, _, name = table.url.partition("://")[2].partition("/")
    remedy = "Write iceberg://CATALOG/NAMESPACE.TABLE, for a catalog in .pyiceberg.yaml or the environment."
    mistakes = (ValueError, NoSuchNamespaceError, NoSuchTableError, NotInstalledError)
    try:
        with table.reaching("look up", expected=mistakes):
            return located(load_catalog(catalog).load_table(name).metadata_location, table)
    except mistakes as error:
        cause = redact(str(error)).rstrip(".")  # It may quote the catalog's URI.
        raise JobError(f"Cannot find {table}: {cause}. {remedy}") from None


def in_folder(folder: Location, names: Collection[str]) -> Location:
    """The last of a folder's metadata files. Only a catalog knows which is current if two compete."""
    numbers = {name: int(found[1]) for name in names if (found := _NUMBERED.fullmatch(name))}
    ranked = sorted(numbers, key=lambda name: (numbers[name], name), reverse=True)
    if not ranked:
        raise _unknown_current(folder, "the metadata files are not numbered")
    # A number is used twice after a commit that failed, or if the table was dropped and made again.
    # If the dropped table had cleaned its first files away, the new one's numbers end before a gap.
    counts = Counter(numbers.values())
    if rivals := [name for name in ranked[1:] if counts[numbers[name]] > 1 or not counts[numbers[name] + 1]]:
        last = read_metadata(folder / ranked[0])
        earlier = {entry.metadata_file.rpartition("/")[2] for entry in last.metadata_log}
        for name in [name for name in rivals if name not in earlier][:_MOST_RIVALS]:
            is_tied = numbers[name] == numbers[ranked[0]]
            if is_tied or read_metadata(folder / name).last_updated_ms > last.last_updated_ms:
                raise _unknown_current(folder, f"it may be {ranked[0]} or {name}")
    return folder / ranked[0]


def read_metadata(file: Location) -> TableMetadata:
    with reading_table(file):
        return FromInputFile.table_metadata(_Input(file))


@contextmanager
def reading_table(metadata_file: Location) -> Iterator[None]:
    try:
        yield
    except DimbalError:
        raise
    except (ValidationError, ResolveError, ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(
            f"The Iceberg table of {metadata_file} is damaged, or uses what pyiceberg cannot read "
            f"({' '.join(str(error).split())[:300]}). Restore it, or copy its rows to plain Parquet."
        ) from None


class TableFiles(FileIO):
    """Lets pyiceberg read through `data.storage`. A table that was copied is read where it now lies."""

    def __init__(self, root: Location, written_at: str) -> None:
        super().__init__()
        self.root, self.written_at = root, f"{written_at.rstrip('/')}/"

    def locate(self, path: str) -> Location:
        return located(path.removeprefix(self.written_at), self.root)

    def new_input(self, location: str) -> InputFile:
        return _Input(self.locate(location))

    def new_output(self, location: str) -> Any:
        raise PermissionError("dimbal only reads tables")

    def delete(self, location: Any) -> None:
        raise PermissionError("dimbal only reads tables")


class _Input(InputFile):
    def __init__(self, file: Location) -> None:
        super().__init__(str(file))
        self.file = file

    def __len__(self) -> int:
        return len(self.file.read_bytes())

    def exists(self) -> bool:
        return self.file.exists()

    def open(self, seekable: bool = True) -> io.BytesIO:
        try:
            return io.BytesIO(self.file.read_bytes())
        except FileNotFoundError:
            raise DataError(
                f"The Iceberg table needs {self.file}, which is not there. Check data.path, or choose a "
                "data.version that has not expired."
            ) from None


def _unknown_current(folder: Location, why: str) -> DataError:
    return DataError(
        f"{folder} does not show which version of its Iceberg table is current: {why}. Set data.path to the "
        "current .metadata.json file, or to iceberg://CATALOG/NAMESPACE.TABLE."
    )

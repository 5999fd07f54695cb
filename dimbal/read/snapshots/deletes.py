"""Rows that a table has deleted without writing their file again. Workers read them, one file at a time."""

import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dimbal.errors import DataError
from dimbal.storage import Location

_VECTOR_MAGIC = (1681511377).to_bytes(4, "little")


class Deletes(Hashable, Protocol):
    def positions(self) -> np.ndarray:
        """The deleted rows' numbers in their data file."""


@lru_cache(maxsize=16)  # A table never changes a file, so nothing here goes stale.
def deleted_rows(deletes: tuple[Deletes, ...]) -> np.ndarray:
    """Sorted, and each once."""
    return np.unique(np.concatenate([np.empty(0, np.int64), *(each.positions() for each in deletes)]))


@dataclass(frozen=True)
class InlineVector:
    """A Delta deletion vector that is small enough for the log itself."""

    table: Location
    vector: bytes

    def positions(self) -> np.ndarray:
        with _reading(self.table):
            return _in_vector(self.vector)


@dataclass(frozen=True)
class StoredVector:
    """A Delta deletion vector in a file, which may hold others."""

    file: Location
    offset: int
    size: int

    def positions(self) -> np.ndarray:
        with _reading(self.file):
            return _in_frame(_contents(self.file)[self.offset : self.offset + self.size + 8])


@dataclass(frozen=True)
class PuffinVector:
    """An Iceberg deletion vector. Its file may hold those of other data files too."""

    file: Location
    data_path: str

    def positions(self) -> np.ndarray:
        with _reading(self.file):
            frame = _frames_by_data_file(self.file).get(self.data_path)
            return _in_frame(frame) if frame is not None else np.empty(0, np.int64)


@dataclass(frozen=True)
class PositionDeletes:
    """An Iceberg file that lists deleted rows by their data file's path and their position in it."""

    file: Location
    data_path: str

    def positions(self) -> np.ndarray:
        with _reading(self.file):
            return _positions_by_data_file(self.file).get(self.data_path, np.empty(0, np.int64))


# Neighbouring data files often share files of deletes. Parsing those for each would take quadratic time.
@lru_cache(maxsize=16)
def _frames_by_data_file(file: Location) -> dict[str | None, bytes]:
    from pyiceberg.table.puffin import PuffinFile

    puffin = PuffinFile(file.read_bytes())
    return {
        blob.properties.get("referenced-data-file"): puffin.get_blob_payload(blob)
        for blob in puffin.footer.blobs
    }


@lru_cache(maxsize=16)
def _positions_by_data_file(file: Location) -> dict[str, np.ndarray]:
    stored = pq.ParquetFile(pa.BufferReader(file.read_bytes()), read_dictionary=["file_path"])
    listed = stored.read(["file_path", "pos"], use_threads=False).unify_dictionaries()
    grouped = listed.group_by("file_path", use_threads=False).aggregate([("pos", "list")])
    return {
        path.as_py(): positions.values.to_numpy()
        for path, positions in zip(grouped["file_path"], grouped["pos_list"], strict=True)
    }


@lru_cache(maxsize=2)
def _contents(file: Location) -> bytes:
    return file.read_bytes()


@contextmanager
def _reading(file: Location) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DataError(
            f"{file} lists a table's deleted rows, but is not there. If old files have been cleaned away, "
            "choose a later data.version."
        ) from None
    except (ValueError, IndexError, OSError) as error:
        raise DataError(
            f"The deleted rows in {file} cannot be read ({error}). Restore it, or choose another "
            "data.version."
        ) from None


def _in_frame(frame: bytes) -> np.ndarray:
    """Both formats store a vector between its length and its checksum."""
    vector = frame[4:-4]
    if zlib.crc32(vector) != int.from_bytes(frame[-4:], "big"):
        raise ValueError("the checksum differs")
    return _in_vector(vector)


def _in_vector(vector: bytes) -> np.ndarray:
    from pyroaring import BitMap64

    if not vector.startswith(_VECTOR_MAGIC):
        raise ValueError("it is not a portable Roaring bitmap")
    return np.array(BitMap64.deserialize(vector[4:]).to_array(), np.int64)

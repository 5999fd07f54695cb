"""Opens listed files, with errors that name the file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from dimbal.engine import capacity, compute, task
from dimbal.errors import DataError
from dimbal.read.listing import DataFile

T = TypeVar("T")
R = TypeVar("R")

_SMALL_FILE_BYTES = 2**16
_MOST_FILES_PER_TASK = 512


async def in_batches(name: str, function: Callable[..., list[R]], items: Sequence[T], *args: Any) -> list[R]:
    """The joined results of `function(batch, *args)`, in batches that keep every thread busy."""
    size = max(1, min(_MOST_FILES_PER_TASK, len(items) // (4 * capacity().threads)))
    batches = [task(name, function, items[i : i + size], *args) for i in range(0, len(items), size)]
    return [result for results in await compute(batches) for result in results]


@contextmanager
def opened(file: DataFile, read_ahead: bool = False) -> Iterator[Any]:
    """The file's bytes, as they were when it was listed."""
    location, listed = file.location, file.stamp
    try:
        with location.reaching("read", expected=FileNotFoundError):
            try:
                with location.open(listed.size if listed else None, read_ahead) as handle:
                    yield handle
            finally:  # Afterwards, so that a change during the read is caught too.
                if listed and not listed.still_holds(location.stamp()):
                    raise DataError(
                        f"{file} changed during the run. Run again once nothing else writes to the input."
                    )
    except FileNotFoundError:
        remedy = "Run again once nothing else changes the input"
        if file.in_table:
            remedy = "Choose a data.version whose files have not been cleaned away"
        raise DataError(
            f"{file} was listed, but is not there to read. {remedy}, and check that every worker sees "
            "this path."
        ) from None


@contextmanager
def parquet_reader(
    file: DataFile, footer: pq.FileMetaData | None = None, streaming: bool = False
) -> Iterator[pq.ParquetReader]:
    """The reader inside `ParquetFile`. That class opens slowly, as it indexes every column in Python."""
    with opened(file) as handle:
        try:
            small = file.stamp and file.stamp.size <= _SMALL_FILE_BYTES
            reader = pq.ParquetReader()
            reader.open(
                pa.BufferReader(handle.read()) if small else handle,
                metadata=footer,
                buffer_size=2**19 if streaming else 0,
                # This joins requests, but reads on Arrow's threads, which must not share an SSH connection.
                pre_buffer=not (small or streaming) and (file.root.is_object_store or file.root.is_web),
                coerce_int96_timestamp_unit="us",  # Nanoseconds would overflow after the year 2262.
                page_checksum_verification=True,
            )
            yield reader
        except (pa.ArrowException, OSError) as error:
            # Arrow reports damaged bytes as a bare OSError; the storage's own errors say more.
            from_storage = isinstance(error, OSError) and (error.errno or type(error) is not OSError)
            if from_storage or isinstance(error, MemoryError):
                raise
            raise DataError(
                f"{file} is cut short, damaged or not Parquet ({str(error).strip().rstrip('.')}). Write it "
                "again or move it out of the input. If it is text, end its name in .csv."
            ) from None

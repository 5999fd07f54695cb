"""Splits CSV files into cells with DuckDB, on a worker. Cells stay text until every file is counted."""

import csv
import glob
import io
import re
import tempfile
import zipfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TextIO

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from fsspec.compression import compr
from fsspec.utils import infer_compression

from dimbal.errors import DataError
from dimbal.read.csv.cells import CellCounts, count_cells, needs_text
from dimbal.read.csv.dialect import HEAD_LINES, connect, find_dialect
from dimbal.read.csv.exponents import written_out
from dimbal.read.csv.layout import CsvLayout, find_layout
from dimbal.read.csv.totals import split_off_totals
from dimbal.read.files import opened
from dimbal.read.listing import DataFile
from dimbal.read.options import CsvOptions
from dimbal.read.regrouping import in_file_sizes
from dimbal.read.uses import Uses
from dimbal.storage import Location

_CHUNK_CHARACTERS = 2**22
_BATCH_CELLS = 2**19
_SPACES_ONLY = re.compile(r"^[ \t]+$", re.MULTILINE)
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst|zip)$", re.IGNORECASE)
_BAD_CSV = duckdb.InvalidInputException, duckdb.BinderException, csv.Error


@dataclass
class ParsedFile:
    file: DataFile
    layout: CsvLayout | None = None  # None if the file is blank
    parts: list[Location] = field(default_factory=list)  # Arrow streams of cells
    columns: dict[str, CellCounts] = field(default_factory=dict)
    totals: list[str] = field(default_factory=list)  # the titles of the total rows that were left out


def parse_files(
    files: Sequence[tuple[DataFile, Location]], options: CsvOptions, uses: Uses
) -> list[ParsedFile]:
    with connect() as database:
        return [_parse(database, file, folder, options, uses) for file, folder in files]


def read_part(part: Location) -> pa.Table:
    return pa.ipc.open_stream(part.read_bytes()).read_all()


def _parse(database: Any, file: DataFile, folder: Location, options: CsvOptions, uses: Uses) -> ParsedFile:
    # The system's temporary folder is often memory, so prefer the scratch folder's disk.
    disk = folder if folder.is_local else Location(tempfile.gettempdir())
    with disk.reaching("write"):
        Path(disk.url).mkdir(parents=True, exist_ok=True)
        workspace = tempfile.TemporaryDirectory(dir=disk.url)
    with workspace:
        plain = Path(workspace.name, "plain.csv")
        try:
            with disk.reaching("write", expected=_BAD_CSV):
                parsed = ParsedFile(file, _copy_as_utf8(database, file, plain, options))
            if parsed.layout:
                _save_cells(parsed, _batches(database, plain, parsed.layout), folder, options, uses)
        except (*_BAD_CSV, OSError) as error:
            cause = str(error).partition("Possible")[0].removeprefix("Invalid Input Error: ")
            cause = " ".join(line[:200] for line in cause.replace(str(plain), str(file)).split("\n") if line)
            raise DataError(
                f"Cannot split {file} into columns. {cause.rstrip('. ')}. Mend that line, or set "
                "data.csv.separator, data.csv.quote, data.csv.escape or data.csv.skip_rows."
            ) from None
    return parsed


def _copy_as_utf8(database: Any, file: DataFile, plain: Path, options: CsvOptions) -> CsvLayout | None:
    """Copy the data lines to `plain`. The lines above them become blank, so errors give true line numbers."""
    with closing(_decoded(file, options)) as text, open(plain, "w", encoding="utf-8", newline="") as copy:
        dialect = find_dialect(database, head := next(text), options, plain.parent)
        lines = io.StringIO(dialect.without_padding(head)).readlines()
        layout = find_layout(str(file), lines, options, dialect)
        skipped = layout.lines_before_data if layout else 0
        copy.writelines(["\n" * skipped, *lines[skipped:]])
        copy.writelines(map(dialect.without_padding, text))
    return layout


def _decoded(file: DataFile, options: CsvOptions) -> Generator[str, None, None]:
    """The file's first lines, then the rest in chunks of whole lines."""
    with opened(file, read_ahead=True) as handle:
        try:
            text = _as_text(handle, file.plain_name.lower(), options.encoding)
            chunk = "".join("\n" for _ in islice(text, options.skip_rows or 0))
            chunk += "".join(islice(text, HEAD_LINES))
            while True:
                if "\0" in chunk:
                    raise DataError(
                        f"{file} has a NUL byte, so it is damaged or is not {options.encoding} text. Remove "
                        "the byte, or set data.csv.encoding, such as utf-16."
                    )
                yield _SPACES_ONLY.sub("", chunk) if " \n" in chunk or "\t\n" in chunk else chunk
                if not (chunk := text.read(_CHUNK_CHARACTERS) + text.readline()):
                    return
        except UnicodeError:
            raise DataError(
                f"{file} is not {options.encoding} text. Set data.csv.encoding, such as cp1252 or utf-16."
            ) from None
        except Exception as error:  # Every codec has exceptions of its own.
            is_explained = isinstance(error, DataError) or getattr(error, "errno", None)
            if is_explained or not _COMPRESSED.search(file.plain_name):
                raise
            raise DataError(f"{file} is cut short or damaged ({error}). Write it again.") from None


def _as_text(handle: Any, name: str, encoding: str) -> TextIO:
    if name.endswith(".zst"):  # fsspec would need another package for this one.
        handle = pa.CompressedInputStream(handle, "zstd")
    elif name.endswith(".zip"):
        archive = zipfile.ZipFile(handle)
        members = [member for member in archive.namelist() if not re.search("^__MACOSX|/$", member)]
        if len(members) != 1:
            raise DataError(f"{name} holds {len(members)} files. Unpack it, and name those to read.")
        handle = archive.open(members[0])
    else:
        handle = compr[infer_compression(name)](handle, mode="rb")
    return io.TextIOWrapper(handle, "utf-8-sig" if encoding == "utf-8" else encoding)


def _batches(database: Any, plain: Path, layout: CsvLayout) -> Iterator[pa.Table]:
    """Cells without the spaces around them, and without blank rows."""
    rows = database.read_csv(
        glob.escape(str(plain)),
        columns={f"column{i}": "VARCHAR" for i in range(len(layout.names))},
        sep=layout.dialect.separator,
        quotechar=layout.dialect.quote,
        escapechar=layout.dialect.escape,
        header=False,
        auto_detect=False,
        strict_mode=True,
        hive_partitioning=False,
        buffer_size=2**23,
    )
    for batch in rows.arrow(max(2048, _BATCH_CELLS // len(layout.names))):
        columns = [pc.utf8_trim_whitespace(column.fill_null("")) for column in batch.columns]
        filled = reduce(pc.or_, (pc.not_equal(column, "") for column in columns))
        table = pa.table(columns, names=layout.names)
        yield table.filter(filled) if filled.false_count else table


def _save_cells(
    parsed: ParsedFile,
    batches: Iterator[pa.Table],
    folder: Location,
    options: CsvOptions,
    uses: Uses,
) -> None:
    """Write the cells to `folder`, and add the files written and the counts of their cells to `parsed`."""
    row = 1
    for table, following in pairwise(chain(in_file_sizes(batches), [None])):
        assert table is not None
        if following is None:
            table, parsed.totals = split_off_totals(table, map(read_part, parsed.parts))
        if not len(table):
            continue
        table = written_out(table, uses, options.text)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        parsed.parts.append(folder / f"{len(parsed.parts)}.arrows")
        parsed.parts[-1].write_bytes(sink.getvalue(), durable=False)
        for name, cells in zip(table.column_names, table.columns, strict=True):
            counts = count_cells(cells.combine_chunks(), str(parsed.file), row, options)
            counts.needs_text = name in uses.codes and needs_text(cells.combine_chunks())
            parsed.columns.setdefault(name, CellCounts()).add(counts)
        row += len(table)

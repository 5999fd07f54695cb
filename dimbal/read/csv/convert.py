"""Converts CSV files to Parquet files that share one schema."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from dimbal import events
from dimbal.errors import DataError, JobError, did_you_mean
from dimbal.read.csv.cells import CellCounts
from dimbal.read.csv.inference import ColumnType, infer_types
from dimbal.read.csv.layout import UNNAMED
from dimbal.read.csv.parsing import ParsedFile, parse_files, read_part
from dimbal.read.csv.values import as_values
from dimbal.read.files import in_batches
from dimbal.read.footers import Columns, require_rows, require_same_columns
from dimbal.read.listing import DataFile
from dimbal.read.options import CsvOptions
from dimbal.read.pieces import Piece
from dimbal.read.regrouping import write_copy
from dimbal.read.uses import Uses
from dimbal.storage import Location


async def convert(
    files: Sequence[DataFile], options: CsvOptions, uses: Uses, scratch: Location
) -> tuple[Columns, list[Piece]]:
    folders = [(file, scratch / str(number)) for number, file in enumerate(files)]
    everything = await in_batches("read-csv", parse_files, folders, options, uses)
    layouts = {parsed.file: parsed.layout for parsed in everything if parsed.layout and parsed.parts}
    require_rows(layouts, files)
    columns: dict[str, CellCounts] = {}
    for parsed in everything:
        for name, cells in parsed.columns.items():
            columns.setdefault(name, CellCounts()).add(cells)
    # Spreadsheets save empty columns beside a table.
    columns = {name: cells for name, cells in columns.items() if cells.firsts or not name.startswith(UNNAMED)}
    require_same_columns({file: [*filter(columns.get, layout.names)] for file, layout in layouts.items()})
    for name in sorted(set(options.text) - columns.keys()):
        raise JobError(f"data.csv.text names no column {name!r}. {did_you_mean(name, columns)}")
    _announce([parsed for parsed in everything if parsed.parts])
    types = infer_types(columns, options, uses, {layout.dialect.separator for layout in layouts.values()})
    parts = [(parsed.file, part) for parsed in everything for part in parsed.parts]
    pieces = await in_batches("read-csv-types", _write_values, parts, types)
    schema = pa.schema({name: kind.type for name, kind in types.items()})
    index = frozenset({f"{UNNAMED}0", "__index_level_0__"})
    commas = any(kind.decimal == "," for kind in types.values())
    money = {name: kind.money for name, kind in types.items() if kind.money}
    return Columns(schema, frozenset(), index, commas, money), pieces


def _announce(files: Sequence[ParsedFile]) -> None:
    """Log each guess, and the total rows that were left out, for the first file that had them."""
    guesses: dict[str, DataFile] = {}
    for parsed in files:
        for guess in parsed.layout.guesses if parsed.layout else ():
            guesses.setdefault(guess, parsed.file)
    for guess, file in guesses.items():
        events.note(f"In {file.plain_name}, {guess}.")
    if totalled := [parsed for parsed in files if parsed.totals]:
        titles, more = " and ".join(map(repr, totalled[0].totals)), len(totalled) - 1
        others = f", and those of {more:,} more files" if more else ""
        events.note(f"Left out the {titles} row at the end of {totalled[0].file.plain_name}{others}.")


def _write_values(parts: Sequence[tuple[DataFile, Location]], types: Mapping[str, ColumnType]) -> list[Piece]:
    pieces = []
    for file, part in parts:
        cells, columns = read_part(part), {}
        for name, kind in types.items():
            try:
                columns[name] = as_values(cells[name].combine_chunks(), kind)
            except ValueError as error:
                raise DataError(
                    f"Cannot read column {name!r} of {file}: {error}. Mend the cell, add it to "
                    "data.csv.missing, or list the column in data.csv.text."
                ) from None
        pieces += write_copy(pa.table(columns), DataFile(part.parent, f"{part.name}.parquet", keys=file.keys))
    return pieces

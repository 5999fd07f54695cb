"""CSV files to Parquet pieces that all have the same types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pyarrow as pa

from dimbal import events
from dimbal.errors import DataError, JobError, did_you_mean
from dimbal.read.csv.cells import Tally
from dimbal.read.csv.kinds import Kind, decide
from dimbal.read.csv.layout import UNNAMED, Layout
from dimbal.read.csv.text import read_part, split_files
from dimbal.read.csv.values import as_values
from dimbal.read.files import in_batches
from dimbal.read.footers import Columns, require_same_columns
from dimbal.read.listing import DataFile
from dimbal.read.options import CsvOptions
from dimbal.read.pieces import Piece
from dimbal.read.recut import write_copy
from dimbal.read.uses import Uses
from dimbal.storage import Location


async def convert(
    files: Sequence[DataFile], options: CsvOptions, uses: Uses, scratch: Location
) -> tuple[Columns, list[Piece]]:
    folders = [(file, scratch / str(number)) for number, file in enumerate(files)]
    splits = await in_batches("read-csv", split_files, folders, options, uses.codes)
    layouts = {split.file: split.layout for split in splits if split.layout and split.parts}
    if not layouts:
        raise DataError(f"{files[0] if len(files) == 1 else files[0].root} has no rows. Check data.path.")
    tallies: dict[str, Tally] = {}
    for split in splits:
        for name, cells in split.tallies.items():
            tallies.setdefault(name, Tally()).add(cells)
    # Spreadsheets save empty columns beside a table.
    tallies = {name: cells for name, cells in tallies.items() if cells.firsts or not name.startswith(UNNAMED)}
    require_same_columns(
        {file: [n for n in layout.names if n in tallies] for file, layout in layouts.items()}
    )
    for name in sorted(set(options.text) - tallies.keys()):
        raise JobError(f"data.csv.text names no column {name!r}. {did_you_mean(name, tallies)}")
    _announce(layouts, options)
    if totalled := [split for split in splits if split.totals]:
        titles, more = " and ".join(map(repr, totalled[0].totals)), len(totalled) - 1
        events.note(
            f"Left out the {titles} row at the end of {totalled[0].file.plain_name}"
            + (f", and those of {more:,} more files." if more else ".")
        )
    kinds = decide(tallies, options, uses, {layout.separator for layout in layouts.values()})
    parts = [(split.file, part) for split in splits for part in split.parts]
    pieces = await in_batches("read-csv-types", _write_values, parts, kinds)
    schema = pa.schema({name: kind.type for name, kind in kinds.items()})
    index = frozenset({f"{UNNAMED}0", "__index_level_0__"})
    return Columns(schema, frozenset(), index, any(kind.decimal == "," for kind in kinds.values())), pieces


def _announce(layouts: Mapping[DataFile, Layout], options: CsvOptions) -> None:
    """Each choice is told once, for the first file that needed it."""
    choices: dict[str, DataFile] = {}
    for file, layout in layouts.items():
        if layout.separator != "," and options.separator is None and len(layout.names) > 1:
            choices.setdefault(f"columns are separated by {layout.separator!r}", file)
        if layout.title_lines:
            choices.setdefault(
                f"the header is on line {layout.title_lines + 1}, and what is above it is skipped", file
            )
        if not layout.has_header and options.header is None:
            names = f"column0 to {layout.names[-1]}"
            choices.setdefault(f"there is no header (see data.csv.header), so the columns are {names}", file)
    for choice, file in choices.items():
        events.note(f"In {file.plain_name}, {choice}.")


def _write_values(parts: Sequence[tuple[DataFile, Location]], kinds: Mapping[str, Kind]) -> list[Piece]:
    pieces = []
    for file, part in parts:
        cells, columns = read_part(part), {}
        for name, kind in kinds.items():
            try:
                columns[name] = as_values(cells[name].combine_chunks(), kind)
            except ValueError as error:
                raise DataError(
                    f"Cannot read column {name!r} of {file}: {error}. Mend the cell, add it to "
                    "data.csv.missing, or list the column in data.csv.text."
                ) from None
        pieces += write_copy(pa.table(columns), DataFile(part.parent, f"{part.name}.parquet", keys=file.keys))
    return pieces

"""Checks every Parquet footer before work starts, and finds one schema that fits all the files."""

from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dimbal.errors import DataError
from dimbal.read.files import in_batches, parquet_reader
from dimbal.read.listing import DataFile
from dimbal.read.pieces import Piece
from dimbal.read.uses import Money

_PANDAS_INDEX = "__index_level_"


@dataclass(frozen=True, eq=False)
class Columns:
    """A plain schema, and the columns that were saved as categories or as a pandas index."""

    schema: pa.Schema
    dictionary: frozenset[str]
    index: frozenset[str]
    decimal_commas: bool = False  # CSV only
    money: Mapping[str, Money] | None = None  # CSV only


async def read_row_groups(files: Sequence[DataFile]) -> tuple[Columns, list[Piece]]:
    """The columns that the files share, and each row group that has rows."""
    footers = zip(files, await in_batches("read-footers", _read_footers, files), strict=True)
    columns, groups = {}, []
    for file, (in_file, sizes, live) in footers:
        if any(live):
            columns[file] = in_file
            groups += [
                Piece(file, group, 0, count, sizes[group]) for group, count in enumerate(live) if count
            ]
    require_rows(groups, files)
    return await _unify(columns), groups


def _read_footers(files: Sequence[DataFile]) -> list[tuple[Columns, list[int], list[int]]]:
    """Each file's columns, and the rows of its row groups with and without those that its table deleted."""
    footers = []
    last: Any = None
    for file in files:
        with parquet_reader(file) as reader:
            metadata, table = reader.metadata, file.in_table
            schema = table.columns.schema if table else reader.schema_arrow
            if not (last and last.equals(schema)):  # Consecutive files share equal columns.
                columns, last = _columns_of(file, schema), schema
            sizes = [metadata.row_group(i).num_rows for i in range(reader.num_row_groups)]
        footers.append((columns, sizes, table.live_counts(sizes) if table else sizes))
    return footers


async def _unify(by_file: dict[DataFile, Columns]) -> Columns:
    """The columns in the first file's order, each in a type that holds every file's values."""
    examples: dict[Columns, DataFile] = {}
    for file, columns in by_file.items():
        examples.setdefault(columns, file)
    types = {columns: {field.name: field.type for field in columns.schema} for columns in examples}
    names = _shared_names({file: list(types[columns]) for columns, file in examples.items()})
    unified = {name: next(iter(types.values()))[name] for name in names}
    if differing := [name for name in names if len({each[name] for each in types.values()}) > 1]:
        # The type of a column with no values means nothing: writers pick null, double or string for it.
        filled = await in_batches("read-footers", _filled_columns, list(by_file), differing)
        for name in differing:
            first_files: dict[pa.DataType, DataFile] = {}
            for (file, columns), with_values in zip(by_file.items(), filled, strict=True):
                if name in with_values:
                    first_files.setdefault(types[columns][name], file)
            unified[name] = _common_type(name, first_files)
    dictionary = frozenset(name for columns in examples for name in columns.dictionary)
    index = frozenset(name for columns in examples for name in columns.index)
    return Columns(pa.schema(unified), dictionary, index)


def require_rows(with_rows: Sized, files: Sequence[DataFile]) -> None:
    if not with_rows:
        raise DataError(f"{files[0] if len(files) == 1 else files[0].root} has no rows. Check data.path.")


def require_same_columns(names_by_file: dict[DataFile, list[str]]) -> None:
    (first, expected), *others = names_by_file.items()
    for file, names in others:
        for name in sorted(set(names) ^ set(expected)):
            has, lacks = (file, first) if name in names else (first, file)
            raise DataError(
                f"Column {name!r} is absent from {lacks}, but is in {has}. Give the files the same columns, "
                "or choose those that agree with data.path or data.filters."
            )


def require_distinct_names(file: DataFile, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"{file} has {count} columns named {name!r}. Give each a name of its own.")


def _shared_names(names_by_file: dict[DataFile, list[str]]) -> list[str]:
    """pandas saves an unnamed index for some frames and not for others, so that one may be absent."""
    everywhere = set.intersection(*map(set, names_by_file.values()))
    required = {
        file: [name for name in names if name in everywhere or not name.startswith(_PANDAS_INDEX)]
        for file, names in names_by_file.items()
    }
    require_same_columns(required)
    return next(iter(required.values()))


def _columns_of(file: DataFile, schema: pa.Schema) -> Columns:
    require_distinct_names(file, schema.names)
    saved = schema.pandas_metadata or {}
    # Arrow restores only dictionaries of text; pandas's metadata also lists numeric categories.
    dictionary = {c.get("field_name") for c in saved.get("columns", ()) if c["pandas_type"] == "categorical"}
    dictionary |= {field.name for field in schema if pa.types.is_dictionary(field.type)}
    index = {name for name in saved.get("index_columns", ()) if isinstance(name, str)}
    index |= {name for name in schema.names if name.startswith(_PANDAS_INDEX)}
    plain = pa.schema({field.name: _plain(field.type) for field in schema})
    return Columns(plain, frozenset(dictionary), frozenset(index))


def _plain(kind: pa.DataType) -> pa.DataType:
    """A type that all of Arrow's and pandas's functions take."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    wider = {"string_view": pa.large_string(), "binary_view": pa.large_binary(), "halffloat": pa.float32()}
    return wider.get(str(kind), kind)


def _filled_columns(files: Sequence[DataFile], names: Sequence[str]) -> list[set[str]]:
    filled = []
    for file in files:
        with parquet_reader(file, streaming=True) as reader:
            filled.append({name for name in names if _has_values(reader, name)})
    return filled


def _has_values(reader: Any, name: str) -> bool:
    leaves = [i for i, path in enumerate(reader.column_paths) if path[0] == name]
    batches = reader.iter_batches(8192, range(reader.num_row_groups), leaves, use_threads=False)
    return any(batch[0].null_count < len(batch) for batch in batches)


def _common_type(name: str, first_files: dict[pa.DataType, DataFile]) -> pa.DataType:
    common = pa.null()
    for kind, file in first_files.items():
        pair = [common, kind]
        if all(getattr(each, "tz", None) for each in pair) and common.tz != kind.tz:
            pair = [pa.timestamp(each.unit, "UTC") for each in pair]
        try:
            schemas = [pa.schema({name: each}) for each in pair]
            common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            first_kind, first = next(iter(first_files.items()))
            raise DataError(
                f"Column {name!r} is {kind} in {file}, but {first_kind} in {first}. Write it with one type, "
                "or choose the files that agree with data.path or data.filters."
            ) from None
    return common

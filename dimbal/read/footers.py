"""Every file's footer, checked up front, and the one schema that all their columns fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from dimbal.errors import DataError
from dimbal.read.files import in_batches, parquet_reader
from dimbal.read.listing import DataFile

_PANDAS_INDEX = "__index_level_"


@dataclass(frozen=True, eq=False)
class Columns:
    """A schema without dictionaries or metadata, and what those said."""

    schema: pa.Schema
    dictionary: frozenset[str]
    index: frozenset[str]
    decimal_commas: bool = False  # CSV only


class Footer(NamedTuple):
    columns: Columns  # one object for a run of files that agree
    group_rows: tuple[int, ...]


def read_footers(files: Sequence[DataFile]) -> list[Footer]:
    footers: list[Footer] = []
    last: Any = None
    for file in files:
        with parquet_reader(file) as reader:
            metadata, schema = reader.metadata, reader.schema_arrow
            columns = footers[-1].columns if last and last.equals(schema) else _columns_of(file, schema)
            rows = tuple(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))
        footers.append(Footer(columns, rows))
        last = schema
    return footers


async def unify(files: Sequence[DataFile], footers: Sequence[Footer]) -> Columns:
    """The columns in the first file's order, each in a type that holds every file's values."""
    examples: dict[Columns, DataFile] = {}
    for file, footer in zip(files, footers, strict=True):
        examples.setdefault(footer.columns, file)
    types = {columns: {field.name: field.type for field in columns.schema} for columns in examples}
    names = _shared_names({examples[columns]: list(own) for columns, own in types.items()})
    unified = {name: next(iter(types.values()))[name] for name in names}
    if disputed := [name for name in names if len({own[name] for own in types.values()}) > 1]:
        # A column with no values says nothing by its type: writers pick null, double or string for it.
        filled = await in_batches("read-footers", _filled_columns, files, disputed)
        for name in disputed:
            holders: dict[pa.DataType, DataFile] = {}
            for file, footer, with_values in zip(files, footers, filled, strict=True):
                if name in with_values:
                    holders.setdefault(types[footer.columns][name], file)
            unified[name] = _common_type(name, holders)
    return Columns(
        pa.schema(unified),
        frozenset(name for columns in examples for name in columns.dictionary if name in unified),
        frozenset(name for columns in examples for name in columns.index if name in unified),
    )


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
    kept = {
        file: [name for name in names if name in everywhere or not name.startswith(_PANDAS_INDEX)]
        for file, names in names_by_file.items()
    }
    require_same_columns(kept)
    return next(iter(kept.values()))


def _columns_of(file: DataFile, schema: pa.Schema) -> Columns:
    require_distinct_names(file, schema.names)
    saved = schema.pandas_metadata or {}
    # Arrow restores only dictionaries of text; pandas's own notes tell of categories that are numbers.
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


def _common_type(name: str, holders: dict[pa.DataType, DataFile]) -> pa.DataType:
    common = pa.null()
    for kind, file in holders.items():
        pair = [common, kind]
        if all(getattr(each, "tz", None) for each in pair) and common.tz != kind.tz:
            pair = [pa.timestamp(each.unit, "UTC") for each in pair]
        try:
            schemas = [pa.schema({name: each}) for each in pair]
            common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            first_kind, first = next(iter(holders.items()))
            raise DataError(
                f"Column {name!r} is {kind} in {file}, but {first_kind} in {first}. Write it with one type, "
                "or choose the files that agree with data.path or data.filters."
            ) from None
    return common

"""Filters on the columns inside files: first on each row group's statistics, then on its rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dimbal.errors import JobError, did_you_mean
from dimbal.read.filters import COMPARISONS, MEMBERSHIPS, Filter

_PYTHON_TYPES = {
    pa.types.is_boolean: bool,
    pa.types.is_integer: int,
    pa.types.is_floating: float,
    pa.types.is_decimal: Decimal,
    pa.types.is_date: date,
    pa.types.is_timestamp: datetime,
    pa.types.is_string: str,
    pa.types.is_large_string: str,
}


def bind(condition: Filter, schema: pa.Schema) -> Filter:
    """The filter with its values in the column's own type, precision and time zone."""
    name = condition.column
    if name not in schema.names:
        raise JobError(f"data.filters names no column {name!r}. {did_you_mean(name, schema.names)}")
    kind = schema.field(name).type
    python_type = next((python for fits, python in _PYTHON_TYPES.items() if fits(kind)), None)
    if python_type is None:
        raise JobError(f"Column {name!r} has the type {kind}, which data.filters cannot compare.")
    values: Any = condition.typed(python_type).values
    if python_type is float:
        values = pa.array(values, kind).to_pylist()
    elif python_type is datetime:
        values = [_in_zone(value, kind.tz) for value in values]
    return replace(condition, values=tuple(values))


def bind_hints(hints: Sequence[Filter], schema: pa.Schema) -> list[Filter]:
    """Those that fit their column. The order of text says too little about the values that it spells."""
    bound = []
    for hint in hints:
        with suppress(JobError):
            bound.append(bind(hint, schema))
    return [hint for hint in bound if not isinstance(hint.values[0], str)]


def may_pass(reader: Any, group: int, conditions: Sequence[Filter]) -> bool:
    """False if the footer shows that no row of the group passes."""
    paths = reader.column_paths
    for condition in conditions:
        stats = reader.metadata.row_group(group).column(paths.index([condition.column])).statistics
        # Bounds that Python cannot hold or compare, as for INT96 and half floats, rule nothing out.
        with suppress(TypeError, ValueError, OverflowError):
            bounded = stats and stats.has_min_max and stats.min <= stats.max  # Old writers saved NaN.
            if bounded and not condition.may_hold_between(stats.min, stats.max):
                return False
    return True


def passing(table: pa.Table, conditions: Sequence[Filter]) -> pa.ChunkedArray:
    return reduce(pc.and_, (passes_filter(table[each.column], each) for each in conditions))


def passes_filter(column: pa.ChunkedArray, condition: Filter) -> pa.ChunkedArray:
    try:
        if condition.op not in MEMBERSHIPS:
            mask = pc.call_function(COMPARISONS[condition.op][1], [column, pa.scalar(condition.values[0])])
        else:
            mask = pc.is_in(column, _members(condition.values, column.type))
            mask = mask if condition.op == "in" else pc.invert(mask)
    except pa.ArrowException as error:
        raise JobError(f"The filter {condition} in data.filters cannot be applied: {error}.") from None
    return pc.and_not(mask, column.is_null(nan_is_null=True))


def _members(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Those of the values that the type can hold. No row can equal the others."""
    members = []
    for value in values:
        with suppress(pa.ArrowInvalid, OverflowError):
            if pa.scalar(value, kind).as_py() == value:
                members.append(value)
    return pa.array(members, kind)


def _in_zone(moment: datetime, zone: str | None) -> datetime:
    """A time with no zone is in the column's zone, and a column with no zone is in UTC."""
    if moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=UTC if zone else None)
    if not zone:
        return moment
    return pc.assume_timezone(pa.scalar(moment), zone, ambiguous="earliest", nonexistent="latest").as_py()

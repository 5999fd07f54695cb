"""Filters on the columns inside files: first on each row group's statistics, then on its rows."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dimbal.errors import JobError, did_you_mean
from dimbal.read.filters import COMPARISONS, Filter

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
_NANOSECOND_SPAN = timedelta(microseconds=2**63 // 1000)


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
        # In float32, 0.1 is the float nearest to it, but 1e-60 is not zero.
        pairs = zip(values, pa.array(values, kind).to_pylist(), strict=True)
        values = [near if math.isclose(near, value, rel_tol=1e-3) else value for value, near in pairs]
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
        if condition.op[0] in "<>":
            mask = _in_order(column, condition.op, condition.values[0])
        else:
            members = _members(condition.values, column.type)
            mask = pc.equal(column, members[0]) if len(members) == 1 else pc.is_in(column, members)
            mask = mask if condition.op in ("==", "in") else pc.invert(mask)
    except pa.ArrowException as error:
        raise JobError(f"The filter {condition} in data.filters cannot be applied: {error}.") from None
    return pc.and_not(mask, column.is_null(nan_is_null=True))


def _in_order(column: pa.ChunkedArray, op: str, value: Any) -> pa.ChunkedArray:
    """Arrow would cast both sides to a common type, which may round or overflow."""
    compare, function = COMPARISONS[op]
    if limits := _limits(column.type):
        if not limits[0] <= value <= limits[1]:
            return pa.chunked_array([pa.repeat(compare(limits[0], value), len(column))])
        # Among integers, `> 2.5` is `> 2`, and `< 2.5` is `< 3`.
        value = _rounded(value, column.type, ROUND_FLOOR if op in (">", "<=") else ROUND_CEILING)
    return pc.call_function(function, [column, pa.scalar(value, column.type if limits else None)])


def _members(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Those of the values that the type can hold. No row can equal the others."""
    if limits := _limits(kind):
        inside = [value for value in values if limits[0] <= value <= limits[1]]
        values = [held for value in inside if (held := _rounded(value, kind, ROUND_FLOOR)) == value]
    members = [value for value in values if pa.scalar(value, kind).as_py() == value]
    if pa.types.is_floating(kind) and 0 in members:
        members += [0.0, -0.0]  # Arrow looks a value up by its bits.
    return pa.array(members, kind)


def _limits(kind: pa.DataType) -> tuple[Any, Any] | None:
    """The type's least and greatest values, if a filter's value can lie beyond them."""
    if pa.types.is_integer(kind):
        lowest = -(2 ** (kind.bit_width - 1)) if pa.types.is_signed_integer(kind) else 0
        return lowest, lowest + 2**kind.bit_width - 1
    if pa.types.is_decimal(kind):
        digits = f"{'9' * kind.precision}e{-kind.scale}"
        return Decimal(f"-{digits}"), Decimal(digits)
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        epoch = datetime(1970, 1, 1, tzinfo=UTC if kind.tz else None)
        return epoch - _NANOSECOND_SPAN, epoch + _NANOSECOND_SPAN
    return None


def _rounded(value: Any, kind: pa.DataType, direction: str) -> Any:
    """The next value of the type in that direction. The value must be within the type's limits."""
    if pa.types.is_integer(kind):
        return int(Decimal(value).to_integral_value(direction))
    if pa.types.is_decimal(kind):
        return value.quantize(Decimal(f"1e{-kind.scale}"), direction, Context(prec=kind.precision))
    return value


def _in_zone(moment: datetime, zone: str | None) -> datetime:
    """A time with no zone is in the column's zone, and a column with no zone is in UTC."""
    if moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=UTC if zone else None)
    if not zone:
        return moment
    return pc.assume_timezone(pa.scalar(moment), zone, ambiguous="earliest", nonexistent="latest").as_py()

"""Filters on rows and on row groups' statistics, against Python's exact arithmetic."""

import operator
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dimbal.read.conditions import bind, may_pass, passes_filter
from dimbal.read.filters import parse_filters
from tests.read.reading import write

OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda value, values: value in values,
    "not in": lambda value, values: value not in values,
}
EDGES = [0, 2**7, 2**8, 2**31, 2**32, 2**53, 2**63, 2**64, 10**20, 10**38, 10**76]
INTEGERS = sorted({sign * edge + step for edge in EDGES for sign in (1, -1) for step in (-1, 0, 1)})
NUMBERS = [*INTEGERS, *(f"{n}.{rest}" for n in INTEGERS for rest in ("0", "5", "0" * 40 + "1")), "1e-90"]
FLOATS = [0.0, -0.0, 0.1, -2.5, 1.0, 1e30, np.inf, -np.inf, np.nan]
TIMES = [datetime(2027, 1, 1) + timedelta(milliseconds=n) for n in (-(10**12), -1, 0, 1, 1000)]
MOMENTS = [*TIMES, datetime(2027, 1, 1, microsecond=1), datetime(1000, 1, 1), datetime(9999, 12, 31)]
DATES = [date(1, 1, 1), date(1969, 12, 31), date(2027, 1, 1), date(9999, 12, 31)]
TEXTS = ["", "NA", "a", "ab", "z", "é", "😀"]


def integers(name):
    limits = np.iinfo(name)
    return pa.type_for_alias(name), [n for n in INTEGERS if limits.min <= n <= limits.max], NUMBERS, Fraction


def decimals(kind):
    cells = [Decimal(f"{n}e-{kind.scale}") for n in INTEGERS if abs(n) < 10**kind.precision]
    return kind, cells, NUMBERS + [f"{cell:f}{more}" for cell in cells for more in ("", "1")], Fraction


def in_utc(time):
    return time.replace(tzinfo=UTC)


# A column's type, its possible cells, values for filters, and what such a value means.
COLUMNS = [
    *map(integers, ["int8", "uint8", "int32", "uint32", "int64", "uint64"]),
    *(decimals(pa.decimal128(*digits)) for digits in [(5, 2), (18, 2), (21, 0), (38, 0), (38, 18)]),
    decimals(pa.decimal256(76, 10)),
    (pa.float64(), FLOATS, [*FLOATS[:6], 0, "-0", 1e-60, 1e300], float),
    (pa.float32(), FLOATS, [0, -0.0, -2.5, 1, 1e-60, 1e300], float),
    *((pa.timestamp(unit), TIMES, MOMENTS, None) for unit in ("ms", "us", "ns")),
    (pa.timestamp("ns", "Asia/Tokyo"), [*map(in_utc, TIMES)], [*map(in_utc, MOMENTS)], None),
    (pa.date32(), DATES[1:], DATES, None),
    (pa.bool_(), [True, False], [True, False], None),
    (pa.string(), TEXTS, [*TEXTS, "b"], None),
]


@pytest.mark.parametrize(("kind", "cells", "values", "meaning"), COLUMNS, ids=[str(c[0]) for c in COLUMNS])
def test_filters_agree_with_python(tmp_path, kind, cells, values, meaning):
    rng, meaning = random.Random(0), meaning or (lambda value: value)
    column = pa.chunked_array([[*cells, *rng.choices([*cells, None, None], k=20)]], kind)
    path = write(tmp_path / "a.parquet", {"x": column}, row_group_size=3, store_decimal_as_integer=True)
    rows = (column.cast(pa.timestamp("us", kind.tz)) if pa.types.is_timestamp(kind) else column).to_pylist()
    with pq.ParquetFile(path) as file:
        for op, holds in list(OPERATORS.items()) * 15:
            given = rng.choices(values, k=rng.randrange(8)) if op.endswith("in") else rng.choice(values)
            meant = list(map(meaning, given)) if op.endswith("in") else meaning(given)
            expected = [cell is not None and cell == cell and holds(cell, meant) for cell in rows]
            condition = bind(*parse_filters([["x", op, given]]), file.schema_arrow)
            assert passes_filter(column, condition).fill_null(False).to_pylist() == expected, condition
            for group in {row // 3 for row, passes in enumerate(expected) if passes}:
                assert may_pass(file.reader, group, [condition]), condition

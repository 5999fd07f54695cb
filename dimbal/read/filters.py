"""`data.filters`: conditions that every row must meet. A missing value meets none."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from dimbal.errors import JobError, did_you_mean

COMPARISONS = {  # each as a Python function, and as the name of Arrow's
    "==": (operator.eq, "equal"),
    "!=": (operator.ne, "not_equal"),
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater"),
    ">=": (operator.ge, "greater_equal"),
}
MEMBERSHIPS = ("in", "not in")
_ISO_DATE, _THREE_PARTS = re.compile(r"\d{4}-\d\d-\d\d"), re.compile(r"\w+\W+\w+\W+\d")


@dataclass(frozen=True)
class Filter:
    column: str
    op: str
    values: tuple[Any, ...]  # one, unless `op` is a membership

    def __str__(self) -> str:
        values = ", ".join(map(str, self.values))
        return f"{self.column} {self.op} {f'[{values}]' if self.op in MEMBERSHIPS else values}"

    def typed(self, kind: type) -> Filter:
        """The same filter, with values that compare with a column of this Python type."""
        try:
            if kind is str and self.op[0] in "<>" and isinstance(self.values[0], int | float):
                raise ValueError  # As text, 10 would come before 9.
            return replace(self, values=tuple(map(_PARSERS[kind][1], self.values)))
        except (ValueError, TypeError, ArithmeticError):
            raise JobError(
                f"The filter {self} does not fit column {self.column!r}, which holds {_PARSERS[kind][0]}. "
                "Change its value in data.filters."
            ) from None

    def holds_for(self, value: Any) -> bool:
        if value is None:
            return False
        if self.op in MEMBERSHIPS:
            return (value in self.values) == (self.op == "in")
        return COMPARISONS[self.op][0](value, self.values[0])

    def can_judge(self, value: Any) -> bool:
        """False for text that may spell a time in another way, as 01/13/27 does. It must be read first."""
        if not (isinstance(value, str) and _THREE_PARTS.match(value)):
            return True
        times = [text for text in map(str, self.values) if _ISO_DATE.match(text)]
        return all(re.sub(r"\d", "0", text) == re.sub(r"\d", "0", value) for text in times)

    def may_hold_for(self, value: Any) -> bool:
        return not self.can_judge(value) or self.holds_for(value)

    def may_hold_between(self, lowest: Any, highest: Any) -> bool:
        if self.op in ("==", "in"):
            return not all(value < lowest or value > highest for value in self.values)
        return self.holds_for(lowest) or self.holds_for(highest) or (self.op == "not in" and lowest < highest)


def parse_filters(triples: Iterable[Sequence[Any]]) -> list[Filter]:
    return [_parse(triple) for triple in triples]


def _parse(triple: Sequence[Any]) -> Filter:
    if not isinstance(triple, list | tuple) or len(triple) != 3:
        raise JobError(f'data.filters takes triples such as [["day", ">=", "2027-01-31"]], not {triple!r}.')
    column, op, value = triple
    op = "==" if op == "=" else str(op).lower()
    if op not in (known := [*COMPARISONS, *MEMBERSHIPS]):
        raise JobError(f"data.filters has no operator {op!r}. {did_you_mean(op, known)}")
    if isinstance(value, list | tuple | set) != (op in MEMBERSHIPS):
        wanted = "a list" if op in MEMBERSHIPS else "one value"
        raise JobError(f"The filter {column} {op} in data.filters takes {wanted}, not {value!r}.")
    return Filter(column, op, tuple(value) if op in MEMBERSHIPS else (value,))


def _as_decimal(value: Any) -> Decimal:
    """The number as it is written, so 0.1 is exactly a tenth."""
    number = Decimal(str(int(value) if isinstance(value, bool) else value))
    if not number.is_finite():
        raise ValueError
    return number


def _as_integer(value: Any) -> int | Decimal:
    """A number that no integer column holds, such as 2.5, stays exact."""
    number = _as_decimal(value)
    return int(number) if -(2**63) <= number < 2**64 and number == int(number) else number


def _as_boolean(value: Any) -> bool:
    return bool(["false", "true", "0", "1"].index(str(value).lower()) % 2)


def _as_time(value: Any) -> datetime:
    return datetime.fromisoformat(str(value))


def _as_date(value: Any) -> date:
    if (moment := _as_time(value)).time() != time():
        raise ValueError
    return moment.date()


_PARSERS: dict[type, tuple[str, Callable[[Any], Any]]] = {
    bool: ("true and false", _as_boolean),
    int: ("numbers", _as_integer),
    float: ("numbers", lambda value: float(_as_decimal(value))),
    Decimal: ("numbers", _as_decimal),
    date: ("dates such as 2027-01-31", _as_date),
    datetime: ("times such as 2027-01-31T08:00:00", _as_time),
    str: ("text", str),
}

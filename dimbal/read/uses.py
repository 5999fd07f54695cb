"""How a job or a model uses each column, which decides what its files leave ambiguous."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

PLAIN_VALUE = re.compile(r"True|False|-?(0|[1-9]\d{0,14})(\.\d*[1-9])?")  # as a model spells its levels


class Money(NamedTuple):
    """How a column writes its amounts."""

    currency: str
    decimal: str | None  # None if no amount has shown it


@dataclass(frozen=True)
class MissingValues:
    """The values that stand for "unknown" in each column."""

    by_column: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    elsewhere: Sequence[Any] = ()
    spared: Collection[Any] = ()  # from `elsewhere`

    @staticmethod
    def given(missing: Any, features: Iterable[Any], spared: Collection[Any]) -> MissingValues:
        """`missing` is `data.missing`: values by column, or one list for all but the spared columns."""
        if isinstance(missing, Mapping):
            return MissingValues(missing)
        by_column = {name: missing for name in features if name and missing and name not in spared}
        return MissingValues(by_column, missing, spared)

    def of(self, name: str) -> Sequence[Any]:
        return self.by_column.get(name, () if name in self.spared else self.elsewhere)

    def besides(self, known: Mapping[str, Sequence[Any]]) -> MissingValues:
        both = {name: [*values, *self.of(name)] for name, values in known.items()}
        return replace(self, by_column={**self.by_column, **both})


@dataclass(frozen=True)
class Uses:
    typed: Collection[Any] | None = None  # the columns whose type matters; None if any may
    untyped: Collection[Any] = ()  # dropped columns, ids and categories, which may be text
    codes: Collection[Any] = ()  # ids and categories, in which 1.10 is not 1.1
    numbers: Collection[Any] = ()  # a model's numeric features
    levels: Mapping[Any, Collection[str]] = field(default_factory=dict)  # a model's categories
    times: Collection[Sequence[str]] = ()  # for each time, its column or the columns of its parts
    decimal_commas: bool = False  # whether the model's own data had them
    money: Mapping[str, Money] = field(default_factory=dict)  # how the model's own data wrote amounts
    missing: MissingValues = field(default_factory=MissingValues)

    def may_be_text(self, name: str) -> bool:
        return name in self.untyped or (self.typed is not None and name not in self.typed)

    def may_hold_amounts(self, name: str) -> bool:
        return name in self.money or not (self.may_be_text(name) or name in self.levels)

    def also_typing(self, names: Collection[str]) -> Uses:
        return replace(
            self,
            typed=None if self.typed is None else {*self.typed, *names},
            untyped={*self.untyped} - {*names},
            codes={*self.codes} - {*names},
        )

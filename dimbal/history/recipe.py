"""Everything that decides the history features, in a form that a model can store."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from dimbal import events
from dimbal.errors import DataError, JobError, did_you_mean
from dimbal.history.options import (
    OF_LABELS,
    OF_VALUES,
    STATISTICS,
    HistoryOptions,
    Length,
)
from dimbal.table.clock import Clock

Label = bool | int | float | str

_TIMES_SINCE = "since_last", "since_positive", "since_negative", "positive_run"
_COUNTS = "count", "distinct", "labelled"


class Feature(NamedTuple):
    name: str
    statistic: str
    column: str | None  # whose values it is of
    length: float  # of its window, on the clock

    @property
    def dtype(self) -> np.dtype:
        return dtype_of(self.statistic)

    @property
    def uses_labels(self) -> bool:
        return self.statistic in OF_LABELS

    @property
    def is_duration(self) -> bool:
        return self.statistic in _TIMES_SINCE


class Recipe(BaseModel):
    """Made by `resolve`. `model_dump(mode="json")` stores it, and `model_validate` reads it back."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    time: str
    time_parts: list[str] = Field(default=[], exclude_if=operator.not_)  # if `time` is made of several
    clock: Clock
    tables: list[HistoryOptions]  # with `of` and `stats` filled in
    hour_and_weekday: bool = False
    # The rest are None unless a statistic uses labels.
    target: str | None = None
    positive: Label | None = None
    classes: list[Label] | None = None  # If given, any other label is an error.
    label_delay: Length | None = None

    @staticmethod
    def resolve(
        tables: Sequence[HistoryOptions],
        *,
        time: str,
        clock: Clock,
        time_parts: Sequence[str] = (),
        amount: str | None = None,
        target: str | None = None,
        positive: Label | None = None,
        classes: Sequence[Label] | None = None,
        label_delay: Length | None = None,
        labels_need: str | None = None,
        hour_and_weekday: bool = False,
    ) -> Recipe:
        """Fill in the defaults, and check that the features can be computed without a leak.

        `labels_need` is what the caller lacks for label statistics, if anything, such as "a split by time".
        """
        if target is None:
            labels_need = labels_need or "a target"
        elif not clock.length("label_delay", label_delay):
            labels_need = labels_need or "a label_delay above 0 (how long a label takes to arrive)"
        resolved = [_with_defaults(table, amount, target, labels_need) for table in tables]
        if labels_need and target is not None and any(table.stats is None for table in tables):
            events.note(f"History leaves out the statistics of labels, which need {labels_need}.")
        labels = {"target": target, "positive": positive, "classes": classes, "label_delay": label_delay}
        recipe = Recipe(
            time=time,
            time_parts=list(time_parts) if time_parts[1:] else [],
            clock=clock,
            tables=resolved,
            hour_and_weekday=hour_and_weekday and clock.calendar,
            **labels if any(map(uses_labels, resolved)) else {},  # type: ignore[arg-type]
        )
        for name, count in Counter(recipe.names).items():
            if count > 1:
                raise JobError(f"History would make the column {name!r} twice. Leave it to one table.")
        return recipe

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        """The type of each feature, in the features' order."""
        of_tables = {one.name: one.dtype for table in self.tables for one in self.features(table)}
        return of_tables | dict.fromkeys(self.calendar_names, np.dtype(np.int32))

    @property
    def names(self) -> list[str]:
        return [one.name for table in self.tables for one in self.features(table)] + self.calendar_names

    @property
    def calendar_names(self) -> list[str]:
        return [f"{self.time}_hour", f"{self.time}_weekday"] if self.hour_and_weekday else []

    @property
    def time_columns(self) -> tuple[str, ...]:
        """The stored columns that hold the time."""
        return tuple(self.time_parts) or (self.time,)

    @property
    def columns(self) -> list[str]:
        """The input columns that it reads. Rows that have no labels yet may lack the target."""
        named = [name for table in self.tables for name in (*table.by, *(table.of or ()), *table.distinct)]
        return list(dict.fromkeys([self.time, *named, *filter(None, [self.target])]))

    @property
    def delay(self) -> float:
        return self.clock.length("label_delay", self.label_delay) or 0.0

    @property
    def lookback(self) -> float:
        """No feature depends on a row that is older than this, on the clock."""
        return max(map(self.lookback_of, self.tables), default=0.0)

    @property
    def label_lookback(self) -> float:
        """No feature depends on a label that is older than this."""
        features = (one for table in self.tables for one in self.features(table))
        return max((one.length + self.delay for one in features if one.uses_labels), default=0.0)

    def lookback_of(self, table: HistoryOptions) -> float:
        return max(one.length + self.delay * one.uses_labels for one in self.features(table))

    def features(self, table: HistoryOptions) -> list[Feature]:
        key, lengths = "_".join(table.by), {_spelt(one): self._length(one) for one in table.windows}
        features = []
        for statistic in table.stats or ():
            if statistic in _TIMES_SINCE:
                features.append(Feature(f"{key}_{statistic}", statistic, None, max(lengths.values())))
                continue
            columns = (
                table.distinct if statistic == "distinct" else table.of if statistic in OF_VALUES else []
            )
            features += [
                Feature("_".join(filter(None, [key, column, statistic, window])), statistic, column, length)
                for column in columns or [None]  # type: ignore[list-item]
                for window, length in lengths.items()
            ]
        return features

    def check_columns(self, columns: Iterable[object], needs_target: bool = True) -> None:
        """Refuse data that lacks an input column, or has one with a feature's name."""
        columns = list(columns)
        for name in self.columns:
            if name not in columns and (needs_target or name != self.target):
                raise DataError(f"History needs a column {name!r}. {did_you_mean(name, columns)}")
        for name in self.names:
            if name in columns:
                raise DataError(f"History makes a column {name!r}, which the data has. Drop or rename it.")

    def _length(self, window: Length) -> float:
        if length := self.clock.length("each of history's windows", window):
            return length
        raise JobError(f"A history window must be longer than 0, not {window!r}.")


def dtype_of(statistic: str) -> np.dtype:
    return np.dtype(np.int32 if statistic in _COUNTS else np.float64)


def uses_labels(table: HistoryOptions) -> bool:
    return any(statistic in OF_LABELS for statistic in table.stats or ())


def _with_defaults(
    table: HistoryOptions, amount: str | None, target: str | None, labels_need: str | None
) -> HistoryOptions:
    key = " and ".join(table.by)
    of = table.of if table.of is not None else [amount] if amount else []
    if target in (*table.by, *of, *table.distinct):
        raise JobError(
            f"History by {key} names the target {target!r}, which would give each row its own label. "
            "Use the statistic positive_rate, with a label_delay."
        )
    lacks: dict[str, str | None] = dict.fromkeys(OF_LABELS, labels_need)
    lacks |= dict.fromkeys(OF_VALUES, None if of else "a column of numbers in `of`")
    lacks["distinct"] = None if table.distinct else "a column in `distinct`"
    for statistic in table.stats or ():
        if lacks.get(statistic):
            raise JobError(f"The statistic {statistic} of history by {key} needs {lacks[statistic]}.")
    wanted = {*(STATISTICS if table.stats is None else table.stats), "distinct"}
    stats = [statistic for statistic in STATISTICS if statistic in wanted and not lacks.get(statistic)]
    if not stats:
        raise JobError(f"History by {key} has no statistics. List some in stats, or leave stats out.")
    return table.model_copy(update={"of": of if set(stats) & set(OF_VALUES) else [], "stats": stats})


def _spelt(window: Length) -> str:
    return "".join(window.split()) if isinstance(window, str) else f"{window:.15g}"

"""Finds the columns that make rows transactions: when each happened, between whom, and for how much."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.engine import call, compute, tree_reduce
from dimbal.errors import DataError
from dimbal.read import guesses
from dimbal.read.dataset import Dataset
from dimbal.read.declared import time_name
from dimbal.read.guesses import words_of
from dimbal.read.likely_times import likely_times
from dimbal.read.source import Source
from dimbal.table.block import TIME
from dimbal.table.clock import MICROSECONDS_A_DAY, Clock
from dimbal.table.encoding import clock_of
from dimbal.table.groups import combined_hashes, group_hashes
from dimbal.table.layout import as_numbers

# Matched against a name's words.
_KEY_NAME = r"(.* )?({}) ?(id|uuid|key|number|num|no|nr|name|hash|token)?"
_HOLDER = re.compile(_KEY_NAME.format("account|acct|card|cc|client|cust|customer|member|pan|patient|user"))
_COUNTERPART = re.compile(_KEY_NAME.format("atm|device|ip|merchant|payee|seller|shop|store|terminal"))
_WITHIN_HOLDER = re.compile(r"(account|acct|card) ?(id|number|num|no|nr)?")
_AMOUNT = re.compile(r"\b(amount|amt)\b")
_DERIVED = re.compile(
    r"\b(avg|mean|median|min|max|sum|total|std|ratio|last|prev|since|per|by|count|is|has|new|\d+)\b"
)
_OTHER_DATE = re.compile(
    r"birth|\b(dob|born|expir\w*|exp|hired?|join\w*|sign ?up|regist\w*|opened|since|last|first|due|updated)\b"
)

_SAMPLE_ROWS = 20_000
_MOST_MISSING = 0.1  # of the times
_IN_ORDER = 0.9  # of the steps from row to row
_LONGEST_DAYS = (
    20 * 365
)  # Dates that span more, in no order and with no time of day, are such as birth dates.
_FEWEST_ROWS_PER_KEY = 1.5
_FEWEST_PER_HOLDER = 1.1  # cards or accounts, on average
_HASHES_KEPT = 4096

Key = tuple[str, ...]


@dataclass(frozen=True)
class EventTime:
    columns: tuple[str, ...]  # one, or its parts
    clock: Clock
    day: float | None  # a day's length on the clock, unless the numbers have an unknown unit
    span: float  # judged without the outermost times, which may be placeholders
    missing: int

    @property
    def name(self) -> str:
        return time_name(self.columns)


@dataclass(frozen=True)
class TransactionColumns:
    source: Source  # with the time
    time: EventTime | None
    other_times: dict[tuple[str, ...], str]  # by its columns, why each is not the time
    keys: list[Key]  # whose values repeat; cards and customers first, then merchants, then other ids
    group: str | None
    amount: str | None


async def find_transaction_columns(dataset: Dataset, leaks: Sequence[str]) -> TransactionColumns:
    """A role that the job gives stands. It takes a sample, and one pass over the likely times and keys."""
    declared = dataset.declared
    source, likely, other_times = await likely_times(dataset)
    times = {time_name(columns): columns for columns in likely}
    named = [name for name in _likely_keys(dataset) if name not in leaks]
    amounts = [name for name in dataset.roles.numeric if _is_amount(name) and name not in leaks]
    amount = declared.amount or min(amounts, key=len, default=None)
    if not times and not named:
        return TransactionColumns(source, None, other_times, [], declared.group, amount)
    keys = _with_pairs(named, dataset)
    parts = [call(_tally, frame, keys) for frame in source.frames([*times, *named], dataset.block_rows)]
    tally = await compute(tree_reduce("read-keys", _Tally.merged, parts))
    keys = [key for key in keys if tally.repeats(key)]
    holders = (key[0] for key in keys if len(key) == 1 and _HOLDER.fullmatch(words_of(key[0])))
    group = declared.group or next(holders, None)

    runs = source.sample([*times, *filter(None, [group])], _SAMPLE_ROWS) if times else []
    frames = await compute(run.as_task("read-sample") for run in runs)
    candidates = []
    for name, columns in times.items():
        sample = pd.concat(frames, ignore_index=True).dropna(subset=name)
        missing = source.n_rows - tally.present[name]
        try:
            time = _event_time(columns, sample[name], missing)
        except DataError:
            if declared.time:
                raise
            other_times[columns] = "it holds neither timestamps nor dates"
            continue
        if not declared.time and (doubt := _doubt(time, sample, source.n_rows, group, amount)):
            other_times[columns] = doubt
        else:
            candidates.append(((time.clock.calendar, not missing, sample[name].nunique()), time))
    best = max(candidates, key=lambda pair: pair[0])[1] if candidates else None
    return TransactionColumns(source, best, other_times, keys, group, amount)


def _left_out_as(dataset: Dataset, *reasons: str) -> list[str]:
    return [name for name, reason in dataset.roles.left_out.items() if reason in reasons]


def _likely_keys(dataset: Dataset) -> list[str]:
    roles, group = dataset.roles, dataset.declared.group
    whole = [name for name in roles.numeric if pa.types.is_integer(dataset.source.schema.field(name).type)]
    unused = _left_out_as(dataset, guesses.ID, guesses.FREE_TEXT, "data.id", guesses.UNLISTED)
    named = [name for name in (*unused, *roles.categorical, *whole) if not _DERIVED.search(words_of(name))]
    parties = [name for kind in (_HOLDER, _COUNTERPART) for name in named if kind.fullmatch(words_of(name))]
    other_ids = [name for name in _left_out_as(dataset, guesses.ID) if name not in roles.row_ids]
    return list(dict.fromkeys([*filter(None, [group]), *parties, *other_ids]))


def _with_pairs(names: Sequence[str], dataset: Dataset) -> list[Key]:
    """Cards may be numbered 0, 1, 2 within each customer. Such a card is the pair of columns."""

    def is_index(name: str) -> bool:
        is_whole = all(str(level).isdecimal() for level in dataset.layout.levels.get(name, ()))
        return is_whole and bool(_WITHIN_HOLDER.fullmatch(words_of(name)))

    holders = [name for name in names if _HOLDER.fullmatch(words_of(name))]
    pairs = [pair for pair in permutations(holders, 2) if is_index(pair[1])]
    return [key for name in names for key in ((name,), *(pair for pair in pairs if pair[0] == name))]


def _is_amount(name: str) -> bool:
    return bool(_AMOUNT.search(words_of(name))) and not _DERIVED.search(words_of(name))


def _event_time(columns: tuple[str, ...], sample: pd.Series, missing: int) -> EventTime:
    clock = clock_of(sample)
    times = clock.extras(sample)[TIME]
    low, high = np.quantile(times, [0.01, 0.99]) if len(times) else (0, 0)
    day = MICROSECONDS_A_DAY if clock.calendar else guesses.epoch_day(times)
    return EventTime(columns, clock, day, float(high - low), missing)


def _doubt(
    time: EventTime, sample: pd.DataFrame, n_rows: int, group: str | None, amount: str | None
) -> str | None:
    """Why the column does not say when each row happened, if it does not."""
    if time.missing > _MOST_MISSING * n_rows:
        return f"it is missing in {time.missing / n_rows:.0%} of the rows"
    if not time.span:
        return "it hardly varies"
    if _OTHER_DATE.search(words_of(time.name)):
        return "its name suggests another date"
    times = time.clock.extras(sample[time.name])[TIME]
    steps = np.diff(times)
    if max((steps >= 0).mean(), (steps <= 0).mean()) < _IN_ORDER:
        if not time.day and not amount:
            return "its numbers are in no order, and may be durations"
        if time.day and time.span > _LONGEST_DAYS * time.day and len(np.unique(times % time.day)) < 10:
            return "it spans decades, as birth dates do"
    if group and sample[group].duplicated().any() and sample.groupby(group)[time.name].nunique().max() == 1:
        return "it is the same in all of a card's or customer's rows"
    return None


@dataclass(frozen=True, eq=False)
class _Tally:
    present: Counter[str | Key]  # how many rows have a value, by column and by key
    lowest: dict[Key, np.ndarray]  # of each key's distinct hashes; the more values, the lower they are

    @staticmethod
    def merged(parts: list[_Tally]) -> _Tally:
        lowest = {key: _lowest(np.concatenate([one.lowest[key] for one in parts])) for key in parts[0].lowest}
        return _Tally(sum((part.present for part in parts), Counter()), lowest)

    def distinct(self, key: Key) -> float:
        hashes = self.lowest[key]
        return len(hashes) if len(hashes) < _HASHES_KEPT else _HASHES_KEPT * 2.0**64 / hashes[-1]

    def repeats(self, key: Key) -> bool:
        """Whether the key has more values than a category has, and several rows for each.

        In a pair, the second column must have few values, and some holders must have several of them.
        """
        if key[1:]:
            is_index = self.distinct(key[1:]) <= guesses.FEW_LEVELS
            if not is_index or self.distinct(key) < _FEWEST_PER_HOLDER * self.distinct(key[:1]):
                return False
        return guesses.FEW_LEVELS < self.distinct(key) <= self.present[key] / _FEWEST_ROWS_PER_KEY


def _tally(frame: pd.DataFrame, keys: Sequence[Key]) -> _Tally:
    present, lowest = Counter(frame.count().to_dict()), {}
    for name in frame.select_dtypes("floating"):  # Arrow tells NaN from missing.
        present[name] = int(np.isfinite(as_numbers(frame[name])).sum())
    for key in keys:
        try:
            parts = np.array([group_hashes(frame[name], 0) for name in key])
        except DataError:  # Floats whose last digits are lost make no key.
            parts = np.empty((1, 0), np.int64)
        parts = parts[:, (parts != ~np.arange(parts.shape[1])).all(axis=0)]
        hashes = reduce(combined_hashes, parts)
        present[key], lowest[key] = len(hashes), _lowest(hashes.view(np.uint64))
    return _Tally(present, lowest)


def _lowest(hashes: np.ndarray) -> np.ndarray:
    return np.sort(pd.unique(hashes))[:_HASHES_KEPT]

"""The columns that may say when each row happened, alone or together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

import pandas as pd
import pyarrow as pa

from dimbal.engine import compute
from dimbal.errors import DataError
from dimbal.read import guesses
from dimbal.read.dataset import Dataset
from dimbal.read.source import Source
from dimbal.read.time_parts import joined_time

_SAMPLE_ROWS, _ROWS_TRIED = 2000, 40


async def likely_times(dataset: Dataset) -> tuple[Source, list[tuple[str, ...]], dict[tuple[str, ...], str]]:
    """The source with each of these times, the columns of each, and why some dates cannot be read."""
    source, left_out, unread = dataset.source, dataset.roles.left_out, {}
    if dataset.declared.time:
        return source, [dataset.declared.time_columns], {}
    alone = [
        name
        for name, reason in left_out.items()
        if reason == guesses.TIME or (reason == guesses.UNLISTED and _is_temporal(source, name))
    ]
    for name in alone:
        try:
            source = await source.with_time([name])
        except DataError as error:
            unread[name] = str(error).rstrip(".")
    named = {name for _, name in dataset.declared.mentions()}
    together = await _together(
        source, [name for name in source.schema.names if name not in {*named, *unread}]
    )
    for names in together:
        source = await source.with_time(names)
    used = {*unread, *(name for names in together for name in names[1:])}
    times = [*((name,) for name in alone if name not in used), *together]
    return source, times, {(name,): reason for name, reason in unread.items()}


def _is_temporal(source: Source, name: str) -> bool:
    return pa.types.is_temporal(source.schema.field(name).type)


async def _together(source: Source, names: Sequence[str]) -> list[tuple[str, ...]]:
    """The parts of one time have names that start alike, as `tx_date` and `tx_time` do."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        kind, (start, _, _) = source.schema.field(name).type, guesses.words_of(name).rpartition(" ")
        if (unit := guesses.unit_of(name)) and (unit == "date" or not pa.types.is_timestamp(kind)):
            families[start]["date" if pa.types.is_date(kind) else unit] = name
    found: list[tuple[str, ...]] = []
    for parts in (parts for parts in families.values() if len(parts) > 1):
        runs = source.sample(list(parts.values()), _SAMPLE_ROWS)
        sample = pd.concat(await compute(run.as_task("read-sample") for run in runs))
        readings = (names for names in _readings(parts, sample) if _are_mostly_times(sample[list(names)]))
        found += filter(None, [next(readings, None)])
    return found


def _readings(parts: dict[str, str], sample: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """The most exact comes first."""
    clocks = [tuple(parts[unit] for unit in takewhile(parts.get, ("hour", "minute", "second")))]
    if "time" in parts and not pd.api.types.is_numeric_dtype(sample[parts["time"]]):
        clocks.insert(0, (parts["time"],))
    if "date" in parts:
        yield from ((parts["date"], *clock) for clock in clocks if clock)
    if parts.keys() >= {"year", "month", "day"}:
        yield from ((parts["year"], parts["month"], parts["day"], *clock) for clock in (*clocks, ()))


def _are_mostly_times(sample: pd.DataFrame) -> bool:
    """A few that are not are mistakes, which reading the time then names."""
    rows = pa.Table.from_pandas(sample[:: max(1, len(sample) // _ROWS_TRIED)], preserve_index=False)
    count = 0
    for row in range(len(rows)):
        with suppress(DataError):
            count += len(joined_time(rows.column_names, *rows.slice(row, 1).columns))
    return count > 0.9 * len(rows)

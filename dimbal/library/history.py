"""`add_history`, for pandas and Dask frames."""

from __future__ import annotations

import datetime as dt
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from dimbal import events
from dimbal.containers.arrow import is_arrow, with_columns
from dimbal.containers.collections import as_collections
from dimbal.containers.inputs import Inputs
from dimbal.containers.partitions import partitions_of
from dimbal.engine import call
from dimbal.errors import DataError, JobError, did_you_mean
from dimbal.history.features import History, features_in_memory
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.read.declared import time_name
from dimbal.read.times import frame_with_time
from dimbal.table.clock import Clock
from dimbal.table.encoding import clock_of
from dimbal.table.spelling import label_key

Duration = str | float | dt.timedelta


def add_history(
    frame: Any,
    *,
    time: str | Sequence[str],
    by: str | Sequence[str],
    windows: Duration | Sequence[Duration] = ("1d", "7d", "30d"),
    of: str | Sequence[str] = (),
    distinct: str | Sequence[str] = (),
    stats: str | Sequence[str] | None = None,
    target: str | None = None,
    label_delay: Duration | None = None,
    positive: Any = None,
) -> Any:
    """Add columns that describe the recent rows of each row's card, merchant or other key.

    No value depends on a later row, or on a label that is younger than `label_delay`.

    Parameters
    ----------
    frame : pandas or Dask DataFrame
        The rows, in any order. Rows with the same time count in the order that they have here.
    time : str or list of str
        The column of timestamps, dates, ISO 8601 text or plain numbers. A list has the time's parts, such as
        ``["date", "clock"]`` or ``["year", "month", "day", "hour"]``.
    by : str or list of str
        The key's column, or several for a pair such as card and merchant.
    windows : list, default=("1d", "7d", "30d")
        How far back to look: durations, or numbers if the time column holds numbers.
    of : list of str, default=()
        Columns of numbers, for "sum", "mean", "max", "ratio" and "zscore".
    distinct : list of str, default=()
        Columns whose different values are counted.
    stats : list of str, default=None
        Those above, "count", "since_last", and the statistics of labels: "labelled", "positive_rate",
        "since_positive", "since_negative" and "positive_run". By default, all that the other arguments allow.
    target : str, default=None
        The column of labels, which may be missing in some rows.
    label_delay : duration, default=None
        How long a label takes to arrive. The statistics of labels need it.
    positive : label, default=None
        The positive label. Without it, the labels must be 0 and 1, false and true, or no and yes.

    Returns
    -------
    DataFrame
        A frame of the same kind, order and index, with the new columns last.

    Examples
    --------
    >>> import dimbal, pandas as pd
    >>> rows = pd.DataFrame({
    ...     "time": pd.to_datetime(["2027-01-01", "2027-01-02", "2027-01-03", "2027-01-09"]),
    ...     "shop": ["a", "b", "a", "a"],
    ...     "amount": [10.0, 5.0, 30.0, 50.0],
    ...     "fraud": [1, 0, 0, 0],
    ... })
    >>> dimbal.add_history(
    ...     rows, time="time", by="shop", windows=["7d"], of=["amount"],
    ...     stats=["count", "mean", "positive_rate"], target="fraud", label_delay="2d",
    ... ).iloc[:, 4:]
       shop_count_7d  shop_amount_mean_7d  shop_positive_rate_7d
    0              1                 10.0                    0.0
    1              1                  5.0                    0.0
    2              2                 20.0                    1.0
    3              2                 40.0                    0.5
    """
    inputs = Inputs(frame)
    container = inputs.containers["X"]
    empty = container.empty
    if not isinstance(empty, pd.DataFrame):
        raise DataError(f"add_history needs a DataFrame, but got {type(frame).__name__}.")
    parts: list[Any] = list(time) if isinstance(time, list | tuple) and time else [time]
    for name in (name for name in parts if name not in empty.columns):
        raise DataError(f"There is no time column {name!r}. {did_you_mean(name, empty.columns)}")
    name = time_name(parts) if parts[1:] else parts[0]

    def timed(rows: pd.DataFrame) -> pd.DataFrame:
        return frame_with_time(rows, parts) if parts[1:] else rows

    table = _options(by=by, windows=windows, of=of, distinct=distinct, stats=stats)
    notes: list[events.Event] = []
    with events.listening(notes.append):
        recipe = Recipe.resolve(
            [table],
            time=name,
            clock=Clock(calendar=True) if parts[1:] else clock_of(empty[name]),
            target=target,
            positive=1 if positive is None else _plain(positive),
            classes=[0, 1] if positive is None else None,
            label_delay=_plain(label_delay),
        )
    for note in notes:
        warnings.warn(note["message"], stacklevel=2)
    recipe.check_columns([name, *empty.columns])
    if not container.is_dask:
        labels = container.values[target].dropna().unique() if recipe.target and positive is not None else ()
        if len(labels) > 1 and label_key(positive) not in map(label_key, labels):
            raise DataError(f"No row has the label positive={positive!r}. {did_you_mean(positive, labels)}")
        features = inputs.run(features_in_memory(recipe, timed(container.values)))
        result = _with_features(container.values, features)
        return with_columns(frame, result, empty.columns) if is_arrow(frame) else result

    async def partitions() -> Any:
        frames = [partition.rows for partition in (await partitions_of({"X": container}))["X"]]
        history = await History.of(recipe, [call(timed, rows) for rows in frames])
        features = await history.features(scratch=None)
        results = [call(_with_features, *pair) for pair in zip(frames, features, strict=True)]
        example = empty.assign(**{name: np.empty(0, dtype) for name, dtype in recipe.dtypes.items()})
        return as_collections({"X": results}, {"X": example}, history.survey.sizes, renumber=False)["X"]

    result = inputs.run(partitions())
    if not frame.known_divisions or frame.npartitions != result.npartitions:
        return result
    from dask.dataframe import from_delayed

    return from_delayed(result.to_delayed(), result._meta, frame.divisions, verify_meta=False)


def _options(**given: Any) -> HistoryOptions:
    try:
        return HistoryOptions(**{name: _plain(value) for name, value in given.items()})
    except ValidationError as error:
        problem = error.errors()[0]
        name, reason = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise JobError(f"add_history cannot take {name}={given[name]!r}: {reason}") from None


def _plain(value: Any) -> Any:
    """A value as a job file would hold it."""
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return [_plain(item) for item in value]
    if isinstance(value, dt.timedelta | np.timedelta64):
        seconds = pd.Timedelta(value).total_seconds()
        units = {"d": 86_400, "h": 3600, "min": 60}
        unit = next((unit for unit, length in units.items() if not seconds % length), "s")
        return f"{seconds / units.get(unit, 1):.15g}{unit}"
    return value.item() if isinstance(value, np.generic) else value


def _with_features(frame: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([frame, features.set_axis(frame.index)], axis=1)

"""The history stage: a job's recipe, and its features as more columns of the source."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from dimbal import events
from dimbal.history.features import History
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.history.shards import rows_per_task
from dimbal.history.stored import load_features, store_features
from dimbal.job.config.keys import DEFAULT_TEST_SHARE, Job
from dimbal.read.roles import check_columns
from dimbal.read.source import Source
from dimbal.split.base import VALIDATION_SHARE
from dimbal.storage import Location
from dimbal.table.clock import Clock
from dimbal.table.table import most_rows_per_block

_MOST_BLOCKS_PER_FRAME = 4
_WARM_UP_SHARE = 0.75  # at most, of the time that could be trained on
_PERIOD = re.compile(r"(^|[\W_])(year|month|week|day|date|dt|ds|ymd|timestamp|ts)$|^time$", re.IGNORECASE)
_NOT_PERIOD = re.compile(r"(^|[\W_])(of|per|last|first|same|is)[\W_]", re.IGNORECASE)  # as in day_of_week
_DATE = re.compile(r"(19|20)\d\d-?(0[1-9]|1[0-2])-?[0-3]\d([ T].*)?")


@dataclass(frozen=True)
class Computed:
    history: History
    complete_from: float  # The windows of a row before this time reach back beyond the data's start.


def recipe_of(job: Job, schema: pa.Schema) -> Recipe:
    """Without its classes, which only a pass over the labels can give."""
    data = job.data
    assert data.time
    named = [*(("data.time", name) for name in data.time_columns), ("data.target", data.target)]
    named += [("data.amount", data.amount)] if data.amount else []
    for table in job.history:
        named += [
            (f"history.{key}", name) for key in ("by", "of", "distinct") for name in getattr(table, key) or ()
        ]
    check_columns(named, schema)
    recipe = Recipe.resolve(
        job.history,
        time=data.time,
        time_parts=data.time_columns,
        clock=Clock.of(schema.field(data.time).type),
        amount=data.amount,
        target=data.target,
        label_delay=job.label_delay,
        labels_need=None if job.method == "time" else 'split.method = "time"',
        hour_and_weekday=True,
    )
    recipe.check_columns(schema.names)
    mentions = [(f"data.{key}", name) for key, name in data.mentions()]
    check_columns(mentions, pa.schema([*schema, *schema_of(recipe)]))
    return recipe


def lasting_filters(job: Job, schema: pa.Schema) -> list[Any]:
    """The job's filters that choose a kind of row. Those that choose a period do not hold for later rows."""
    return [
        [column, *rest]
        for column, *rest in job.public()["data"]["filters"]
        if column not in job.data.time_columns
        and not pa.types.is_temporal(schema.field(column).type)
        and not _names_period(column, rest[-1])
    ]


def _names_period(column: str, value: Any) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)
    if _PERIOD.search(words):
        return not _NOT_PERIOD.search(words)
    return isinstance(value, str) and bool(_DATE.fullmatch(value))


def schema_of(recipe: Recipe) -> pa.Schema:
    return pa.schema({name: pa.from_numpy_dtype(dtype) for name, dtype in recipe.dtypes.items()})


def frame_rows(source: Source, recipe: Recipe, n_columns: int = 0) -> int:
    """`n_columns` is how many columns of the source a task reads beside the features."""
    return min(rows_per_task(source.n_rows, recipe), _MOST_BLOCKS_PER_FRAME * most_rows_per_block(n_columns))


async def surveyed(source: Source, recipe: Recipe, n_rows: int) -> History:
    """In frames of `n_rows` rows. The source may lack the target."""
    columns = [name for name in recipe.columns if name in source.schema.names]
    return await History.of(recipe, source.frames(columns, n_rows))


async def with_history(source: Source, history: History, folder: Location) -> tuple[Source, Computed]:
    """The source with the features, which are computed unless an earlier attempt left them in `folder`."""
    recipe = history.recipe
    if stored := load_features(recipe, folder):
        events.emit("history_reused")
    else:
        stored = await store_features(history, folder)
    return source.with_columns(schema_of(recipe), stored.frames), Computed(history, stored.complete_from)


def within_the_data(job: Job, history: History) -> History:
    """Without the default windows that would leave too little data to train and validate on."""
    recipe, room = history.recipe, _longest_lookback(job, history)

    def fitted(asked: HistoryOptions, table: HistoryOptions) -> HistoryOptions:
        is_default = "windows" not in asked.model_fields_set
        while is_default and table.windows[1:] and recipe.lookback_of(table) > room:
            shorter = table.model_copy(update={"windows": table.windows[:-1]})
            lost = {one.name for one in recipe.features(table)} - {
                one.name for one in recipe.features(shorter)
            }
            if lost & {name for _, name in job.data.mentions()}:
                break
            table = shorter
        if table.windows != asked.windows:
            events.note(
                f"The data is too short for the default windows, so history by {' and '.join(table.by)} has "
                f"windows = {json.dumps(table.windows)}. Earlier data would allow longer ones, "
                "which often score better."
            )
        return table

    tables = list(map(fitted, job.history, recipe.tables))
    return replace(history, recipe=recipe.model_copy(update={"tables": tables}))


def _longest_lookback(job: Job, history: History) -> float:
    """What the data has to spare after the test and one validation fold, if its rows come at an even rate."""
    split, clock, survey = job.split, history.recipe.clock, history.survey
    span = min(survey.last, clock.instant("split.end", split.end) or survey.last) - survey.first
    if job.method != "time":
        return _WARM_UP_SHARE * span
    test, gap, train = (
        clock.length(f"split.{key}", getattr(split, key)) or 0 for key in ("test", "gap", "train")
    )
    size = split.test_size or DEFAULT_TEST_SHARE
    test = test or span * (size if size < 1 else size / sum(survey.sizes))
    validation = test if split.test or train else gap * VALIDATION_SHARE / (1 - VALIDATION_SHARE)
    spare = span - test - validation - 2 * gap
    # A split by time accepts a training window that starts a little before the data does.
    return spare - 0.99 * train if train else _WARM_UP_SHARE * spare


def in_words(recipe: Recipe) -> str:
    tables = [
        f"by {' and '.join(table.by)} over {', '.join(map(str, table.windows))}" for table in recipe.tables
    ]
    return "; ".join([*tables, f"labels count after {recipe.label_delay}" if recipe.target else "no labels"])

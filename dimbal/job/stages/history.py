"""The history stage: a job's recipe, and its features as more columns of the source."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace

import pyarrow as pa

from dimbal import events
from dimbal.history.features import History
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.history.shards import rows_per_task
from dimbal.history.stored import load_features, store_features
from dimbal.job.config.keys import Job
from dimbal.read.roles import check_columns
from dimbal.read.source import Source
from dimbal.storage import Location
from dimbal.table.clock import Clock
from dimbal.table.table import most_rows_per_block

_MOST_BLOCKS_PER_FRAME = 4


@dataclass(frozen=True)
class Computed:
    recipe: Recipe
    complete_from: float  # The windows of a row before this time reach back beyond the data's start.


def recipe_of(job: Job, schema: pa.Schema) -> Recipe:
    """Without its classes, which only a pass over the labels can give."""
    data = job.data
    assert data.time
    named = [("data.time", data.time), ("data.target", data.target)]
    named += [("data.amount", data.amount)] if data.amount else []
    for table in job.history:
        named += [
            (f"history.{key}", name) for key in ("by", "of", "distinct") for name in getattr(table, key) or ()
        ]
    check_columns(named, schema)
    recipe = Recipe.resolve(
        job.history,
        time=data.time,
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
    return source.with_columns(schema_of(recipe), stored.frames), Computed(recipe, stored.complete_from)


def within_the_data(job: Job, history: History) -> History:
    """Without the default windows that would leave less than half of the data's time to learn from."""
    recipe, survey = history.recipe, history.survey
    end = min(survey.last, recipe.clock.instant("split.end", job.split.end) or survey.last)

    def fitted(asked: HistoryOptions, table: HistoryOptions) -> HistoryOptions:
        is_default = "windows" not in asked.model_fields_set
        while is_default and table.windows[1:] and 2 * recipe.lookback_of(table) > end - survey.first:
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
                f"windows = {json.dumps(table.windows)}."
            )
        return table

    tables = list(map(fitted, job.history, recipe.tables))
    return replace(history, recipe=recipe.model_copy(update={"tables": tables}))

"""What a model stores about its history features, so that new rows get them just as its training rows did."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from dimbal import events
from dimbal.engine import Constant, call, compute, task, tree_reduce
from dimbal.errors import DataError
from dimbal.history.coverage import coverage_of
from dimbal.history.features import Frames, History
from dimbal.history.recipe import Recipe
from dimbal.read.conditions import bind, passes_filter
from dimbal.read.filters import Filter, parse_filters
from dimbal.read.times import frame_with_time
from dimbal.serving.frames import check_columns


class ModelHistory(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    recipe: Recipe
    filters: list[Any]  # those of the job that choose a kind of row, and not a period
    longest_pause: float  # that is normal between rows, on the recipe's clock
    longest_label_pause: float  # between rows that have a label

    @staticmethod
    async def of(history: History, filters: list[Any]) -> ModelHistory:
        rows, labelled = await coverage_of(history)
        return ModelHistory(
            recipe=history.recipe,
            filters=filters,
            longest_pause=rows.longest_normal_pause,
            longest_label_pause=labelled.longest_normal_pause,
        )

    @property
    def columns(self) -> list[str]:
        """All that it reads. The target may be absent, and the filters' columns from the rows to score."""
        return list(
            dict.fromkeys([*self.recipe.columns, *(one.column for one in parse_filters(self.filters))])
        )

    def columns_among(self, names: Collection[Any], is_earlier: bool = False) -> list[str]:
        """Those that it reads. Earlier rows must have the filters' columns too."""
        needed, what = (self.columns, "the history") if is_earlier else (self.recipe.columns, "the data")
        if self.recipe.time not in names:
            check_columns(names, self.recipe.time_columns, what)
        check_columns(names, [name for name in needed if name != self.recipe.target], what)
        return [name for name in self.columns if name in names]

    def counted(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that the job would have read."""
        return _passing(frame, parse_filters(self.filters), self.recipe.target)

    async def after(self, history: History, frames: Frames) -> History:
        """With the earlier rows of `frames` that the job would have read."""
        return await history.after([call(self.counted, frame) for frame in frames]) if frames else history

    async def problem(self, history: History, start: float, remedy: str) -> str | None:
        """Why the features would differ from training's, if they would. Rows are needed from `start`."""
        recipe, survey, spelt = self.recipe, history.survey, self.recipe.clock.spelt
        rows, labelled = await coverage_of(history)
        if hole := rows.hole(start, survey.last, self.longest_pause):
            remedy = remedy if hole[0] < survey.first else "Score the rows on each side of that gap apart."
            return _too_little(recipe, "all rows", (start, survey.last), hole, remedy)
        if recipe.target:
            since, until = max(start, survey.first - recipe.label_lookback), survey.last - recipe.delay
            hole = labelled.hole(since, until, self.longest_label_pause)
            if survey.first <= until and not (labelled.lasts >= survey.first).any():
                hole = hole or (survey.first, until)
            if hole and hole[1] > survey.first:
                remedy = (
                    f"Add the labels to the rows being scored, or score less than {recipe.label_delay} of "
                    f"them at a time, such as those before {spelt(survey.first + recipe.delay)}."
                )
            if hole:
                return _too_little(recipe, f"the labels in {recipe.target!r}", (since, until), hole, remedy)
        return await self._other_kinds_of_row(history.frames)

    async def _other_kinds_of_row(self, frames: Frames) -> str | None:
        filters = [one for one in parse_filters(self.filters) if one.column != self.recipe.target]
        counts = [task("history-filter", _count_failing, one, filters, is_source=True) for one in frames]
        if not filters or not (count := await compute(tree_reduce("history-filter", sum, counts))):
            return None
        return (
            f"The model's history counts only rows with {' and '.join(map(str, filters))}, as in its job, "
            f"but {count:,} of the rows to score are of another kind. Leave them out, as with data.filters."
        )

    async def features(self, rows: pd.DataFrame, earlier: pd.DataFrame | None, check: bool) -> pd.DataFrame:
        """For rows in memory."""
        rows = frame_with_time(rows, self.recipe.time_columns)
        history = await History.of(self.recipe, [Constant(rows[self.columns_among(rows.columns)])])
        if earlier is not None:
            earlier = frame_with_time(earlier, self.recipe.time_columns)
            columns = self.columns_among(earlier.columns, is_earlier=True)
            history = await self.after(history, [Constant(earlier[columns])])
        start, remedy = history.survey.first - self.recipe.lookback, "Pass them as history."
        if check and len(rows) and (problem := await self.problem(history, start, remedy)):
            refuse_or_note(problem, check, "pass check=False to dimbal.load")
        [features] = await history.features(scratch=None)
        return await compute(features.as_task("history-windows"))


def refuse_or_note(problem: str, check: bool, override: str) -> None:
    if check:
        raise DataError(f"{problem} To score the rows as they are, {override}.")
    events.note(problem)


def _too_little(
    recipe: Recipe, what: str, needed: tuple[float, float], hole: tuple[float, float], remedy: str
) -> str:
    since, until, start, end = map(recipe.clock.spelt, (*needed, *hole))
    return (
        f"There is too little history. The model needs {what} from {since} to {until}, but there are none "
        f"between {start} and {end}. {remedy}"
    )


def _passing(frame: pd.DataFrame, filters: list[Filter], target: str | None = None) -> pd.DataFrame:
    """A row whose label has not arrived passes any filter on the target."""
    for condition in (one for one in filters if one.column in frame.columns):
        values = pa.array(frame[condition.column])
        table = pa.table(
            {
                condition.column: values.dictionary_decode()
                if isinstance(values, pa.DictionaryArray)
                else values
            }
        )
        passes = passes_filter(table[0], bind(condition, table.schema)).fill_null(False).to_numpy()
        frame = frame[passes | frame[target].isna().to_numpy() if condition.column == target else passes]
    return frame


def _count_failing(frame: pd.DataFrame, filters: list[Filter]) -> int:
    return len(frame) - len(_passing(frame, filters))

"""History features for the rows that `dimbal predict` scores, reading few of the earlier files."""

from __future__ import annotations

import datetime as dt
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.engine import compute, task, tree_reduce
from dimbal.history.encoding import times_of
from dimbal.history.features import Frames, History
from dimbal.history.recipe import Recipe
from dimbal.job.config.keys import Files
from dimbal.job.stages.history import frame_rows, with_history
from dimbal.read.filters import Filter
from dimbal.read.listing import DataFile
from dimbal.read.source import Source, open_source
from dimbal.read.time_parts import joined_time
from dimbal.read.uses import Uses
from dimbal.serving.history import ModelHistory, refuse_or_note
from dimbal.storage import Location
from dimbal.table.clock import MICROSECONDS_A_DAY

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


async def with_model_history(
    source: Source, data: Files, earlier: Files | None, stored: ModelHistory, uses: Uses, check: bool
) -> tuple[Source, float]:
    """The source with the model's history features, and the time before which its rows cannot be scored."""
    recipe = stored.recipe
    columns = stored.columns_among(source.schema.names)
    history = await History.of(recipe, source.frames(columns, frame_rows(source, recipe)))
    first, last = history.survey.first, history.survey.last
    start, scored_from = first - recipe.lookback, -np.inf
    if earlier:
        own = set(map(_url, data.listing(filtered=False).files))
        scored = set() if data.filters else own
        if own & set(map(_url, earlier.listing().files)):
            # The rows to score are part of the lake, so the lake shows whether their period has others.
            beside = await _frames_between(earlier, scored, first, last, stored, uses, source.scratch)
            n_scored = 0 if scored else await _count_within(history.frames, stored, first, last)
            if (n_others := await _count_within(beside, stored, first, last) - n_scored) > 0:
                missed = (
                    f"The history has {n_others:,} more rows between {recipe.clock.spelt(first)} and "
                    f"{recipe.clock.spelt(last)}, which the features of the rows to score would miss. "
                    "Score all the rows of that period together, as with a filter on the time."
                )
                refuse_or_note(missed, check, "pass --no-check")
        frames = await _frames_between(earlier, scored, start, first, stored, uses, source.scratch)
        history = await stored.after(history, frames)
    if not (history.earlier and sum(history.earlier.sizes)) and last - first >= 2 * recipe.lookback:
        start, scored_from = first, first + recipe.lookback if check else -np.inf
        events.note(
            f"Rows before {recipe.clock.spelt(first + recipe.lookback)} have too little history"
            f"{', so their score is null' * check}. To score them well, pass earlier rows with --history."
        )
    if problem := await stored.problem(history, start, "Pass them with --history."):
        refuse_or_note(problem, check, "pass --no-check")
    return (await with_history(source, history, source.scratch / "history"))[0], scored_from


async def _frames_between(
    files: Files,
    scored: set[str],
    start: float,
    end: float,
    stored: ModelHistory,
    uses: Uses,
    scratch: Location,
) -> Frames:
    """Frames that hold all the rows between two times, and few others. `scored` files hold none of them."""
    recipe = stored.recipe
    low, high = (_EPOCH + dt.timedelta(microseconds=t) if recipe.clock.calendar else t for t in (start, end))
    bounds = [Filter(recipe.time, ">=", (low,)), Filter(recipe.time, "<", (high,))]
    listing = files.listing().narrowed(bounds)
    others = [file for file in listing.files if _url(file) not in scored]

    async def opened(chosen: list[DataFile]) -> Source | None:
        narrowed = replace(listing, files=chosen)
        return (
            await open_source(narrowed, csv=files.csv, uses=uses, scratch=scratch, hints=bounds)
            if chosen
            else None
        )

    def frames(source: Source | None, columns: list[str] | None = None) -> Frames:
        if not source:
            return []
        needed = stored.columns_among(source.schema.names, is_earlier=True)
        return source.frames(columns or needed, frame_rows(source, recipe))

    if others and (date := recipe.time_parts[:3]) and {*date} <= listing.keys.keys():  # year=/month=/day=
        places = map([*listing.keys].index, date)
        midnights = joined_time(date, *(pa.array([one.keys[place] for one in others]) for place in places))
        since = midnights.cast(pa.int64()).fill_null(int(start)).to_numpy()
        others = list(compress(others, (start - 2 * MICROSECONDS_A_DAY < since) & (since <= end)))
    for place, (key, kind) in enumerate(listing.keys.items()):
        if kind is dt.date and recipe.clock.calendar:
            days = recipe.clock.local(np.array([start, end - 1])) // MICROSECONDS_A_DAY
            first, last = days.astype("datetime64[D]").tolist()
            source = await opened([one for one in others if first <= (one.keys[place] or first) <= last])
            if not source or await _is_day_of_time(frames(source, [recipe.time, key]), key, recipe):
                return frames(source)
    return frames(await opened(others))


async def _count_within(frames: Frames, stored: ModelHistory, start: float, end: float) -> int:
    parts = [task("history-beside", _n_within, frame, stored, start, end, is_source=True) for frame in frames]
    return await compute(tree_reduce("history-beside", sum, parts)) if parts else 0


def _n_within(frame: pd.DataFrame, stored: ModelHistory, start: float, end: float) -> int:
    times = times_of(stored.counted(frame), stored.recipe)
    return int(((start < times) & (times < end)).sum())


async def _is_day_of_time(frames: Frames, key: str, recipe: Recipe) -> bool:
    """A partition's date may be something else, such as the day on which its rows were loaded."""
    parts = [task("history-days", _days_agree, frame, key, recipe, is_source=True) for frame in frames]
    return bool(parts) and await compute(tree_reduce("history-days", all, parts))


def _days_agree(frame: pd.DataFrame, key: str, recipe: Recipe) -> bool:
    days = recipe.clock.local(times_of(frame, recipe)) // MICROSECONDS_A_DAY
    return np.array_equal(days.astype("datetime64[D]"), np.asarray(pa.array(frame[key])))


def _url(file: DataFile) -> str:
    return file.location.url

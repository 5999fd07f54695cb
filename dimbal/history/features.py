"""History features for any number of rows, in the rows' own order.

Each frame sends its rows to the shards that hold their keys, and the shards send the features back.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dimbal.engine import Constant, Lazy, call, compute, task, together
from dimbal.history.encoding import KEY, Columns, encode, hour_and_weekday, times_of
from dimbal.history.exchange import Exchange, Pieces, cut, exchange, joined
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.history.shards import Shards, plan_shards, rows_per_task
from dimbal.history.statistics import by_window, sort_rows, window_features
from dimbal.history.survey import Survey, survey_frames
from dimbal.kernels.grouping import counting_sort
from dimbal.storage import Location
from dimbal.table.block import TIME

Frames = Sequence[Lazy[pd.DataFrame]]

_POSITION = "position"  # of a row in its frame


@dataclass(frozen=True, eq=False)
class History:
    """Rows that have been surveyed, and whose features can be computed. Times are on the recipe's clock."""

    recipe: Recipe
    frames: Frames
    survey: Survey
    earlier_frames: Frames = ()
    earlier: Survey | None = None  # of their rows that come before the first time of `frames`

    @staticmethod
    async def of(recipe: Recipe, frames: Frames) -> History:
        """The frames hold `recipe.columns`, and best have `rows_per_task` rows each."""
        return History(recipe, frames, await survey_frames(recipe, frames))

    async def after(self, frames: Frames) -> History:
        """With more rows for the windows to hold: those of `frames` that come before `survey.first`."""
        earlier = await survey_frames(self.recipe, frames, self.survey.first, len(self.frames))
        return replace(self, earlier_frames=frames, earlier=earlier)

    @property
    def complete_from(self) -> float:
        """The windows of a row before this time reach back beyond the data's start."""
        return min(self.survey.first, (self.earlier or self.survey).first) + self.recipe.lookback

    async def features(
        self, scratch: Location | None, shard_rows: int | None = None
    ) -> list[Lazy[pd.DataFrame]]:
        """Each frame's features, which are read from `scratch`. For many passes, see `store_features`.

        Without a scratch folder nothing is computed yet, and the rows pass through the workers' memory.
        """
        sent = await self.send(scratch, shard_rows)
        parts = [await table.features() for table in sent]
        return [call(_as_frame, list(own), self.recipe.names) for own in zip(*parts, strict=True)]

    async def send(self, scratch: Location | None, shard_rows: int | None = None) -> list[SentRows]:
        """Send the rows to the shards of every table, in one pass."""
        recipe, first, n_frames = self.recipe, self.survey.first, len(self.frames)
        sample = Survey.merged([self.survey, *filter(None, [self.earlier])])
        needed = sample.times >= first - recipe.lookback
        shard_rows = shard_rows or rows_per_task(sum(sample.sizes), recipe)
        timed = [
            task("history-read", _with_times, frame, recipe, first if i >= n_frames else None, is_source=True)
            for i, frame in enumerate([*self.frames, *self.earlier_frames])
        ]

        async def send_table(number: int, table: HistoryOptions) -> SentRows:
            shards = plan_shards(sample.keys[number, needed], sample.times[needed], shard_rows, recipe, table)
            senders = [call(_pieces, rows, i, recipe, table, shards) for i, rows in enumerate(timed)]
            folder = scratch / str(number) if scratch else None
            rows = await exchange("history-send", senders, folder and folder / "rows")
            return SentRows(recipe, table, shards, rows, n_frames, folder)

        return await together(send_table(*pair) for pair in enumerate(recipe.tables))


@dataclass(frozen=True, eq=False)
class SentRows:
    """One table's rows, on their way to its shards."""

    recipe: Recipe
    table: HistoryOptions
    shards: Shards
    rows: Exchange
    n_frames: int  # that get features; any further senders are the earlier frames
    folder: Location | None

    async def features(self) -> list[Lazy[Columns]]:
        """Of each frame."""
        received = [self.rows.received(shard) for shard in range(len(self.shards))]
        senders = [
            task(
                "history-windows",
                _shard_features,
                received[first : shard + 1],
                self.n_frames,
                self.recipe,
                self.table,
                is_source=True,
            )
            for shard, first in enumerate(self.shards.first_read)
        ]
        results = await exchange("history-windows", senders, self.folder and self.folder / "features")
        self.rows.discard()
        return [call(_in_frame_order, results.received(frame)) for frame in range(self.n_frames)]


async def features_in_memory(recipe: Recipe, frame: pd.DataFrame) -> pd.DataFrame:
    """One frame is one shard, so no row has to be sent. Its windows are computed side by side."""
    times = times_of(frame, recipe)
    parts: list[Lazy[Columns]] = [task("history-calendar", hour_and_weekday, times, recipe)]
    for table in recipe.tables:
        rows = task(
            "history-sort", sort_rows, call(encode, Constant(frame), 0, times, recipe, table), recipe, table
        )
        windows = by_window(recipe.features(table))
        parts += [task("history-windows", window_features, rows, own, recipe) for own in windows]
    return _as_frame(await compute(parts), recipe.names)


def _with_times(frame: pd.DataFrame, recipe: Recipe, before: float | None) -> tuple[pd.DataFrame, np.ndarray]:
    times = times_of(frame, recipe)
    if before is None:
        return frame, times
    needed = (before - recipe.lookback <= times) & (times < before)
    return frame[needed], times[needed]


def _pieces(
    rows: tuple[pd.DataFrame, np.ndarray], number: int, recipe: Recipe, table: HistoryOptions, shards: Shards
) -> Pieces:
    columns = encode(rows[0], number, rows[1], recipe, table)
    order, bounds = counting_sort(shards.find(columns[KEY], columns[TIME]), len(shards))
    columns = {name: values.take(order) for name, values in columns.items()}
    return cut(columns | {_POSITION: order.astype(np.int32)}, bounds)


def _shard_features(received: list[Pieces], n_frames: int, recipe: Recipe, table: HistoryOptions) -> Pieces:
    """`received` ends with the shard's own pieces, after those of the shards that its windows reach."""
    pieces = [piece for own in received for piece in (*own[n_frames:], *own[:n_frames])]
    bounds = np.cumsum([0, *(len(piece[TIME]) for piece in pieces[-n_frames:])]).tolist()
    columns = joined(pieces)
    for own in pieces, *received:  # They would stay in memory until the task ends.
        own.clear()
    n_earlier = len(columns[TIME]) - bounds[-1]
    results = {_POSITION: columns.pop(_POSITION)[n_earlier:].copy()}
    if table == recipe.tables[0]:
        results |= hour_and_weekday(columns[TIME][n_earlier:], recipe)
    rows = sort_rows(columns, recipe, table, n_earlier)
    for features in by_window(recipe.features(table)):
        results |= window_features(rows, features, recipe)
    return cut({name: _narrowed(values) for name, values in results.items()}, bounds)


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Most counts fit in a byte, and moving them costs more than computing them."""
    is_count = values.dtype.kind == "i"
    return values.astype(np.min_scalar_type(values.max(initial=0))) if is_count else values


def _in_frame_order(pieces: Pieces) -> Columns:
    columns = joined(pieces)
    positions = columns.pop(_POSITION)
    order = np.empty(len(positions), np.intp)
    order[positions] = np.arange(len(positions))
    for name, values in columns.items():
        columns[name] = values.take(order).astype(float if values.dtype.kind == "f" else np.int32, copy=False)
    return columns


def _as_frame(parts: list[Columns], names: list[str]) -> pd.DataFrame:
    columns = {name: values for part in parts for name, values in part.items()}
    return pd.DataFrame({name: columns[name] for name in names}, copy=False)

"""Chooses the split and the history for `dimbal init`, by trying them on the data with the real splitter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from dimbal.engine import call, compute, tree_reduce
from dimbal.history.features import History
from dimbal.history.options import Length
from dimbal.history.recipe import Recipe
from dimbal.history.survey import Survey
from dimbal.job.config.keys import DEFAULT_TEST_SHARE, Job
from dimbal.job.config.settings import Settings
from dimbal.job.stages.history import recipe_of, within_the_data
from dimbal.job.stages.planning import protocol_of
from dimbal.read.dataset import Dataset
from dimbal.read.transaction_columns import EventTime, Key
from dimbal.split.base import Fold, as_is
from dimbal.split.calendar import Calendar, check_covered
from dimbal.split.warm_up import WarmUp
from dimbal.table.clock import Clock
from dimbal.table.table import Table

_GAP_DAYS = 7
_TEST_DAYS = 7, 14, 28, 91, 364
_TESTS_IN_SPAN = 26  # at most: half a year is tested on a week, and two years on four
_WINDOW_DAYS = (1, 7, 30), (1, 7)
_MOST_KEYS = 4
# Rows of the rarer class.
_AMPLE_TO_TRAIN, _AMPLE_TO_TEST, _FEWEST_IN_A_WINDOW = 2000, 100, 10
_MANY_ROWS = 500_000


def most_folds(n_rows: int) -> int:
    """On large data each fold is costly, and measures precisely."""
    return 5 if n_rows < _MANY_ROWS else 3


def time_splits(
    time: EventTime, keys: list[Key], label_delay: Length | None, n_rows: int, n_rare: int
) -> Iterator[Settings]:
    """The keys of splits by time, best first: the gap matters most, then history, then the folds."""
    share: Settings = {"split.test_size": DEFAULT_TEST_SHARE}
    histories = [*_histories(time, keys[:_MOST_KEYS]), {}]
    tests = [*_test_windows(time, n_rows, n_rare), share]
    gap = label_delay or (time.day and _length(time, _GAP_DAYS))
    shapes = [*product([{"split.gap": gap}] if gap else [], histories, tests), *product(histories, [share])]
    for shape, folds in product(shapes, [*range(most_folds(n_rows), 1, -1), 0]):
        yield {key: value for part in shape for key, value in part.items()} | {"cv.folds": folds}


def _test_windows(time: EventTime, n_rows: int, n_rare: int) -> Iterator[Settings]:
    """The shortest test that has enough rare rows. Large data trains on its recent rows alone."""
    if not time.day:
        return
    days = time.span / time.day
    least = max(days / _TESTS_IN_SPAN, days * _AMPLE_TO_TEST / n_rare)
    if (test := next((length for length in _TEST_DAYS if least <= length), None)) is None:
        return
    train = max(4 * test, 7 * int(np.ceil(days * _AMPLE_TO_TRAIN / n_rare / 7)))
    is_trimmed = n_rows >= _MANY_ROWS and train <= days / 4
    yield {"split.test": _length(time, test)} | ({"split.train": _length(time, train)} if is_trimmed else {})


def _histories(time: EventTime, keys: list[Key]) -> Iterator[Settings]:
    for days in _WINDOW_DAYS if keys and time.day else ():
        is_default = time.clock.calendar and days == _WINDOW_DAYS[0]
        windows = {} if is_default else {"windows": [_length(time, length) for length in days]}
        yield {"history": [{"by": list(key), **windows} for key in keys]}


def _length(time: EventTime, days: int) -> str | int:
    return f"{days}d" if time.clock.calendar else days * int(time.day or 1)


@dataclass(frozen=True, eq=False)
class Trial:
    """The data's labels, times and groups, on which splits are tried."""

    dataset: Dataset
    table: Table
    span: Survey  # with only the number of rows, and the first and last time
    calendar: Calendar | None

    @staticmethod
    async def of(job: Job, dataset: Dataset) -> Trial:
        dataset = replace(dataset, declared=job.data)
        table = await dataset.table().without_features.persist_if_fits("read", 48 * dataset.source.n_rows)
        clock = dataset.clock
        calendar = await Calendar.of(table, clock) if clock and clock.calendar else None
        return Trial(dataset, table, await _span(dataset), calendar)

    async def folds(self, job: Job) -> list[Fold]:
        """The test split and then the folds. An error says why the job could not run."""
        warm_up = None
        if recipe := self.recipe(job):
            warm_up = WarmUp(self.span.first + recipe.lookback, recipe.clock)
        protocol = protocol_of(job, self.dataset, warm_up)
        final, folds = await protocol.splitter.split(self.table, protocol.test_size, protocol.n_folds, as_is)
        if final.window and self.dataset.clock:
            await check_covered(final.window, self.dataset.clock, self.calendar)
        return [final, *folds]

    def recipe(self, job: Job) -> Recipe | None:
        if not job.history:
            return None
        return within_the_data(job, History(recipe_of(job, self.dataset.source.schema), [], self.span)).recipe


async def _span(dataset: Dataset) -> Survey:
    """Of all rows, since history counts those without a label too."""
    first = last = 0.0
    if (time := dataset.declared.time) and (clock := dataset.clock):
        parts = [call(_first_and_last, frame, time, clock) for frame in dataset.frames([time])]
        ends = await compute(tree_reduce("read-span", np.concatenate, parts))
        first, last = float(ends.min()), float(ends.max())
    return Survey([dataset.source.n_rows], first, last, np.empty(0), np.empty(0))


def _first_and_last(frame: pd.DataFrame, time: str, clock: Clock) -> np.ndarray:
    times = clock.times(frame[time])
    return np.array([times.min(), times.max()])


def is_sound(folds: list[Fold], positive: int) -> bool:
    """Whether every side has enough positives and negatives, and no fold trains on a sliver."""
    sides = [side for fold in folds for side in (fold.train, fold.held_out)]
    fewest = min(n_rarer(side.class_counts, positive) for side in sides)
    return fewest >= _FEWEST_IN_A_WINDOW and all(2 * one.train.n_rows >= one.held_out.n_rows for one in folds)


def n_rarer(counts: np.ndarray, positive: int) -> int:
    return int(min(counts[positive], counts.sum() - counts[positive]))

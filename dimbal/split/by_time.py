"""Train on a window, wait for the labels to arrive, test on the next window."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dimbal import events
from dimbal.engine import persist, together
from dimbal.errors import DataError
from dimbal.split.base import (
    VALIDATION_SHARE,
    Fold,
    Order,
    Persist,
    Size,
    Splitter,
    Window,
    as_is,
    equal_parts,
    rows_of,
)
from dimbal.split.timeline import Point, Timeline
from dimbal.split.warm_up import WarmUp
from dimbal.table.block import DAY, GROUP, TIME, Block
from dimbal.table.clock import MICROSECONDS_A_DAY, Clock
from dimbal.table.table import Table

_BEGINNING = Point(-np.inf)
_NUMERIC_CLOCK = Clock(calendar=False)


@dataclass(frozen=True)
class Timed(Splitter):
    """Lengths and `end` are in the units of `TIME`. Every window includes its start and not its end."""

    test: float | None = None
    gap: float = 0.0
    train: float | None = None
    end: float | None = None
    excluded_label: int | None = None  # groups already known to have this class are not evaluated
    clock: Clock = _NUMERIC_CLOCK
    warm_up: WarmUp | None = None  # Its rows are not trained on.

    @property
    def order(self) -> Order:
        return "time"

    async def hold_out(self, table: Table, size: Size) -> Fold:
        past, end = await self._past(table, as_is)
        return await self._final(past, await self._test_start(past, end, size), end)

    async def split(
        self, table: Table, size: Size, n_folds: int, persist: Persist
    ) -> tuple[Fold, list[Fold]]:
        past, end = await self._past(table, persist)
        start = await self._test_start(past, end, size)
        final, last = await self._final(past, start, end), self._before(start, self.gap)
        length = self.test or (self.train and end.time - start.time)
        return final, await self._folds(await past.between(_BEGINNING, last), n_folds, last, length)

    async def folds(self, table: Table, n_folds: int, persist: Persist = as_is) -> tuple[Table, list[Fold]]:
        past, end = await self._past(table, persist)
        return past.table, await self._folds(past, n_folds, end, self.test)

    async def _past(self, table: Table, persist: Persist) -> tuple[Timeline, Point]:
        """The rows before the end, and the end."""
        whole = await Timeline.of(table)
        last = whole.latest.max()
        # Larger than rounding error, so a row exactly one length before the last stays out of the window.
        margin = 4 * np.spacing(max(abs(last), self.test or 0, self.gap, self.train or 0))
        end = Point(last + margin if self.end is None else self.end)
        past = await whole.between(_BEGINNING, end)
        if not past.table.n_rows:
            raise DataError(f"No rows lie before split.end: they run {self._span(whole)}. Set a later end.")
        return replace(past, table=await persist(past.table)), end

    async def _test_start(self, past: Timeline, end: Point, size: Size) -> Point:
        n_rows = past.table.n_rows
        return self._before(end, self.test) if self.test else await past.at(n_rows - rows_of(size, n_rows))

    async def _final(self, past: Timeline, start: Point, end: Point) -> Fold:
        final = await self._fold(past, start, end)
        if not final.train.n_rows or not final.held_out.n_rows:
            side = "test" if not final.held_out.n_rows else "training"
            raise self._error(
                f"No rows lie in the {side} window. The rows run {self._span(past)}, and the test starts at "
                f"{self.clock.spelt(start.time)}. Change split.end, test, gap or train."
            )
        return final

    async def _folds(self, past: Timeline, n_folds: int, end: Point, length: float | None) -> list[Fold]:
        """Oldest first. Windows step back from `end` by `length` or, without one, have equal row counts."""
        whole, past = past, await past.between(Point(self.warm_up.end), end) if self.warm_up else past
        wanted, n_rows = max(n_folds, 1), past.table.n_rows
        # A validation window must start after this, to leave its fold something to train on.
        soonest = past.earliest.min() + self.gap + self._least_training()
        if length:
            starts = [self._before(end, length * steps) for steps in range(wanted, 0, -1)]
            self._check_folds_fit(sum(start.time > soonest for start in starts), wanted)
        else:
            too_soon = await past.between(_BEGINNING, Point(soonest, past.table.row_limit))
            lowest = too_soon.table.n_rows if self.gap or self.train else 1
            if n_folds:
                fitting = sum(n_rows > max(k, (lowest - 1) * (k + 1)) for k in range(1, wanted + 1))
                self._check_folds_fit(fitting, wanted)
                ranks = equal_parts(n_rows, n_folds + 1).cumsum()[:-1].tolist()
            else:
                ranks = [n_rows - rows_of(VALIDATION_SHARE, n_rows)]
                self._check_folds_fit(int(ranks[0] >= lowest), wanted)
            starts = await together(map(past.at, ranks))
        return await together(self._fold(whole, *window) for window in pairwise([*starts, end]))

    async def _fold(self, past: Timeline, start: Point, end: Point) -> Fold:
        until = self._before(start, self.gap)
        since = self._before(until, self.train) if self.train else _BEGINNING
        first = since
        if self.warm_up and since.time < self.warm_up.end:
            events.note(str(self.warm_up))
            first = Point(self.warm_up.end)
        train, held_out = await together([past.between(first, until), past.between(start, end)])
        window = Window(start.time, end.time, held_out.table)
        if self.excluded_label is None:
            return Fold(train.table, window.rows, window)
        recent = (await past.between(since, end)).table.without_features
        known = await persist(recent.reduce("split-known", _positives, _first_positives, self.excluded_label))
        return Fold(train.table, await window.rows.where("split-known", _is_unknown, known, self.gap), window)

    def _least_training(self) -> float:
        """The history that a fold needs: `train`, less a day, one unit or 1%, as data may start late."""
        train, tick = self.train or 0, MICROSECONDS_A_DAY if self.clock.calendar else 1
        return train - max(tick if train >= tick else 0, train / 100)

    def _before(self, point: Point, length: float) -> Point:
        return Point(self.clock.before(point.time, length)) if length else point

    def _span(self, rows: Timeline) -> str:
        return f"from {self.clock.spelt(rows.earliest.min())} to {self.clock.spelt(rows.latest.max())}"

    def _error(self, problem: str) -> DataError:
        return self.warm_up.too_long(problem) if self.warm_up else DataError(problem)

    def _check_folds_fit(self, fitting: int, wanted: int) -> None:
        if fitting < wanted:
            fewer = f"Set cv.folds = {fitting if fitting > 1 else 0}, shorten" if fitting else "Shorten"
            raise self._error(
                f"The data holds too little history for {wanted} time {'folds' if wanted > 1 else 'fold'}: "
                f"{fitting} {'fits' if fitting == 1 else 'fit'}. {fewer} the windows or the gap, "
                "or read more."
            )


def _label_times(block: Block) -> np.ndarray:
    """Labels arrive by the day, so times are rounded down to the day where the data has days."""
    return block.extras[DAY] * float(MICROSECONDS_A_DAY) if DAY in block.extras else block.extras[TIME]


def _positives(block: Block, label: int) -> tuple[np.ndarray, np.ndarray]:
    is_positive = block.labels == label
    return block.extras[GROUP][is_positive], _label_times(block)[is_positive]


def _first_positives(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    groups, times = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(times)
    distinct, firsts = np.unique(groups[order], return_index=True)
    return distinct, times[order][firsts]


def _is_unknown(block: Block, known: tuple[np.ndarray, np.ndarray], gap: float) -> np.ndarray:
    groups, first_times = known
    if not len(groups):
        return np.ones(len(block), bool)
    at = np.searchsorted(groups, block.extras[GROUP]).clip(max=len(groups) - 1)
    return (groups[at] != block.extras[GROUP]) | (first_times[at] + gap >= _label_times(block))

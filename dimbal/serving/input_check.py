"""Refuses to score data in which a feature is missing, has unknown levels or has changed its unit."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dimbal.errors import DataError
from dimbal.history.recipe import Recipe
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.preparation import Preparation
from dimbal.serving.profile import BINS, Profile, size_quantiles
from dimbal.table.block import Block
from dimbal.table.layout import Layout
from dimbal.table.levels import MISSING, UNKNOWN

_WINDOW = 100  # consecutive rows that are checked together; also the fewest rows worth checking
_FEWEST_WINDOWS, _MOST_WINDOWS, _CELLS = 4, 300, 4_000_000
_SHORTEST_STRETCH = 0.01  # of the rows: one day in three months is longer, and a burst of fraud is shorter
_NINES = {10**digits - 1 for digits in range(2, 10)}
_NEARLY_NONE = 0.05
_COUNT_RATIO = 4
_UNIT_RATIO = 25  # Cents give 100. In the public card data, keeping only the frauds gives under 15.


@dataclass(frozen=True)
class InputCheck:
    """Checks evenly spaced windows of rows, so that its cost does not grow with the data."""

    layout: Layout
    preparation: Preparation
    profile: Profile | None  # Older models have none.
    recipe: Recipe | None = None  # of the model's history features

    def sample(self, block: Block, n_rows: int) -> Block:
        """The block's rows that lie in a window. The block holds consecutive rows out of `n_rows`."""
        n_windows = min(max(_CELLS // (_WINDOW * self.layout.width), _FEWEST_WINDOWS), _MOST_WINDOWS)
        step = n_rows // n_windows
        if step <= _WINDOW or not len(block):
            return block
        first = int(block.rows[0])
        positions = (np.arange(-(first % step), len(block), step)[:, None] + np.arange(_WINDOW)).ravel()
        return block.take(positions[(positions >= 0) & (positions < len(block))])

    def raise_for_faults(self, sample: Block, override: str) -> None:
        """`override` tells the user how to turn the check off."""
        if faults := self.faults(sample):
            more = f" Another {len(faults) - 5:,} columns differ too." if len(faults) > 5 else ""
            raise DataError(
                f"The data is unlike the model's training rows. {' '.join(faults[:5])}{more} "
                f"Fix the data or train again. To score it as it is, {override}."
            )

    def faults(self, sample: Block) -> list[str]:
        """A sentence for each."""
        return list(self._faults(sample)) if len(sample) >= _WINDOW else []

    def _faults(self, sample: Block) -> Iterator[str]:
        made = self.recipe.dtypes if self.recipe else ()
        for index, (name, values) in enumerate(zip(self.layout.numeric, sample.to_numpy().T, strict=True)):
            column = _SampledFeature(name, np.ascontiguousarray(values), sample.rows)
            yield from (self._history_faults if name in made else self._numeric_faults)(column, index)
        for index, (name, codes) in enumerate(zip(self.layout.levels, sample.codes.T, strict=True)):
            if name not in made:
                yield from self._category_faults(_SampledFeature(name, codes, sample.rows), index)

    def _history_faults(self, column: _SampledFeature, index: int) -> Iterator[str]:
        """History features change with the hour and with each wave of fraud. Only lost keys are a fault."""
        assert self.recipe and self.profile
        for table in self.recipe.tables:
            counts = [one for one in self.recipe.features(table) if one.statistic == "count"]
            if not counts or column.name != max(counts, key=lambda one: one.length).name:
                continue
            high, usual = np.quantile(column.values, 0.9), self.profile.numeric[index].sizes[1]
            if _COUNT_RATIO * high <= usual:
                yield (
                    f"Column {column.name!r} is at most {high:,.0f} in 90% of the rows, but was mostly "
                    f"{usual:,.0f} or more in training, as if {' or '.join(table.by)} were missing or spelt "
                    "otherwise than in the earlier rows."
                )

    def _numeric_faults(self, column: _SampledFeature, index: int) -> Iterator[str]:
        missing = np.isnan(column.values)
        if self.profile:
            trained = self.profile.numeric[index]
            yield from column.too_many_unusable("missing", missing, trained.missing)
            # Skip flags, which have no unit, and counters and clocks, whose size changes anyway.
            if trained.sizes and trained.sizes[0] < trained.sizes[-1] and not trained.sequential:
                yield from column.changed_unit(trained.sizes)
                yield from column.all_placeholder(np.array(trained.edges))
            return
        scaling = self.preparation.scaling
        fill, centre, spread = scaling.fill[index], scaling.centre[index], scaling.spread[index]
        if (centre, spread) != (0, 1):  # Otherwise the column was empty, or nothing was learnt from it.
            yield from column.all_unusable("missing", missing)
            if fill == centre:
                yield from column.far_larger(centre, spread)

    def _category_faults(self, column: _SampledFeature, index: int) -> Iterator[str]:
        unusable, kept = np.isin(column.values, [MISSING, UNKNOWN]), self.preparation.levels[index]
        what = "missing or unknown"
        if self.profile:
            trained, one_row = self.profile.categorical[index], 1 / self.profile.rows
            # The share of levels seen once estimates the share of new levels to expect (Good-Turing).
            seen_once = sum(share for share in trained.shares if share < 1.5 * one_row)
            yield from column.too_many_unusable(what, unusable, trained.missing + trained.unknown + seen_once)
        elif len(kept) < PrepareOptions().max_levels and (kept != MISSING).any():
            if MISSING in kept:
                yield from column.all_unusable(what, unusable)
            else:
                yield from column.too_many_unusable(what, unusable, 0)


@dataclass(frozen=True)
class _SampledFeature:
    """One feature of the sample. Each method yields a sentence if it finds its fault."""

    name: Hashable
    values: np.ndarray
    rows: np.ndarray

    def too_many_unusable(self, what: str, unusable: np.ndarray, trained: float) -> Iterator[str]:
        usable_trained, now, where = 1 - trained, unusable.mean(), "the rows"
        if usable_trained < _NEARLY_NONE or usable_trained * len(unusable) < _WINDOW:
            return
        if 1 - now > _NEARLY_NONE * usable_trained:
            stretch = _longest_stretch(_count_by_window(~unusable) <= _NEARLY_NONE * usable_trained * _WINDOW)
            if not stretch or usable_trained < 0.5:
                return
            # Sorting can gather the usual missing values in one stretch. A fault also raises their total.
            if now - trained < usable_trained * len(unusable[stretch]) / len(unusable) / 2:
                return
            now, where = unusable[stretch].mean(), self._span(stretch)
        yield f"Column {self.name!r} is {what} in {now:.0%} of {where}, against {trained:.0%} in training."

    def changed_unit(self, trained: Sequence[float]) -> Iterator[str]:
        """A new unit multiplies all three quartiles by one factor. Drift, or a subset of rows, does not."""
        sizes = np.abs(self.values)
        counted = sizes > 0
        for outside in (sizes > trained[-1], counted & (sizes < trained[0])):
            parts = [slice(None)] if 2 * outside.sum() > counted.sum() else []
            stretch = _longest_stretch(2 * _count_by_window(outside) > _count_by_window(counted))
            # In a sorted column, the usual extreme values also form a stretch.
            if stretch and not _is_sorted(self.values[stretch]):
                # The end windows may hold rows in both units.
                trim = _WINDOW if stretch.stop - stretch.start > 2 * _WINDOW else 0
                parts.append(slice(stretch.start + trim, stretch.stop - trim))
            for part in parts:
                if counted[part].sum() < _WINDOW / 2:
                    continue
                now = size_quantiles(self.values[part])
                ratios = np.divide(now[1:4], trained[1:4])
                if np.maximum(ratios, 1 / ratios).min() >= _UNIT_RATIO and ratios.max() < 2.5 * ratios.min():
                    where = self._span(part) if part.stop else "the rows"
                    yield self._unit_message("typical size", now[2], where, trained[2])
                    return

    def all_unusable(self, what: str, unusable: np.ndarray) -> Iterator[str]:
        """For a model without a profile, which knows only that the column had values."""
        if len(unusable) >= 2 * _WINDOW and unusable.all():
            yield f"Column {self.name!r} is {what} in 100% of the rows, but had values in training."

    def all_placeholder(self, edges: np.ndarray) -> Iterator[str]:
        """Whether every value is a code for "missing". `edges` are those of the training histogram."""
        value = self.values[0]
        if value in (0, -1):  # Usual in a count or an hour, whose edges lie halfway between whole numbers.
            is_code = len(edges) == BINS - 1 and (2 * edges % 1).any()
        else:
            is_code = abs(value) in _NINES and len(edges) and not edges[0] < value < edges[-1]
        if is_code:
            yield from self.all_unusable(f"{value:.0f}", self.values == value)

    def far_larger(self, mean: float, deviation: float) -> Iterator[str]:
        """For a model without a profile. Compares deviations, because a counter's mean grows anyway."""
        present = self.values[~np.isnan(self.values)].astype(np.float64)
        if len(present) < _WINDOW or present.std() < _UNIT_RATIO * deviation:
            return
        if np.median(np.abs(present)) > 3 * np.hypot(mean, deviation):  # It is not just a few outliers.
            yield self._unit_message("spread", present.std(), "the rows", deviation)

    def _unit_message(self, measure: str, now: float, where: str, trained: float) -> str:
        now_text, trained_text = (f"{float(f'{size:.3g}'):,g}" for size in (now, trained))
        return (
            f"Column {self.name!r} has a {measure} of {now_text} in {where}, against {trained_text} in "
            "training, as if its unit had changed."
        )

    def _span(self, stretch: slice) -> str:
        return f"rows {self.rows[stretch][0]:,} to {self.rows[stretch][-1]:,}"


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return (steps > 0).any() != (steps < 0).any()


def _count_by_window(marked: np.ndarray) -> np.ndarray:
    """How many rows are marked in each whole window."""
    return marked[: len(marked) // _WINDOW * _WINDOW].reshape(-1, _WINDOW).sum(axis=1)


def _longest_stretch(windows: np.ndarray) -> slice | None:
    """The rows of the longest unbroken run of marked windows, if it is long enough to count."""
    fewest = max(2, _SHORTEST_STRETCH * len(windows))
    if windows.sum() < fewest:
        return None
    runs = np.flatnonzero(np.diff(windows, prepend=False, append=False)).reshape(-1, 2)
    start, stop = runs[np.diff(runs).argmax()].tolist()
    return slice(start * _WINDOW, stop * _WINDOW) if stop - start >= fewest else None

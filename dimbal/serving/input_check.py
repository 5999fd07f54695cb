"""Stops rows in which a feature has gone missing, become unknown or changed its unit."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dimbal.errors import DataError
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.preparation import Preparation
from dimbal.serving.profile import Profile, size_quantiles
from dimbal.table.block import Block
from dimbal.table.layout import Layout
from dimbal.table.levels import MISSING, UNKNOWN

_WINDOW = 100  # neighbouring rows that are looked at together, and the fewest values worth judging
_FEWEST_WINDOWS, _MOST_WINDOWS, _CELLS = 4, 300, 4_000_000
_SHORTEST_STRETCH = 0.01  # of the rows: a day in a quarter counts, and a burst of fraud does not
_NEARLY_NONE = 0.05
_UNIT_RATIO = 25  # Cents are 100. In the public card data, no feature is 15 times as large in frauds alone.


@dataclass(frozen=True)
class InputCheck:
    """Judges evenly spaced windows of the rows, so that its cost does not grow with them."""

    layout: Layout
    preparation: Preparation
    profile: Profile | None  # Older models have none.

    def sample(self, block: Block, n_rows: int) -> Block:
        """The block's part of the windows. Its rows are numbered in turn, among `n_rows`."""
        n_windows = min(max(_CELLS // (_WINDOW * self.layout.width), _FEWEST_WINDOWS), _MOST_WINDOWS)
        step = n_rows // n_windows
        if step <= _WINDOW or not len(block):
            return block
        first = int(block.rows[0])
        positions = (np.arange(-(first % step), len(block), step)[:, None] + np.arange(_WINDOW)).ravel()
        return block.take(positions[(positions >= 0) & (positions < len(block))])

    def raise_for_faults(self, sample: Block, override: str) -> None:
        """`override` is how the caller's user switches the check off."""
        if len(sample) >= _WINDOW and (faults := list(self._faults(sample))):
            more = f" Another {len(faults) - 5:,} columns differ too." if len(faults) > 5 else ""
            raise DataError(
                f"The data is unlike the model's training rows. {' '.join(faults[:5])}{more} "
                f"Mend the data or train again. To score it as it is, {override}."
            )

    def _faults(self, sample: Block) -> Iterator[str]:
        for index, (name, values) in enumerate(zip(self.layout.numeric, sample.to_numpy().T, strict=True)):
            column = _Column(name, np.ascontiguousarray(values), sample.rows)
            yield from self._numeric_faults(column, index)
        for index, (name, codes) in enumerate(zip(self.layout.levels, sample.codes.T, strict=True)):
            yield from self._category_faults(_Column(name, codes, sample.rows), index)

    def _numeric_faults(self, column: _Column, index: int) -> Iterator[str]:
        missing = np.isnan(column.values)
        if self.profile:
            then = self.profile.numeric[index]
            yield from column.gaps("missing", missing, then.missing)
            # A counter grows, a clock starts again from 0, and a flag has no unit.
            if then.sizes and then.sizes[1] < then.sizes[3] and not then.sequential:
                yield from column.other_unit(then.sizes)
            return
        scaling = self.preparation.scaling
        fill, centre, spread = scaling.fill[index], scaling.centre[index], scaling.spread[index]
        if (centre, spread) != (0, 1):  # Otherwise the column was empty, or nothing was learnt from it.
            yield from column.wholly("missing", missing)
            if fill == centre:
                yield from column.far_larger(centre, spread)

    def _category_faults(self, column: _Column, index: int) -> Iterator[str]:
        unusable, kept = np.isin(column.values, [MISSING, UNKNOWN]), self.preparation.levels[index]
        what = "missing or unknown"
        if self.profile:
            then, one_row = self.profile.categorical[index], 1 / self.profile.rows
            # The levels that were seen once tell how often new rows bring new ones (Good and Turing).
            seen_once = sum(share for share in then.shares if share < 1.5 * one_row)
            yield from column.gaps(what, unusable, then.missing + then.unknown + seen_once)
        elif len(kept) < PrepareOptions().max_levels and (kept != MISSING).any():
            yield from column.wholly(what, unusable) if MISSING in kept else column.gaps(what, unusable, 0)


@dataclass(frozen=True)
class _Column:
    """One feature of the sample. Each method yields a sentence if it finds its fault."""

    name: Hashable
    values: np.ndarray
    rows: np.ndarray

    def gaps(self, what: str, unusable: np.ndarray, then: float) -> Iterator[str]:
        usable_then, now, where = 1 - then, unusable.mean(), "the rows"
        if usable_then < _NEARLY_NONE or usable_then * len(unusable) < _WINDOW:
            return
        if 1 - now > _NEARLY_NONE * usable_then:
            stretch = _longest_stretch(_by_window(~unusable) <= _NEARLY_NONE * usable_then * _WINDOW)
            if not stretch or usable_then < 0.5:
                return
            # Sorting can bring a column's usual gaps together. A fault adds to them.
            if now - then < usable_then * len(unusable[stretch]) / len(unusable) / 2:
                return
            now, where = unusable[stretch].mean(), self._span(stretch)
        yield f"Column {self.name!r} is {what} in {now:.0%} of {where}, against {then:.0%} in training."

    def other_unit(self, then: Sequence[float]) -> Iterator[str]:
        """A new unit moves all three quartiles alike. Drift, or a choice of rows, does not."""
        sizes = np.abs(self.values)
        counted = sizes > 0
        for outside in (sizes > then[-1], counted & (sizes < then[0])):
            parts = [slice(None)] if 2 * outside.sum() > counted.sum() else []
            stretch = _longest_stretch(2 * _by_window(outside) > _by_window(counted))
            if stretch and not _is_sorted(
                self.values[stretch]
            ):  # Sorting brings the usual extremes together.
                # The end windows may hold rows in both units.
                trim = _WINDOW if stretch.stop - stretch.start > 2 * _WINDOW else 0
                parts.append(slice(stretch.start + trim, stretch.stop - trim))
            for part in parts:
                if counted[part].sum() < _WINDOW / 2:
                    continue
                now = size_quantiles(self.values[part])
                ratios = np.divide(now[1:4], then[1:4])
                if np.maximum(ratios, 1 / ratios).min() >= _UNIT_RATIO and ratios.max() < 2.5 * ratios.min():
                    where = self._span(part) if part.stop else "the rows"
                    yield self._resized("typical size", now[2], where, then[2])
                    return

    def wholly(self, what: str, unusable: np.ndarray) -> Iterator[str]:
        """For a model that knows only that the column had values."""
        if len(unusable) >= 2 * _WINDOW and unusable.all():
            yield f"Column {self.name!r} is {what} in 100% of the rows, but had values in training."

    def far_larger(self, mean: float, deviation: float) -> Iterator[str]:
        """For a model that knows only these two. A counter's mean grows, but hardly its deviation."""
        present = self.values[~np.isnan(self.values)].astype(np.float64)
        if len(present) < _WINDOW or present.std() < _UNIT_RATIO * deviation:
            return
        if np.median(np.abs(present)) > 3 * np.hypot(mean, deviation):  # It is not just a few outliers.
            yield self._resized("spread", present.std(), "the rows", deviation)

    def _resized(self, measure: str, now: float, where: str, then: float) -> str:
        now_text, then_text = (f"{float(f'{size:.3g}'):,g}" for size in (now, then))
        return (
            f"Column {self.name!r} has a {measure} of {now_text} in {where}, against {then_text} in "
            "training, as if its unit had changed."
        )

    def _span(self, stretch: slice) -> str:
        return f"rows {self.rows[stretch][0]:,} to {self.rows[stretch][-1]:,}"


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return (steps > 0).any() != (steps < 0).any()


def _by_window(marked: np.ndarray) -> np.ndarray:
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

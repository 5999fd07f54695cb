"""One table's features, for rows that are in memory together with all that their windows hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dimbal.history.encoding import KEY, LABEL, NO_VALUE, Columns
from dimbal.history.recipe import Feature, Recipe
from dimbal.kernels import windows
from dimbal.kernels.grouping import counting_sort, is_sorted_within
from dimbal.kernels.jit import frozen
from dimbal.table.block import TIME
from dimbal.table.layout import LARGEST

_MICROSECONDS = 1e6


@dataclass(frozen=True, eq=False)
class SortedRows:
    """Rows by key, then by time, then in the order that they came."""

    columns: Columns
    bounds: np.ndarray  # where each key's rows start, and the last key's end
    places: np.ndarray  # of each row among the results; negative if it has none
    n_results: int

    def starts(self, length: float) -> np.ndarray:
        return windows.window_starts(self.columns[TIME], self.bounds, length)


def sort_rows(columns: Columns, n_earlier: int = 0) -> SortedRows:
    """The first `n_earlier` rows get no features. Takes the arrays out of `columns`, to free them early."""
    codes, keys = pd.factorize(columns.pop(KEY))
    order, bounds = counting_sort(codes, len(keys))
    times = columns.pop(TIME)
    if not is_sorted_within(sorted_times := times.take(order), bounds):
        by_time = np.argsort(times, kind="stable").astype(np.int32)
        order = by_time[counting_sort(codes[by_time], len(keys))[0]]
        sorted_times = times.take(order)
    rest = {name: columns.pop(name).take(order) for name in list(columns)}
    return SortedRows({TIME: sorted_times, **rest}, bounds, order - n_earlier, len(order) - n_earlier)


def by_window(features: Sequence[Feature]) -> list[list[Feature]]:
    lengths = dict.fromkeys(feature.length for feature in features)
    return [[feature for feature in features if feature.length == length] for length in lengths]


def window_features(rows: SortedRows, features: Sequence[Feature], recipe: Recipe) -> Columns:
    """Features whose windows have one length."""
    length, times, places = features[0].length, rows.columns[TIME], rows.places
    results = {(one.statistic, one.column): np.empty(rows.n_results, one.dtype) for one in features}

    def outputs(*statistics: str, of: str | None = None) -> list[np.ndarray]:
        """An array for each, which is empty if it is not wanted; or no arrays if none is."""
        if not any((statistic, of) in results for statistic in statistics):
            return []
        unwanted = (np.empty(0, Feature("", statistic, of, length).dtype) for statistic in statistics)
        return [results.get((one, of), empty) for one, empty in zip(statistics, unwanted, strict=True)]

    if not all(one.uses_labels for one in features):
        starts = rows.starts(length)
    if out := outputs("count"):
        windows.count_rows(starts, places, *out)
    if out := outputs("since_last"):
        windows.time_since_last(times, starts, length, places, *out)
    cuts = None
    for name in dict.fromkeys(one.column for one in features if one.column):
        if out := outputs("distinct", of=name):
            hashes = rows.columns[f"distinct {name}"]
            codes, seen = pd.factorize(hashes)
            codes[hashes == NO_VALUE] = -1
            windows.count_distinct(frozen(codes), len(seen), starts, places, *out)
        for kernel, out in (
            (windows.sum_values, outputs("sum", "mean", of=name)),
            (windows.compare_values, outputs("max", "ratio", "zscore", of=name)),
        ):
            if out:
                cuts = windows.window_cuts(times, starts, length) if cuts is None else cuts
                kernel(rows.columns[f"of {name}"], starts, cuts, places, *out)

    if any(one.uses_labels for one in features):
        labels, longest = rows.columns[LABEL], recipe.delay + length
        starts, stops = rows.starts(longest), rows.starts(recipe.delay)
        if out := outputs("labelled", "positive_rate"):
            windows.count_labels(windows.running_counts(labels), starts, stops, places, *out)
        if out := outputs("since_positive", "since_negative", "positive_run"):
            windows.time_since_labels(times, labels, starts, stops, longest, places, *out)
    return {one.name: _finished(results[one.statistic, one.column], one, recipe) for one in features}


def _finished(values: np.ndarray, feature: Feature, recipe: Recipe) -> np.ndarray:
    if feature.is_duration and recipe.clock.calendar:
        values /= _MICROSECONDS
    elif feature.statistic in ("sum", "ratio", "zscore"):
        values.clip(-LARGEST, LARGEST, out=values)  # Models take no more.
    return values
